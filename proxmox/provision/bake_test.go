package provision

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

const (
	baked       = "bake = true\ncloud_init.packages = [\"nginx\"]\n"
	bakedWeb    = "name = \"web\"\n" + baked
	withAddress = "network = { ipv4 = \"198.51.100.9/24\", gateway4 = \"198.51.100.1\" }\n"
)

func (b *fixture) bases() []sim.VM {
	return sliceutil.Filter(b.vms(), func(vm sim.VM) bool {
		return strings.HasPrefix(vm.Config["name"], inventory.BasePrefix)
	})
}

func (b *fixture) wantBases(count int) []sim.VM {
	b.Helper()
	bases := b.bases()
	if len(bases) != count {
		b.Fatalf("want %d bases, and have %s", count, b.brief())
	}
	return bases
}

func (b *fixture) editMarkerOf(vmid int, edit func(*marker.Marker)) {
	b.pve1.EditVM(vmid, func(config map[string]string) {
		text, mark, _ := marker.Parse(config["description"])
		edit(mark)
		config["description"] = mark.Describe(text)
	})
}

func (b *fixture) editBases(edit func(*marker.Marker)) {
	for _, base := range b.bases() {
		b.editMarkerOf(base.VMID, edit)
	}
}

func (b *fixture) ageBases(by time.Duration) {
	b.editBases(func(mark *marker.Marker) { mark.Bake.Time = mark.Bake.Time.Add(-by) })
}

func (b *fixture) rebuildWeb(entries string) *plan.Plan {
	b.Helper()
	return b.planRequest(plan.Request{Fleet: b.fleet(entries), Rebuild: []string{"web"}})
}

func TestOneBakeServesAllVMsThatAskForTheSame(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	spec := "name = \"w-{n}\"\ncount = 3\nbios = \"ovmf\"\nbake.runcmd = [\"echo hunter2\"]\n" +
		"[[vm]]\nname = \"small\"\nbios = \"ovmf\"\nbake.runcmd = [\"echo hunter2\"]\ndisk = 8\ncloud_init.user = \"ops\"\n"
	p := b.plan(spec)
	b.wantText(planText(p), "a linked clone of a base that is baked first and kept for 7d: qemu-guest-agent, 1 command")
	run := b.engine().Start(p, apply.Options{NoWait: true})
	run.SkipWaits() // neither skips a bake
	if result := run.Wait(); result.Failed() {
		t.Fatal(failures(result))
	}
	events, _ := run.Events(t.Context(), 0)
	ofBake := sliceutil.Filter(events, func(event apply.Event) bool { return event.Step == apply.StepBake })
	b.wantText(fmt.Sprint(sliceutil.Map(ofBake, func(event apply.Event) string { return event.Text })),
		"kernel", "qemu-guest-agent", "echo hunter2", "template")

	base := b.wantBases(1)[0]
	b.wantText(base.Config["scsi0"], "size=8G")
	for _, name := range []string{"net0", "efidisk0", "virtio15", "reboot"} {
		if base.Config[name] != "" {
			t.Errorf("the base keeps %s", name)
		}
	}
	if strings.Contains(fmt.Sprint(b.vms(), b.seed("w-1")), "hunter2") || strings.Contains(b.seed("w-1"), "packages:") {
		t.Errorf("the bake's work shows in a marker or a VM's seed: %v", b.vms())
	}
	b.wantConfig("w-2", "scsi0", "size=20G")
	b.wantNoStrays()

	another := "fleet = \"other\"\n[[vm]]\nname = \"db\"\nbios = \"ovmf\"\nbake.runcmd = [\"echo hunter2\"]\n"
	b.wantText(planText(b.plan(another)), fmt.Sprintf("a linked clone of its base, VM %d, baked 0m ago", base.VMID))
	b.applyTwice(another)
	b.wantBases(1)
	for i, change := range []string{"bios = \"seabios\"", "bios = \"ovmf\"\ndisk = 4", "bios = \"ovmf\"\ncloud_init.profile = \"rocky\""} {
		b.applyTwice(fmt.Sprintf("name = \"v%d\"\nbake.runcmd = [\"echo hunter2\"]\n%s", i, change))
		b.wantBases(2 + i)
	}
	b.applyTwice("name = \"plain\"\nlinked_clone = true")
	b.wantBases(5)
}

