package provision

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/sim"
)

// over is a boot that has ended before anyone can attach to its console.
const over = time.Nanosecond

// runLogged gives a run's result and its log.
func (b *fixture) runLogged(p *plan.Plan) (apply.Result, string) {
	run := b.engine().Start(p, apply.Options{})
	result := run.Wait()
	events, _ := run.Events(b.Context(), 0)
	var log strings.Builder
	for _, event := range events {
		log.WriteString(wording.EventLog(p.Items[event.Item].VM, event) + wording.EventText(event) + "\n")
	}
	return result, log.String()
}

func (b *fixture) wantBoot(name string, outcome apply.Outcome, want inventory.Boot) {
	b.Helper()
	if kept := b.marker(name).Boot.State; outcome.Boot != want || kept != string(want) {
		b.Errorf("the boot is %q and kept as %q, want %q; %v %q", outcome.Boot, kept, want, outcome.Err, outcome.Warnings)
	}
}

func (b *fixture) planWait(name string) *plan.Plan {
	selection := inventory.Selection{Names: []string{name}}
	return b.must(b.engine().PlanAction(b.Context(), selection, plan.ActionRequest{Action: plan.Wait}))
}

// guestKinds each leave a run another way to see the guest.
var guestKinds = map[string]sim.GuestOS{
	"watched":                    {},
	"no agent":                   {NoAgent: true},
	"no file reads":              {NoFileReads: true},
	"silent":                     {Silent: true},
	"joined late, with no agent": {NoAgent: true, BootTime: over},
}

func TestEveryKindOfGuestTellsHowItsFirstBootEnded(t *testing.T) {
	for name, system := range guestKinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			b.pve1.SetGuestOS(0, system)
			spec := `name = "good"
[[vm]]
name = "package"
cloud_init.packages = ["jq", "ngnix-light"]
[[vm]]
name = "command"
cloud_init.runcmd = ["true", "echo no disk; exit 3"]`
			var result apply.Result
			if system.BootTime == over {
				b.engine().Start(b.plan(spec), apply.Options{NoWait: true}).Wait()
				for _, name := range []string{"good", "package", "command"} {
					result.Outcomes = append(result.Outcomes, b.run(b.planWait(name)).Outcomes...)
				}
			} else {
				result = b.run(b.plan(spec))
				b.wantText(failures(result), "status 3: echo no disk; exit 3")
				b.wantText(fmt.Sprint(result.Outcomes[1].Log, result.Outcomes[2].Log), "locate package ngnix-light", "[no disk]")
			}
			good := result.Outcomes[0]
			b.wantBoot("good", good, inventory.BootReady)
			if good.Err != nil || len(good.IPv4) != 1 || good.HostKey == "" || good.HostKey != b.marker("good").Boot.HostKey {
				t.Errorf("%v, at %v with the key %q", good.Err, good.IPv4, good.HostKey)
			}
			b.wantBoot("package", result.Outcomes[1], inventory.BootFailed)
			b.wantBoot("command", result.Outcomes[2], inventory.BootFailed)
			b.wantText(failures(result), "package ngnix-light could not be installed", "command 2 exited with status 3")

			again := b.plan(spec)
			b.wantActions(again, "good:keep package:keep command:keep")
			b.wantText(fmt.Sprint(again.Items[2].Notes), "its first boot failed: command 2 exited with status 3;")
			if description := b.vm("command").Config["description"]; strings.Contains(description, "no disk") {
				t.Errorf("the marker quotes the command: %s", description)
			}
		})
	}
}

func TestABootIsShownAndItsSecretsAreNot(t *testing.T) {
	t.Setenv("TOKEN", "hunter2-hunter2")
	b := newFixture(t)
	spec := `name = "web"
secrets.TOKEN = { env = "TOKEN" }
cloud_init = { packages = ["jq"], runcmd = ["echo key hunter2-hunter2; false"] }`
	result, log := b.runLogged(b.plan(spec))
	b.wantText(log, "Linux version", "address 198.51.100.", "installing jq", "$ echo key ********; false", "  key ********")

	b.engine().Start(b.plan(strings.Replace(spec, "web", "later", 1)), apply.Options{NoWait: true}).Wait()
	waited, waitLog := b.runLogged(b.planWait("later"))
	b.wantBoot("later", waited.Outcomes[0], inventory.BootFailed)
	if all := fmt.Sprint(log, waitLog, result, waited, failures(result)); strings.Contains(all, "hunter2") {
		t.Errorf("a secret is in %s", all)
	}
}

