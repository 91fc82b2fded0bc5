package provision

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

// removals are the commands that delete the VM "db" of the fleet "test".
var removals = map[string]func(*fixture) *plan.Plan{
	"destroy": func(b *fixture) *plan.Plan {
		return b.must(b.engine().PlanDestroy(b.Context(), inventory.Selection{Names: []string{"db"}}))
	},
	"destroy --fleet": func(b *fixture) *plan.Plan {
		return b.must(b.engine().PlanDestroy(b.Context(), inventory.Selection{Fleet: "test"}))
	},
	"--prune": func(b *fixture) *plan.Plan {
		return b.planRequest(plan.Request{Fleet: b.fleet("name = \"db\"\ncount = 0"), Prune: true})
	},
}

func (b *fixture) volumesOf(vmid int) (ids []string) {
	b.pve1.Idle()
	for _, volume := range b.pve1.Volumes() {
		if strings.Contains(volume.ID, fmt.Sprintf("vm-%d-", vmid)) {
			ids = append(ids, volume.ID)
		}
	}
	return ids
}

func TestADiskWhoseDetachIsPendingIsNamed(t *testing.T) {
	t.Parallel()
	for name, planRemoval := range removals {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.apply("name = \"db\"\nextra_disks = [{ size = \"1G\", interface = \"sata1\" }]")
			// The host keeps the change for later, and may say so as an error.
			_ = b.engine().Client("pve1").SetConfig(t.Context(), refOf(b.vm("db")), proxmox.Params{"delete": "sata1"})
			b.wantText(fmt.Sprint(b.vm("db").Pending), "sata1")
			p := planRemoval(b)
			b.wantText(planText(p), append(b.volumesOf(100), "sata1 1G")...)
			b.succeed(p)
			b.wantNoStrays()
		})
	}
}

func TestAVMThatChangesAfterThePlanIsLeftAlone(t *testing.T) {
	t.Parallel()
	changes := map[string]func(*fixture){
		"did not name scsi1": func(b *fixture) {
			b.pve1.AddVolume(sim.Volume{ID: "local-lvm:vm-100-new", Size: 1 << 30})
			b.pve1.EditVM(100, func(config map[string]string) { config["scsi1"] = "local-lvm:vm-100-new" })
		},
		"did not name snapshot": func(b *fixture) { b.pve1.AddSnapshot(100, "new", false) },
		"changed its owner": func(b *fixture) {
			b.pve1.EditVM(100, func(config map[string]string) {
				config["description"] = strings.Replace(config["description"], `"fleet":"test"`, `"fleet":"other"`, 1)
			})
		},
		"has been protected": func(b *fixture) {
			b.pve1.EditVM(100, func(config map[string]string) { config["protection"] = "1" })
		},
	}
	for name, planRemoval := range removals {
		for reason, change := range changes {
			for _, status := range []string{"running", "stopped"} {
				t.Run(name+"/"+reason+"/"+status, func(t *testing.T) {
					t.Parallel()
					b := newFixture(t)
					b.apply(`name = "db"`)
					p := planRemoval(b)
					if status == "running" {
						change(b)
					} else { // as late as can be: while the run stops it
						failOnce(b.pve1, http.MethodPost, "/status/stop", sim.Fault{After: func() { change(b) }})
					}
					b.wantText(failures(b.run(p)), reason)
					b.wantText(b.brief(), "100 db "+status)
				})
			}
		}
	}
}

func TestDisksThatProxmoxCannotFreeFailTheRunAndGoWithTheNext(t *testing.T) {
	t.Parallel()
	next := map[string]func(*fixture) *plan.Plan{
		"apply": func(b *fixture) *plan.Plan { return b.plan("name = \"db\"\nvm_id = 200") },
	}
	maps.Copy(next, removals)
	for _, version := range []string{"8.4.1", "9.2.0"} {
		for name, planNext := range next {
			t.Run(version+"/"+name, func(t *testing.T) {
				t.Parallel()
				b := newFixture(t, sim.HostOptions{Name: "pve1", Version: version})
				b.apply(`name = "db"`)
				volumes := b.volumesOf(100)
				release := b.pve1.HoldStorageLock("", "local-lvm")
				failure := failures(b.run(removals["destroy"](b)))
				release()
				b.wantText(failure, volumes...)
				if tries := b.requests(http.MethodDelete, "/qemu/100$"); tries < 2 || len(volumes) != 2 {
					t.Errorf("%d tries to delete %v", tries, volumes)
				}
				p := planNext(b)
				b.wantText(planText(p), volumes...)
				b.succeed(p)
				if left := b.volumesOf(100); len(left) > 0 {
					t.Errorf("%v are left, with the VMs: %s", left, b.brief())
				}
			})
		}
	}
}

func TestAPendingChangeStaysInThePlanUntilTheReboot(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.apply(`name = "db"`)
	const raised = "name = \"db\"\nmemory = \"4G\"\ncpu = 3"
	b.apply(raised)
	if pending := fmt.Sprint(b.plan(raised).Items[0].Pending); pending != "[cores memory]" {
		t.Errorf("the plan shows %s as pending", pending)
	}
	db := inventory.Selection{Names: []string{"db"}}
	b.succeed(b.must(b.engine().PlanAction(t.Context(), db, plan.ActionRequest{Action: plan.Reboot})))
	if p := b.plan(raised); len(p.Items[0].Pending) > 0 || p.Acts() {
		t.Error(p.Items[0].Pending, planText(p))
	}
}

// Version 8.4 lists no formats for a storage, so they follow from its type.
func TestAFormatThatTheStorageCannotHoldIsRefusedInThePlan(t *testing.T) {
	t.Parallel()
	b := newFixture(t, sim.HostOptions{Name: "pve1", Version: "8.4.1"})
	for _, keys := range []string{
		`disk.format = "qcow2"`, `extra_disks = [{ size = 1, format = "qcow2" }]`, `cloud_init.format = "qcow2"`,
		"bios = \"ovmf\"\nefi_disk.format = \"qcow2\"",
	} {
		if p := b.plan("name = \"db\"\n" + keys); p.Acts() || !strings.Contains(planText(p), "qcow2") {
			t.Errorf("%s passes:\n%s", keys, planText(p))
		}
	}
}

func TestAllowedTagsAreSetWhereTheDatacenterRestrictsTags(t *testing.T) {
	t.Parallel()
	b := newFixture(t)
	b.useToken(sim.ACL{"/": {"PVEVMAdmin", "PVEDatastoreAdmin", "PVESDNUser", "Sys.Audit"}})
	b.pve1.SetTagAccess(sim.TagAccess{UserAllow: "list", AllowList: []string{"pvefleet", "web"}})
	goldOn(b.pve1, "", "local-lvm")
	for name, keys := range map[string]string{"plain": "", "linked": "linked_clone = true", "copy": `clone.name = "gold"`} {
		b.applyTwice(fmt.Sprintf("name = %q\ntags = [\"web\"]\n%s", name, keys))
		b.wantConfig(name, "tags", "pvefleet", "web")
	}
}
