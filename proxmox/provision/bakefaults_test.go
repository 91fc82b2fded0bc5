package provision

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func (b *fixture) bakeAhead(entries string) *plan.Plan {
	b.Helper()
	return b.planRequest(plan.Request{Fleet: b.fleet(entries), BasesOnly: true})
}

// runQuickly takes another run for ended after a short silence.
func (b *fixture) runQuickly(p *plan.Plan) apply.Result {
	engine := b.engine()
	engine.Timeouts.OtherRun = 20 * time.Millisecond
	return engine.Start(p, apply.Options{}).Wait()
}

// killDuringBake leaves a running bake, as a run does that is killed on another machine.
func (b *fixture) killDuringBake(p *plan.Plan) sim.VM {
	b.Helper()
	var isDead atomic.Bool
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		isBake := func(vm sim.VM) bool {
			return strings.HasPrefix(vm.Config["name"], inventory.BasePrefix) &&
				strings.HasSuffix(request.Path, fmt.Sprintf("/%d/status/shutdown", vm.VMID))
		}
		if _, ends := sliceutil.Find(b.pve1.VMs(), isBake); ends || isDead.Load() {
			isDead.Store(true)
			return sim.Fault{Status: http.StatusForbidden}
		}
		return sim.Fault{}
	})
	b.run(p)
	b.pve1.Intercept(nil)
	b.editBases(func(mark *marker.Marker) { mark.Bake.Run.Machine = "another" })
	return b.wantBases(1)[0]
}

func TestAVMThatLentItsAddressRunsAgainIfItKeepsItsSystem(t *testing.T) {
	t.Parallel()
	const web = 100
	edit := func(name, value string) func(*fixture) sim.Fault {
		return func(b *fixture) sim.Fault {
			b.pve1.EditVM(web, func(config map[string]string) { config[name] = value })
			return sim.Fault{}
		}
	}
	fail := func(*fixture) sim.Fault { return sim.Fault{FailTask: "no space left"} }
	for name, c := range map[string]struct {
		keys, method, path string
		strike             func(*fixture) sim.Fault
		failure            string
	}{
		"no clone":    {"", http.MethodPost, "/clone", fail, "no space left"},
		"no exchange": {"", http.MethodPost, "/move_disk", edit("virtio15", "none,media=cdrom"), "has changed"},
		"protected":   {"vm_id = 200", http.MethodPost, "/template", edit("protection", "1"), "protected since the plan"},
		"no deletion": {"vm_id = 200", http.MethodDelete, "/qemu/100", fail, "no space left"},
		"no marker":   {"vm_id = 200", http.MethodPost, "/template", edit("description", ""), "no longer the VM"},
		"bake stays":  {`bake.runcmd = ["false"]`, http.MethodDelete, "/qemu/101", fail, "could not be baked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			b.apply("name = \"web\"\n" + withAddress)
			spec := "name = \"web\"\nbake.enabled = true\n" + withAddress + c.keys
			p := b.planRequest(plan.Request{Fleet: b.fleet(spec), Replace: []string{"web"}})
			b.pve1.Intercept(func(request sim.Request) sim.Fault {
				if request.Method == c.method && strings.HasSuffix(request.Path, c.path) {
					return c.strike(b)
				}
				return sim.Fault{}
			})
			result := b.run(p)
			b.wantText(failures(result), c.failure)
			b.wantSame("its status", b.vm("web").Status, "running")
			b.wantSame("its reported status", result.Outcomes[0].Status, "running")
		})
	}
}

