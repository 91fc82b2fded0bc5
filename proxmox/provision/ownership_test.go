package provision

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestAnUpdateLeavesTheNextHolderOfItsIDAlone(t *testing.T) {
	for name, c := range map[string]struct{ first, second, failing, status string }{
		"shutdown":      {"", "started = false", "", "running"},
		"pool":          {"", "pool = \"lab\"", "", "running"},
		"finish-start":  {"", "", "/status/start", "stopped"},
		"finish-resize": {"", "", "/resize", "stopped"},
		"template":      {"template = true", "template = true", "/template", "stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.pve1.AddPool("lab")
			b.pve1.Intercept(func(r sim.Request) sim.Fault {
				if c.failing != "" && strings.HasSuffix(r.Path, c.failing) {
					return sim.Fault{Status: 500, Message: "no"}
				}
				return sim.Fault{}
			})
			b.run(b.plan("name = \"web\"\n" + c.first))
			b.pve1.Intercept(nil)
			p := b.plan("name = \"web\"\n" + c.second)
			b.wantActions(p, "web:update")
			b.pve1.RemoveVM(100) // while the plan waits for its yes
			b.pve1.AddVM(sim.VM{VMID: 100, Status: c.status, Config: map[string]string{"name": "theirs", "scsi0": "local-lvm:4"}})
			show := func() string {
				vm := b.vm("theirs")
				return fmt.Sprintf("%s pool=%s template=%s %s", vm.Status, vm.Pool, vm.Config["template"], vm.Config["scsi0"])
			}
			before := show()
			if result := b.run(p); show() != before {
				t.Errorf("failed=%v; a stranger's VM went from [%s] to [%s]", result.Failed(), before, show())
			}
		})
	}
}

func TestFinishingACloneKeepsItsDataDisk(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVM(sim.VM{Config: map[string]string{
		"name": "gold", "template": "1", "scsi0": "local-lvm:8", "boot": "order=scsi0", "scsi1": "local-lvm:cloudinit",
		"net0": "virtio,bridge=vmbr0", "scsihw": "virtio-scsi-single",
	}})
	b.file("site.yml", "[]")
	spec := "name = \"db\"\nclone.name = \"gold\"\nextra_disks = [{ size = \"5G\" }]\nplaybooks = [\"site.yml\"]"
	b.engine().Start(b.plan(spec), apply.Options{Playbooks: func(context.Context, inventory.VM, []string, func(string)) error {
		return errors.New("one task failed")
	}}).Wait()
	db := b.vm("db")
	b.wantConfig("db", "scsi1", "size=5G")
	b.pve1.SetStatus(db.VMID, "stopped") // it was used, and is now off
	p := b.plan(spec)
	b.wantActions(p, "db:update")
	from := len(b.pve1.Requests())
	b.run(p)
	for _, r := range b.pve1.Requests()[from:] {
		if strings.Contains(r.Params.Get("delete"), "scsi1") {
			t.Errorf("the data disk was deleted: %s %s delete=%s force=%s", r.Method, r.Path, r.Params.Get("delete"), r.Params.Get("force"))
		}
	}
}