func TestABakedVMHasTheSettingsOfAnyOther(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	const keys = "disk.discard = false\ncpu = 3\nextra_disks = [{ size = 1 }]\nserial_devices = []\ntpm = true\n"
	b.applyTwice("name = \"plain\"\n" + keys + "[[vm]]\n" + bakedWeb + keys)
	plain, web := b.vm("plain").Config, b.vm("web").Config
	if len(plain) != len(web) || strings.Contains(web["scsi0"], "discard=on") {
		t.Errorf("got %v, want as many settings as %v", web, plain)
	}
	for _, name := range []string{"agent", "boot", "cores", "cpu", "memory", "onboot", "ostype", "scsihw", "serial0"} {
		if plain[name] != web[name] {
			t.Errorf("%s is %q, want %q", name, web[name], plain[name])
		}
	}
}

func TestABakedTemplateStandsOnItsOwn(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.applyTwice(bakedWeb + "template = true\nnetwork.ipv4 = \"198.51.100.9-198.51.100.12/24\"")
	b.wantConfig("web", "template", "1")
	b.succeed(b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{"pvefleet-base-*"})))
	b.wantBases(0)
}

func TestARebuildWithoutAFileStaysBaked(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.apply("name = \"web\"\nbake = true")
	edit := &plan.Edit{Selection: inventory.Selection{Names: []string{"web"}}, RebuildAll: true}
	b.succeed(b.planRequest(plan.Request{Edit: edit}))
	if mark := b.marker("web"); !mark.Rebuilt || mark.BaseVMID != b.wantBases(1)[0].VMID {
		t.Errorf("its marker is %+v", mark)
	}
}

func TestBakesGoByStorage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		storage sim.Storage
		keys    string
		bases   int
		linked  bool
	}{
		"local":        {sim.Storage{Type: "dir"}, "", 3, true},
		"shared":       {sim.Storage{Type: "nfs"}, "", 1, true},
		"shared thick": {sim.Storage{Type: "lvm", Shared: true}, "", 1, false},
		"asked for":    {sim.Storage{Type: "nfs"}, "linked_clone = false", 1, false},
		"raw":          {sim.Storage{Type: "nfs"}, "disk.format = \"raw\"", 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t, cluster)
			c.storage.ID = "disks"
			b.pve1.AddStorage(c.storage)
			b.pve1.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"import"}})
			spec := baked + "name = \"w-{node}\"\nplacement = \"each-node\"\ndisk.storage = \"disks\"\n" +
				"image = \"https://images.example/a.qcow2\"\nimage_storage = \"nas\"\n" + c.keys
			check := func() {
				b.wantBases(c.bases)
				for _, node := range cluster.Nodes {
					vm := b.vm("w-" + node)
					isLinked := strings.Contains(vm.Config["scsi0"], "base-")
					if vm.Node != node || isLinked != c.linked || isLinked != (b.marker("w-"+node).BaseVMID != 0) {
						t.Errorf("on %s: %v", node, vm)
					}
				}
			}
			b.applyTwice(spec)
			check()
			b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec), Rebuild: []string{"*"}}))
			check()
			b.wantNoStrays()
		})
	}
}

func TestAFailedBakeSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		keys   string
		system sim.GuestOS
		log    string
	}{
		"package ngnix could not":                {keys: "bake = true\ncloud_init.packages = [\"ngnix\"]", log: "Unable to locate"},
		"package qemu-guest-agent could not":     {keys: "bake = true", system: sim.GuestOS{NoMirror: true}},
		"command 2 exited with status 127: no-s": {keys: `bake.runcmd = ["true", "no-such-tool"]`, log: "not found"},
	} {
		b := newFixture(t)
		b.pve1.SetGuestOS(0, c.system)
		for _, outcome := range b.run(b.plan("name = \"w-{n}\"\ncount = 2\n" + c.keys)).Outcomes {
			b.wantText(fmt.Sprint(outcome.Err, outcome.Log), "its base could not be baked: "+want, c.log)
			if outcome.Status != "" || outcome.Boot != "" {
				t.Errorf("a VM that was never made is %q, %q", outcome.Status, outcome.Boot)
			}
		}
		if left := b.brief(); left != "" || b.requests(http.MethodPost, "/status/start") != 1 {
			t.Errorf("%s: left %q", want, left)
		}
		b.wantNoStrays()
	}
}

func TestABakeThatRebootsOrPowersOffIsNotKept(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"reboot", "poweroff"} {
		b := newFixture(t)
		result := b.run(b.plan(fmt.Sprintf("name = \"web\"\nbake.runcmd = [%q]", command)))
		b.wantText(failures(result), "could not be baked: it stopped before", "must not reboot")
		b.wantBases(0)
	}
}

