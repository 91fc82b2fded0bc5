package setup_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"pvefleet/model"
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

// writes returns the changes that a host was asked for.
func writes(host *sim.Host) []sim.Request {
	return slices.DeleteFunc(host.Requests(), func(r sim.Request) bool {
		return r.Method == http.MethodGet || r.Path == "/access/ticket"
	})
}

func TestFromRootPasswordToSavedHost(t *testing.T) {
	for version, c := range map[string]struct {
		agentPrivilege string
		useKeyring     bool
	}{"8.4.1": {"VM.Monitor", false}, "9.2.11": {"VM.GuestAgent.FileRead", true}} {
		t.Run(version, func(t *testing.T) {
			fresh := freshHost(t, version)
			path := writeConfig(t, "").Path
			draft := draftIn(t, load(t, path), fresh.URL)
			draft.UseKeyring = c.useKeyring
			plan := planAsRoot(t, draft, fresh.RootPassword)
			if len(writes(fresh)) > 0 {
				t.Error("planning changed something")
			}
			for _, want := range []string{
				c.agentPrivilege,
				"pvesm add dir pvefleet --path /var/lib/pvefleet --content import,iso",
				"pveum acl modify / --roles FleetNodes --users pvefleet@pve --propagate 0",
			} {
				if !strings.Contains(commands(plan), want) {
					t.Errorf("no %q in:\n%s", want, commands(plan))
				}
			}
			made := apply(t, plan, draft)
			data, _ := os.ReadFile(path)
			text := string(data)
			if strings.Contains(text, fresh.RootPassword) || strings.Contains(text, made.Secret.Value) == c.useKeyring {
				t.Errorf("wrong secrets in:\n%s", text)
			}

			saved := load(t, path)
			draft = draftIn(t, saved, fresh.URL+"/#v1:0:18")
			host := draft.Host
			storage, _ := host.Defaults.Text("disk.storage")
			bridge, _ := host.Defaults.Text("network.bridge")
			if host.Name != "home" || host.Fingerprint != fresh.Fingerprint || storage != "local-lvm" || bridge != "vmbr0" {
				t.Errorf("saved:\n%s", text)
			}
			wantHealthy(t, host)
			again := planAsRoot(t, draft, fresh.RootPassword)
			if len(again.Changes) > 0 || apply(t, again, draft).TokenID != host.TokenID {
				t.Errorf("a second run proposes:\n%s", commands(again))
			}

			check(t, setup.Remove(t.Context(), saved, "home"))
			host.Secret = hostconfig.Credential{}
			if _, err := secrets.NewStore().Secret(t.Context(), host.Host); err == nil {
				t.Error("the keyring still has the secret")
			}
		})
	}
}

func TestItsOwnStorageIsMadeToTakeISOs(t *testing.T) {
	const fix = "pvesm set pvefleet --content import,iso"
	fresh := freshHost(t, "")
	path := writeConfig(t, "").Path
	draft := draftIn(t, load(t, path), fresh.URL)
	apply(t, planAsRoot(t, draft, fresh.RootPassword), draft)
	fresh.AddStorage(sim.Storage{ID: "pvefleet", Content: []string{"import"}})

	draft = draftIn(t, load(t, path), fresh.URL)
	findings := setup.Doctor(t.Context(), proxmox.New(draft.Host.Host, secrets.NewStore()), draft.Host.Defaults)
	hasFix := slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Fix == fix })
	if !hasFix || setup.Worst(findings) != setup.Warning {
		t.Errorf("the doctor finds %+v", findings)
	}
	again := planAsRoot(t, draft, fresh.RootPassword)
	if strings.TrimSpace(commands(again)) != fix {
		t.Errorf("a second run proposes:\n%s", commands(again))
	}
	wantHealthy(t, apply(t, again, draft))
}

func TestNoSetUpBreaksAnotherToken(t *testing.T) {
	fresh := freshHost(t, "")
	path := writeConfig(t, "").Path
	draft := draftIn(t, load(t, path), fresh.URL)
	one := planAsRoot(t, draft, fresh.RootPassword)
	other := planAsRoot(t, draft, fresh.RootPassword)
	apply(t, one, draft)
	apply(t, other, draft)
	saved := load(t, path)
	if len(saved.Hosts) != 2 || saved.Hosts[0].Name != "home" || saved.Hosts[1].Name != "home-2" {
		t.Fatalf("two set-ups at once saved %+v", saved.Hosts)
	}

	lost := setup.DraftForHost(saved, saved.Hosts[0])
	lost.Host.Secret = hostconfig.Credential{}
	plan := planAsRoot(t, lost, fresh.RootPassword)
	if len(plan.Changes) != 1 || !plan.IssuesToken() {
		t.Errorf("a lost secret takes:\n%s", commands(plan))
	}
	for _, host := range append(saved.Hosts, apply(t, plan, lost)) {
		wantHealthy(t, host)
	}
}

func TestApplyGoesOnAfterEachLostReply(t *testing.T) {
	fresh := freshHost(t, "")
	draft := newDraft(t, fresh.URL)
	plan := planAsRoot(t, draft, fresh.RootPassword)
	var lose atomic.Bool
	lose.Store(true)
	fresh.Intercept(func(sim.Request) sim.Fault { return sim.Fault{Act: true, Reset: lose.Swap(false)} })
	for range plan.Changes {
		if _, err := plan.Apply(t.Context(), draft, func(int) { lose.Store(true) }); proxmox.KindOf(err) != proxmox.Lost {
			t.Fatalf("got %v", err)
		}
	}
	wantHealthy(t, apply(t, plan, draft))
}