func TestAnInterruptedBakeLeavesTheLenderRunning(t *testing.T) {
	t.Parallel()
	for _, path := range []string{
		"/upload", "/qemu", "/resize", "/100/status/shutdown", "/101/status/start", "/template", "/clone", "/move_disk",
	} {
		for name, interrupt := range map[string]func(*apply.Run){"drain": (*apply.Run).Drain, "abort": (*apply.Run).Abort} {
			t.Run(name+path, func(t *testing.T) {
				t.Parallel()
				b := newFixture(t)
				b.apply("name = \"web\"\n" + withAddress)
				p := b.rebuildWeb(bakedWeb + withAddress)
				runs, held := make(chan *apply.Run, 1), make(chan struct{})
				release := sync.OnceFunc(func() { close(held) })
				var struck atomic.Bool
				b.pve1.Intercept(func(request sim.Request) sim.Fault {
					isStep := request.Method != http.MethodGet && strings.HasSuffix(request.Path, path)
					if !isStep || struck.Swap(true) {
						if struck.Load() && (name == "drain" || strings.HasSuffix(request.Path, "/tasks")) {
							return sim.Fault{After: release}
						}
						return sim.Fault{}
					}
					fault := sim.Fault{After: func() { interrupt(<-runs) }}
					if strings.HasSuffix(path, "/shutdown") { // the guest is still shutting down when the run cleans up
						fault.HoldTask = held
					}
					return fault
				})
				run := b.engine().Start(p, apply.Options{})
				runs <- run
				result := run.Wait()
				release()
				b.wantSame("its status", b.vm("web").Status, "running")
				if !result.Interrupted {
					t.Error("the run does not say that it was interrupted")
				}
				isEarly := path == "/upload" || path == "/qemu" || path == "/resize"
				if isEarly && b.requests(http.MethodPost, "/status/shutdown") > 0 {
					t.Error("the VM was shut down after the interruption")
				}
			})
		}
	}
}

func TestAVMThatAKilledBakeStoppedRunsAgain(t *testing.T) {
	t.Parallel()
	spec := "name = \"web\"\nbake = true\n" + withAddress
	for name, next := range map[string]func(*fixture) *plan.Plan{
		"apply":       func(b *fixture) *plan.Plan { return b.plan(spec) },
		"images bake": func(b *fixture) *plan.Plan { return b.bakeAhead(spec) },
		"images remove": func(b *fixture) *plan.Plan {
			return b.must(b.engine().PlanRemoveImages(b.Context(), nil, []string{"pvefleet-base-*"}))
		},
		"rebuild without a file": func(b *fixture) *plan.Plan {
			edit := &plan.Edit{Selection: inventory.Selection{Names: []string{"web"}}, RebuildAll: true}
			return b.planRequest(plan.Request{Edit: edit})
		},
		"set": func(b *fixture) *plan.Plan { return b.planRequest(editRequest("web", "memory=4G")) },
		"a rebuild that fails": func(b *fixture) *plan.Plan {
			return b.rebuildWeb("name = \"web\"\nbake.runcmd = [\"false\"]\n" + withAddress)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			b.apply("name = \"web\"\n" + withAddress)
			left := b.killDuringBake(b.rebuildWeb(spec))
			b.runQuickly(next(b))
			b.wantSame("its status", b.vm("web").Status, "running")
			b.wantSame("bakes that have its address", len(b.named(left.Config["name"])), 0)
		})
	}
}

func TestAVMThatAKilledBakeStoppedIsStartedAfterItsOwnWork(t *testing.T) {
	t.Parallel()
	const web = "name = \"web\"\n" + withAddress
	const pruned = "name = \"db\"\nbake = true\n"
	for name, c := range map[string]struct {
		spec    string
		request plan.Request
		fails   string // the path of a task
		status  string
		starts  int
	}{
		"no work":           {spec: web, status: "running", starts: 1},
		"an update":         {spec: web + "memory = 4096", status: "running", starts: 1},
		"started by update": {spec: web + "started = true", status: "running", starts: 1},
		"to stay off":       {spec: web + "started = false", status: "stopped"},
		"a rebuild":         {spec: web, request: plan.Request{Rebuild: []string{"web"}}, status: "running", starts: 1},
		"a failed rebuild without a bake": {
			spec: web, request: plan.Request{Rebuild: []string{"web"}}, fails: "/upload", status: "running", starts: 1,
		},
		"a replacement": {spec: web + "vm_id = 200", request: plan.Request{Replace: []string{"web"}}, status: "running"},
		"pruned":        {spec: pruned, request: plan.Request{Prune: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			b.apply(web)
			b.killDuringBake(b.rebuildWeb(web + "bake = true"))
			b.ageBases(time.Hour)
			c.request.Fleet = b.fleet(c.spec)
			p, before := b.planRequest(c.request), b.requests(http.MethodPost, "/100/status/start")
			if c.status == "" && strings.Contains(planText(p), "then starts") {
				t.Error(planText(p))
			}
			b.pve1.Intercept(func(request sim.Request) sim.Fault {
				if c.fails != "" && strings.HasSuffix(request.Path, c.fails) {
					return sim.Fault{FailTask: "no space left"}
				}
				return sim.Fault{}
			})
			result := b.runQuickly(p)
			b.wantSame("whether it failed "+failures(result), result.Failed(), c.fails != "")
			b.wantSame("starts", b.requests(http.MethodPost, "/100/status/start")-before, c.starts)
			if c.status != "" {
				b.wantSame("its status", b.vm("web").Status, c.status)
				b.wantSame("its reported status", result.Outcomes[0].Status, c.status)
				b.wantSame("changes that wait for a reboot", len(b.plan(c.spec).Items[0].Pending), 0)
			}
		})
	}
}

