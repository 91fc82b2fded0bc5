package guestssh

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// useSSHConfig puts an ssh on the PATH that reads only this config.
func useSSHConfig(t *testing.T, config string) {
	t.Helper()
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		t.Skip("ssh is not installed")
	}
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\nexec '%s' -F '%s/config' \"$@\"\n", ssh, dir)
	for name, content := range map[string]string{"ssh": script, "config": config} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func TestProbeGoesTheWayOfTheUsersSSHConfig(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			fmt.Fprint(conn, "SSH-2.0-guest\r\n")
			conn.Close()
		}
	}()
	useSSHConfig(t, fmt.Sprintf(`
Host 127.0.0.2
  HostName 127.0.0.1
  Port %d
Host 127.0.0.3
  ProxyCommand sh -c 'read greeting; echo SSH-2.0-guest'
Host 127.0.0.4
  ProxyCommand sh -c 'read greeting; echo no route to the guest >&2'
`, listener.Addr().(*net.TCPAddr).Port))
	for address, want := range map[string]string{"127.0.0.2": "<nil>", "127.0.0.3": "<nil>", "127.0.0.4": "no route"} {
		if got := fmt.Sprint(Probe(t.Context(), netip.MustParseAddr(address))); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