func TestAnExpiredBaseReplacesNoVMAndGoesOnceUnused(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.apply(bakedWeb)
	old := b.wantBases(1)[0]
	b.ageBases(8 * units.Day)
	b.wantActions(b.plan(bakedWeb), "web:keep")
	b.wantText(planText(b.rebuildWeb(strings.Replace(bakedWeb, "bake = true", `bake = { enabled = true, max_age = "30d" }`, 1))),
		"baked 8d ago")

	p := b.rebuildWeb(bakedWeb)
	b.wantActions(p, "web:rebuild")
	b.wantText(planText(p), "since the last one has expired")
	b.succeed(p)
	b.wantBases(2)
	if b.marker("web").BaseVMID == old.VMID {
		t.Error("the rebuild took the expired base")
	}

	p = b.plan(bakedWeb + "[[vm]]\nname = \"db\"\n" + baked)
	b.wantActions(p, "web:keep db:create "+old.Config["name"]+":remove")
	b.succeed(p)
	b.wantBases(1)
	b.wantNoStrays()
}

func TestImagesListsRefreshesAndRemovesBakedBases(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.apply(bakedWeb)
	name := b.wantBases(1)[0].Config["name"]
	listed := func() string {
		images, _ := b.engine().Images(t.Context(), nil)
		return fmt.Sprint(sliceutil.Map(images, func(image inventory.CachedImage) string {
			return fmt.Sprintln(image.State, image.Bake.Lifetime(), image.Bake.Packages, image.UsedBy)
		}))
	}
	b.wantText(listed(), "current 168h0m0s [nginx qemu-guest-agent] [web]")
	b.wantActions(b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{name})), name+":keep")
	b.wantText(b.wantUsageError(b.engine().PlanRefreshBases(t.Context(), nil, []string{"none"})), "no baked base matches")

	b.succeed(b.must(b.engine().PlanRefreshBases(t.Context(), nil, []string{"demo*"})))
	b.wantText(listed(), "expired")
	b.wantActions(b.plan(bakedWeb), "web:keep")
	// The old disk, which --no-wait keeps, still depends on its base.
	b.engine().Start(b.rebuildWeb(bakedWeb), apply.Options{NoWait: true}).Wait()
	b.wantBases(2)
	b.wantActions(b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{name})), name+":keep")

	b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"})))
	b.succeed(b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{"pvefleet-base-*"})))
	b.wantBases(0)
}

func TestBakingAheadChangesNoVM(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	spec := "name = \"w-{n}\"\ncount = 2\n" + baked + "[[vm]]\nname = \"plain\""
	b.succeed(b.bakeAhead(spec))
	first := b.wantBases(1)[0].Config["name"]
	p := b.bakeAhead(spec)
	b.wantActions(p, "local:import/demo.qcow2:bake "+first+":remove")
	b.succeed(p)
	if vms := b.vms(); len(vms) != 1 || vms[0].Config["name"] == first {
		t.Fatalf("got %s, want only a new base", b.brief())
	}
	b.applyTwice(spec)
	b.wantBases(1)

	b.ageBases(time.Hour)
	b.succeed(b.bakeAhead(spec)) // the base that is in use stays
	b.wantBases(2)
	b.wantText(planText(b.plan(bakedWeb)), "baked 0m ago")
	b.wantNoStrays()

	b.apply(bakedWeb + withAddress)
	b.wantText(b.bakeAhead(bakedWeb + withAddress).Items[0].Skipped, "all are in use")
	request := plan.Request{Fleet: b.fleet("name = \"plain\""), BasesOnly: true}
	b.wantText(b.wantUsageError(b.engine().Plan(t.Context(), request)), "no VM of the file has bake")
}

func TestTurningBakeOnOrOffChangesNoVM(t *testing.T) {
	t.Parallel()
	plain := strings.Replace(bakedWeb, "true", "false", 1)
	for _, specs := range [][2]string{{plain, bakedWeb}, {bakedWeb, plain}} {
		b := newFixture(t)
		b.apply(specs[0] + "started = false\n")
		b.wantActions(b.plan(specs[1]+"started = false\n"), "web:keep")
		// A new seed for a guest that has never booted must fit the disk that it has.
		b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(specs[1] + "started = false\n" + withAddress), Reboot: true}))
		b.wantText(b.seed("web"), "198.51.100.9")
		if installs := strings.Contains(b.seed("web"), "packages:"); installs != (specs[0] == plain) {
			t.Errorf("made with %q, its new seed installs packages: %t", specs[0], installs)
		}
	}
}

