package provision

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestElsewhereAndLeftover(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.apply("name = \"web\"\n[[vm]]\nname = \"db\"")
	moved := "name = \"web\"\nhost = \"pve2\""
	p := b.plan(moved)
	b.wantActions(p, "web:elsewhere db:leftover")
	if !b.run(p).Failed() || len(b.vms()) != 2 {
		t.Fatal("apply did not leave both alone")
	}
	b.wantActions(b.planRequest(plan.Request{Fleet: b.fleet(moved), Only: []string{"web"}, Prune: true}), "web:elsewhere")
	p = b.planRequest(plan.Request{Fleet: b.fleet(moved), Replace: []string{"w*"}, Prune: true})
	b.wantText(planText(p), "VM 100 on pve1 will be deleted")
	b.wantText(planText(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "tset"}))), "the hosts have test")
	b.succeed(p)
	if len(b.pve1.VMs()) != 0 || b.vm("web").Node != "pve2" {
		t.Errorf("%v", b.vms())
	}
	b.wantText(b.wantUsageError(b.engine().Plan(t.Context(), plan.Request{Fleet: b.fleet(moved), Replace: []string{"wbe"}})), "wbe")
}

func TestRenamingAHostChangesNothing(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"w-{host}-{n}\"\nhosts = [\"*\"]\ncount = 2\ntags = [\"{host}\"]\nhostname = \"{host}-{n}\""
	b.apply(spec)
	b.config.Hosts[0].Name, b.config.DefaultHost = "attic", "attic"
	p := b.plan(spec)
	b.wantActions(p, "w-pve1-1:keep w-pve1-2:keep")
	b.wantText(planText(p), "was called pve1")
}

func TestTwoEntriesForOneCluster(t *testing.T) {
	b := newFixture(t)
	alias := b.config.Hosts[0]
	alias.Name = "again"
	b.config.Hosts = append(b.config.Hosts, alias)
	b.applyTwice("name = \"a\"\n[[vm]]\nname = \"b\"\nhost = \"again\"")
	p := b.plan("name = \"a\"\nhost = \"again\"")
	b.wantActions(p, "a:keep b:leftover")
	b.wantText(planText(p), "pve1 and again reach the same nodes")
}

func TestHostsWithTheSameNodeNameAreNotOne(t *testing.T) {
	b := newFixture(t, sim.HostOptions{Name: "a", Nodes: []string{"pve"}}, sim.HostOptions{Name: "b", Nodes: []string{"pve"}})
	if result := b.applyTwice("name = \"w-{host}\"\nhosts = [\"*\"]"); len(result.Warnings) > 0 {
		t.Error(result.Warnings)
	}
}

func TestADeadHostStopsNoOther(t *testing.T) {
	b := newFixture(t, sim.Singles(3)...)
	spec := "name = \"w-{host}-{n}\"\nhosts = [\"*\"]\nnetwork.ipv4 = \"192.0.2.10-192.0.2.99/24\"\n"
	b.apply(spec)
	b.world.Host("pve3").Refuse()
	p := b.plan(spec + "count = 2")
	b.wantActions(p, "w-pve1-1:keep w-pve1-2:create w-pve2-1:keep w-pve2-2:create w-pve3-1:unknown w-pve3-2:unknown")
	b.run(p)
	b.world.Host("pve3").Restore()
	seen := map[string]bool{}
	for _, outcome := range b.applyTwice(spec + "count = 2").Outcomes {
		seen[outcome.IPv4[0].String()] = true
	}
	if len(seen) != 6 {
		t.Errorf("six VMs share %v", seen)
	}
}

func TestASilentBystanderIsOnlyAWarning(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.world.Host("pve2").Silence()
	e := b.engine()
	e.OptionalHostTimeout = 50 * time.Millisecond
	p := b.must(e.Plan(t.Context(), plan.Request{Fleet: b.fleet(`name = "web"`)}))
	b.wantText(planText(p), "no answer within")
	b.succeed(p)
}

