package marker

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Digest is a short, salted hash. Stored markers and the names of uploads hold its results, so it must never change.
func Digest(salt, text string) string {
	sum := sha256.Sum256([]byte(salt + "\x00" + text))
	return hex.EncodeToString(sum[:4])
}

// RandomText returns random lower-case letters and digits, 26 at most.
func RandomText(length int) string { return strings.ToLower(rand.Text()[:length]) }

// NewInstance returns an instance id for a new VM.
func NewInstance() string { return "pvefleet-" + RandomText(16) }

// NewSalt returns a salt for a fleet that has none yet.
func NewSalt() string { return RandomText(16) }
