package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

var errPrivateKey = errors.New("this is a private key, which must stay on your machine")

// ParseKeys reads authorized_keys text into one line for each key. Its errors repeat none of the text.
func ParseKeys(text string) ([]string, error) {
	if isPrivateKey(text) {
		return nil, fmt.Errorf("%w; give the public one, from the .pub file", errPrivateKey)
	}
	var keys []string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || slices.Contains(keys, line) {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil || strings.ContainsAny(line, "\r\x00") {
			return nil, fmt.Errorf(`line %d is not a whole SSH public key, such as "ssh-ed25519 AAAA... you@laptop"`, i+1)
		}
		keys = append(keys, line)
	}
	return keys, nil
}

func isPrivateKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY-") || strings.Contains(text, "PuTTY-User-Key-File")
}
