package setup_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

func TestMain(m *testing.M) {
	keyring.MockInit()
	m.Run()
}

func freshHost(t *testing.T, version string) *sim.Host {
	world, _ := simtest.Start(t, sim.HostOptions{Name: "home", Version: version, Fresh: true})
	return world.Host("home")
}

func apply(t *testing.T, plan *setup.Plan) model.Host {
	t.Helper()
	host, err := plan.Apply(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	host.Name = plan.Name
	return plan.Choices.Fill(host)
}

func commands(plan *setup.Plan) string {
	var lines []string
	for _, change := range plan.Changes {
		lines = append(lines, change.Command)
	}
	return strings.Join(lines, "\n")
}

func wantHealthy(t *testing.T, host model.Host) {
	t.Helper()
	findings := setup.Doctor(t.Context(), proxmox.New(host.Host, secrets.NewStore()), host.Defaults)
	if setup.Worst(findings) != setup.OK || findings[len(findings)-1].Check != "bridges" {
		t.Errorf("doctor finds %+v", findings)
	}
}

func TestFromRootPasswordToSavedHost(t *testing.T) {
	for version, c := range map[string]struct {
		agent string
		keep  setup.Keep
	}{"8.4.1": {"VM.Monitor", setup.InFile}, "9.2.11": {"VM.GuestAgent.FileRead", setup.InKeyring}} {
		t.Run(version, func(t *testing.T) {
			fresh, path := freshHost(t, version), filepath.Join(t.TempDir(), "config.toml")
			plan := survey(t, pinnedHost(t, fresh.URL), fresh.RootPassword)
			if slices.ContainsFunc(fresh.Requests(), func(r sim.Request) bool { return r.Method != http.MethodGet && r.Path != "/access/ticket" }) {
				t.Error("the survey changed something")
			}
			for _, want := range []string{c.agent, "pvesm add dir pvefleet --path /var/lib/pvefleet --content import", "pveum acl modify / --roles FleetNodes --users pvefleet@pve --propagate 0"} {
				if !strings.Contains(commands(plan), want) {
					t.Errorf("no %q in:\n%s", want, commands(plan))
				}
			}
			made := apply(t, plan)
			if err := setup.Save(t.Context(), path, made, c.keep); err != nil {
				t.Fatal(err)
			}
			text, _ := os.ReadFile(path)
			if strings.Contains(string(text), fresh.RootPassword) || strings.Contains(string(text), made.Secret.Value) != (c.keep == setup.InFile) {
				t.Errorf("wrong secrets in:\n%s", text)
			}
			saved, err := config.Load(path)
			if err != nil {
				t.Fatal(err)
			}
			host, _ := setup.HostFor(saved, fresh.URL+"/#v1:0:18")
			storage, _ := host.Defaults.Text("disk.storage")
			bridge, _ := host.Defaults.Text("network.bridge")
			if host.Name != "home" || host.Fingerprint != fresh.Fingerprint || storage != "local-lvm" || bridge != "vmbr0" || setup.FreeName(saved, "home") != "home-2" {
				t.Errorf("saved:\n%s", text)
			}
			wantHealthy(t, host)
			if again := survey(t, host, fresh.RootPassword); len(again.Changes) > 0 || apply(t, again).TokenID != host.TokenID {
				t.Errorf("a second run proposes:\n%s", commands(again))
			}
			if err := setup.Remove(t.Context(), saved, "home"); err != nil {
				t.Fatal(err)
			}
			host.Secret = hostconfig.Credential{}
			if _, err := secrets.NewStore().Secret(t.Context(), host.Host); err == nil {
				t.Error("the keyring still has the secret")
			}
		})
	}
}

func TestNoSetUpBreaksAnotherToken(t *testing.T) {
	fresh := freshHost(t, "")
	pinned := pinnedHost(t, fresh.URL)
	one, other := survey(t, pinned, fresh.RootPassword), survey(t, pinned, fresh.RootPassword)
	first, racer := apply(t, one), apply(t, other)

	lost := first
	lost.Secret = hostconfig.Credential{}
	plan := survey(t, lost, fresh.RootPassword)
	if len(plan.Changes) != 1 || !plan.IssuesToken() {
		t.Errorf("a lost secret takes:\n%s", commands(plan))
	}
	for _, host := range []model.Host{apply(t, plan), first, racer} {
		wantHealthy(t, host)
	}
}

func TestApplyGoesOnAfterEachLostReply(t *testing.T) {
	fresh := freshHost(t, "")
	plan := survey(t, pinnedHost(t, fresh.URL), fresh.RootPassword)
	var lose atomic.Bool
	lose.Store(true)
	fresh.Intercept(func(sim.Request) sim.Fault { return sim.Fault{Act: true, Reset: lose.Swap(false)} })
	for range plan.Changes {
		if _, err := plan.Apply(t.Context(), func(int) { lose.Store(true) }); proxmox.KindOf(err) != proxmox.Lost {
			t.Fatalf("got %v", err)
		}
	}
	wantHealthy(t, apply(t, plan))
}

func TestSomeoneElsesStorageIsPassedOver(t *testing.T) {
	fresh := freshHost(t, "")
	fresh.AddStorage(sim.Storage{ID: "pvefleet", Content: []string{"import", "backup"}, Path: "/var/lib/pvefleet-2"})
	client := proxmox.New(apply(t, survey(t, pinnedHost(t, fresh.URL), fresh.RootPassword)).Host, secrets.NewStore())
	permissions, err := client.Permissions(t.Context())
	for storage, want := range map[string]bool{"pvefleet": false, "local": false, "pvefleet-3": true} {
		if permissions.Has("/storage/"+storage, "Datastore.Allocate") != want {
			t.Errorf("Datastore.Allocate on %s is not %v (%v)", storage, want, err)
		}
	}
}

func TestLogIn(t *testing.T) {
	fresh := freshHost(t, "")
	const totp = "JBSWY3DPEHPK3PXP"
	fresh.AddUser(sim.User{ID: "root@pam", Password: "ab[c&d%e", TOTPSecret: totp})
	fresh.AddUser(sim.User{ID: "ops@pve", Password: "ops-password"})
	host, ctx := pinnedHost(t, fresh.URL), t.Context()

	session := setup.NewSession(host, "root", "ab[c&d%e")
	if err := session.LogIn(ctx, ""); proxmox.KindOf(err) != proxmox.NeedCode {
		t.Errorf("without a code: %v", err)
	}
	if err := session.LogIn(ctx, sim.TOTPCode(totp, time.Now())); err != nil {
		t.Error(err)
	}
	if _, err := setup.NewSession(host, "ops@pve", "ops-password").Survey(ctx, nil); proxmox.KindOf(err) != proxmox.Forbidden {
		t.Errorf("without rights: %v", err)
	}
	old := freshHost(t, "8.3.5")
	if err := setup.NewSession(pinnedHost(t, old.URL), "root", old.RootPassword).LogIn(ctx, ""); err == nil || !strings.Contains(err.Error(), "8.4") {
		t.Errorf("too old: %v", err)
	}
}

func TestRevokeCommandIsQuoted(t *testing.T) {
	if got := setup.RevokeCommand(model.Host{Host: hostconfig.Host{TokenID: "o'neil$x@ad!ci"}}); got != `pveum user token remove 'o'\''neil$x@ad' ci` {
		t.Error(got)
	}
}
