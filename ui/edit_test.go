package ui

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestEditRaisesMemoryAndDiskAndReboots(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t)
		createFleet(t, cfg, dbFleet+"cpu = 3\ntags = [\"kept\"]\n")
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("db", "running")
		a.Press("e")
		a.WaitFor("Edit db", "Type over what you want to change")
		a.Check("edit-form")
		if strings.Contains(a.Text(), "•") {
			t.Errorf("a section is marked before anything is typed:\n%s", a.Text())
		}
		a.Press("down")
		a.Type("6G")
		a.Press("down")
		a.Type("50G")
		a.Press("enter")
		a.WaitFor("~ update", "2G → 6G", "20G → 50G")
		a.Check("edit-review")
		a.Press("enter")
		a.WaitFor("db updated", "b reboot")
		a.Press("b")
		a.WaitFor("Reboot db?")
		a.Press("enter")
		a.WaitGone("b reboot")
		a.WaitFor("db rebooted")
		vm := vmNamed(world.Host("pve1"), "db")
		if config := vm.Config; config["memory"] != "6144" || config["cores"] != "3" || len(vm.Pending) > 0 ||
			!strings.Contains(config["scsi0"], "size=50G") || !strings.Contains(config["tags"], "kept") {
			t.Errorf("db is %+v", vm)
		}
	})
}

const (
	oldKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ann"
	newKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC bob"

	keyedFleet = "fleet = \"shop\"\n[[vm]]\nname = \"db\"\ncloud_init.ssh_keys = [\"" + oldKey + "\"]\n"
)

// editBootedVM opens the form on a DHCP guest that has booted, in the folder of its fleet file.
func editBootedVM(t *testing.T, window uitest.Window) (a *app, cfg *model.Config, path string) {
	_, cfg = simtest.Start(t)
	path = fleetFile(t, keyedFleet)
	t.Chdir(filepath.Dir(path))
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	a = launch(t, window, Options{Config: cfg, FleetPath: path})
	a.WaitFor("1 create", "The checks passed")
	a.Press("enter")
	a.WaitFor("db created")
	a.Press("esc", "v")
	a.WaitFor("e edit", "running")
	a.Press("e")
	a.WaitFor("Edit db", "Type over what you want to change")
	return a, cfg, path
}

func (a *app) goToField(key string) {
	a.Press("ctrl+f")
	a.Type(key)
	a.Press("enter")
}

// giveKey answers an entry of the menu of SSH keys.
func (a *app) giveKey(entry, effect string) {
	a.goToField("cloud_init.ssh_keys")
	a.Press("enter")
	a.WaitFor("Add a key…", "Replace its keys…")
	a.Check("edit-keys")
	a.Type(entry)
	a.Press("enter")
	a.WaitFor(effect)
	a.Paste(newKey)
	a.Press("enter")
}

func TestAddingAKeyKeepsTheOthers(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		a, cfg, path := editBootedVM(t, window)
		a.giveKey("Add a key", "The keys that it has now stay")
		a.WaitFor("added to its keys")
		a.Press("ctrl+r")
		a.WaitFor("→ its keys, and bob")
		a.Check("edit-keys-review")
		a.Press("enter")
		a.WaitFor("Update db?", "it is shut down and started again")
		a.Press("enter")
		a.WaitFor("Write the change into fleet.toml?")
		a.Press("y")
		a.WaitFor("Wrote fleet.toml", "pvefleet ssh pve1/db", "ADDRESSES")
		a.Check("edit-results")
		if text := wantKeptBy(t, cfg, path, 1); !strings.Contains(text, oldKey) || !strings.Contains(text, newKey) {
			t.Errorf("the file holds:\n%s", text)
		}
		a.Press("esc")
		a.WaitFor("e edit", "running")
	})
}

func TestReplacingKeysIsNamedAtEveryStep(t *testing.T) {
	a, _, _ := editBootedVM(t, uitest.Small)
	a.giveKey("Replace", "stop working")
	a.WaitFor("! replaces its keys")
	a.Press("ctrl+r")
	a.WaitFor("→ only bob", "stops working")
	a.Check("edit-keys-replace-review")
	a.Press("enter")
	a.WaitFor("Update db?", "loses any other SSH key")
	a.Check("edit-keys-replace")

	a.Press("esc", "esc")
	a.WaitFor("! replaces its keys")
	a.Press("ctrl+z")
	a.Paste(newKey)
	a.WaitFor("added to its keys")
}

func TestAnEditNamesWhatTheVMHasNow(t *testing.T) {
	a, _, _ := editBootedVM(t, uitest.Small)
	a.WaitFor("2 (now)")
	a.goToField("network.ipv4")
	a.Type("198.51.100.9/24")
	a.goToField("network.gateway4")
	a.Type("198.51.100.1")
	a.Press("ctrl+r")
	a.WaitFor("dhcp → 198.51.100.9/24")
}

