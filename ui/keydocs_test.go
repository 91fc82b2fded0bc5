package ui

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/hosts"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/review"
	"pvefleet/ui/run"
	"pvefleet/ui/survey"
	"pvefleet/ui/uitest"
	"pvefleet/ui/vms"
)

var update = flag.Bool("update", false, "rewrite docs/shortcuts.md")

type keyTable struct {
	title string
	keys  []kit.Binding
}

// keyTables lists every screen's keys, in the order of the docs.
func keyTables(t *testing.T) []keyTable {
	_, cfg := simtest.Start(t)
	env := uitest.Env(t, cfg)
	shell := nav.NewShell(env, uitest.Placeholder("Hosts", ""))
	ended := run.New(env, &provision.Plan{}, run.Options{})
	for _, cmd := range env.Push(ended)().(tea.BatchMsg) {
		shell.Update(cmd())
	}
	return []keyTable{
		{"Everywhere", shell.SharedKeys()},
		{"Welcome", hosts.New(uitest.Env(t, nil)).Keys()},
		{"Hosts", hosts.New(env).Keys()},
		{"VMs", vms.New(env, survey.New(env), nil).Keys()},
		{"Details", vms.NewDetails(env, survey.New(env), provision.VM{}).Keys()},
		{"Review", review.New(env, provision.Request{}).Keys()},
		{"Run", run.New(env, &provision.Plan{}, run.Options{}).Keys()},
		{"Results", ended.Keys()},
	}
}

func TestKeyDocsAreCurrent(t *testing.T) {
	const path = "../docs/shortcuts.md"
	var docs strings.Builder
	docs.WriteString("# Keys of the terminal UI\n\n<!-- Made from the key tables by: go test ./ui -run KeyDocs -update -->\n\n" +
		"While a text field has the focus, printable keys belong to it. [ui.md](ui.md) describes the screens.\n")
	for _, table := range keyTables(t) {
		uitest.CheckKeys(t, table.keys)
		fmt.Fprintf(&docs, "\n## %s\n\n| Keys | Action |\n| --- | --- |\n", table.title)
		for _, binding := range table.keys {
			fmt.Fprintf(&docs, "| `%s` | %s |\n", strings.Join(binding.Names(), "` `"), binding.Help)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(docs.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if saved, _ := os.ReadFile(path); string(saved) != docs.String() {
		t.Error("docs/shortcuts.md is out of date; run: go test ./ui -run KeyDocs -update")
	}
}
