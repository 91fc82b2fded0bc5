package provision

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/vmconfig"
)

func (b *fixture) planRebuild(entries string, names ...string) *plan.Plan {
	b.Helper()
	return b.planRequest(plan.Request{Fleet: b.fleet(entries), Rebuild: names})
}

// rebuild runs a rebuild that must work, and leave nothing to do and nothing lying about.
func (b *fixture) rebuild(entries string, names ...string) {
	b.Helper()
	b.succeed(b.planRebuild(entries, names...))
	b.wantAllKept(entries)
	b.wantNoStrays()
}

func (b *fixture) wantAllKept(entries string) {
	b.Helper()
	p := b.plan(entries)
	if slices.ContainsFunc(p.Items, func(item plan.Item) bool { return item.Action != plan.Keep }) {
		b.Fatalf("not every VM is kept:\n%s", planText(p))
	}
}

func (b *fixture) planUndoOfDB() *plan.Plan {
	b.Helper()
	return b.must(b.engine().PlanUndo(b.Context(), inventory.Selection{Names: []string{"db"}}))
}

func (b *fixture) volumeIn(name, slot string) string {
	return vmconfig.VolumeOf(b.vm(name).Config[slot])
}

// configOf is a VM's config without what every write changes.
func (b *fixture) configOfDB() string {
	config := maps.Clone(b.vm("db").Config)
	delete(config, "digest")
	delete(config, "description")
	return fmt.Sprint(config)
}

const dbWithData = "name = \"db\"\nextra_disks = [{ size = \"5G\" }]\nnetwork.ipv4 = \"198.51.100.10-198.51.100.20/24\"\n"

func TestARebuildKeepsAllButTheSystem(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddPool("lab")
	b.apply(dbWithData + "disk = \"30G\"\npool = \"lab\"")
	b.pve1.AddFirewallRule(100, map[string]string{"type": "in", "action": "ACCEPT", "dport": "5432"})
	b.pve1.AddACL("/vms/100", "root@pam", "PVEVMUser")
	b.pve1.AddBackupJob("nightly", 100)
	b.pve1.EditVM(100, func(c map[string]string) { c["memory"], c["scsi0"] = "8192", c["scsi0"]+",cache=writeback" })
	before, instance := b.vm("db"), b.marker("db").Instance
	spec := dbWithData + "cloud_init.packages = [\"htop\"]"
	b.wantText(planText(b.plan(spec)), "--rebuild db gives it a new boot disk and keeps its other disks")

	p := b.planRebuild(spec, "db")
	if losses := fmt.Sprint(p.Items[0].Loses); !strings.Contains(losses, "scsi0 30G") || strings.Contains(losses, "scsi1") {
		t.Errorf("it loses %s", losses)
	}
	b.rebuild(spec, "db")
	after := b.vm("db")
	for _, key := range []string{"scsi1", "net0", "memory", "smbios1"} {
		if after.Config[key] != before.Config[key] {
			t.Errorf("%s went from %s to %s", key, before.Config[key], after.Config[key])
		}
	}
	if after.Pool != "lab" || after.Status != "running" || b.marker("db").Instance == instance || b.marker("db").Previous != nil {
		t.Errorf("%+v", after)
	}
	if vmconfig.VolumeOf(after.Config["scsi0"]) == vmconfig.VolumeOf(before.Config["scsi0"]) || b.requests(http.MethodDelete, "/qemu/100$") > 0 {
		t.Error("the boot disk is the old one, or the VM was deleted")
	}
	b.wantConfig("db", "scsi0", "size=30G", "cache=writeback")
	b.wantText(b.seed("db"), "htop", "198.51.100.10/24")
	destroy := b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"}))
	b.wantText(planText(destroy), "firewall rule", "PVEVMUser", "backup job nightly")
}