func TestPruneWaitsForTheClonesOfALeftover(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "old"`)
	p := b.planRequest(plan.Request{Fleet: b.fleet("name = \"new\"\nclone.name = \"old\""), Prune: true})
	failOnce(b.pve1, http.MethodPost, "/clone", sim.Fault{Before: func() { time.Sleep(time.Second) }}) // as behind other copies
	if b.succeed(p); b.brief() != "101 new running@pve1" {
		t.Error(b.brief())
	}
}

func TestDetachedDisksAreListedAsLost(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"db\"\nextra_disks = [{ size = \"500G\" }]")
	var volume string
	b.pve1.EditVM(100, func(c map[string]string) { // Detach in the web interface
		volume, _, _ = strings.Cut(c["scsi1"], ",")
		c["unused0"] = volume
		delete(c, "scsi1")
	})
	p := b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"}))
	b.wantText(fmt.Sprint(p.Items[0].Loses), "unused0 ("+volume)
}

func TestReplaceKeepsAVolumeThatTheNewVMNeeds(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-100-data", Size: 1 << 30})
	spec := "name = \"db\"\nvm_id = 100\nextra_disks = [{ volume = \"local-lvm:vm-100-data\" }]"
	b.apply(spec)
	p := b.planRequest(plan.Request{Fleet: b.fleet(spec), Replace: []string{"db"}})
	if result := b.run(p); len(b.vms()) == 0 {
		t.Errorf("no VM and no volume:\n%s%s", planText(p), failures(result))
	}
}

func TestDestroyFindsACloneThatFailedEarly(t *testing.T) {
	b := newFixture(t)
	goldOn(b.pve1, "", "local-lvm")
	failOnce(b.pve1, http.MethodPost, "/upload", sim.Fault{Status: 500, Message: "no space left on device"})
	b.run(b.plan("name = \"copy\"\nclone.name = \"gold\""))
	listing, _ := b.engine().List(t.Context(), inventory.Selection{Fleet: "test"})
	result := b.run(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"})))
	if len(b.named("copy")) > 0 {
		t.Errorf("list shows %d; destroy failed=%v; left: %s", len(listing.VMs), result.Failed(), b.brief())
	}
}

// Proxmox's answer is from API2/Qemu.pm (vm_stop); the simulator has no HA.
func TestDestroyingAVMUnderHighAvailability(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "web"`)
	b.pve1.Intercept(func(r sim.Request) sim.Fault {
		if r.Params.Get("overrule-shutdown") == "1" {
			return sim.Fault{Status: 400, Message: "overrule-shutdown: Not applicable for HA resources."}
		}
		return sim.Fault{}
	})
	if result := b.run(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"}))); result.Failed() {
		t.Error(failures(result))
	}
}

func TestANativeCloneKeepsItsSourcesLoginUnlessTheSpecWritesOne(t *testing.T) {
	b := newFixture(t)
	goldOn(b.pve1, "", "local-lvm")
	b.pve1.AddStorage(sim.Storage{ID: "files", Type: "dir", Content: []string{"snippets"}})
	b.pve1.AddVolume(sim.Volume{ID: "files:snippets/v.yaml", Content: []byte("{}")})
	b.pve1.EditVM(100, func(c map[string]string) {
		c["ciuser"], c["cipassword"], c["cicustom"] = "theirs", "$6$salt$theirs", "vendor=files:snippets/v.yaml"
	})
	const clone = "clone.name = \"gold\"\ncloud_init.mode = \"native\"\n"
	result := b.applyTwice("name = \"kept\"\n" + clone)
	b.wantConfig("kept", "ciuser", "theirs")
	b.wantConfig("kept", "cipassword", "$6$salt$theirs")
	b.wantConfig("kept", "cicustom", "vendor=files:snippets/v.yaml")
	b.wantConfig("kept", "ipconfig0", "ip=dhcp")
	if user := result.Outcomes[0].User; user != "theirs" {
		t.Errorf("the run says to log in as %s", user)
	}
	hash := "$6$salt$" + strings.Repeat("m", 86)
	b.applyTwice("name = \"own\"\n" + clone + "cloud_init.user = \"mine\"\ncloud_init.password = \"" + hash + "\"")
	b.wantConfig("own", "ciuser", "mine")
	b.wantConfig("own", "cipassword", hash)
}

func TestAChangedVolumeIsADifference(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-900-a", Size: 1 << 30})
	b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-900-b", Size: 1 << 30})
	b.apply("name = \"db\"\nextra_disks = [{ volume = \"local-lvm:vm-900-a\" }]")
	if p := b.plan("name = \"db\"\nextra_disks = [{ volume = \"local-lvm:vm-900-b\" }]"); p.Items[0].Action == plan.Keep {
		t.Error(planText(p))
	}
}
