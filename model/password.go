package model

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/go-crypt/crypt/algorithm/shacrypt"
)

const (
	passwordRounds = 5000 // crypt's own default
	// The guests' crypt refuses a longer one, so it could never log in.
	maxPasswordBytes = 511
)

// Only a whole hash counts: "$6$ecret" is a password.
var cryptHash = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\$(?:` +
		`6\$(?:rounds=\d+\$)?[^$:\s]*\$[./0-9A-Za-z]{86}|` +
		`5\$(?:rounds=\d+\$)?[^$:\s]*\$[./0-9A-Za-z]{43}|` +
		`1\$[^$:\s]*\$[./0-9A-Za-z]{22}|` +
		`2[aby]\$\d\d\$[./0-9A-Za-z]{53}|` +
		`g?y\$[./0-9A-Za-z]+\$[./0-9A-Za-z]*\$[./0-9A-Za-z]{43})$`)
})

var passwordHashes sync.Map

// IsPasswordHash reports whether text is a crypt hash, as /etc/shadow holds them.
func IsPasswordHash(text string) bool { return cryptHash().MatchString(strings.TrimSpace(text)) }

// HashPassword gives a SHA-512 crypt hash, the same one for the life of the process. A hash, and
// the empty password, stay as they are.
func HashPassword(password string) (string, error) {
	switch {
	case password == "" || IsPasswordHash(password):
		return strings.TrimSpace(password), nil
	case len(password) > maxPasswordBytes:
		return "", fmt.Errorf("the password is longer than the %d bytes that a guest accepts", maxPasswordBytes)
	case strings.ContainsRune(password, 0):
		return "", errors.New("the password holds a NUL character, which no login can send")
	}
	if hash, ok := passwordHashes.Load(password); ok {
		return hash.(string), nil
	}
	hasher, err := shacrypt.New(shacrypt.WithSHA512(), shacrypt.WithRounds(passwordRounds))
	if err != nil {
		return "", fmt.Errorf("hashing the password: %w", err)
	}
	digest, err := hasher.Hash(password)
	if err != nil {
		return "", fmt.Errorf("hashing the password: %w", err)
	}
	hash, _ := passwordHashes.LoadOrStore(password, digest.Encode())
	return hash.(string), nil
}
