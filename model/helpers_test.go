package model_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
)

const (
	aliceKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB alice@laptop"
	bobKey   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC bob {work}, desk"
	// privateKey has the shape of one, and is none.
	privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2hunter2\n-----END OPENSSH PRIVATE KEY-----\n"
)

const threeHosts = `
default_host = "pve1"
[hosts.pve1]
endpoint = "pve1.example"
token_id = "ops@pve!fleet"
groups = ["prod"]
vars.site = "ams"
[hosts.pve2]
endpoint = "pve2.example"
token_id = "ops@pve!fleet"
groups = ["prod"]
vars.site = "ber"
[hosts.lab]
endpoint = "lab.example"
token_id = "ops@pve!fleet"
`

const withKey = "[defaults]\ncloud_init.ssh_keys = [\"" + aliceKey + "\"]\n"

// setup is a config and a fleet file as a user would write them, in a folder of their own.
type setup struct {
	config  string // follows threeHosts; empty is withKey
	fleet   string // follows the line that names the fleet
	files   map[string]string
	options model.Options
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s setup) load(t testing.TB) (*model.Config, *model.Fleet, model.Problems) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range s.files {
		write(t, filepath.Join(dir, name), text)
	}
	if s.config == "" {
		s.config = withKey
	}
	hosts, err := config.Load(write(t, filepath.Join(dir, "config.toml"), threeHosts+s.config))
	if err != nil {
		t.Fatal(err)
	}
	fleet, err := config.LoadFleet(write(t, filepath.Join(dir, "fleet.toml"), "fleet = \"test\"\n"+s.fleet))
	problems, isProblems := errors.AsType[model.Problems](err)
	if err != nil && !isProblems {
		t.Fatal(err)
	}
	return hosts, fleet, problems
}

func (s setup) expand(t testing.TB) ([]*model.DesiredVM, model.Problems) {
	t.Helper()
	hosts, fleet, problems := s.load(t)
	if problems != nil {
		return nil, problems
	}
	return model.Expand(hosts, fleet, s.options)
}

func (s setup) desiredVMs(t testing.TB) []*model.DesiredVM {
	t.Helper()
	desiredVMs, problems := s.expand(t)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return desiredVMs
}

func (s setup) vms(t testing.TB) (vms []*model.VM) {
	t.Helper()
	for _, desired := range s.desiredVMs(t) {
		vms = append(vms, resolve(t, desired, model.Location{Host: desired.Hosts[0]}))
	}
	return vms
}

func resolve(t testing.TB, desired *model.DesiredVM, location model.Location) *model.VM {
	t.Helper()
	vm, problems := desired.Resolve(location)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return vm
}

// web is a fleet of one VM; its settings start on line 4 of the file.
func web(settings string) setup { return setup{fleet: "[[vm]]\nname = \"web\"\n" + settings} }

func (s setup) over(config string) setup {
	s.config = config
	return s
}

func (s setup) vm(t testing.TB) *model.VM {
	t.Helper()
	return s.vms(t)[0]
}

// refused expects exactly one problem, with this key and these words, and gives its text.
func (s setup) refused(t *testing.T, key, words string) string {
	t.Helper()
	_, problems := s.expand(t)
	if len(problems) != 1 || problems[0].Key != key || !strings.Contains(problems[0].Error(), words) {
		t.Fatalf("want one problem of %s with %q, got:\n%v", key, words, problems)
	}
	return problems[0].Error()
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func flags(t testing.TB, settings ...string) model.Layer {
	t.Helper()
	layer, problems := model.ParseSettings(settings, model.Position{File: "--set"})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return layer
}

func oneHost() *model.Config {
	return &model.Config{Hosts: []model.Host{{Host: hostconfig.Host{Name: "pve1"}}}}
}

// noFiles keeps made-up values from being opened as paths.
func noFiles(string) ([]byte, error) { return nil, os.ErrNotExist }

func draft(layer model.Layer) (*model.VM, model.Problems) {
	return model.Draft(oneHost(), &model.Fleet{Entries: []model.Entry{{Layer: layer}}}, 0, noFiles)
}

func keysOf(problems model.Problems) (keys []string) {
	for _, problem := range problems {
		keys = append(keys, problem.Key)
	}
	return keys
}
