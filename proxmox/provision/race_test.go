package provision

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestAnotherClientTakesTheNextID(t *testing.T) {
	b := newFixture(t)
	p := b.plan("name = \"w-{n}\"\ncount = 6")
	theirs := b.pve1.AddVM(sim.VM{Config: map[string]string{"name": "theirs"}})
	before := fmt.Sprint(b.vm("theirs"))
	b.succeed(p)
	if theirs != p.Items[0].VMID || len(b.vms()) != 7 || fmt.Sprint(b.vm("theirs")) != before {
		t.Errorf("%v", b.vms())
	}
}

func TestAFixedIDTakenAfterThePlan(t *testing.T) {
	b := newFixture(t)
	p := b.plan("name = \"web\"\nvm_id = 200")
	b.pve1.AddVM(sim.VM{VMID: 200, Config: map[string]string{"name": "theirs", "scsi0": "local-lvm:1"}})
	before := fmt.Sprint(b.vms())
	if b.wantText(failures(b.run(p)), "VMID 200 is taken"); fmt.Sprint(b.vms()) != before {
		t.Errorf("%v", b.vms())
	}
	b.wantNoStrays()
}

func TestOneFaultAtAWriteIsOvercome(t *testing.T) {
	faults := map[string]sim.Fault{
		"lost reply":    {Act: true, Reset: true},
		"reset":         {Reset: true},
		"596 and acted": {Act: true, Status: 596},
		"595":           {Status: 595},
		"no worker":     {Status: 500, Message: "got no worker upid - start worker failed"},
		"lock":          {Status: 500, Message: "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout"},
	}
	writes := [][2]string{
		{http.MethodPost, "/upload"}, {http.MethodPost, "/qemu$"}, {http.MethodPost, "/clone"}, {http.MethodPost, "/template"},
		{http.MethodPost, "/config"}, {http.MethodPut, "/resize"}, {http.MethodPost, "/status/start"}, {http.MethodPut, "/config"}, {http.MethodDelete, "/content/"},
	}
	for name, fault := range faults {
		for _, write := range writes {
			t.Run(name+" "+write[0]+write[1], func(t *testing.T) {
				t.Parallel()
				b := newFixture(t)
				struck := failOnce(b.pve1, write[0], write[1], fault)
				b.applyTwice("name = \"linked\"\nlinked_clone = true\nextra_disks = [{ size = 1 }]\n[[vm]]\nname = \"full\"\nafter = [\"linked\"]")
				if vms := b.vms(); !struck.Load() || len(vms) != 3 || b.vm("full").Status != "running" || b.vm("linked").Config["scsi2"] != "" {
					t.Errorf("struck: %v; %v", struck.Load(), vms)
				}
			})
		}
	}
}

func TestACreateThatLeavesALockedStub(t *testing.T) {
	const advice = "qm unlock 100 && qm destroy 100"
	stub := sim.Fault{Act: true, CrashTask: true, Status: 500, Message: "got no worker upid - start worker failed"}
	t.Run("goes on under the next id", func(t *testing.T) {
		b := newFixture(t)
		failOnce(b.pve1, http.MethodPost, "/qemu$", stub)
		b.wantText(fmt.Sprint(b.apply(`name = "web"`).Outcomes[0].Warnings), advice)
		if vm := b.vm("web"); vm.VMID != 101 || vm.Status != "running" {
			t.Errorf("%+v", vm)
		}
	})
	t.Run("fails if the id is fixed", func(t *testing.T) {
		b := newFixture(t)
		failOnce(b.pve1, http.MethodPost, "/qemu$", stub)
		b.wantText(proxmox.Explain(b.run(b.plan("name = \"web\"\nvm_id = 100")).Outcomes[0].Err), advice)
	})
	t.Run("leaves two at most", func(t *testing.T) {
		b := newFixture(t)
		b.pve1.Intercept(func(request sim.Request) sim.Fault {
			if request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/qemu") {
				return stub
			}
			return sim.Fault{}
		})
		if result := b.run(b.plan(`name = "web"`)); !result.Failed() || len(b.vms()) != 2 {
			t.Errorf("%d VMs; %s", len(b.vms()), failures(result))
		}
	})
}

func TestWarningsAreSuccess(t *testing.T) {
	b := newFixture(t)
	failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{WarnTask: "no efidisk configured"})
	b.wantText(fmt.Sprint(b.applyTwice(`name = "web"`).Outcomes[0].Warnings), "no efidisk configured")
}

