package sshkeys

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pvefleet/model/userdir"

	"golang.org/x/crypto/ssh"
)

// Generate makes an ed25519 pair without a passphrase in home/.ssh, and overwrites nothing. It is
// id_ed25519 if that name is free. Under any other name ssh does not try it by itself: see Hint.
func Generate(home, comment string) (Key, error) {
	if home == "" {
		return Key{}, userdir.ErrNoHome
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Key{}, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return Key{}, err
	}
	key := newKey(signer.PublicKey(), comment, File)
	block, err := ssh.MarshalPrivateKey(private, key.Comment)
	if err != nil {
		return Key{}, err
	}
	dir := filepath.Join(home, ".ssh")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Key{}, err
	}
	for n := 0; ; n++ {
		path := filepath.Join(dir, pairName(n))
		err := writePair(path, pem.EncodeToMemory(block), key.Line+"\n")
		if err == nil {
			key.Path = path + ".pub"
			return key, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return Key{}, err
		}
	}
}

// DefaultComment is the comment for a new key. It names this machine, so that the key can be told from others.
func DefaultComment() string {
	machine, err := os.Hostname()
	if err != nil {
		return "pvefleet"
	}
	return "pvefleet@" + machine
}

const usualName = "id_ed25519"

func pairName(n int) string {
	switch n {
	case 0:
		return usualName
	case 1:
		return usualName + "_pvefleet"
	}
	return fmt.Sprintf("%s_pvefleet%d", usualName, n)
}

// Hint says how to make ssh use a key from Generate, or is "" if ssh finds it by itself.
func Hint(key Key) string {
	if filepath.Base(key.Path) == usualName+".pub" {
		return ""
	}
	name := strings.TrimSuffix(filepath.Base(key.Path), ".pub")
	return fmt.Sprintf("add `IdentityFile ~/.ssh/%s` to ~/.ssh/config", name)
}

func writePair(path string, private []byte, public string) error {
	if err := writeNew(path, private, 0o600); err != nil {
		return err
	}
	err := writeNew(path+".pub", []byte(public), 0o644)
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

func writeNew(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