func TestAnOfflineNodesVMsAreNotTakenForDeleted(t *testing.T) {
	b := newFixture(t, cluster)
	spec := "name = \"w-{n}\"\ncount = 3\nplacement = \"spread\""
	b.applyTwice(spec)
	if nodes := sliceutil.AppendUnique(nil, sliceutil.Map(b.vms(), func(vm sim.VM) string { return vm.Node })...); len(nodes) != 3 {
		t.Fatalf("spread used %v", nodes)
	}
	b.pve1.SetOnline("n3", false)
	p := b.plan(spec)
	if text := planText(p); strings.Count(text, " keep ") != 2 || strings.Count(text, " unknown ") != 1 || p.Acts() {
		t.Error(text)
	}
	result := b.run(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"})))
	if !result.Failed() || len(b.vms()) != 1 || len(result.Outcomes) != 3 {
		t.Errorf("%d VMs are left; %s", len(b.vms()), failures(result))
	}
}

func TestEachNodeAndMigration(t *testing.T) {
	b := newFixture(t, cluster)
	spec := "name = \"agent-{node}\"\nplacement = \"each-node\"\ntags = [\"{node}\"]"
	b.wantActions(b.plan(spec), "agent-n1:create agent-n2:create agent-n3:create")
	b.applyTwice(spec)
	b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Names: []string{"agent-n1"}}, plan.ActionRequest{Action: plan.Migrate, Target: "n2"})))
	if node := b.vm("agent-n1").Node; node != "n2" {
		t.Fatalf("it is on %s", node)
	}
	b.wantActions(b.plan(spec), "agent-n1:keep agent-n2:keep agent-n3:keep")
}

func TestRangesSkipWhatIsHeld(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.world.Host("pve2").AddVM(sim.VM{Config: map[string]string{"name": "theirs", "ipconfig0": "ip=192.0.2.2/24"}})
	spec := "name = \"w-{each}\"\nnetwork = { ipv4 = \"192.0.2.1-192.0.2.5/24\", gateway4 = \"192.0.2.1\" }\n"
	addresses := func(result apply.Result) string {
		return fmt.Sprint(sliceutil.Map(result.Outcomes, func(o apply.Outcome) string { return o.Name + "=" + o.IPv4[0].String() }))
	}
	b.wantText(addresses(b.applyTwice(spec+`each = ["b", "c"]`)), "w-b=192.0.2.3 w-c=192.0.2.4")
	b.wantText(addresses(b.applyTwice(spec+`each = ["a", "c"]`)), "w-a=192.0.2.5 w-c=192.0.2.4 w-b=192.0.2.3")
	_, err := b.engine().Plan(t.Context(), plan.Request{Fleet: b.fleet(spec + `each = ["a", "c", "d"]`)})
	if problems, is := errors.AsType[model.Problems](err); !is || problems[0].At.Line != 4 {
		t.Errorf("a full range gave %v", err)
	}
}

func TestAfterWaitsForCloudInit(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"worker\"\nafter = [\"cp\"]\n[[vm]]\nname = \"cp\"\nvm_id = 200"
	b.pve1.SetGuestOS(200, sim.GuestOS{CloudInitErrors: []string{"runcmd failed"}})
	b.wantText(failures(b.run(b.plan(spec))), "cp: its first boot failed: cloud-init ended with an error", "worker: held back")
	b.wantActions(b.plan(spec), "worker:create cp:update")
	b.pve1.SetGuestOS(200, sim.GuestOS{})
	if result := b.applyTwice(spec); result.Outcomes[1].Boot != inventory.BootReady {
		t.Error("cp is not reported ready")
	}
}

func TestASilentGuestWithoutAnAgent(t *testing.T) {
	b := newFixture(t)
	b.pve1.SetGuestOS(0, sim.GuestOS{NoAgent: true, Silent: true})
	b.wantText(fmt.Sprint(b.applyTwice("name = \"a\"\nagent.timeout = \"1s\"").Outcomes[0].Warnings), "not known to be ready")
	b.wantText(failures(b.run(b.plan("name = \"b\"\nagent = { timeout = \"1s\", wait_for_ipv4 = true }"))), "gave no address")
	if !b.marker("b").Done || b.vm("b").Status != "running" {
		t.Error("a slow guest undid a good VM")
	}
	run := b.engine().Start(b.plan(`name = "c"`), apply.Options{})
	awaitStep(t, run, apply.StepFirstBoot, 1)
	run.SkipWaits()
	if result := run.Wait(); result.Failed() || result.Interrupted {
		t.Error(failures(result))
	}
}

// awaitStep returns when a run has begun a step so many times.
func awaitStep(t *testing.T, run *apply.Run, step apply.Step, times int) {
	t.Helper()
	for seen := 0; ; {
		events, done := run.Events(t.Context(), seen)
		for _, event := range events {
			if event.Kind == apply.StepBegan && event.Step == step {
				times--
			}
		}
		if times <= 0 {
			return
		}
		if seen += len(events); done {
			t.Fatalf("the run ended before %s: %s", step, failures(run.Wait()))
		}
	}
}