func TestTwoRunsAtOnceLeaveOneVMForEachName(t *testing.T) {
	for round := range 6 {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			b := newFixture(t, cluster, sim.HostOptions{Name: "pve2"})
			b.pve1.SetLag(time.Hour)
			spec := "name = \"w-{n}\"\ncount = 5\nhosts = [\"*\"]\nplacement = \"spread\"\nagent.enabled = false"
			first := b.plan(spec)
			b.pve1.SetNodeSize("n2", 16, int64(round+1)<<37) // so that the two plans place differently
			second := b.plan(spec)
			runs := []*apply.Run{b.engine().Start(first, apply.Options{}), b.engine().Start(second, apply.Options{})}
			for _, run := range runs {
				if result := run.Wait(); result.Failed() {
					t.Error(failures(result))
				}
			}
			if vms := b.vms(); len(vms) != 5 || len(sliceutil.Filter(vms, func(vm sim.VM) bool { return vm.Status == "running" })) != 5 {
				t.Fatalf("%v", vms)
			}
			b.applyTwice(spec)
		})
	}
}

func TestTwinsFoundLaterAreAConflict(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "web"`)
	twin := strings.Replace(b.vm("web").Config["description"], `"vmid":100`, `"vmid":101`, 1)
	b.pve1.AddVM(sim.VM{VMID: 101, Config: map[string]string{"name": "web", "description": twin, "tags": "pvefleet"}})
	p := b.planRequest(plan.Request{Fleet: b.fleet(`name = "web"`), Prune: true})
	b.wantActions(p, "web:conflict")
	b.wantText(planText(p), "pve1/100, pve1/101")
}

func TestAnAbortedCreateIsWaitedForAndFinished(t *testing.T) {
	b := newFixture(t)
	hold := make(chan struct{})
	created := make(chan struct{})
	failOnce(b.pve1, http.MethodPost, "/qemu$", sim.Fault{HoldTask: hold, After: func() { close(created) }})
	spec := "name = \"web\"\ncloud_init.mode = \"native\""
	run := b.engine().Start(b.plan(spec), apply.Options{})
	<-created
	run.Abort()
	if result := run.Wait(); !result.Interrupted || !errors.Is(result.Outcomes[0].Err, apply.ErrInterrupted) {
		t.Fatal(failures(result))
	}

	impatient := b.engine()
	impatient.TaskTimeout = 50 * time.Millisecond
	b.wantActions(b.must(impatient.Plan(t.Context(), plan.Request{Fleet: b.fleet(spec)})), "web:unknown")

	p := b.planRequest(plan.Request{Fleet: b.fleet(spec), Notify: func(string) { close(hold) }})
	b.wantActions(p, "web:update")
	if b.succeed(p); b.vm("web").Status != "running" {
		t.Errorf("%v", b.vms())
	}
	b.wantConfig("web", "scsi0", "size=20G")
}

func TestDrainFinishesWhatIsUnderWayAndStartsNoMore(t *testing.T) {
	b := newFixture(t)
	b.config.Hosts[0].Parallel = 1
	hold := make(chan struct{})
	failOnce(b.pve1, http.MethodPost, "/qemu$", sim.Fault{HoldTask: hold})
	run := b.engine().Start(b.plan("name = \"w-{n}\"\ncount = 5"), apply.Options{})
	awaitStep(t, run, apply.StepCreate, 1)
	run.Drain()
	close(hold)
	result := run.Wait()
	left := sliceutil.Filter(result.Outcomes, func(outcome apply.Outcome) bool {
		return errors.Is(outcome.Err, apply.ErrInterrupted) && !outcome.Acted
	})
	if len(left) < 3 || len(left)+len(b.vms()) != 5 || !b.marker("w-1").Done {
		t.Errorf("%s", failures(result))
	}
	b.wantNoStrays()
}

func TestStraySeedsAreFoundByName(t *testing.T) {
	b := newFixture(t)
	stray := func(fleet, name string) {
		b.pve1.AddVolume(sim.Volume{ID: "local:import/" + inventory.VMSeedPrefix(fleet, name) + "killed.raw", Content: []byte("secret")})
	}
	stray("test", "web")
	b.applyTwice(`name = "web"`)
	stray("gone", "db")
	b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "gone"})))
	b.wantNoStrays()
}

func TestAVMDeletedWhileTheNodeListsIt(t *testing.T) {
	b := newFixture(t)
	failOnce(b.pve1, http.MethodGet, "/qemu$", sim.Fault{Status: 500, Message: "Configuration file 'nodes/pve1/qemu-server/102.conf' does not exist"})
	b.wantActions(b.plan(`name = "web"`), "web:create")
}

func TestOneFailedListingOfUploadsFailsNoVM(t *testing.T) {
	b := newFixture(t)
	p := b.plan("name = \"w-{n}\"\ncount = 3")
	struck := failOnce(b.pve1, http.MethodGet, "/content$", sim.Fault{Status: 500, Message: "got timeout"})
	if b.succeed(p); !struck.Load() {
		t.Error("nothing was listed")
	}
}
