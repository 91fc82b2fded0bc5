package ui

import (
	"net/http"
	"path/filepath"
	"testing"

	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

// onList opens the list on one running VM. As in the demo, no guest is dialled.
func onList(t *testing.T, window uitest.Window) (*app, *sim.Host) {
	world, cfg := simtest.Start(t)
	createFleet(t, cfg, dbFleet)
	a := launch(t, window, Options{Config: cfg, Demo: true})
	a.Press("v")
	a.WaitFor("db", "running")
	return a, world.Host("pve1")
}

func TestScreensSayWhatTheyWaitFor(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		a, host := onList(t, window)
		host.Silence()
		a.Press("enter")
		a.WaitFor("› db", "Reading its config")
		a.Check("details-loading")
		a.Press("esc", "d")
		a.WaitFor("Checking db")
		a.Check("vm-doctor-loading")
		a.Press("esc", "e")
		a.WaitFor("Reading db")
		a.Check("edit-loading")
		a.Press("n")
		a.WaitFor("A name is enough", "reading 1 host")
		a.Type("web")
		a.WaitFor("1 VM: web")
		a.Check("form-loading")
		a.Press("enter")
		a.WaitFor("Checking the hosts")
		a.Check("review-loading")
	})
}

func TestScreensSayWhyAHostFails(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		const cause = "refused"
		a, host := onList(t, window)
		host.Intercept(func(request sim.Request) sim.Fault {
			if isPost(request, "/termproxy") {
				return sim.Fault{Status: http.StatusInternalServerError, Message: cause}
			}
			return sim.Fault{}
		})
		dismiss := func(name, title string) {
			a.WaitFor(title, cause)
			a.Check(name)
			a.Press("esc")
			a.WaitGone(title)
		}
		a.Press("t")
		dismiss("console-failed", "The console cannot be opened")
		host.Refuse()
		a.Press("e")
		dismiss("edit-failed", "Nothing was done")
		a.Press("E")
		a.WaitFor("Fleet name")
		a.Check("export-name")
		a.saveAs("shop", filepath.Join(t.TempDir(), "shop.toml"))
		dismiss("export-failed", "Nothing was saved")
		a.Press("d")
		dismiss("vm-doctor-failed", "› Doctor for db")

		a.Press("n")
		a.Type("web")
		a.goToField("disk.storage")
		a.WaitFor(cause)
		a.Check("form-failed")
		a.Press("ctrl+r")
		a.WaitFor("Nothing can be done as things stand", cause)
		a.WaitGone("The others go ahead")
		a.Check("review-failed")
	})
}

func TestAReviewOfNoVMSaysWhatToDo(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		fleet := "fleet = \"shop\"\n[[vm]]\nname = \"web-{n}\"\ncount = 0\n"
		a := launch(t, window, Options{Config: cfg, FleetPath: fleetFile(t, fleet)})
		a.WaitFor("The plan is empty")
		a.Check("review-empty")
	})
}