func TestPlaybooksRunUntilTheySucceed(t *testing.T) {
	b := newFixture(t)
	b.file("site.yml", "- hosts: all\n")
	spec := "name = \"web\"\nplaybooks = [\"site.yml\"]"
	runs := 0
	options := apply.Options{Playbooks: func(_ context.Context, vm inventory.VM, _ []string, _ func(string)) error {
		if runs++; runs == 1 || vm.SSHLine("") == "" {
			return errors.New("unreachable")
		}
		return nil
	}}
	for _, wantFailure := range []bool{true, false} {
		p := b.plan(spec)
		b.wantText(planText(p), "ansible-playbook "+b.dir)
		if result := b.engine().Start(p, options).Wait(); result.Failed() != wantFailure {
			t.Fatalf("run %d: %s", runs, failures(result))
		}
	}
	b.wantActions(b.plan(spec), "web:keep")
}

func TestAPlanWithNoChangesReadsEachVMOnce(t *testing.T) {
	b := newFixture(t, sim.HostOptions{Name: "pve1", VMs: 50})
	spec := "name = \"w-{n}\"\ncount = 10"
	b.apply(spec)
	before := b.requests(http.MethodGet, "")
	b.plan(spec)
	if reads := b.requests(http.MethodGet, "") - before; reads != 10+5 {
		t.Errorf("%d reads", reads)
	}
}

func TestDestroy(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"web\"\n[[vm]]\nname = \"db\"\nprotection = true\n[[vm]]\nname = \"soft\"\non_destroy.stop = false")
	p := b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"}))
	b.wantText(planText(p), "it is protected", "scsi0 20G")
	b.pve1.EditVM(b.vm("web").VMID, func(config map[string]string) { delete(config, "description") })
	b.wantText(failures(b.run(p)), "db: skipped: it is protected", "web: VM 100 on pve1 is no longer")
	if len(b.vms()) != 2 || b.vm("web").Status != "running" || b.requests(http.MethodPost, "/status/shutdown") != 1 {
		t.Errorf("%v", b.vms())
	}
	b.wantText(b.wantUsageError(b.engine().PlanDestroy(t.Context(), inventory.Selection{Names: []string{"bd"}})), "no VM is called")
}

func TestDayTwo(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "web"`)
	for _, step := range []struct {
		plan.ActionRequest
		status string
	}{
		{plan.ActionRequest{Action: plan.Snapshot, Snapshot: "good"}, "running"}, {plan.ActionRequest{Action: plan.Reboot}, "running"},
		{plan.ActionRequest{Action: plan.Rollback, Snapshot: "good"}, "running"}, {plan.ActionRequest{Action: plan.Shutdown}, "stopped"},
		{plan.ActionRequest{Action: plan.Stop}, "stopped"}, {plan.ActionRequest{Action: plan.DeleteSnapshot, Snapshot: "good"}, "stopped"}, {plan.ActionRequest{Action: plan.Start}, "running"},
	} {
		result := b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Names: []string{"web"}}, step.ActionRequest)))
		if got := b.vm("web").Status; got != step.status || result.Outcomes[0].Status != got {
			t.Fatalf("after %s it is %s, reported as %s", step.Action, got, result.Outcomes[0].Status)
		}
	}
	b.wantActions(b.plan(`name = "web"`), "web:keep")
}

func TestLookingAtAHost(t *testing.T) {
	b := newFixture(t, sim.HostOptions{Name: "pve1", VMs: 3})
	b.pve1.SetLag(time.Hour)
	e := b.engine()
	e.Start(b.plan("name = \"web\"\nextra_disks = [{ size = \"5G\" }]"), apply.Options{}).Wait()
	view := e.Overview(t.Context(), "pve1")
	web, _ := sliceutil.Find(view.VMs, func(vm inventory.VM) bool { return vm.Name == "web" })
	if totals := view.Totals(); totals.VMs != 4 || totals.Ours != 1 || !web.Running() || web.Fleet != "test" {
		t.Fatalf("%+v, %+v", totals, web)
	}
	configs := b.requests(http.MethodGet, "/pending")
	if e.Overview(t.Context(), "pve1"); b.requests(http.MethodGet, "/pending") != configs {
		t.Error("a second look read configs again")
	}
	b.pve1.SetHA(web.VMID, "started")
	details, err := e.Details(t.Context(), web)
	if details.Attachments.HA == nil {
		t.Error("the details lack an HA entry that was made by hand")
	}
	if copied, err := e.CopyOf(t.Context(), web); err != nil || copied.Layer.Rows("extra_disks") != 1 {
		t.Errorf("%v: %+v", err, copied)
	}
	if err != nil || len(details.IPv4) != 1 || len(details.Tasks) == 0 {
		t.Errorf("%v: %+v", err, details)
	}
	choices, err := e.Choices(t.Context(), "pve1")
	b.wantText(fmt.Sprint(choices, err), "{local-lvm lvmthin", "local:import/demo.qcow2", "vmbr0")
}