func TestReplaceMakesTheExtraDisksAnewInPlace(t *testing.T) {
	b := newFixture(t)
	b.apply(dbWithData)
	b.pve1.AddFirewallRule(100, map[string]string{"type": "in", "action": "ACCEPT", "dport": "5432"})
	data := b.volumeIn("db", "scsi1")
	smaller := strings.Replace(dbWithData, "5G", "2G", 1)
	if p := b.planRebuild(smaller, "db"); p.Acts() {
		t.Errorf("a rebuild would shrink a data disk:\n%s", planText(p))
	}
	p := b.planRequest(plan.Request{Fleet: b.fleet(smaller), Replace: []string{"db"}})
	b.wantText(planText(p), "scsi1 5G ("+data)
	b.succeed(p)
	b.wantAllKept(smaller)
	b.wantNoStrays()
	b.wantConfig("db", "scsi1", "size=2G")
	b.wantText(planText(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"}))), "firewall rule")
}

// rebuildKinds are pairs of specs, between which a rebuild and its undo must work.
var rebuildKinds = map[string]struct{ from, to string }{
	"another image":     {"", `image = "https://images.example/new.qcow2"`},
	"native":            {`cloud_init.mode = "native"`, "cloud_init = { mode = \"native\", user = \"other\", dns_domain = \"lab.example\" }"},
	"to native":         {"", `cloud_init.mode = "native"`},
	"from native":       {`cloud_init.mode = "native"`, `cloud_init.mode = "builtin"`},
	"linked":            {"linked_clone = true", "linked_clone = true\nhostname = \"other\""},
	"to linked":         {"", "linked_clone = true"},
	"from linked":       {"linked_clone = true", "linked_clone = false"},
	"clone":             {`clone.name = "gold"`, "clone.name = \"gold\"\nhostname = \"other\""},
	"to a linked clone": {"", `clone = { name = "gold", full = false }`},
	"another bus":       {"", `disk.interface = "virtio"`},
	"a smaller disk":    {"", `disk = "10G"`},
	"EFI and TPM":       {"bios = \"ovmf\"\ntpm = true", "bios = \"ovmf\"\nefi_disk.pre_enrolled_keys = true\ntpm.version = \"v1.2\""},
	"without its TPM":   {"tpm = true", "tpm = false"},
	"another network":   {"", "network = { vlan = 20, ipv4 = \"203.0.113.5/24\", gateway4 = \"203.0.113.1\" }\nhostname = \"other\""},
}

func TestEachKindOfRebuildAndItsUndo(t *testing.T) {
	for name, kind := range rebuildKinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newFixture(t)
			goldOn(b.pve1, "", "local-lvm")
			const base = "name = \"db\"\nextra_disks = [{ size = \"5G\", interface = \"scsi3\" }]\n"
			b.apply(base + kind.from)
			before, data := b.configOfDB(), b.volumeIn("db", "scsi3")
			b.wantActions(b.plan(base+kind.to), "db:replace")

			failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{FailTask: "start failed"})
			b.wantText(failures(b.run(b.planRebuild(base+kind.to, "db"))), "start failed", "rebuild db --undo")
			b.succeed(b.planUndoOfDB())
			if after := b.configOfDB(); after != before || b.vm("db").Status != "running" {
				t.Errorf("the undo left\n%s\nof\n%s", after, before)
			}
			b.wantAllKept(base + kind.from)
			b.wantNoStrays()
			b.wantActions(b.planUndoOfDB(), "db:keep")

			b.rebuild(base+kind.to, "db")
			if b.volumeIn("db", "scsi3") != data {
				t.Errorf("the data disk is now %s", b.volumeIn("db", "scsi3"))
			}
			if p := b.planUndoOfDB(); p.Acts() || !p.Items[0].Unsettled() {
				t.Errorf("an undo after the old disks are gone:\n%s", planText(p))
			}
		})
	}
}

func TestASecondRebuildKeepsTheLastSystemThatWorked(t *testing.T) {
	b := newFixture(t)
	b.apply(dbWithData)
	before := b.configOfDB()
	for _, name := range []string{"first", "second"} {
		failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{FailTask: "start failed"})
		b.wantText(failures(b.run(b.planRebuild(dbWithData+"hostname = \""+name+"\"", "db"))), "start failed")
	}
	if config := b.configOfDB(); strings.Count(config, "unused") != 2 {
		t.Errorf("want only the first system's boot disk and seed as unused disks: %s", config)
	}
	b.succeed(b.planUndoOfDB())
	if after := b.configOfDB(); after != before {
		t.Errorf("the undo left\n%s\nof\n%s", after, before)
	}
	b.wantNoStrays()
}

