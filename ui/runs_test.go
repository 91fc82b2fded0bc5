package ui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model/config"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestARunOfAnotherShellIsOnTheFirstScreenAndCanBeFollowed(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t)
		release := holdStarts(t, world.Hosts()...)
		fleet, err := config.LoadFleet(fleetFile(t, webFleet))
		if err != nil {
			t.Fatal(err)
		}
		engine := provision.New(cfg, secrets.NewStore())
		defer engine.Close()
		planned, err := engine.Plan(t.Context(), plan.Request{Fleet: fleet})
		if err != nil {
			t.Fatal(err)
		}
		stateDir := t.TempDir()
		recorded := runlog.Record(stateDir, engine.Start(planned, apply.Options{NoWait: true}))

		a := launch(t, window, Options{Config: cfg, StateDir: stateDir})
		a.WaitFor("A run is going on", "l follows it", "2 create in fleet shop", "1 of 1 host online")
		a.Check("hosts-run")
		a.Press("l")
		a.WaitFor("● going", "  start")
		release()
		a.WaitFor("✓ 2 done", "end: 2 done")
		a.Check("runs-log")
		a.Press("tab", "tab")
		a.WaitFor("Only pve1/web-pve1-2", "done in")
		if strings.Contains(a.Text(), "web-pve1-1") {
			t.Errorf("another VM is shown:\n%s", a.Text())
		}
		if _, err := recorded(); err != nil {
			t.Fatal(err)
		}
		a.Press("esc", "esc")
		a.WaitFor("Last run: ✓ 2 done")
	})
}

func TestPastRunsAreListedNewestFirst(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		stateDir := t.TempDir()
		a := launch(t, window, Options{Config: cfg, StateDir: stateDir})
		a.Press("l")
		a.WaitFor("No runs yet")
		a.Check("runs-empty")

		dir := filepath.Join(stateDir, "runs")
		writeFile(t, dir, "not a folder")
		a.Press("esc", "l")
		a.WaitFor("The logs cannot be read")
		a.Check("runs-failed")
		if os.Remove(dir) != nil || os.Mkdir(dir, 0o700) != nil {
			t.Fatal("the folder was not made")
		}
		for name, text := range map[string]string{
			"20260101-100000-000aaa.log": "plan: 1 create\n  create pve1/old\nstatus: ok\nend: 1 done\n",
			"20260102-100000-000aaa.log": "plan: 2 update in fleet shop\n  update pve1/a\n  update pve1/b\nstatus: failed\nend: 1 done, 1 failed\n",
			"20260103-100000-000aaa.log": "plan: 1 destroy\n  destroy pve1/db\n10:00:01 pve1/db  stop \x1b]0;owned\a",
		} {
			writeFile(t, filepath.Join(dir, name), text)
		}
		a.Press("esc", "l")
		a.waitMatch(`(?s)1 destroy +✗ cut off.*✗ 1 done, 1 failed.*✓ 1 done`)
		a.Check("runs")
		a.Press("enter")
		a.WaitFor("10:00:01  stop", "Its process ended early")
		if strings.Contains(a.Output(), "\x1b]0;owned") {
			t.Error("a log drove the terminal")
		}
	})
}
