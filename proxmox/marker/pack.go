package marker

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"io"
	"strings"
)

// Proxmox keeps 8192 characters of a description. The marker of a VM with dozens of disks and NICs is longer than
// that as JSON, so a long one is compressed. The usual one stays readable.
const (
	maxPlainLength  = 3000
	maxPackedSource = 1 << 18 // far more than any marker holds
	packedPrefix    = "zlib:"
)

func pack(encoded []byte) string {
	if len(encoded) <= maxPlainLength {
		return string(encoded)
	}
	var packed bytes.Buffer
	writer, _ := zlib.NewWriterLevel(&packed, zlib.BestCompression) // the level is valid, and a buffer takes all
	_, _ = writer.Write(encoded)
	_ = writer.Close()
	return packedPrefix + base64.StdEncoding.EncodeToString(packed.Bytes())
}

func unpack(text string) ([]byte, error) {
	packed, isPacked := strings.CutPrefix(text, packedPrefix)
	if !isPacked {
		return []byte(text), nil
	}
	reader, err := zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxPackedSource))
}
