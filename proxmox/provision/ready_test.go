package provision

import (
	"net/http"
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
)

func TestWaitForCloudInitFailsWhereNothingCanTell(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetGuestOS(0, sim.GuestOS{NoAgent: true, Silent: true})
	if result := b.run(b.plan("name = \"web\"\nagent = { wait_for_cloud_init = true, timeout = \"1s\" }")); !result.Failed() {
		t.Errorf("success, with %v", result.Outcomes[0].Warnings)
	}
}

func TestAFailedFirstBootFailsTheNextRunToo(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetGuestOS(0, sim.GuestOS{CloudInitErrors: []string{"runcmd failed"}})
	spec := "name = \"web\"\nagent.wait_for_cloud_init = true"
	if first := b.run(b.plan(spec)); !first.Failed() || !b.run(b.plan(spec)).Failed() {
		t.Errorf("a run passed; the first said: %s", failures(first))
	}
}

func TestARollingRebootStopsAtAGuestThatStaysDown(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"cp-{n}\"\ncount = 3\nreboot_after_update = true\nagent.timeout = \"1s\"\n"
	b.apply(spec)
	b.pve1.SetGuestOS(0, sim.GuestOS{NoAgent: true})
	result := b.run(b.plan(spec + "cpu = 4"))
	if reboots := b.requests(http.MethodPost, "/status/reboot"); reboots != 1 || !result.Failed() {
		t.Errorf("%d reboots though none came back; failed=%v %v", reboots, result.Failed(), result.Outcomes[0].Warnings)
	}
}

func TestARebootThatNeverEndsIsGivenUp(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"web\"\nreboot_after_update = true\ntimeouts.reboot = \"1s\"\n"
	b.apply(spec)
	hold := make(chan struct{})
	defer close(hold)
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		if strings.HasSuffix(request.Path, "/status/reboot") {
			return sim.Fault{HoldTask: hold}
		}
		return sim.Fault{}
	})
	b.wantText(failures(b.run(b.plan(spec+"cpu = 4"))), "qmreboot on pve1 had not ended")
}

func TestOneBadPlaceFailsNoVMElsewhere(t *testing.T) {
	t.Run("another host", func(t *testing.T) {
		b := newFixture(t, sim.Singles(2)...)
		p := b.plan("name = \"w-{n}\"\ncount = 2\nhosts = [\"*\"]\nplacement = \"spread\"")
		b.world.Host("pve2").Intercept(func(sim.Request) sim.Fault { return sim.Fault{Status: 595} })
		for _, outcome := range b.run(p).Outcomes {
			if outcome.Host == "pve1" && outcome.Err != nil {
				t.Errorf("%s on pve1: %v", outcome.Name, outcome.Err)
			}
		}
	})
	t.Run("a storage that the VM does not use", func(t *testing.T) {
		b := newFixture(t, cluster)
		b.pve1.Intercept(func(r sim.Request) sim.Fault {
			if strings.HasPrefix(r.Path, "/nodes/n3/storage") {
				return sim.Fault{Status: 596}
			}
			return sim.Fault{}
		})
		for run := range 2 {
			if result := b.run(b.plan("name = \"web\"\nnodes = [\"n1\"]")); result.Failed() {
				t.Errorf("run %d: %s", run+1, failures(result))
			}
		}
	})
}

func TestATemplateAndItsClonesInOneFile(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"gold\"\ntemplate = true\n[[vm]]\nname = \"web\"\nclone.name = \"gold\"\nafter = [\"gold\"]"
	b.run(b.plan(spec))
	b.applyTwice(spec)
	b.wantText(b.seed("web"), "web")
}

func TestAHalfMadeVMHoldsItsFollowersBack(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	spec := "name = \"cp\"\nhost = \"pve1\"\n[[vm]]\nname = \"worker\"\nhost = \"pve2\"\nafter = [\"cp\"]"
	failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{FailTask: "Cannot allocate memory"})
	b.run(b.plan(spec))
	b.config.Hosts[0].ReadOnly = true // any failed check
	if b.run(b.plan(spec)); len(b.named("worker")) > 0 {
		t.Error(b.brief())
	}
}
