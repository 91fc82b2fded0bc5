package model

import (
	"errors"
	"fmt"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"

	"golang.org/x/crypto/ssh"
)

var errPrivateKey = errors.New("this is a private key, which must stay on your machine")

// ParseKeys reads authorized_keys text into one line for each key. Its errors repeat none of the text.
func ParseKeys(text string) ([]string, error) {
	if isPrivateKey(text) {
		return nil, fmt.Errorf("%w; give the public one, from the .pub file", errPrivateKey)
	}
	if strings.Contains(text, "\x00") {
		return nil, errors.New("this is UTF-16 or binary, not plain text; save it as UTF-8")
	}
	if strings.Contains(text, "---- BEGIN SSH2 PUBLIC KEY") {
		return nil, errors.New("this key is in the form that PuTTYgen saves; `ssh-keygen -i -f FILE` prints it in OpenSSH's")
	}
	// Files that were joined can have a byte order mark on any line.
	text = strings.NewReplacer(textutil.ByteOrderMark, "", "\r\n", "\n", "\r", "\n").Replace(text)
	var keys []string
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil {
			return nil, fmt.Errorf(`line %d is not a whole SSH public key, such as "ssh-ed25519 AAAA... you@laptop"`, i+1)
		}
		keys = append(keys, line)
	}
	return sliceutil.Distinct(keys), nil
}

func isPrivateKey(text string) bool {
	return strings.Contains(text, "PRIVATE KEY-") || strings.Contains(text, "PuTTY-User-Key-File")
}

// KeyTitle is a key's comment, or else its type and tail. A path stays as it is.
func KeyTitle(item string) string {
	parts := strings.Fields(item)
	switch {
	case len(parts) < 2 || !strings.HasPrefix(parts[1], "AAAA"):
		return item
	case len(parts) > 2:
		return strings.Join(parts[2:], " ")
	}
	return parts[0] + " …" + parts[1][max(len(parts[1])-8, 0):]
}