func TestAFirstBootIsFollowedFromTheList(t *testing.T) {
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet+"agent = false\n")
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("db", "running")
	a.Press("f")
	a.WaitFor("db ready")
}

func TestTemporaryVMsAreLabelled(t *testing.T) {
	_, cfg := simtest.Start(t)
	ended := marker.NewSession()
	ended.PID = math.MaxInt32 // no process has it
	create := func(name string, session marker.Session) {
		layer, _ := model.ParseSettings([]string{"name=" + name, "host=pve1"}, model.Position{})
		applyRequest(t, cfg, plan.Request{Fleet: model.Single(cfg, layer), Session: session})
	}
	create("in-use", marker.NewSession())
	create("left", ended)
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	labelled := regexp.MustCompile(`in-use .* temporary.*\n.*left .* abandoned`)
	a.WaitUntil("both labels", labelled.MatchString)
	a.Check("vms-temporary")
	a.Press("down", "enter")
	a.WaitFor("Recent tasks", "abandoned")
}

func TestTheQuestionOfAnUndoIsASentence(t *testing.T) {
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet)
	edit := &plan.Edit{
		Selection: inventory.Selection{Names: []string{"db"}}, Settings: []string{"started=false"}, RebuildAll: true,
	}
	applyRequest(t, cfg, plan.Request{Edit: edit})
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("db", "stopped")
	a.Press("U")
	a.WaitFor("Which system stays?")
	a.Press("enter")
	a.WaitFor("Undo the rebuild of db?", "Type db to undo the rebuild:")
}

func TestEditShowsAndChangesFirewallHAAndBackupJob(t *testing.T) {
	world, cfg := simtest.Start(t, sim.HostOptions{Name: "dc", Nodes: []string{"n1", "n2"}})
	host := world.Host("dc")
	host.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"images"}})
	host.AddBackupJob("nightly", 999)
	host.AddACL("/", strings.Split(host.TokenID, "!")[0], "Administrator")
	host.AddACL("/", host.TokenID, "Administrator")
	createFleet(t, cfg, dbFleet+`disk.storage = "nas"
		backup_job = "nightly"
		ha = { max_restart = 7, nodes = ["n1", "n2"] }
		firewall = { policy_in = "reject", rules = ["5432/tcp", { drop = "25/tcp", direction = "out" }] }`)
	a := launch(t, uitest.Small, Options{Config: cfg})
	goTo := func(key string, shown ...string) {
		a.goToField(key)
		a.WaitFor(shown...)
	}
	a.Press("v")
	a.WaitFor("db", "running")
	a.Press("e")
	a.WaitFor("Edit db", "Type over what you want to change")
	goTo("ha.max_restart", "HA restarts", "7", "n1, n2")
	goTo("firewall.policy_in", "reject", "5432/tcp", "25/tcp")
	goTo("firewall.rules[0].allow", "5432/tcp")
	a.Press("ctrl+u")
	a.Type("6543/tcp")
	goTo("backup_job", "nightly")
	a.Press("ctrl+u", "ctrl+r")
	a.WaitFor("~ update", "its place in backup job nightly", "6543")
	a.Press("enter")
	a.WaitFor("Type db to update", "backup_job nightly → (unset)")
	a.Type("db")
	a.Press("enter")
	a.WaitFor("db updated")
	after := fmt.Sprint(vmNamed(host, "db").Attachments)
	if strings.Contains(after, "nightly") || strings.Contains(after, "5432") ||
		!strings.Contains(after, "6543") || !strings.Contains(after, "dport=25") || !strings.Contains(after, "max_restart=7") {
		t.Errorf("db has %s", after)
	}
}

func TestTheResultsOfAnEditHaveTheAddressOfADHCPGuest(t *testing.T) {
	for agent, address := range map[string]string{"true": `\d+ +02:`, "false": `\d+ \(at first boot\)`} {
		_, cfg := simtest.Start(t)
		path := fleetFile(t, "fleet = \"shop\"\n[[vm]]\nname = \"db\"\nagent = "+agent+"\n")
		a := launch(t, uitest.Large, Options{Config: cfg, FleetPath: path})
		a.WaitFor("1 create", "The checks passed")
		a.Press("enter")
		a.WaitFor("db created")
		a.Press("esc", "v")
		a.WaitFor("e edit", "running")
		a.Press("e")
		a.WaitFor("Edit db", "Type over what you want to change")
		a.Type("3")
		a.Press("enter")
		a.WaitFor("~ update")
		a.Press("enter")
		a.waitMatch(`updated .*pvefleet ssh pve1/db +198\.51\.100\.` + address)
	}
}
