package ui

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

// saveAs answers the questions for a fleet's name and path.
func (a *app) saveAs(name, path string) {
	a.WaitFor("Fleet name")
	a.Press("ctrl+u")
	a.Type(name)
	a.Press("enter")
	a.WaitFor("The path to save it at")
	a.Press("ctrl+u")
	a.Paste(path)
	a.Press("enter")
}

// wantKeptBy checks that a plan of the file keeps that many VMs and does nothing else. It returns the file's text.
func wantKeptBy(t *testing.T, cfg *model.Config, path string, count int) string {
	t.Helper()
	fleet, err := config.LoadFleet(path)
	if err != nil {
		t.Fatal(err)
	}
	engine := provision.New(cfg, secrets.NewStore())
	defer engine.Close()
	planned, err := engine.Plan(t.Context(), plan.Request{Fleet: fleet})
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range planned.Items {
		if item.Action != plan.Keep {
			t.Errorf("%s plans %s: %s %v", item.Name, item.Action, item.Reason, item.Changes)
		}
	}
	if len(planned.Items) != count {
		t.Errorf("the plan has %d VMs, not %d", len(planned.Items), count)
	}
	text, _ := os.ReadFile(path) // it has just been loaded
	return string(text)
}

func TestSelectionIsExportedAndAdopted(t *testing.T) {
	world, cfg := simtest.Start(t)
	for _, name := range []string{"nas-1", "nas-2"} {
		world.Host("pve1").AddVM(sim.VM{Status: "running", Config: map[string]string{
			"name": name, "scsi0": "local-lvm:20", "memory": "3072", "localtime": "1",
		}})
	}
	path := fleetFile(t, "fleet = \"older\"\n")
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("nas-1", "nas-2")
	a.Press("ctrl+a", "E")
	a.saveAs("nas", path)
	a.WaitFor("Replace the file?")
	a.Press("n")
	a.WaitFor("Nothing was saved")
	if text, _ := os.ReadFile(path); string(text) != "fleet = \"older\"\n" {
		t.Fatalf("the file was replaced with %s", text)
	}
	a.Press("E")
	a.saveAs("nas", path)
	a.WaitFor("Replace the file?")
	a.Press("y")
	a.WaitFor("Adopt 2 VMs into fleet nas?", "localtime", "image is unknown")
	a.Check("export-saved")
	a.Press("enter")
	a.WaitFor("joins the fleet")
	a.Press("enter")
	a.WaitFor("2 VMs updated")
	if text := wantKeptBy(t, cfg, path, 2); !strings.Contains(text, "count = 2") {
		t.Errorf("the copies were not folded:\n%s", text)
	}
}

func TestRunFromTheFormIsSavedAsAFleet(t *testing.T) {
	_, cfg := simtest.Start(t)
	path := filepath.Join(t.TempDir(), "lab.toml")
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.WaitFor("online")
	a.Press("n")
	a.WaitFor("A name is enough")
	a.Type("lab")
	a.Press("ctrl+f")
	a.Type("cloud_init.packages")
	a.Press("enter")
	a.Type("htop")
	a.Press("ctrl+r")
	a.WaitFor("+ create")
	a.Press("enter")
	a.WaitFor("E save as fleet")
	a.Press("E")
	a.saveAs("lab", path)
	a.WaitFor("Adopt 1 VM into fleet lab?")
	a.Press("enter")
	a.WaitFor("joins the fleet")
	a.Press("enter")
	a.WaitFor("lab updated")
	if text := wantKeptBy(t, cfg, path, 1); !strings.Contains(text, "htop") {
		t.Errorf("the form's packages are missing:\n%s", text)
	}
}

func TestEditIsWrittenIntoTheFleetFile(t *testing.T) {
	const head = "fleet = \"shop\"\n\n[[vm]]\nname = \"web-{each}\"\n"
	const fleet = head + "each.a.cpu = 1 # small\neach.b.cpu = 2\n"
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, fleet)
	path := fleetFile(t, fleet)
	t.Chdir(filepath.Dir(path))
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("web-a", "running")
	a.Press("e")
	a.WaitFor("Edit web-a", "Type over what you want to change")
	a.Type("3")
	a.Press("enter")
	a.WaitFor("~ update")
	a.Press("enter")
	a.WaitFor("Write the change into fleet.toml?", "for web-a only", "for the whole spec: web-a, web-b")
	a.Check("edit-write")
	a.Press("enter")
	a.WaitGone("Write the change into")
	if text, _ := os.ReadFile(path); string(text) != fleet {
		t.Fatalf("no was the answer, and the file holds:\n%s", text)
	}
	a.Press("W")
	a.WaitFor("Write the change into fleet.toml?")
	a.Press("down", "enter")
	a.WaitFor("Wrote fleet.toml")
	if text := wantKeptBy(t, cfg, path, 2); text != head+"each.a.cpu = 3 # small\neach.b.cpu = 2\n" {
		t.Errorf("the file holds:\n%s", text)
	}
}

func TestEditOfOneCopyIsOfferedForItsSpec(t *testing.T) {
	const fleet = "fleet = \"shop\"\n[[vm]]\nname = \"web-{n}\"\ncount = 2\nextra_disks = [{ size = \"5G\", backup = false }]\n"
	_, cfg := simtest.Start(t)
	createFleet(t, cfg, fleet)
	path := fleetFile(t, fleet)
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("web-1", "running")
	a.Press("e")
	a.WaitFor("Edit web-1", "Type over what you want to change")
	a.Press("ctrl+f")
	a.Type("extra_disks[0].size")
	a.Press("enter", "ctrl+u")
	a.Type("9G")
	a.Press("ctrl+r")
	a.WaitFor("5G → 9G")
	a.Press("enter")
	a.WaitFor("The next apply of shop may set this back")
	a.Press("W")
	a.WaitFor("Type its path")
	a.Paste(path)
	a.Press("enter")
	a.WaitFor("cannot single out web-1", "for the whole spec: web-1, web-2")
	a.Press("y")
	a.WaitFor("Apply it to change the others")
	if text, _ := os.ReadFile(path); string(text) != strings.Replace(fleet, "5G", "9G", 1) {
		t.Errorf("the file holds:\n%s", text)
	}
}

func TestAnExportSaysThatItWaitsForTheHost(t *testing.T) {
	world, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet)
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Press("v")
	a.WaitFor("db", "running")
	held, release := context.WithCancel(t.Context())
	defer release()
	world.Hosts()[0].Intercept(func(sim.Request) sim.Fault {
		<-held.Done()
		return sim.Fault{}
	})
	a.Press("E")
	a.saveAs("shop", filepath.Join(t.TempDir(), "shop.toml"))
	a.WaitFor("Reading 1 VM")
	release()
	a.WaitFor("Saved shop.toml")
}
