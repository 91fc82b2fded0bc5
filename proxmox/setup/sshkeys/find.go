// Package sshkeys finds the user's SSH public keys, and makes a pair for a user who has none.
// Call Find, propose the keys for which IsOwn is true, and offer Generate if there is none.
package sshkeys

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pvefleet/model/textutil"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// Source is where a key was found.
type Source string

const (
	// Agent is the SSH agent, which may be forwarded from another machine.
	Agent Source = "agent"
	// File is a .pub file in ~/.ssh.
	File Source = "file"
	// Authorized is ~/.ssh/authorized_keys: keys that may log in here, perhaps other people's.
	Authorized Source = "authorized_keys"
)

// Key is one public key.
type Key struct {
	Line        string // as it goes into ssh_keys: type, key and comment, without options
	Type        string // such as ssh-ed25519
	Comment     string // printable
	Fingerprint string // SHA256:...
	Source      Source
	Path        string // its .pub file, if it has one
}

// IsOwn reports whether the key is surely the user's. One from authorized_keys may be someone else's.
func (k Key) IsOwn() bool { return k.Source != Authorized }

const agentTimeout = time.Second

// Find returns each key once: first the agent's, then those of home/.ssh/*.pub, then those of
// home/.ssh/authorized_keys. agentSocket is $SSH_AUTH_SOCK.
// Either may be empty, and what cannot be read is left out.
func Find(ctx context.Context, home, agentSocket string) []Key {
	found := append(fromAgent(ctx, agentSocket), fromHome(home)...)
	var keys []Key
	for _, key := range found {
		i := slices.IndexFunc(keys, func(known Key) bool { return known.Fingerprint == key.Fingerprint })
		if i < 0 {
			keys = append(keys, key)
		} else if keys[i].Path == "" {
			keys[i].Path = key.Path
		}
	}
	return keys
}

func fromHome(home string) []Key {
	if home == "" {
		return nil
	}
	var keys []Key
	dir := filepath.Join(home, ".ssh")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".pub" {
			keys = append(keys, fromFile(filepath.Join(dir, entry.Name()), File)...)
		}
	}
	return append(keys, fromFile(filepath.Join(dir, "authorized_keys"), Authorized)...)
}

func fromAgent(ctx context.Context, socket string) []Key {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil
	}
	defer conn.Close()
	// A forwarded agent whose session is gone never answers.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	held, _ := agent.NewClient(conn).List()
	var keys []Key
	for _, entry := range held {
		if public, err := ssh.ParsePublicKey(entry.Blob); err == nil && !isCertificate(public) {
			keys = append(keys, newKey(public, entry.Comment, Agent))
		}
	}
	return keys
}

func fromFile(path string, source Source) []Key {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := os.ReadFile(path)
	var keys []Key
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		public, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		// A CA's key logs nobody in without its option.
		if err != nil || isCertificate(public) || slices.Contains(options, "cert-authority") {
			continue
		}
		key := newKey(public, comment, source)
		if source == File {
			key.Path = path
		}
		keys = append(keys, key)
	}
	return keys
}

func isCertificate(public ssh.PublicKey) bool {
	_, is := public.(*ssh.Certificate)
	return is
}

func newKey(public ssh.PublicKey, comment string, source Source) Key {
	comment = textutil.Printable(comment)
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + " " + comment
	return Key{
		Line:        strings.TrimSpace(line),
		Type:        public.Type(),
		Comment:     comment,
		Fingerprint: ssh.FingerprintSHA256(public),
		Source:      source,
	}
}