func TestARebuildLendsItsAddressToTheBake(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"", withAddress} {
		b := newFixture(t)
		b.apply("name = \"web\"\n" + network)
		web := b.vm("web")
		var during []sim.VM
		b.pve1.Intercept(func(request sim.Request) sim.Fault {
			if strings.HasSuffix(request.Path, "/termproxy") && during == nil {
				during = b.pve1.VMs()
			}
			return sim.Fault{}
		})
		p := b.rebuildWeb("name = \"web\"\nbake.runcmd = [\"false\"]\n" + network)
		lends := network != ""
		b.wantText(failures(b.run(p)), "could not be baked")
		isStopped, hasSameNIC := during[0].Status == "stopped", during[1].Config["net0"] == web.Config["net0"]
		if isStopped != lends || hasSameNIC != lends || strings.Contains(planText(p), "needs its address") != lends {
			t.Errorf("with %q, during the bake: %v\n%s", network, during, planText(p))
		}
		if after := b.vm("web"); after.Status != "running" || after.Config["description"] != web.Config["description"] {
			t.Errorf("a failed bake left the VM as %v", after)
		}
		b.succeed(b.rebuildWeb(bakedWeb + network))
		b.wantActions(b.plan(bakedWeb+network), "web:keep")
	}
}

func TestTwoRunsBakeOnce(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	plans := []*plan.Plan{b.plan(bakedWeb), b.plan("fleet = \"other\"\n[[vm]]\nname = \"db\"\n" + baked)}
	// Neither run makes its VM before both have looked for the other's.
	var uploads sync.WaitGroup
	uploads.Add(len(plans))
	var count atomic.Int32
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		if !strings.HasSuffix(request.Path, "/upload") || int(count.Add(1)) > len(plans) {
			return sim.Fault{}
		}
		uploads.Done()
		return sim.Fault{Before: uploads.Wait}
	})
	runs := sliceutil.Map(plans, func(p *plan.Plan) *apply.Run { return b.engine().Start(p, apply.Options{}) })
	for _, run := range runs {
		if result := run.Wait(); result.Failed() {
			t.Fatal(failures(result))
		}
	}
	b.wantBases(1)
	if starts := b.requests(http.MethodPost, "/status/start"); starts != 3 {
		t.Errorf("%d starts, want one bake and two VMs", starts)
	}
	b.wantNoStrays()
}

func TestThePlanOffersBakeWhereItSavesTime(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	const several = "name = \"w-{n}\"\ncount = 2\n"
	for spec, offered := range map[string]bool{
		several + `cloud_init.packages = ["git"]`:          true,
		several + "cloud_init.upgrade = true":              true,
		several:                                            false,
		several + "cloud_init.chrony = true\nbake = false": false,
		"name = \"w\"\ncloud_init.packages = [\"git\"]":    false,
	} {
		if text := planText(b.plan(spec)); strings.Contains(text, "bake = true would") != offered {
			t.Errorf("%s\ngives %s", spec, text)
		}
	}
}

func TestTheSeedOfABakeIsDeletedOnce(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	p := b.plan(bakedWeb)
	uploaded, listed := make(chan struct{}), make(chan struct{})
	setUploaded, setListed := sync.OnceFunc(func() { close(uploaded) }), sync.OnceFunc(func() { close(listed) })
	var deletions atomic.Int32
	// The run's search for the seeds of killed runs is made to see that of its own bake.
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		switch {
		case request.Method == http.MethodPost && strings.HasSuffix(request.Path, "/qemu"):
			setUploaded()
			return sim.Fault{Before: func() { <-listed }}
		case strings.HasSuffix(request.Path, "/content") && request.Params.Get("content") == "import":
			return sim.Fault{Before: func() { <-uploaded }, After: setListed}
		case request.Method == http.MethodDelete && strings.Contains(request.Path, "pvefleet-seed-"):
			deletions.Add(1)
		}
		return sim.Fault{}
	})
	b.succeed(p)
	if deletions.Load() != 2 {
		t.Errorf("%d deletions, want one for the bake's seed and one for the VM's", deletions.Load())
	}
}

func TestNoBaseIsMadeOfAnImageWhoseVersionCannotBeRead(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		if strings.HasSuffix(request.Path, "/content") {
			return sim.Fault{Status: http.StatusInternalServerError}
		}
		return sim.Fault{}
	})
	b.wantRefused(bakedWeb, "cannot read the version of the image")
}