func TestAHostThatCannotBeSavedIsNotChanged(t *testing.T) {
	const taken = "[hosts.Mine]\nendpoint = 'a.example'\nusername = 'root@pam'\n"
	for name, spoil := range map[string]func(path string) error{
		"read-only":  func(path string) error { return os.Chmod(path, 0o400) },
		"broken":     func(path string) error { return os.WriteFile(path, []byte("[hosts"), 0o600) },
		"name taken": func(path string) error { return os.WriteFile(path, []byte(taken), 0o600) },
		"a folder":   func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) },
	} {
		t.Run(name, func(t *testing.T) {
			fresh := freshHost(t, "")
			saved := writeConfig(t, "")
			draft := draftIn(t, saved, fresh.URL)
			draft.Host.Name = "mine"
			plan := planAsRoot(t, draft, fresh.RootPassword)
			check(t, spoil(saved.Path))
			if _, err := plan.Apply(t.Context(), draft, nil); err == nil || len(writes(fresh)) > 0 {
				t.Errorf("got %v after %d changes", err, len(writes(fresh)))
			}
		})
	}
}

func TestATokenThatCouldNotBeSavedIsHandedOverOrRevoked(t *testing.T) {
	fresh := freshHost(t, "")
	saved := writeConfig(t, "")
	draft := draftIn(t, saved, fresh.URL)
	plan := planAsRoot(t, draft, fresh.RootPassword)
	_, err := plan.Apply(t.Context(), draft, func(int) { check(t, os.Chmod(saved.Path, 0o400)) })
	unsaved, ok := errors.AsType[*setup.UnsavedTokenError](err)
	if !ok || strings.Contains(err.Error(), unsaved.Secret) {
		t.Fatalf("got %v", err)
	}
	host := draft.Host
	host.TokenID = unsaved.TokenID
	host.Secret.Value = unsaved.Secret
	wantHealthy(t, host)

	check(t, plan.RevokeToken(t.Context()))
	_, err = proxmox.New(host.Host, secrets.NewStore()).Version(t.Context())
	if proxmox.KindOf(err) != proxmox.Unauthorized {
		t.Errorf("the revoked token gets %v", err)
	}
	check(t, os.Chmod(saved.Path, 0o600))
	wantHealthy(t, apply(t, plan, draft))
}

func TestCancellingWhileTheTokenIsIssuedStillSavesIt(t *testing.T) {
	fresh := freshHost(t, "")
	draft := newDraft(t, fresh.URL)
	draft.UseKeyring = true
	plan := planAsRoot(t, draft, fresh.RootPassword)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	fresh.Intercept(func(request sim.Request) sim.Fault {
		if strings.Contains(request.Path, "/token/") {
			cancel()
		}
		return sim.Fault{}
	})
	host, err := plan.Apply(ctx, draft, nil)
	check(t, err)
	host.Secret = hostconfig.Credential{}
	wantHealthy(t, host)
}

func TestSomeoneElsesStorageIsPassedOver(t *testing.T) {
	fresh := freshHost(t, "")
	fresh.AddStorage(sim.Storage{ID: "pvefleet", Content: []string{"import", "backup"}, Path: "/var/lib/pvefleet-2"})
	draft := newDraft(t, fresh.URL)
	host := apply(t, planAsRoot(t, draft, fresh.RootPassword), draft)
	permissions, err := proxmox.New(host.Host, secrets.NewStore()).Permissions(t.Context())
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
	logIn := func(host *sim.Host, user, password, code string) error {
		login := setup.AdminLogin{User: user, Password: password, Code: code}
		_, err := setup.PlanAsAdmin(t.Context(), newDraft(t, host.URL), login)
		return err
	}
	if err := logIn(fresh, "root", "ab[c&d%e", ""); proxmox.KindOf(err) != proxmox.NeedCode {
		t.Errorf("without a code: %v", err)
	}
	if err := logIn(fresh, "root", "ab[c&d%e", sim.TOTPCode(totp, time.Now())); err != nil {
		t.Error(err)
	}
	if err := logIn(fresh, "ops@pve", "ops-password", ""); proxmox.KindOf(err) != proxmox.Forbidden {
		t.Errorf("without rights: %v", err)
	}
	old := freshHost(t, "8.3.5")
	if err := logIn(old, "root", old.RootPassword, ""); err == nil || !strings.Contains(err.Error(), "8.4") {
		t.Errorf("too old: %v", err)
	}
}

func TestOnlyAnInsecureThatWasJustChosenCountsAsTrust(t *testing.T) {
	fresh := freshHost(t, "")
	saved := writeConfig(t, "[hosts.a]\nendpoint = '"+fresh.URL+"'\nusername = 'root@pam'\ninsecure = true\n")
	draft := draftIn(t, saved, fresh.URL)
	if draft.Host.Insecure || draft.Host.Fingerprint != fresh.Fingerprint {
		t.Errorf("a saved insecure host became %+v", draft.Host)
	}
	draft.SetTrust("", "", true)
	certificate, err := draft.Probe(t.Context())
	check(t, err)
	draft.Trust(certificate)
	if !draft.Host.Insecure || draft.Host.Fingerprint != "" {
		t.Errorf("a host that was made insecure became %+v", draft.Host)
	}
}

func TestRevokeCommandIsQuoted(t *testing.T) {
	if got := setup.RevokeCommand("o'neil$x@ad!ci"); got != `pveum user token remove 'o'\''neil$x@ad' ci` {
		t.Error(got)
	}
}
