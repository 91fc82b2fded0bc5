package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model"
)

func rename(path, from, to string) error {
	return UpdateHost(path, func(current *model.Config) (string, model.Host, error) {
		host, _ := current.Host(from)
		host.Name = to
		return from, host, nil
	})
}

func TestRenamingAHostChangesItsNameAlone(t *testing.T) {
	const login = "endpoint = 'disk.example' # disk\ntoken_id = 'u@pve!t'\n"
	const other = "[hosts.disk2]\n" + login + "[defaults]\ndisk.size = '9G'\n"
	for _, c := range []struct{ text, from, to, key string }{
		{"default_host = 'VALUE'\n# mine\n[hosts.KEY] # too\n" + login + "[hosts.KEY.defaults]\ndisk.storage = 'disk'\n" + other, "disk", "attic", "attic"},
		{"\uFEFF[ hosts . KEY ]\r\n" + strings.ReplaceAll(login, "\n", "\r\n"), "disk", "pve.example", `"pve.example"`},
		{"[hosts]\nKEY = { endpoint = 'a.example', token_id = 'u@pve!t' }\n", "a", "A", "A"},
		{"hosts.KEY.endpoint = 'a.example'\nhosts.KEY.token_id = 'u@pve!t'\n", "a", "1", "1"},
	} {
		path := filepath.Join(t.TempDir(), "config.toml")
		check(t, os.WriteFile(path, []byte(strings.NewReplacer("KEY", c.from, "VALUE", c.from).Replace(c.text)), 0o640))
		check(t, rename(path, c.from, c.to))
		wantFile(t, path, strings.NewReplacer("KEY", c.key, "VALUE", c.to).Replace(c.text), 0o640)
	}
}

func TestARefusedRenameLeavesTheFile(t *testing.T) {
	const text = "hosts = { a = { endpoint = 'a.example', token_id = 'u@pve!t' }, b = { endpoint = 'b.example', token_id = 'u@pve!t' } }\n"
	path := filepath.Join(t.TempDir(), "config.toml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	for _, c := range [][3]string{{"a", "b", "another host"}, {"a", "c d", "cannot be the name"}, {"z", "c", "no host"},
		{"a", "c", "in an editor"}} {
		if err := rename(path, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("renaming %s to %s: %v, want %q", c[0], c[1], err, c[2])
		}
		wantFile(t, path, text, 0o600)
	}
}