func TestAnInterruptedSwapWaitsForTheUser(t *testing.T) {
	b := newFixture(t)
	b.apply(dbWithData)
	spec := dbWithData + `hostname = "other"`
	failOnce(b.pve1, http.MethodPost, "/config", sim.Fault{FailTask: "no space left on device"})
	b.wantText(failures(b.run(b.planRebuild(spec, "db"))), "no space left")
	for _, entries := range []string{spec, dbWithData} {
		p := b.plan(entries)
		if b.wantText(planText(p), "was interrupted", "--rebuild db", "--undo"); p.Acts() {
			t.Error("it would act all the same")
		}
	}
	b.rebuild(spec, "db")
}

func TestOldDisksStayForSnapshotsAndProtection(t *testing.T) {
	for _, holder := range []string{"snapshot", "protected"} {
		t.Run(holder, func(t *testing.T) {
			b := newFixture(t)
			spec := dbWithData + fmt.Sprintf("protection = %t\n", holder == "protected")
			b.apply(spec)
			if holder == "snapshot" {
				b.pve1.AddSnapshot(100, "before", false)
			}
			old := b.volumeIn("db", "scsi0")
			p := b.planRebuild(spec+`hostname = "other"`, "db")
			if b.wantText(planText(p), "stay as unused disks", holder); p.Deletes() {
				t.Errorf("it would delete %v", p.Items[0].Loses)
			}
			b.succeed(p)
			b.wantText(b.configOfDB(), ":"+old)
			b.wantText(planText(b.plan(spec+`hostname = "other"`)), "db keep", "--finish deletes them")
			finish := func() *plan.Plan {
				return b.must(b.engine().PlanDropOldDisks(t.Context(), inventory.Selection{Fleet: "test"}))
			}
			b.wantText(planText(finish()), "cannot be deleted", holder)
			if holder == "snapshot" {
				request := plan.ActionRequest{Action: plan.DeleteSnapshot, Snapshot: "before"}
				b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Fleet: "test"}, request)))
			} else {
				b.apply(dbWithData + "protection = false")
			}
			b.succeed(finish())
			b.wantNoStrays()
		})
	}
}

func TestARollbackPastARebuildIsSeen(t *testing.T) {
	b := newFixture(t)
	b.apply(dbWithData)
	b.pve1.AddSnapshot(100, "before", false)
	spec := dbWithData + `cloud_init.packages = ["git"]`
	b.succeed(b.planRebuild(spec, "db"))
	request := plan.ActionRequest{Action: plan.Rollback, Snapshot: "before"}
	b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Fleet: "test"}, request)))
	b.wantActions(b.plan(spec), "db:replace")
	b.wantAllKept(dbWithData)
}

func TestRebuildsTakeTurnsAndStopAtTheFirstFailure(t *testing.T) {
	b := newFixture(t)
	const spec = "name = \"w-{n}\"\ncount = 3\n"
	b.apply(spec)
	mostStopped := 0
	b.pve1.Intercept(func(r sim.Request) sim.Fault {
		if !strings.HasSuffix(r.Path, "/status/start") {
			return sim.Fault{}
		}
		if strings.Contains(r.Path, "/101/") {
			return sim.Fault{FailTask: "start failed"}
		}
		return sim.Fault{Before: func() { mostStopped = b.requests(http.MethodPost, "/status/shutdown") }}
	})
	ids := map[int]int{}
	p := b.planRebuild(spec+`hostname = "{n}x"`, "w-*")
	result := b.run(p)
	for i, outcome := range result.Outcomes {
		ids[outcome.VMID] = i
	}
	first, second, third := result.Outcomes[ids[100]], result.Outcomes[ids[101]], result.Outcomes[ids[102]]
	if first.Err != nil || second.Err == nil || third.Acted || third.Err == nil || mostStopped != 1 {
		t.Errorf("%d were stopped before the first was started; %s", mostStopped, failures(result))
	}
	two := b.planRequest(plan.Request{Fleet: b.fleet(spec + `hostname = "{n}y"`), Rebuild: []string{"w-*"}, AtOnce: 2})
	if got := fmt.Sprint(two.Items[0].After, two.Items[1].After, two.Items[2].After); got != "[] [] [0]" {
		t.Errorf("with two at once, they come after %s", got)
	}
}