func TestAVMThatALiveRunStoppedForItsBakeIsNotStarted(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	const spec = "name = \"web\"\nbake = true\n" + withAddress
	b.apply("name = \"web\"\n" + withAddress)
	other := b.killDuringBake(b.rebuildWeb(spec))
	p := b.bakeAhead(spec)
	// That run finishes its bake, and is about to exchange the VM's disks.
	b.pve1.SetStatus(other.VMID, "stopped")
	b.pve1.EditVM(other.VMID, func(config map[string]string) { config["template"] = "1" })
	b.editBases(func(mark *marker.Marker) { mark.Done, mark.Bake.StoppedVM = true, "" })
	b.succeed(p)
	b.wantSame("its status", b.vm("web").Status, "stopped")
}

func TestThePlanNamesWhatAnUnfinishedBakeLoses(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	left := b.killDuringBake(b.plan(bakedWeb + withAddress))
	b.wantText(planText(b.plan("name = \"other\"\n"+withAddress)), "198.51.100.9 is taken by")
	other := "name = \"db\"\nbake = true\n"
	b.wantActions(b.plan(other), "db:create") // it is not in the way, and its run may be alive
	b.ageBases(time.Hour)
	b.wantActions(b.plan(other), "db:create "+left.Config["name"]+":remove")
	b.ageBases(-time.Hour)

	// Other packages make another base, but the same address.
	p := b.plan(strings.Replace(bakedWeb, "nginx", "git", 1) + withAddress)
	b.wantActions(p, "web:create "+left.Config["name"]+":remove")
	b.wantText(fmt.Sprint(p.Items[1].Loses), fmt.Sprintf("vm-%d-disk-0", left.VMID))
	if result := b.runQuickly(p); result.Failed() || !p.Deletes() {
		t.Fatal(failures(result), planText(p))
	}
	if b.wantBases(1)[0].Config["name"] == left.Config["name"] {
		t.Error("the unfinished bake was kept")
	}
	b.wantNoStrays()
}

func TestABakeThatThePlanDidNotNameIsNotDeleted(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	sameAddress, sameBase := b.plan(bakedWeb+withAddress), b.plan("name = \"db\"\n"+baked)
	left := b.killDuringBake(b.plan(bakedWeb + withAddress))
	b.wantText(failures(b.runQuickly(sameAddress)), "still runs with its address", "run it again")
	if result := b.runQuickly(sameBase); result.Failed() {
		t.Fatal(failures(result))
	}
	b.wantSame("its status", b.vm(left.Config["name"]).Status, "running")
}

