package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory/inventorytest"
	"pvefleet/proxmox/marker"
)

// addOurs adds a finished VM of the fleet "test", with a disk in scsi0.
func (f *fixture) addOurs(vmid int, name string, options marker.Destroy) *inventorytest.VM {
	mark := &marker.Marker{
		Fleet: "test", Name: name, VMID: vmid, Instance: "pvefleet-" + name, Made: marker.Adopted, Done: true,
		Disks: []marker.Disk{{Slot: "scsi0"}}, Destroy: options,
	}
	return f.Add(vmid, proxmox.Config{
		"name": name, "tags": "pvefleet", "description": mark.Describe(""),
		"scsi0": fmt.Sprintf("vmdata:%d/vm-%[1]d-disk-0.qcow2,size=4G", vmid),
	})
}

func TestDestroyNamesAllThatGoesAndNothingThatStays(t *testing.T) {
	f := newFixture(t)
	vm := f.addOurs(100, "db", marker.Destroy{Purge: true, Unreferenced: true})
	vm.Config["efidisk0"] = "thin:vm-100-disk-1,size=4M"
	vm.Config["tpmstate0"] = "thin:vm-100-disk-2,size=4M"
	vm.Config["unused0"] = "thin:vm-100-disk-3"
	vm.Config["ide2"] = "thin:vm-100-cloudinit,media=cdrom"
	vm.Config["virtio0"] = "thin:base-900-disk-0/vm-100-disk-4,size=1G"
	vm.Config["vmstate"] = "thin:vm-100-state-suspend"
	vm.Config["ide3"] = "local:iso/stays.iso,media=cdrom"
	vm.Config["scsi1"] = "thin:vm-900-stays,size=1G"
	vm.Config["scsi2"] = "/dev/disk/by-id/stays"
	vm.Current = proxmox.Config{"sata1": "thin:vm-100-disk-5,size=1G"}
	vm.Snapshots = map[string]proxmox.Config{"before": {"vmstate": "thin:vm-100-state-before"}}
	vm.Firewall = []proxmox.FirewallRule{{Type: "in", Action: "ACCEPT", Macro: "SSH", Enabled: true}}
	vm.HAState = "started"
	f.VolumeList = append(f.VolumeList, proxmox.Volume{ID: "vmdata2:100/stray.raw", Content: "images", VMID: 100})
	f.ACL = []proxmox.ACLEntry{
		{Path: "/vms/100", Subject: "ann@pve", Role: "PVEVMUser"}, {Path: "/vms/1000", Subject: "stays@pve", Role: "PVEVMUser"},
	}
	f.Backups = []proxmox.BackupJob{{ID: "nightly", VMIDs: []int{7, 100}}, {ID: "stays"}}
	f.Replication = []proxmox.ReplicationJob{{ID: "100-0", VMID: 100}, {ID: "stays", VMID: 7}}

	item := f.item(f.planDestroy(), "db")
	text := strings.Join(sliceutil.Map(item.Loses, Loss.String), "\n")
	want := []string{
		"scsi0 4G (vmdata:100/vm-100-disk-0.qcow2)", "efidisk0", "tpmstate0", "unused0", "ide2", "virtio0",
		"vm-100-state-suspend", "sata1", "snapshot before", "vm-100-state-before", "stray.raw", "firewall rule",
		"PVEVMUser for ann@pve", "HA entry", "backup job nightly", "replication job 100-0",
	}
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not named", part)
		}
	}
	if len(item.Loses) != len(want) || !slices.Equal(item.Loses, item.Op.Losses()) || t.Failed() {
		t.Errorf("the plan names:\n%s", text)
	}
}

func TestALeftoverStaysWhileTheVMThatTakesItsIDCannotBeMade(t *testing.T) {
	f := newFixture(t)
	f.addOurs(200, "old", marker.Destroy{})
	p := f.planWith("name = \"new\"\nvm_id = 200", Request{Prune: true})
	if p.Deletes() || f.item(p, "new").Action != Conflict || f.item(p, "old").Skipped == "" {
		t.Error(planText(p))
	}
}

func TestALeftoverWaitsForTheRestOfItsHost(t *testing.T) {
	f := newFixture(t)
	f.addOurs(200, "old", marker.Destroy{})
	p := f.planWith(`name = "new"`, Request{Prune: true})
	if old := f.item(p, "old"); !old.Deletes() || !slices.Equal(old.After, []int{0}) {
		t.Error(old.After, planText(p))
	}
	if p := f.planWith("name = \"new\"\npool = \"absent\"", Request{Prune: true}); p.Acts() {
		t.Error(planText(p))
	}
}

func TestOnlyOperationsThatDeleteAndInterruptNothingAreHarmless(t *testing.T) {
	f, fleet := busyFleet(t)
	p, err := fleet.Plan(t.Context(), f.Snapshot(), f.Lookups())
	f.check(err)
	for _, item := range p.Items {
		if item.Acts() && IsHarmless(item.Op) == (item.Deletes() || item.Action == Replace) {
			t.Errorf("%s: harmless is %t, and it deletes %v", item.Name, IsHarmless(item.Op), item.Loses)
		}
	}
	for _, op := range []Operation{
		&UpdateOp{MayReboot: true}, &PowerOp{Action: Stop}, &PowerOp{Action: Shutdown}, &PowerOp{Action: Reboot},
		&MigrateOp{}, &SnapshotOp{Action: Rollback}, &SnapshotOp{Action: DeleteSnapshot}, &RemoveImageOp{}, &DestroyOp{},
		&RebuildOp{}, &UndoOp{}, &DropOldDisksOp{},
	} {
		if IsHarmless(op) {
			t.Errorf("%#v is called harmless", op)
		}
	}
}