func TestWithoutAMirrorOnlyTheUsersPackagesFailABoot(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetGuestOS(0, sim.GuestOS{NoMirror: true, DeadGateway: true})
	result := b.run(b.plan("name = \"bare\"\n[[vm]]\nname = \"needy\"\ncloud_init.packages = [\"jq\"]"))
	bare := result.Outcomes[0]
	b.wantBoot("bare", bare, inventory.BootReady)
	b.wantText(fmt.Sprint(bare.Warnings, bare.IPv4), "package mirror", "gateway 198.51.100.1 does not answer", "[198.51.100.1")
	b.wantBoot("needy", result.Outcomes[1], inventory.BootFailed)
	if kept := b.marker("bare").Boot.Address; kept != bare.IPv4[0] || len(bare.Warnings) != 2 {
		t.Errorf("kept %v, and warned %q", kept, bare.Warnings)
	}
}

func TestTheBootMenuIsSkippedOnlyWhereEnterIsHarmless(t *testing.T) {
	for spec, isSkipped := range map[string]bool{
		"":                        true,
		"bake = true":             true,
		"bios = 'ovmf'":           false,
		"cdrom = 'installer.iso'": false,
		"boot_order = ['net0']":   false,
	} {
		t.Run(spec, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			b.file("installer.iso", testISO)
			b.pve1.SetGuestOS(0, sim.GuestOS{BootTime: time.Hour})
			pressed, attached := make(chan struct{}, 3), make(chan struct{}, 1)
			b.pve1.Intercept(func(request sim.Request) sim.Fault {
				if strings.HasSuffix(request.Path, "/sendkey") {
					pressed <- struct{}{}
				} else if strings.HasSuffix(request.Path, "/vncwebsocket") {
					attached <- struct{}{}
				}
				return sim.Fault{}
			})
			run := b.engine().Start(b.plan("name = 'web'\n"+spec), apply.Options{})
			<-attached
			if isSkipped {
				for range cap(pressed) {
					<-pressed
				}
			}
			run.Abort()
			run.Wait()
			if len(pressed) > 0 {
				t.Error("a key was pressed")
			}
		})
	}
}

func TestAnUnwatchedBootIsUnknownUntilALaterCommandAsks(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"web\"\ncloud_init.runcmd = [\"false\"]"
	result := b.engine().Start(b.plan(spec), apply.Options{NoWait: true}).Wait()
	b.wantBoot("web", result.Outcomes[0], inventory.BootUnknown)
	if result.Failed() || b.requests(http.MethodPost, "/termproxy") > 0 {
		t.Errorf("it looked: %s", failures(result))
	}
	if item := b.plan(spec).Items[0]; item.Boot != inventory.BootFailed || item.Acts() {
		t.Errorf("the next plan says %s, %s", item.Action, item.Boot)
	}
}

func TestNothingGoesAheadOnAGuess(t *testing.T) {
	const followers = "\n[[vm]]\nname = \"web\"\nafter = [\"db\"]"
	t.Run("no way to see", func(t *testing.T) {
		b := newFixture(t)
		blind := "name = \"db\"\nserial_devices = []\nagent.enabled = false"
		b.wantText(failures(b.run(b.plan(blind+"\nreboot_after_create = true"+followers))), "can tell", "web: held back")
		if b.requests(http.MethodPost, "/status/reboot") > 0 {
			t.Error("it was rebooted")
		}
		b.wantBoot("db", b.apply(blind).Outcomes[0], inventory.BootUnknown)
	})
	t.Run("a skipped wait", func(t *testing.T) {
		b := newFixture(t)
		b.pve1.SetGuestOS(0, sim.GuestOS{BootTime: time.Hour})
		run := b.engine().Start(b.plan(`name = "db"`+followers), apply.Options{})
		awaitStep(t, run, apply.StepFirstBoot, 1)
		run.SkipWaits()
		b.wantText(failures(run.Wait()), "the wait was skipped", "web: held back")
	})
	for command, want := range map[string]inventory.Boot{"true": inventory.BootReady, "false": inventory.BootFailed} {
		t.Run("made earlier, and "+string(want), func(t *testing.T) {
			b := newFixture(t)
			b.pve1.SetGuestOS(0, sim.GuestOS{NoFileReads: true})
			db := "name = \"db\"\ncloud_init.runcmd = [\"" + command + "\"]"
			b.engine().Start(b.plan(db), apply.Options{NoWait: true}).Wait()
			b.wantBoot("db", b.run(b.plan(db + followers)).Outcomes[0], want)
			b.run(b.plan(db + followers))
			if made := len(b.named("web")) > 0; made != (want == inventory.BootReady) {
				t.Error(b.brief())
			}
		})
	}
}

