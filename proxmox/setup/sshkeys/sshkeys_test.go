package sshkeys_test

import (
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"pvefleet/model/userdir"
	"pvefleet/proxmox/setup/sshkeys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestGenerateOverwritesNothing(t *testing.T) {
	home := t.TempDir()
	first := must(sshkeys.Generate(home, "me@here"))
	private := strings.TrimSuffix(first.Path, ".pub")
	signer := must(ssh.ParsePrivateKey(must(os.ReadFile(private))))
	if filepath.Base(private) != "id_ed25519" || must(os.Stat(private)).Mode().Perm() != 0o600 ||
		sshkeys.Hint(first) != "" ||
		ssh.FingerprintSHA256(signer.PublicKey()) != first.Fingerprint {
		t.Errorf("got %+v", first)
	}
	lonePublic := private + "_pvefleet.pub"
	write(t, lonePublic, "mine")
	second := must(sshkeys.Generate(home, ""))
	if string(must(os.ReadFile(first.Path))) != first.Line+"\n" || string(must(os.ReadFile(lonePublic))) != "mine" ||
		len(must(os.ReadDir(filepath.Dir(private)))) != 5 ||
		!strings.Contains(sshkeys.Hint(second), "id_ed25519_pvefleet2`") {
		t.Errorf("got %+v", second)
	}
}

func serveAgent(t *testing.T, private ed25519.PrivateKey) (socket string) {
	held := agent.NewKeyring()
	if err := held.Add(agent.AddedKey{PrivateKey: private, Comment: "two\nlines\x1b[2J"}); err != nil {
		t.Fatal(err)
	}
	socket = filepath.Join(t.TempDir(), "a")
	listener := must(net.Listen("unix", socket))
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(held, conn)
		}
	}()
	return socket
}

func TestFind(t *testing.T) {
	home := t.TempDir()
	own := must(sshkeys.Generate(home, "own"))
	guest, ca := must(sshkeys.Generate(t.TempDir(), "guest")), must(sshkeys.Generate(t.TempDir(), "ca"))
	write(t, filepath.Join(home, ".ssh", "authorized_keys"),
		"# keys\r\nbroken\n"+own.Line+"\ncert-authority "+ca.Line+"\n"+`command="echo no",no-pty `+guest.Line+"\r\n")
	socket := serveAgent(t, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))

	keys := sshkeys.Find(t.Context(), home, socket)
	if len(keys) != 3 || keys[0].Source != sshkeys.Agent || !strings.HasSuffix(keys[0].Line, " two lines") ||
		keys[1] != own ||
		keys[2].Line != guest.Line || keys[2].Source != sshkeys.Authorized {
		t.Errorf("got %+v", keys)
	}
	if keys := sshkeys.Find(t.Context(), t.TempDir(), ""); len(keys) != 0 {
		t.Errorf("an empty home has %+v", keys)
	}
}

func TestAnUnknownHomeIsNotTheWorkingDirectory(t *testing.T) {
	dir := t.TempDir()
	must(sshkeys.Generate(dir, "someone else's"))
	t.Chdir(dir)
	if keys := sshkeys.Find(t.Context(), "", ""); len(keys) != 0 {
		t.Errorf("found %+v", keys)
	}
	if key, err := sshkeys.Generate("", "mine"); !errors.Is(err, userdir.ErrNoHome) {
		t.Errorf("got %+v, %v", key, err)
	}
}
