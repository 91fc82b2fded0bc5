package setup_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

const oneHost = `[hosts.a]
endpoint = "a.example"
token_id = "u@pve!t"
token_secret = "first"
groups = ["old"]
vars.site = "ams"
defaults.disk.size = "9G"
defaults.cpu = 2
`

func withDefault(draft *setup.Draft, key, text string) {
	draft.Host.Defaults, _ = draft.Host.Defaults.With(key, text, model.Position{})
}

func save(t *testing.T, draft setup.Draft) {
	t.Helper()
	_, err := draft.Save(t.Context())
	check(t, err)
}

func TestAnyTwoEditsOfOneHostBothSurvive(t *testing.T) {
	edits := map[string]func(*setup.Draft){
		"rename":       func(d *setup.Draft) { d.Host.Name = "b" },
		"endpoint":     func(d *setup.Draft) { d.Host.Endpoint = "https://b.example:8006" },
		"secret":       func(d *setup.Draft) { d.Host.Secret = hostconfig.Credential{Env: "SECRET"} },
		"trust":        func(d *setup.Draft) { d.SetTrust("", "/ca.pem", false) },
		"read-only":    func(d *setup.Draft) { d.Host.ReadOnly = true },
		"parallel":     func(d *setup.Draft) { d.Host.Parallel = 3 },
		"header":       func(d *setup.Draft) { d.Host.Headers = map[string]string{"X-A": "1"} },
		"add group":    func(d *setup.Draft) { d.SetGroups(strings.Join(d.Host.Groups, ",") + ",new") },
		"remove group": func(d *setup.Draft) { d.SetGroups(strings.ReplaceAll(strings.Join(d.Host.Groups, ","), "old", "")) },
		"storage":      func(d *setup.Draft) { withDefault(d, "disk.storage", "fast") },
		"unset size":   func(d *setup.Draft) { withDefault(d, "disk.size", "") },
		"cores":        func(d *setup.Draft) { withDefault(d, "cpu.cores", "4") },
		"remove var":   func(d *setup.Draft) { d.Host.Vars = nil },
	}
	for firstName, first := range edits {
		for secondName, second := range edits {
			if firstName == secondName {
				continue
			}
			saved := writeConfig(t, oneHost)
			want := setup.DraftForHost(saved, saved.Hosts[0])
			for _, edit := range []func(*setup.Draft){first, second} {
				edit(&want)
				draft := setup.DraftForHost(saved, saved.Hosts[0]) // Both start from the same read.
				edit(&draft)
				save(t, draft)
			}
			got := load(t, saved.Path).Hosts
			if lost := config.DiffHosts(want.Host, got[0]); len(got) != 1 || len(lost) > 0 {
				t.Errorf("%s, then %s: %d hosts, wrong keys %+v", firstName, secondName, len(got), lost)
			}
		}
	}
}

func TestManyEditsAtOnceAllSurvive(t *testing.T) {
	saved := writeConfig(t, oneHost)
	const count = 8
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			draft := setup.DraftForHost(saved, saved.Hosts[0])
			draft.Host.Vars = map[string]string{"site": "ams", fmt.Sprint("v", i): "x"}
			if _, err := draft.Save(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if vars := load(t, saved.Path).Hosts[0].Vars; len(vars) != count+1 {
		t.Errorf("the vars are %v", vars)
	}
}

func TestTwoEditsNeverMixALoginOrItsTrust(t *testing.T) {
	saved := writeConfig(t, oneHost)
	first := setup.DraftForHost(saved, saved.Hosts[0])
	second := first
	first.SetToken("u@pve!other")
	first.Host.Secret.Env = "OTHER"
	first.SetTrust("", "", true)
	second.Host.Secret.Value = "second"
	second.SetTrust("", "/ca.pem", false)
	save(t, first)
	save(t, second)
	if wrong := config.DiffHosts(second.Host, load(t, saved.Path).Hosts[0]); len(wrong) > 0 {
		t.Errorf("wrong keys %+v", wrong)
	}
}

func TestAnEditOfARemovedHostTouchesNoOther(t *testing.T) {
	saved := writeConfig(t, oneHost+strings.Replace(oneHost, "hosts.a", "hosts.alias", 1))
	draft := setup.DraftForHost(saved, saved.Hosts[0])
	draft.Host.ReadOnly = true
	check(t, setup.Remove(t.Context(), saved, "a"))
	_, err := draft.Save(t.Context())
	hosts := load(t, saved.Path).Hosts
	if err == nil || !strings.Contains(err.Error(), `no host is named "a"`) || len(hosts) != 1 || hosts[0].ReadOnly {
		t.Errorf("got %v, and the hosts %+v", err, hosts)
	}
}

func TestARefusedEditDoesNotRename(t *testing.T) {
	saved := writeConfig(t, oneHost)
	draft := setup.DraftForHost(saved, saved.Hosts[0])
	draft.Host.Name = "b"
	draft.Host.Parallel = 1000
	_, err := draft.Save(t.Context())
	if text, _ := os.ReadFile(saved.Path); err == nil || string(text) != oneHost {
		t.Errorf("got %v, and the file\n%s", err, text)
	}
}

func TestAKeyringSecretMovesUnlessAnotherHostNeedsIt(t *testing.T) {
	const host = "endpoint = 'moving.example'\ntoken_id = 'u@pve!t'\n"
	saved := writeConfig(t, "[hosts.a]\n"+host+"[hosts.alias]\n"+host)
	old := saved.Hosts[0]
	check(t, secrets.SaveToKeyring(t.Context(), old.Host, "kept"))
	secretOf := func(host model.Host) string {
		secret, _ := secrets.NewStore().Secret(t.Context(), host.Host)
		return secret
	}
	for i, wantAtOldAddress := range []string{"kept", ""} {
		draft := setup.DraftForHost(saved, saved.Hosts[i])
		draft.Host.Endpoint = fmt.Sprintf("https://moved%d.example", i)
		save(t, draft)
		if secretOf(draft.Host) != "kept" || secretOf(old) != wantAtOldAddress {
			t.Errorf("after move %d, the new address has %q and the old one %q", i, secretOf(draft.Host), secretOf(old))
		}
	}
}

func TestSSHKeysFromTwoRunsBothStay(t *testing.T) {
	path := writeConfig(t, "").Path
	check(t, setup.SaveSSHKeys(path, nil, []string{"~/a.pub"}))
	check(t, setup.SaveSSHKeys(path, nil, []string{"~/b.pub"}))
	if keys, _ := setup.SSHKeysOf(load(t, path).Defaults); !slices.Equal(keys, []string{"~/a.pub", "~/b.pub"}) {
		t.Errorf("the keys are %q", keys)
	}
	check(t, setup.SaveSSHKeys(path, []string{"~/a.pub", "~/b.pub"}, nil))
	if keys, set := setup.SSHKeysOf(load(t, path).Defaults); len(keys) > 0 || !set {
		t.Errorf("after removing both, the keys are %q, set: %v", keys, set)
	}
}
