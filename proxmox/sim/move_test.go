package sim_test

import (
	"testing"

	"pvefleet/proxmox/sim"
)

const (
	moveDisk = "POST " + vm100 + "/move_disk"
	vm101    = "/nodes/pve1/qemu/101"
)

func withFileStorages(t *testing.T) client {
	c := single(t)
	c.host.AddStorage(sim.Storage{ID: "aa", Type: "dir"})
	c.host.AddStorage(sim.Storage{ID: "bb", Type: "dir"})
	return c
}

// These are as a real host answers them; the recordings do not have them.
func TestMovingADiskToAnotherStorage(t *testing.T) {
	c := withFileStorages(t)
	c.expect("OK", create, "vmid", "100", "scsi0", "aa:1,format=qcow2,serial=x", "tpmstate0", "aa:1,format=qcow2")
	c.expect("same storage with same format", moveDisk, "disk", "scsi0", "storage", "aa")
	c.expect("detected modified configuration", moveDisk, "disk", "scsi0", "storage", "bb", "digest", "abc")
	c.expect("OK", moveDisk, "disk", "scsi0", "storage", "bb", "delete", "1")
	equal(t, c.vm(100).Config["scsi0"], "bb:100/vm-100-disk-0.qcow2,serial=x,size=1G")
	equal(t, c.vm(100).Config["unused0"], "")

	c.expect("OK", "POST "+vm100+"/snapshot", "snapname", "before")
	c.expect("with snapshots and delete the source", moveDisk, "disk", "scsi0", "storage", "aa", "delete", "1")
	c.expect("OK", moveDisk, "disk", "scsi0", "storage", "aa", "format", "raw")
	equal(t, c.vm(100).Config["scsi0"], "aa:100/vm-100-disk-0.raw,serial=x,size=1G")
	equal(t, c.vm(100).Config["unused0"], "bb:100/vm-100-disk-0.qcow2")

	c.expect("OK", "POST "+vm100+"/status/start")
	c.expect("cannot move TPM state while VM is running", moveDisk, "disk", "tpmstate0", "storage", "bb")
}

func TestHandingALinkedDiskToAnotherVM(t *testing.T) {
	c := withFileStorages(t)
	c.expect("OK", create, "vmid", "102", "scsi0", "aa:1,format=qcow2")
	c.expect("OK", "POST /nodes/pve1/qemu/102/template")
	c.expect("OK", "POST /nodes/pve1/qemu/102/clone", "newid", "100")
	c.expect("OK", create, "vmid", "101", "scsi0", "aa:1")
	c.expect("already in use for VM '101'", moveDisk, "disk", "scsi0", "target-vmid", "101")
	c.expect("OK", moveDisk, "disk", "scsi0", "target-vmid", "101", "target-disk", "unused0")
	linked := "aa:102/base-102-disk-0.qcow2/101/vm-101-disk-1.qcow2"
	equal(t, c.vm(101).Config["unused0"], linked)
	equal(t, c.vm(100).Config["scsi0"], "")

	c.expect("OK", "PUT "+vm101+"/config", "scsi0", linked)
	c.expect("OK", "POST "+vm101+"/config", "scsi0", "bb:0,import-from=aa:102/base-102-disk-0.qcow2")
	equal(t, c.vm(101).Config["scsi0"], "bb:101/vm-101-disk-0.qcow2,size=1G")
	contains(t, c.ok("GET "+vm101+"/config"), linked, true)
	contains(t, c.ok("GET "+vm101+"/config"), "aa:101/vm-101-disk-0.raw", true)
}