func TestWithoutConsolesTheAgentServesAndTheRunSaysSoOnce(t *testing.T) {
	for want, arrange := range map[string]func(*testing.T) *fixture{
		"update the host": func(t *testing.T) *fixture { return newFixture(t, sim.HostOptions{Name: "pve1", Version: "9.0.3"}) },
		"VM.Console": func(t *testing.T) *fixture {
			b := newFixture(t)
			b.pve1.Intercept(func(request sim.Request) sim.Fault {
				if strings.HasSuffix(request.Path, "/termproxy") {
					return sim.Fault{Status: http.StatusForbidden, Message: "Permission check failed (/vms/100, VM.Console)"}
				}
				return sim.Fault{}
			})
			return b
		},
	} {
		b := arrange(t)
		result := b.apply("name = \"web-{n}\"\ncount = 3")
		b.wantBoot("web-3", result.Outcomes[2], inventory.BootReady)
		if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], want) {
			t.Errorf("%q", result.Warnings)
		}
	}
}

func TestABrokenConsoleIsAttachedAgain(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetGuestOS(0, sim.GuestOS{NoAgent: true})
	var tries atomic.Int64
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		return sim.Fault{Reset: strings.HasSuffix(request.Path, "/vncwebsocket") && tries.Add(1) < 3}
	})
	b.wantBoot("web", b.apply(`name = "web"`).Outcomes[0], inventory.BootReady)
}

func TestOnlySomeConsolesOfANodeAreOpenAtOnce(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetGuestOS(0, sim.GuestOS{BootTime: time.Hour})
	const count, limit = 24, 16
	opened := make(chan struct{}, count)
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		if strings.HasSuffix(request.Path, "/termproxy") {
			opened <- struct{}{}
		}
		return sim.Fault{}
	})
	run := b.engine().Start(b.plan(fmt.Sprintf("name = \"w-{n}\"\ncount = %d", count)), apply.Options{})
	awaitStep(t, run, apply.StepFirstBoot, count)
	for range limit {
		<-opened
	}
	// This is checked first, since a guest may still get its turn while the others are closing their consoles.
	if more := len(opened); more > 0 {
		t.Errorf("%d consoles", limit+more)
	}
	run.SkipWaits()
	run.Wait()
}

func TestAGuestThatPrintsTooMuchIsCutShort(t *testing.T) {
	b := newFixture(t)
	flood := strings.Repeat("echo "+strings.Repeat("x", 600)+";", 2000)
	result, log := b.runLogged(b.plan("name = \"web\"\ncloud_init.runcmd = [\"" + flood + "\"]"))
	b.wantBoot("web", result.Outcomes[0], inventory.BootReady)
	if kept := strings.Count(log, "| ["); kept > 1800 || !strings.Contains(log, "the rest is left out") {
		t.Errorf("%d lines were kept", kept)
	}
}

func TestARunThatHasNotReadTheSecretsShowsNoOutputOfTheGuest(t *testing.T) {
	t.Setenv("TOKEN", "hunter2-hunter2")
	b := newFixture(t)
	spec := "name = \"db\"\nsecrets.TOKEN = { env = \"TOKEN\" }\ncloud_init.runcmd = [\"echo printed\"]"
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		if strings.HasSuffix(request.Path, "/status/start") {
			return sim.Fault{FailTask: "no memory"}
		}
		return sim.Fault{}
	})
	b.wantText(failures(b.run(b.plan(spec))), "no memory")
	b.pve1.Intercept(func(sim.Request) sim.Fault { return sim.Fault{} })

	finished, finishLog := b.runLogged(b.plan(spec))
	b.wantBoot("db", finished.Outcomes[0], inventory.BootReady)
	_, setLog := b.runLogged(b.setOnDB("cloud_init.password=swordfish"))
	b.wantText(finishLog+setLog, "$ echo printed", "guest update")
	if all := finishLog + setLog; strings.Contains(all, "  printed") || strings.Contains(all, "  | ") {
		t.Errorf("the guest's output is in %s", all)
	}
}
