package provision

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

// supplies are what a VM's work takes beside its spec.
type supplies struct {
	images        map[string]*imageSource // by slot
	importStorage string
	secrets       map[string]string
	peers         peers
}

// build is the making of one VM.
type build struct {
	supplies
	site      *site
	vm        *model.VM
	vmid      int
	mark      *marker.Marker
	rivals    []*site // where another run could be making the same VM
	source    *guest  // of a clone
	replaces  *guest
	handedOut []netip.Addr // from ranges
}

func newBuild(s *site, vm *model.VM, rivals []*site) *build {
	return &build{site: s, vm: vm, rivals: rivals}
}

func (b *build) check(ctx context.Context, k *checker, p *planner) {
	vm := b.vm
	k.vmid, b.images = b.vmid, map[string]*imageSource{}
	inventMACs(vm)
	if vm.Clone.Wanted() && !b.checkClone(ctx, k) {
		return
	}
	if password := vm.CloudInit.Password; (vm.Clone.Wanted() || vm.LinkedClone) && vm.CloudInit.Mode == model.ModeNative &&
		model.IsPasswordHash(password) && !strings.HasPrefix(password, "$6$") {
		k.problem("cloud_init.password: Proxmox would hash this hash again when it is set on a clone; give a $6$ hash (openssl passwd -6)")
	}
	k.choosePlaces(ctx)
	k.chooseDNS(ctx)
	for _, part := range storedParts(vm) {
		k.checkPart(ctx, part)
	}
	for i, disk := range disks(vm) {
		if b.source != nil {
			if _, inherited := b.source.drive(disk.Slot.String()); inherited {
				continue
			}
		}
		if source := k.checkNewDisk(ctx, i, &p.sums); source != nil {
			b.images[disk.Slot.String()] = source
		}
	}
	if hasSeed(vm) {
		b.importStorage = k.chooseImportStorage(ctx)
	}
	if vm.LinkedClone {
		k.checkLinkable(ctx)
	}
	for i, nic := range nics(vm) {
		k.checkBridge(ctx, i, nic)
	}
	if !vm.Clone.Wanted() || vm.Written("cpu") {
		k.checkSize()
		k.checkCPUType(ctx)
	}
	k.checkPool(ctx)
	k.checkAttachments(ctx)
	b.checkRights(ctx, k)
	if room := descriptionLimit - utf8.RuneCountInString(newMarker(vm, peers{}).Describe(vm.Description)); room < markerSlack {
		k.problem("description: with pvefleet's marker it is %d characters too long; shorten it", markerSlack-room)
	}
}

const (
	descriptionLimit = 8192
	markerSlack      = 200 // for what the marker gains later
)

func (b *build) checkRights(ctx context.Context, k *checker) {
	vm := b.vm
	k.needOnVM("VM.Allocate", "making VMs")
	k.needOnVM("VM.Audit", "reading VMs")
	k.needOnVM("VM.Config.Options", "the marker")
	if vm.Started {
		k.needOnVM("VM.PowerMgmt", "starting it")
	}
	if vm.LinkedClone {
		k.needOnVM("VM.Clone", "linked_clone")
	}
	k.checkAgentNeeds()
	params, err := b.parameters(ctx, map[string]string{})
	switch {
	case err == nil:
		k.checkNeeds(vmconfig.Needs(params))
	case len(k.problems) == 0: // otherwise it follows from one of those
		k.problem("%s", withFix(err))
	}
	// Another user's VM can hold an id without being listed to us.
	if vm.VMID.Fixed() && b.vmid != 0 && b.replaces == nil && !k.may("/vms", "VM.Audit") {
		if free, err := k.client.IDFree(ctx, b.vmid); !k.failed("the VMIDs", err) && !free {
			k.problem("vm_id: %d is taken by a guest that this login may not see; choose another", b.vmid)
		}
	}
}

// parameters are those of the create call, but for the marker. volumes has what each slot imports.
func (b *build) parameters(ctx context.Context, volumes map[string]string) (proxmox.Params, error) {
	vm := b.vm
	params, err := vmconfig.Settings(vm)
	if err != nil {
		return nil, err
	}
	maps.Copy(params, vmconfig.StateDrives(vm))
	for _, disk := range disks(vm) {
		params[disk.Slot.String()] = vmconfig.NewDrive(*disk, volumes[disk.Slot.String()])
	}
	if hasSeed(vm) {
		params[vm.CloudInit.Slot.String()] = seedDrive(vm, volumes[vm.CloudInit.Slot.String()])
	}
	b.site.chooseTPMFormat(ctx, vm, params)
	return params, nil
}

// chooseTPMFormat keeps a new TPM state from being a raw file, which would block snapshots.
func (s *site) chooseTPMFormat(ctx context.Context, vm *model.VM, params proxmox.Params) {
	if vm.TPM == nil || !strings.HasPrefix(params["tpmstate0"], vm.TPM.Storage+":1,") || !s.version.AtLeast(9, 1) {
		return
	}
	storages, _ := s.storages(ctx, vm.Node)
	if slices.ContainsFunc(storages, func(s proxmox.Storage) bool { return s.ID == vm.TPM.Storage && slices.Contains(s.Formats, "qcow2") }) {
		params["tpmstate0"] += ",format=qcow2"
	}
}

// describe settles the marker, and shows the VM as it will be.
func (b *build) describe(item *Item, peers peers) {
	vm := b.vm
	b.peers, b.mark = peers, newMarker(vm, peers)
	if b.source != nil {
		b.mark.Inherited, b.mark.Devices = firstBootSlots(b.source), nil
		if !vm.Written("disk.size") {
			b.mark.Disks[0].Size = 0
		}
	}
	status := item.Status
	item.VM = VM{
		Name: vm.Name, Host: vm.Host, Node: vm.Node, VMID: b.vmid, Status: status, Template: vm.Template,
		Protected: vm.Protection, Agent: vm.Agent.Enabled, Pool: vm.Pool, Tags: tagSet(vm.Tags, []string{model.IndexTag}),
		CPUs: max(vm.CPU.Sockets, 1) * vm.CPU.Cores, Memory: vm.Memory.Size, Disk: vm.Disk.Size,
	}
	item.showMarker(b.mark)
	item.Unfinished = false
	item.addAddresses(markedAddresses(b.mark))
	for _, nic := range nics(vm) {
		item.MACs = append(item.MACs, nic.MAC)
	}
	for _, name := range slices.Sorted(maps.Keys(vm.Secrets)) {
		from := vm.Secrets[name].File
		if from == "" {
			from = "$" + vm.Secrets[name].Env
		}
		item.Notes = append(item.Notes, "secret "+name+" = ******** (from "+from+")")
	}
	if vm.KVMArguments != "" {
		item.Notes = append(item.Notes, "QEMU on the node gets these arguments: "+vm.KVMArguments)
	}
	if vm.HookScript != "" {
		item.Notes = append(item.Notes, "the node runs the hook script "+vm.HookScript)
	}
}