func TestTheBakeOfALiveRunIsNotDeleted(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	name := b.killDuringBake(b.plan(bakedWeb)).Config["name"]
	remove := func() *plan.Plan { return b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{name})) }

	// Its run is on a machine whose clock is hours behind, and renews the bake between any two requests.
	b.ageBases(5 * time.Hour)
	left := b.vm(name)
	for _, p := range []*plan.Plan{b.plan("fleet = \"other\"\n[[vm]]\nname = \"db\"\nbake = true"), remove()} {
		b.pve1.Intercept(func(sim.Request) sim.Fault {
			b.editMarkerOf(left.VMID, func(mark *marker.Marker) { mark.Bake.Time = mark.Bake.Time.Add(time.Second) })
			return sim.Fault{}
		})
		result := b.succeed(p)
		b.pve1.Intercept(nil)
		b.wantSame("its status", b.vm(name).Status, "running")
		b.wantSame("the outcome", result.Outcomes[len(result.Outcomes)-1].Action, plan.Keep)
	}

	// Its run is on this machine, and has been suspended.
	b.editMarkerOf(left.VMID, func(mark *marker.Marker) {
		mark.Bake.Run, mark.Bake.Time = marker.NewSession(), time.Now()
		mark.Bake.Run.PID = os.Getppid()
	})
	b.wantActions(remove(), name+":keep")
	p := b.plan(bakedWeb)
	b.wantActions(p, "web:create")
	b.wantText(planText(p), fmt.Sprint("waits for VM ", left.VMID))
}

func TestABakeNeverBootsOnATakenAddress(t *testing.T) {
	t.Parallel()
	const stopped = "started = false\n"
	edited := strings.Replace(withAddress, ".9/", ".8/", 1)
	other := "fleet = \"other\"\n[[vm]]\nname = \"db\"\nreuse_address = true\n"
	for name, c := range map[string]struct{ after, others string }{
		"edited":               {"name = \"web\"\nbake = true\n" + stopped + edited, edited},
		"edited with packages": {bakedWeb + stopped + edited, edited},
		"edited, to be built":  {bakedWeb + edited, edited},
		"its own":              {bakedWeb + stopped + withAddress, withAddress},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			b.apply("name = \"web\"\n" + stopped + withAddress)
			b.apply(other + c.others)
			b.wantText(b.bakeAhead(c.after).Items[0].Skipped, "is taken by")
		})
	}
	t.Run("started since the plan", func(t *testing.T) {
		t.Parallel()
		b := newFixture(t)
		b.apply("name = \"web\"\n" + stopped + withAddress)
		p := b.bakeAhead(bakedWeb + withAddress)
		b.pve1.SetStatus(b.vm("web").VMID, "running")
		b.wantText(failures(b.run(p)), "has been started since the plan")
		b.wantSame("power actions", b.requests(http.MethodPost, "/status/"), 0)
		b.wantBases(0)
	})
	t.Run("taken since the plan", func(t *testing.T) {
		t.Parallel()
		b := newFixture(t)
		fixed := b.plan(bakedWeb + withAddress)
		fromRange := b.plan(bakedWeb + `network.ipv4 = "198.51.100.9-198.51.100.10/24"`)
		b.apply(other + withAddress)
		b.wantText(failures(b.run(fixed)), "has taken 198.51.100.9 since the plan")
		b.succeed(fromRange)
		b.wantText(b.seed("web"), "198.51.100.10")
		b.wantSame("starts", b.requests(http.MethodPost, "/status/start"), 3)
		b.wantNoStrays()
	})
}

func TestABaseTakesNoIDThatTheFileAsksFor(t *testing.T) {
	t.Parallel()
	const spec = bakedWeb + "[[vm]]\nname = \"db\"\nvm_id = 101\n[[vm]]\nname = \"w-{n}\"\ncount = 2\nvm_id = \"102-103\"\n" +
		"[[vm]]\nname = \"first\"\nvm_id = 100"
	for _, request := range []plan.Request{{BasesOnly: true}, {Only: []string{"first", "web"}}} {
		b := newFixture(t)
		request.Fleet = b.fleet(strings.Replace(spec, baked, baked+"vm_id = 200\n", 1))
		b.succeed(b.planRequest(request))
		b.wantSame("its id", b.wantBases(1)[0].VMID, 104)
	}
}

func TestOnlyABaseThatIsOfNoMoreUseIsRemoved(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.succeed(b.bakeAhead(bakedWeb + "disk = 8"))
	b.ageBases(2 * time.Hour)
	b.wantActions(b.bakeAhead(bakedWeb+"disk = 20"), "local:import/demo.qcow2:bake") // too large for those VMs
	b.wantActions(b.plan(strings.Replace(bakedWeb, "true", `{ enabled = true, max_age = "1h" }`, 1)), "web:create")
}

