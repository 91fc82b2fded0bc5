package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/inventory/inventorytest"
)

// fixture plans fleets for a host that exists only as data.
type fixture struct {
	*testing.T
	*inventorytest.Source
	config *model.Config
}

const configFile = `default_host = "lab"
[hosts.lab]
endpoint = "https://lab.invalid"
token_id = "test@pve!test"
defaults = { disk.storage = "vmdata" }
[defaults]
image = "` + inventorytest.Image + `"
cloud_init.ssh_keys = []
`

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, Source: inventorytest.New()}
	var err error
	f.config, err = config.Load(f.file(configFile))
	f.check(err)
	return f
}

// newFormat1Fixture has the VMs of testdata/format1, and returns their fleet file.
func newFormat1Fixture(t *testing.T) (f *fixture, fleet string) {
	f = newFixture(t)
	paths, err := filepath.Glob("testdata/format1/*.json")
	f.check(err)
	for _, path := range paths {
		vmid, err := strconv.Atoi(strings.TrimSuffix(filepath.Base(path), ".json"))
		f.check(err)
		var stored proxmox.Config
		f.check(json.Unmarshal([]byte(f.read(path)), &stored))
		f.Add(vmid, stored)
	}
	return f, f.read("testdata/format1/fleet.toml")
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) read(path string) string {
	content, err := os.ReadFile(path)
	f.check(err)
	return string(content)
}

func (f *fixture) file(content string) string {
	path := filepath.Join(f.TempDir(), "file.toml")
	f.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// expand reads a fleet file, or the keys of one [[vm]].
func (f *fixture) expand(text string, request Request) *Fleet {
	f.Helper()
	if !strings.Contains(text, "fleet = ") {
		text = "fleet = \"test\"\n[[vm]]\n" + text
	}
	var err error
	request.Fleet, err = config.LoadFleet(f.file(text))
	f.check(err)
	fleet, err := Expand(f.config, request)
	f.check(err)
	return fleet
}

func (f *fixture) planWith(text string, request Request) *Plan {
	f.Helper()
	p, err := f.expand(text, request).Plan(f.Context(), f.Snapshot(), f.Lookups())
	f.check(err)
	return p
}

func (f *fixture) plan(text string) *Plan {
	f.Helper()
	return f.planWith(text, Request{})
}

// selectAll selects every VM of the host.
func (f *fixture) selectAll() (inventory.Selection, *inventory.Selected) {
	snapshot := f.Snapshot()
	return inventory.Selection{Names: []string{"*"}}, &inventory.Selected{Snapshot: snapshot, Guests: snapshot.Guests()}
}

func (f *fixture) planDestroy() *Plan {
	selection, selected := f.selectAll()
	return ForDestroy(f.Context(), selection, selected, f.Lookups())
}

func (f *fixture) item(p *Plan, name string) *Item {
	f.Helper()
	for i := range p.Items {
		if p.Items[i].Name == name {
			return &p.Items[i]
		}
	}
	f.Fatalf("the plan has no %s:\n%s", name, planText(p))
	return nil
}

// replace edits a file, in which the old text must occur.
func (f *fixture) replace(text, from, to string) string {
	f.Helper()
	if !strings.Contains(text, from) {
		f.Fatalf("the file has no %q", from)
	}
	return strings.Replace(text, from, to, 1)
}

func planText(p *Plan) string {
	var text string
	for _, item := range p.Items {
		text += fmt.Sprintln(item.Name, item.Action, item.Why(), item.Skipped, item.Changes, item.Notes, item.Loses)
	}
	for _, host := range p.Hosts {
		text += fmt.Sprintln(host.Name, host.Problems)
	}
	return text
}
