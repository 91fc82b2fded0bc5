package catalogue

import (
	"encoding/hex"
	"fmt"
	"strings"

	"pvefleet/model/textutil"
)

// Checksum is a digest in lower-case hex. Algorithm is spelled as Proxmox does: sha256, sha512...
type Checksum struct{ Algorithm, Hex string }

// checksumAlgorithms are Proxmox's, by the number of hex digits.
var checksumAlgorithms = map[int]string{32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}

// ParseChecksum reads sha256:HEX and the like. The length of bare hex tells its algorithm.
func ParseChecksum(text string) (Checksum, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	named, digits, found := strings.Cut(text, ":")
	if !found {
		named, digits = "", text
	}
	named = strings.ReplaceAll(strings.TrimSpace(named), "-", "")
	digits = strings.TrimSpace(digits)
	algorithm := checksumAlgorithms[len(digits)]
	for length, known := range checksumAlgorithms {
		if known == named && known != algorithm {
			cause := fmt.Sprintf("a %s sum has %d hex digits, and this has %d", named, length, len(digits))
			return Checksum{}, textutil.WithFix(cause, "copy it again")
		}
	}
	if _, err := hex.DecodeString(digits); err != nil || algorithm == "" || (found && named != algorithm) {
		return Checksum{}, textutil.WithFix("not a checksum",
			"write sha256:HEX, or sha512, sha384, sha224, sha1 or md5")
	}
	return Checksum{Algorithm: algorithm, Hex: digits}, nil
}