func TestWhatMakesAnotherBase(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "other"})
	const common = "name = \"web\"\nbake.enabled = true\n"
	const first = common + "disk.storage = \"local-lvm\"\n"
	b.succeed(b.bakeAhead(first))
	b.shared = b.engine()
	for spec, isShared := range map[string]bool{
		first + "cpu = 3\nmemory = 4096\ndisk.size = 30\ncloud_init.runcmd = ['true']": true,
		first + "cloud_init.packages = ['git']":                                        false,
		first + "cloud_init.upgrade = true":                                            false,
		first + "cloud_init.chrony = true":                                             false,
		first + "cloud_init.extra = 'apt: {proxy: http://198.51.100.2}'":               false,
		first + "cloud_init.write_files = [{ path = '/etc/apt/a', content = 'b' }]":    false,
		first + "bake.runcmd = ['true']":                                               false,
		first + "bios = 'ovmf'":                                                        false,
		first + "cpu.type = 'host'":                                                    false,
		first + "cpu.flags = ['+pcid']":                                                false,
		first + "scsi_hardware = 'pvscsi'":                                             false,
		common + "disk.storage = 'other'":                                              false,
	} {
		if bake := plan.BakeOf(b.plan(spec).Items[0].Op); (bake.Base != nil) != isShared {
			t.Errorf("%s\nshares the base: %t", spec, !isShared)
		}
	}
}

func TestAChangedImageMakesAnotherBase(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.file("a.raw", imageContent)
	const spec = bakedWeb + "image = 'a.raw'"
	b.succeed(b.bakeAhead(spec))
	b.wantText(planText(b.plan(spec)), "of its base")
	b.file("a.raw", "x"+imageContent[1:])
	b.wantText(planText(b.plan(spec)), "baked first")
}

func TestAChangedVMDiskMakesAnotherBase(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	const gold = "fleet = \"gold\"\n[[vm]]\nname = \"gold\"\nstarted = false\ndisk = "
	const spec = bakedWeb + "image = 'local-lvm:vm-100-disk-0'"
	b.apply(gold + "4")
	b.succeed(b.bakeAhead(spec))
	b.wantText(planText(b.plan(spec)), "of its base")
	b.apply(gold + "5")
	b.wantText(planText(b.plan(spec)), "baked first")
}

func TestADiskThatIsTooSmallForADownloadFailsOnlyItsOwnVM(t *testing.T) {
	t.Parallel()
	const common = baked + "image = 'https://images.example/a.qcow2'\n"
	const small, large = "name = 'small'\ndisk = '64M'\n" + common, "name = 'large'\n" + common
	for _, spec := range []string{small + "[[vm]]\n" + large, large + "[[vm]]\n" + small} {
		b := newFixture(t)
		b.wantText(failures(b.run(b.plan(spec))), "small: disk.size: 64M is smaller than its image")
		b.wantSame("the VMs", fmt.Sprint(len(b.named("small")), len(b.named("large"))), "0 1")
		b.wantActions(b.plan(large), "large:keep")
	}
}

func TestABakeAheadServesTheRebuild(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.apply("name = \"web\"\n[[vm]]\nname = \"db\"")
	b.succeed(b.bakeAhead(bakedWeb))
	b.wantText(planText(b.rebuildWeb(bakedWeb)), "of its base")
}

func TestImagesGoByTheirOwnNames(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	address, _ := b.serve(imageContent, 0)
	b.file("mine.raw", imageContent)
	b.file("packed.img.gz", gzipped(imageContent))
	b.file("setup.iso", testISO)
	b.apply("name = 'a'\nimage = 'mine.raw'\ncdrom = 'setup.iso'\n[[vm]]\nname = 'b'\nimage = 'packed.img.gz'\n" +
		"[[vm]]\nname = 'c'\nimage = '" + address + "/noble-20260101.raw'")
	images, _ := b.engine().Images(t.Context(), nil)
	names := sliceutil.Map(images, func(image inventory.CachedImage) string { return image.Name })
	slices.Sort(names)
	b.wantSame("the names", strings.Join(names, " "), "mine.raw noble-20260101.raw packed.img setup.iso")
	b.wantActions(b.must(b.engine().PlanRemoveImages(t.Context(), nil, []string{"mine.raw"})), "mine.raw:remove")
}
