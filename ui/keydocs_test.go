package ui

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/zalando/go-keyring"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/form"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/hosts"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/review"
	"pvefleet/ui/run"
	"pvefleet/ui/runs"
	"pvefleet/ui/setup"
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
	ended := run.New(env, &plan.Plan{}, run.Options{})
	for _, cmd := range env.Push(ended)().(tea.BatchMsg) {
		shell.Update(cmd())
	}
	return append([]keyTable{
		{"Everywhere", shell.SharedKeys()},
		{"Welcome", hosts.New(uitest.Env(t, nil)).Keys()},
		{"Hosts", hosts.New(env).Keys()},
		{"VMs", vms.New(env, hostpoll.New(env), nil).Keys()},
		{"Details", vms.NewDetails(env, hostpoll.New(env), inventory.VM{}).Keys()},
		{"Runs", runs.New(env).Keys()},
		{"A run's log", runs.NewViewer(env, runlog.Summary{}).Keys()},
		{"Form", form.New(env, nav.FormStart{}).Keys()},
		{"Review", review.New(env, plan.Request{}).Keys()},
		{"Run", run.New(env, &plan.Plan{}, run.Options{}).Keys()},
		{"Results", ended.Keys()},
	}, setUpKeyTables(t)...)
}

// setUpKeyTables walks through set-up, whose keys differ from page to page.
func setUpKeyTables(t *testing.T) []keyTable {
	t.Setenv("HOME", os.DevNull) // no key can be made there, so saving stops
	t.Setenv("SSH_AUTH_SOCK", "")
	keyring.MockInit()
	world, cfg := simtest.Start(t)
	env, host := uitest.Env(t, nil), world.Host("pve1")
	wizard := setup.New(env, "")
	shell := nav.NewShell(env, wizard)
	page := func(title, typed string, keys ...rune) keyTable {
		table := keyTable{"Set-up: " + title, wizard.Keys()}
		wizard.Update(tea.PasteMsg{Content: typed})
		for _, key := range keys {
			binding, _ := kit.Find(wizard.Keys(), tea.KeyPressMsg{Code: key}, false)
			if cmd := binding.Do(); cmd != nil {
				shell.Update(cmd())
			}
		}
		return table
	}
	tables := []keyTable{page("address", host.URL, tea.KeyEnter), page("certificate", "", tea.KeyEnter),
		page("login", host.RootPassword, tea.KeyEnter), page("changes", "", tea.KeyEnter, tea.KeyDown),
		page("defaults", "", tea.KeyDown, tea.KeyDown, tea.KeySpace), page("SSH keys", "", tea.KeyEnter)}
	page("", "", tea.KeyEnter)
	saved := uitest.Env(t, cfg)
	editor := setup.New(saved, "pve1")
	toLastRow, _ := kit.Find(editor.Keys(), tea.KeyPressMsg{Code: tea.KeyUp}, false)
	toLastRow.Do()
	return append(tables, page("when saving fails", ""),
		keyTable{"Edit a host", editor.Keys()}, keyTable{"Doctor", setup.Doctor(saved, "pve1").Keys()})
}

func TestKeyDocsAreCurrent(t *testing.T) {
	const path = "../docs/shortcuts.md"
	var docs strings.Builder
	docs.WriteString("# Keys of the terminal UI\n\n<!-- Made from the key tables by: go test ./ui -run KeyDocs -update -->\n\n" +
		"A letter means the same on every screen, except that `y` and `n` also answer a question.\n" +
		"While a text field has the focus, printable keys belong to it. [ui.md](ui.md) describes the screens.\n")
	for _, table := range keyTables(t) {
		uitest.CheckKeys(t, table.keys)
		fmt.Fprintf(&docs, "\n## %s\n\n| Group | Keys | Action |\n| --- | --- | --- |\n", table.title)
		for _, rows := range kit.Grouped(table.keys) {
			group := rows[0].Group().String()
			for _, binding := range rows {
				fmt.Fprintf(&docs, "| %s | `%s` | %s |\n", group, strings.Join(binding.Names(), "` `"), binding.Help)
				group = ""
			}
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
