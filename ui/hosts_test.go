package ui

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/colorprofile"
	"github.com/zalando/go-keyring"

	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

func TestMain(m *testing.M) {
	keyring.MockInit()
	os.Exit(m.Run())
}

func TestWelcomeOffersSetUpOrTheDemo(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		a := launch(t, window, Options{ConfigPath: "~/.config/pvefleet/config.toml", Version: "1.0.0"})
		a.WaitFor("Set up a Proxmox host", "Try the demo")
		a.Check("welcome")
		a.Press("down", "enter")
		a.WaitExit()
		if !a.exit.WantsDemo {
			t.Error("the demo was not asked for")
		}
	})
}

func TestHostsFillInWhileOthersAreDeadOrSilent(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		world, cfg := simtest.Start(t, sim.HostOptions{Name: "pve1", VMs: 9},
			sim.HostOptions{Name: "rack", Nodes: []string{"r1", "r2", "r3"}, VMs: 24},
			sim.HostOptions{Name: "attic"}, sim.HostOptions{Name: "remote"})
		world.Host("attic").Refuse()
		world.Host("remote").Silence()
		a := launch(t, window, Options{Config: cfg})
		a.WaitFor("2 of 4 hosts online", "✗ unreachable", "asking", "local-lvm")
		a.Check("hosts")
		a.Press("down")
		a.WaitFor("r3")
		a.Check("hosts-cluster")
		a.Press("down")
		a.WaitFor("enter doctor", "find the cause and the fix")
		a.Check("hosts-down")
		a.Press("?")
		a.WaitFor("Keys", "Make a new VM")
		a.Check("keys")
		a.Press("esc", "/")
		a.Type("q?")
		a.WaitFor("No host matches", "/ q?")
		if at, visible := a.Cursor(); !visible || at.X != 5 || at.Y != 2 {
			t.Errorf("the cursor is at %v, visible %t", at, visible)
		}
		a.Press("esc", "q")
		a.WaitExit()
	})
}

func TestAMissingPasswordAndCodeAreAskedFor(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		const totp = "JBSWY3DPEHPK3PXP"
		world, cfg := simtest.Start(t, sim.HostOptions{Name: "pve1", Fresh: true})
		world.Host("pve1").AddUser(sim.User{ID: "root@pam", Password: "q?secret word", TOTPSecret: totp})
		cfg = editConfig(t, cfg, func(text string) string {
			return regexp.MustCompile(`(?m)^password.*`).ReplaceAllString(text, "")
		})
		a := launch(t, window, Options{Config: cfg})
		a.WaitFor("Enter the password of root@pam")
		a.Paste("wrong\n")
		a.Press("enter")
		a.WaitFor("refused", "enter log in")
		a.Press("enter")
		a.Type("q?secret word")
		a.WaitFor("•••••••••••••")
		a.Check("login")
		a.Press("enter")
		a.WaitFor("Enter the one-time code")
		a.Type(sim.TOTPCode(totp, time.Now()) + "\r")
		a.WaitFor("1 of 1 host online")
		if strings.Contains(a.Output(), "secret word") {
			t.Error("the password reached the terminal")
		}
	})
}

func TestRemovingAHostDeletesItsEntryAndItsKeyringSecret(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t, sim.Singles(2)...)
		for _, host := range cfg.Hosts {
			if err := secrets.SaveToKeyring(t.Context(), host.Host, host.Secret.Value); err != nil {
				t.Fatal(err)
			}
		}
		cfg = editConfig(t, cfg, func(text string) string {
			return regexp.MustCompile(`(?m)^token_secret.*`).ReplaceAllString(text, "")
		})
		a := launch(t, window, Options{Config: cfg})
		a.WaitFor("2 of 2 hosts online")
		a.Press("down", "D", "enter")
		a.WaitFor("Remove pve2?")
		a.Check("hosts-remove")
		a.Press("y")
		a.WaitFor("Removed pve2", "1 of 1 host online")
		if _, found := editConfig(t, cfg, strings.TrimSpace).Host("pve2"); found {
			t.Error("pve2 is still in the file")
		}
		launch(t, window, Options{Config: cfg}).WaitFor("1 of 2 hosts online", "! locked")
	})
}

func TestAnyTerminal(t *testing.T) {
	_, cfg := simtest.Start(t, sim.HostOptions{Name: "pve1", VMs: 5}, sim.HostOptions{Name: "pve2"})
	for name, test := range map[string]struct {
		profile   colorprofile.Profile
		forbidden string
	}{"16-colours": {colorprofile.ANSI, `[\[;][34]8;[25];`},
		"no-colour": {colorprofile.ASCII, `\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7])(;\d+)*m`}} {
		a := launch(t, uitest.Window{Width: 80, Height: 24, Profile: test.profile}, Options{Config: cfg})
		a.WaitFor("2 of 2 hosts online", "▌  pve1")
		a.Check("hosts-" + name)
		if found := regexp.MustCompile(test.forbidden).FindString(a.Output()); found != "" {
			t.Errorf("%s: the output holds %q", name, found)
		}
	}
	a := launch(t, uitest.Small, Options{Config: cfg})
	a.Resize(40, 10)
	a.WaitFor("too small")
	a.Resize(60, 16)
	a.WaitFor("2 of 2 hosts online", "q quit")
	a.Check("hosts")
}