func TestARebuildNeedsRoomForBothSystems(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "thick", Type: "lvm"})
	const spec = "name = \"db\"\ndisk = { size = \"20G\", storage = \"thick\" }\n"
	b.apply(spec)
	b.pve1.FillStorage("thick", 15<<30)
	p := b.planRebuild(spec, "db")
	if b.wantText(planText(p), "has 15G free, and this needs at least 20G"); p.Acts() {
		t.Error("it would act all the same")
	}
}

func TestARebuildLeavesAVMWhoseDiskChangedSinceThePlan(t *testing.T) {
	b := newFixture(t)
	b.apply(dbWithData)
	p := b.planRebuild(dbWithData, "db")
	b.pve1.EditVM(100, func(c map[string]string) { c["scsi0"], c["scsi1"] = c["scsi1"], c["scsi0"] })
	before := b.configOfDB()
	b.wantText(failures(b.run(p)), "its scsi0 has changed since the plan")
	if b.configOfDB() != before || b.vm("db").Status != "running" {
		t.Errorf("it became %s", b.configOfDB())
	}
}

func TestARebuildWithoutAFile(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"db-{n}\"\ncpu = 3\ndisk = \"9G\"\nextra_disks = [{ size = \"5G\" }]\ncloud_init.chrony = true\n" +
		"network = { ipv4 = \"198.51.100.7/24\", gateway4 = \"198.51.100.254\" }\n" +
		"extra_networks = [{ ipv4 = \"dhcp\" }]\ncloud_init.packages = [\"git\"]\nserial_devices = [\"socket\", \"socket\"]"
	b.apply(spec)
	b.config.Defaults, _ = b.config.Defaults.With("memory", "7G", model.Position{})
	rebuild := func(settings ...string) *plan.Plan {
		request := editRequest("db-1", settings...)
		request.Edit.RebuildAll = true
		return b.planRequest(request)
	}
	p := rebuild()
	if b.wantText(planText(p), "its first boot had cloud_init.packages, which", "--rebuild db-1"); p.Acts() {
		t.Error("it would drop the packages")
	}
	data := b.volumeIn("db-1", "scsi1")
	b.succeed(rebuild("cloud_init.packages=git"))
	b.wantText(b.seed("db-1"), "git", "chrony", "198.51.100.7/24", "198.51.100.254", "dhcp4: true")
	b.wantConfig("db-1", "memory", "2048")
	b.wantConfig("db-1", "serial1", "socket")
	b.wantConfig("db-1", "scsi0", "size=9G")
	b.wantConfig("db-1", "scsi1", data)
	b.config.Defaults = b.config.Defaults.Without("memory")
	b.wantAllKept(spec)
	b.wantNoStrays()
}

func TestARebuildWithoutAFileGoesByTheVMsAgent(t *testing.T) {
	rebuild := func(b *fixture, settings ...string) {
		request := editRequest("db", settings...)
		request.Edit.RebuildAll = true
		b.succeed(b.planRequest(request))
	}
	const withoutConsole = "name = \"db\"\nagent = true\nserial_devices = []\n"
	for mode, settings := range map[string][]string{"native": nil, "custom": {"cloud_init.user_data=#cloud-config\n{}"}} {
		t.Run(mode, func(t *testing.T) {
			b := newFixture(t)
			spec := withoutConsole + "cloud_init.mode = \"" + mode + "\"\n"
			if settings != nil {
				spec += `cloud_init.user_data = "#cloud-config\n{}"`
			}
			b.apply(spec)
			rebuild(b, settings...)
			b.wantSame("its boot", b.marker("db").Boot.State, "ready")
			b.wantNoStrays()
			b.wantAllKept(spec)
		})
	}
	t.Run("builtin without one", func(t *testing.T) {
		b := newFixture(t)
		const spec = "name = \"db\"\nagent = false"
		b.apply(spec)
		if rebuild(b); strings.Contains(b.seed("db"), "qemu-guest-agent") {
			t.Error("it starts an agent that has no channel")
		}
		b.wantAllKept(spec)
	})
}

func TestNoRunWaitsForASerialPortThatTheVMLacks(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"db\"\nserial_devices = []")
	b.succeed(b.setOnDB("cloud_init.dns_domain=a.example"))
	b.rebuild(`name = "db"`, "db")
	b.wantSame("the consoles opened", fmt.Sprint(b.requests("POST", "/termproxy")), "0")
	b.wantSame("its boot", b.marker("db").Boot.State, "ready")
}
