package provision

import (
	"net/http"
	"strings"
	"testing"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func (b *fixture) planAction(request plan.ActionRequest) *plan.Plan {
	b.Helper()
	return b.must(b.engine().PlanAction(b.Context(), inventory.Selection{Names: []string{"web"}}, request))
}

func TestASeedFitsThroughAProxyThatRefusesAWholeOne(t *testing.T) {
	b := newFixture(t)
	failOnce(b.pve1, http.MethodPost, "/upload", sim.Fault{Status: http.StatusRequestEntityTooLarge, HTML: true})
	b.applyTwice(`name = "web"`)
	b.wantConfig("web", "virtio15", "size=")
	b.wantText(b.seed("web"), "hostname: web")
	for _, request := range b.pve1.Requests() {
		if request.Params.Get("disk") == "virtio15" && request.Params.Get("size") == "1M" {
			return
		}
	}
	t.Error("the seed was not given its padding on the host")
}

func TestAResizeIsRepeatedAfterATimeout(t *testing.T) {
	b := newFixture(t)
	const text = "command '/usr/bin/qemu-img resize -f qcow2 /mnt/a.qcow2 21474836480' failed: got timeout"
	failed := failOnce(b.pve1, http.MethodPut, "/resize", sim.Fault{FailTask: text})
	b.applyTwice(`name = "web"`)
	b.wantConfig("web", "scsi0", "size=20G")
	if !failed.Load() {
		t.Error("no resize timed out")
	}
}

func TestAHalfMadeVMWhoseDiskWasRoundedUpIsFinished(t *testing.T) {
	b := newFixture(t)
	failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{FailTask: "no"})
	const web = "name = 'web'\ndisk.size = '1001M'"
	b.wantText(b.run(b.plan(web)).Outcomes[0].Fix, "go on from here")
	// The volume is larger than was asked for, and the config has not caught up.
	b.pve1.EditVM(b.vm("web").VMID, func(config map[string]string) {
		config["scsi0"] = strings.Replace(config["scsi0"], "size=1001M", "size=64M", 1)
	})
	b.applyTwice(web)
	b.wantConfig("web", "scsi0", "size=1004M")
}

func TestSnapshotsThatTheStorageCannotDoAreRefusedInThePlan(t *testing.T) {
	for kind, want := range map[string][2]string{
		"lvm":     {"qm disk move", ""},
		"zfspool": {"", "first delete second"},
		"lvmthin": {"", ""},
	} {
		b := newFixture(t)
		b.pve1.AddStorage(sim.Storage{ID: "data", Type: kind, Content: []string{"images"}})
		b.apply("name = 'web'\ndisk.storage = 'data'")
		b.pve1.AddSnapshot(b.vm("web").VMID, "first", false)
		b.pve1.AddSnapshot(b.vm("web").VMID, "second", false)
		for request, want := range map[plan.ActionRequest]string{
			{Action: plan.Snapshot, Snapshot: "third"}:  want[0],
			{Action: plan.Rollback, Snapshot: "first"}:  want[1],
			{Action: plan.Rollback, Snapshot: "second"}: "",
		} {
			if got := b.planAction(request).Items[0].Skipped; !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s, %v: got %q, want %q", kind, request, got, want)
			}
		}
	}
}

func TestAFailureThatLeavesNothingToFinishGetsNoEmptyAdvice(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "web"`)
	failOnce(b.pve1, http.MethodPost, "/snapshot", sim.Fault{FailTask: "something odd"})
	outcome := b.run(b.planAction(plan.ActionRequest{Action: plan.Snapshot, Snapshot: "first"})).Outcomes[0]
	if outcome.Err == nil || outcome.Fix != "" {
		t.Errorf("got %v; %s", outcome.Err, outcome.Fix)
	}
}

func TestTheDatacentersOptionsAreHonoured(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetDatacenter(sim.Datacenter{MACPrefix: "0a:bc:1", LowerID: 5000, UpperID: 5002})
	b.wantText(planText(b.plan("name = 'web-{n}'\ncount = 3")), "below the datacenter's limit of 5002")
	b.applyTwice("name = 'web-{n}'\ncount = 2")
	b.wantConfig("web-2", "net0", "=0A:BC:1")
	b.applyTwice("name = 'web-{n}'\ncount = 2\nextra_networks = [{}]")
	b.wantConfig("web-2", "net1", "=0A:BC:1")
	b.apply("name = 'other'\nvm_id = 9000")
}

func TestAVMThatHAMovesAsItStartsIsFollowed(t *testing.T) {
	b := newFixture(t, sim.HostOptions{Name: "pve1", Nodes: []string{"a", "b"}})
	b.apply("name = 'web'\nnodes = ['a']\nstarted = false")
	vm := b.vm("web")
	b.pve1.SetHA(vm.VMID, "stopped")
	start := b.planAction(plan.ActionRequest{Action: plan.Start})
	failOnce(b.pve1, http.MethodGet, "/status/current", sim.Fault{Before: func() { b.pve1.StartOn(vm.VMID, "b") }})
	if outcome := b.succeed(start).Outcomes[0]; outcome.Node != "b" || outcome.Status != "running" {
		t.Errorf("it is %s on %s", outcome.Status, outcome.Node)
	}
}
