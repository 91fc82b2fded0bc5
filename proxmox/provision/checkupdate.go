package provision

import (
	"context"
	"slices"
	"strconv"

	"pvefleet/proxmox/vmconfig"
)

func (u *update) check(ctx context.Context, k *checker, p *planner) {
	g, vm := u.guest, u.vm
	k.vmid, u.images = g.VMID, map[string]*imageSource{}
	if u.adopting {
		if reason := g.forbids("VM.Config.Options"); reason != "" {
			k.problem("%s", reason)
		}
		return
	}
	k.choosePlaces(ctx)
	params := u.planned.parameters(nil)
	for _, part := range storedParts(vm) {
		if _, exists := g.config[part.parameter]; !exists && (params[part.parameter] != "" || u.dresses()) || part.key == "cloud_init" && u.dresses() {
			k.checkPart(ctx, part)
		}
	}
	for i, disk := range disks(vm) {
		if slices.Contains(u.planned.newDisks, disk) {
			if source := k.checkNewDisk(ctx, i, &p.sums); source != nil {
				u.images[disk.Slot.String()] = source
			}
		}
	}
	for _, disk := range u.planned.grow {
		if drive, exists := g.drive(disk.slot); exists {
			k.needOnVM("VM.Config.Disk", "growing a disk")
			k.need("/storage/"+drive.Storage, "Datastore.AllocateSpace", "growing a disk")
			k.uses = append(k.uses, spaceUse{storage: drive.Storage, size: disk.size - drive.Size})
		}
	}
	for i, nic := range nics(vm) {
		if params["net"+strconv.Itoa(i)] != "" {
			k.checkBridge(ctx, i, nic)
		}
	}
	if u.dresses() && hasSeed(vm) {
		k.chooseDNS(ctx)
		u.importStorage = k.chooseImportStorage(ctx)
	}
	if params["cores"] != "" || params["sockets"] != "" || params["memory"] != "" {
		k.checkSize()
	}
	if params["cpu"] != "" {
		k.checkCPUType(ctx)
	}
	if u.planned.pool != "" {
		k.checkPool(ctx)
		k.need("/pool/"+vm.Pool, "Pool.Allocate", "moving it into the pool")
	}
	if len(params) > 0 {
		k.checkAttachments(ctx)
	}
	if u.planned.power != "" || u.finishing && vm.Started || vm.RebootAfterUpdate {
		k.needOnVM("VM.PowerMgmt", "starting or stopping it")
	}
	k.needOnVM("VM.Config.Options", "the marker")
	k.checkNeeds(vmconfig.NeedsToChange(params, g.config))
}
