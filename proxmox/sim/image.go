package sim

import (
	"bytes"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"io"
	"strings"
)

const (
	maxKeptFileSize = 32 * mib // of a larger file only the header is kept
	qcow2Magic      = "QFI\xfb"
)

var hashes = map[string]func() hash.Hash{
	"md5":    md5.New,
	"sha1":   sha1.New,
	"sha224": sha256.New224,
	"sha256": sha256.New,
	"sha384": sha512.New384,
	"sha512": sha512.New,
}

// image is the content of a file that was uploaded or downloaded.
type image struct {
	length  int64
	start   []byte            // all of it but its trailing zeros, if it is whole
	whole   bool              // else start is only its header
	sums    map[string]string // by algorithm
	pretend bool              // it was never fetched
}

// readImage takes in a file, and notes its checksum in an algorithm if one is named.
func readImage(source io.Reader, algorithm string) (*image, error) {
	file := &image{whole: true, sums: map[string]string{}}
	newHash := hashes[algorithm]
	sink := io.Writer(file)
	var sum hash.Hash
	if newHash != nil {
		sum = newHash()
		sink = io.MultiWriter(file, sum)
	}
	if _, err := io.Copy(sink, source); err != nil {
		return nil, err
	}
	file.start = bytes.Clone(file.start)
	if sum != nil {
		file.sums[algorithm] = hex.EncodeToString(sum.Sum(nil))
	}
	return file, nil
}

// Write stores zeros only when something follows them, so that a thousand padded seeds take little memory.
func (f *image) Write(chunk []byte) (int, error) {
	if f.whole && f.length+int64(len(chunk)) > maxKeptFileSize {
		f.whole = false
		f.start = f.start[:min(len(f.start), 512)]
	}
	if f.whole && bytes.Count(chunk, []byte{0}) < len(chunk) {
		f.start = append(append(f.start, make([]byte, f.length-int64(len(f.start)))...), bytes.TrimRight(chunk, "\x00")...)
	}
	f.length += int64(len(chunk))
	return len(chunk), nil
}

// first returns the first n bytes, zeros included.
func (f *image) first(n int64) []byte {
	content := make([]byte, n)
	copy(content, f.start)
	return content
}

// content returns nil for a file that is large or was never fetched.
func (f *image) content() []byte {
	if f == nil || !f.whole {
		return nil
	}
	return f.first(f.length)
}

// qcow2Image stands for a qcow2 file of which only the sizes matter.
func qcow2Image(length, virtualSize int64) *image {
	header := binary.BigEndian.AppendUint64(append([]byte(qcow2Magic), make([]byte, 20)...), uint64(virtualSize))
	return &image{length: length, start: header, sums: map[string]string{}, pretend: true}
}

// verify compares the file with a checksum. One that was not kept has whatever sum it is first asked for.
func (f *image) verify(algorithm, expected string) error {
	switch {
	case f.sums[algorithm] != "":
	case f.whole:
		sum := hashes[algorithm]()
		sum.Write(f.content())
		f.sums[algorithm] = hex.EncodeToString(sum.Sum(nil))
	default:
		f.sums[algorithm] = strings.ToLower(expected)
	}
	if !strings.EqualFold(f.sums[algorithm], expected) {
		return refuse("checksum mismatch: got '%s' != expect '%s'", f.sums[algorithm], expected)
	}
	return nil
}

// virtualSize reads the file as qemu-img does, taking it for the format that its name claims.
func (f *image) virtualSize(format, path string) (int64, error) {
	if format != "qcow2" {
		return (f.length + 511) / 512 * 512, nil
	}
	header := f.first(32)
	if string(header[:4]) != qcow2Magic {
		return 0, refuse("qemu-img: Could not open '%s': Image is not in qcow2 format", path)
	}
	if binary.BigEndian.Uint64(header[8:]) != 0 && !f.pretend {
		return 0, refuse("backing file not allowed for untrusted image '%s'!", path)
	}
	return int64(binary.BigEndian.Uint64(header[24:])), nil
}

// storeFile saves a file as the volume, if it is what its name says and there is room. It lies at path meanwhile.
func (v *volume) storeFile(file *image, path string) error {
	size, err := file.virtualSize(v.format, path)
	if v.format == "ova" {
		err = file.checkOVA()
	}
	if err != nil {
		return err
	}
	if err := v.store.checkRoom(file.length); err != nil && file.length > 0 {
		return err
	}
	v.remove()
	v.size = size
	v.used = file.length
	v.data = file
	v.save()
	return nil
}
