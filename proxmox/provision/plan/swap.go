package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// swapPlanner works out which of a VM's drives a rebuild exchanges, and for what.
type swapPlanner struct {
	*filler
	guest  *inventory.Guest
	source *inventory.Guest // of a clone, or nil
	// changes are those that asked for the rebuild.
	changes []diff.Change

	disks []int // the indexes of the spec's disks that are made anew
	swap  Swap
	sizes map[string]units.Size // of each new drive, before it is grown
}

// completeRebuild fills in what the host decides, and checks the rebuild.
func (p *planner) completeRebuild(ctx context.Context, t target, d *decision, op *RebuildOp) {
	g := d.existing
	s := &swapPlanner{
		filler: p.newFiller(t, d.spec), guest: g, changes: d.item.Changes,
		swap: Swap{Before: map[string]string{}, Set: proxmox.Params{}}, sizes: map[string]units.Size{},
	}
	op.Diff.Spec = d.spec // until it is complete
	if !s.fill(ctx, d.item.Action == Replace) {
		return
	}
	s.planDisks()
	s.planStateDrives()
	s.planFirstBoot()
	s.planBootSettings()
	s.addDiscsToBootOrder()

	system := diff.NewMarker(s.spec, nil, p.salt, p.peersDigest)
	op.Marker = system.OnVM(g.Marker, s.newSlots())
	op.Marker.Name, op.Marker.Host, op.Marker.Node = system.Name, system.Host, system.Node
	op.Marker.Previous = &marker.Previous{Marker: g.Marker} // enough for the comparison
	swapped := s.predict(op.Marker)
	difference, err := diff.Compare(s.spec, swapped)
	if t.fail(err) {
		return
	}
	secrets := op.Secrets
	op.Diff, op.Resources = p.completeChange(ctx, t, swapped, difference, false)
	op.Secrets, op.ImportStorage = secrets, s.resources.ImportStorage
	op.TPMFormat = cmp.Or(op.TPMFormat, s.resources.TPMFormat)
	maps.Copy(op.Images, s.resources.Images)
	op.Swap, d.spec = s.swap, op.Diff.Spec
	op.Marker.Previous = s.previous(op.Diff)
	op.Marker.OtherSystems = otherSystems(g, op.Marker.Previous.Discard)
	op.TagAfterCreate = !t.canTagOnCreate(ctx, g.VMID)
	if s.source != nil {
		op.Source = new(Expect(s.source))
	}
	op.Base = t.findBase(s.spec, op.Images[s.spec.Disk.Slot.String()])
	op.Bake = checker{t, d.spec, g.VMID}.planBake(ctx, op.Resources, g)
	t.listRebuildLosses(ctx, g, op)
	op.Marker.ForgetVolumes(volumeList(op.Discards).names())
	p.listHelpers(ctx, t, op)
	checker{t, d.spec, g.VMID}.checkRebuild(ctx, s, swapped, op)
	if p.request.IsEdit() {
		p.checkNothingLost(t, d)
	}
}

// isNew picks the parts of the spec that the swap makes a volume for.
func (s *swapPlanner) isNew(part model.StoredPart) bool {
	switch part.Key {
	case "cloud_init":
		return !s.keepsCloudInitDrive()
	case "efi_disk", "tpm":
		// These hold boot entries and keys that the kept disks may need, so they are made anew only if they must be.
		return s.guest.Config[part.Parameter] != "" && s.changesUnder(part.Key+".")
	default:
		return slices.ContainsFunc(s.disks, func(i int) bool { return s.spec.DiskKey(i) == part.Key })
	}
}

func (s *swapPlanner) changesUnder(prefix string) bool {
	return slices.ContainsFunc(s.changes, func(change diff.Change) bool {
		return change.Effect == model.NeedsRebuild && strings.HasPrefix(change.Key, prefix)
	})
}

// keepsCloudInitDrive is true where Proxmox's own drive can stay, since Proxmox writes it anew at each start.
func (s *swapPlanner) keepsCloudInitDrive() bool {
	ci := s.spec.CloudInit
	drive, _ := s.guest.Drive(ci.Slot.String())
	return ci.Mode == model.ModeNative && drive.CloudInit &&
		!s.changesUnder("cloud_init.storage") && !s.changesUnder("cloud_init.format")
}

func (s *swapPlanner) add(drive NewDrive, size units.Size) {
	s.swap.Drives = append(s.swap.Drives, drive)
	s.swap.Before[drive.Slot] = vmconfig.VolumeOf(s.guest.Config[drive.Slot])
	s.sizes[drive.Slot] = size
}

func (s *swapPlanner) detach(slot string) {
	if value := s.guest.Config[slot]; value != "" {
		s.swap.Detach = sliceutil.AppendUnique(s.swap.Detach, slot)
		s.swap.Before[slot] = vmconfig.VolumeOf(value)
	}
}

func (s *swapPlanner) newSlots() []string {
	return sliceutil.Map(s.swap.Drives, func(drive NewDrive) string { return drive.Slot })
}

func (s *swapPlanner) planDisks() {
	spec, g := s.spec, s.guest
	for _, i := range s.disks {
		disk := spec.Disks()[i]
		slot, size := disk.Slot.String(), disk.Size
		drive := NewDrive{Slot: slot, Value: vmconfig.ReplacementDrive(spec, spec.DiskKey(i), *disk, g.Config[slot])}
		if s.resources.Images[slot] != nil {
			size = 0 // a download's size is not known yet, so the plan allows for growing it
		}
		switch {
		case i > 0:
		case s.source != nil:
			boot, _ := s.source.Drive(s.source.BootSlot())
			size = boot.Size
			if spec.Clone.Full {
				drive.CopyOf = boot.Volume
			} else {
				drive.LinkedTo = s.source.BootSlot()
			}
		case spec.LinkedClone || spec.Bake.Enabled:
			drive.LinkedTo = slot
		}
		s.add(drive, size)
	}
	if g.BootSlot() != spec.Disk.Slot.String() {
		s.detach(g.BootSlot())
	}
}

func (s *swapPlanner) planStateDrives() {
	values := vmconfig.StateDrives(s.spec)
	vmconfig.SetTPMFormat(values, s.resources.TPMFormat)
	for _, part := range s.spec.StoredParts() {
		if (part.Key == "efi_disk" || part.Key == "tpm") && s.isNew(part) {
			s.add(NewDrive{Slot: part.Parameter, Value: values[part.Parameter]}, 0)
		}
	}
	if s.spec.TPM == nil && s.changesUnder("tpm.") {
		s.detach("tpmstate0")
	}
}

// planFirstBoot exchanges the seed or Proxmox's cloud-init drive, and sets or removes Proxmox's own fields.
func (s *swapPlanner) planFirstBoot() {
	spec, g := s.spec, s.guest
	slot := spec.CloudInit.Slot.String()
	isNative := spec.CloudInit.Mode == model.ModeNative
	for _, old := range g.CloudInitSlots() {
		drive, _ := g.Drive(old)
		// A new seed can take an old one's slot in one step. Proxmox's drive must be gone before another is made.
		overwritten := old == slot && !drive.CloudInit && !isNative
		if !overwritten && (old != slot || !s.keepsCloudInitDrive()) {
			s.detach(old)
		}
	}
	switch {
	case spec.HasSeed():
		s.add(NewDrive{Slot: slot, Value: vmconfig.SeedDrive(spec, ""), IsSeed: true}, units.MiB)
	case isNative && !s.keepsCloudInitDrive():
		s.add(NewDrive{Slot: slot, Value: vmconfig.StateDrives(spec)[slot]}, 0)
	}
	fields, err := vmconfig.FirstBoot(spec)
	s.fail(err)
	for name, value := range fields {
		key, _ := vmconfig.FirstBootKey(name)
		// What was set by hand stays, unless the spec says otherwise. Its addresses have been taken from the VM.
		if g.Config[name] == "" || spec.Written(key) || name == "ciuser" || strings.HasPrefix(name, "ipconfig") {
			s.swap.Set[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Config)) {
		if fields[name] == "" && IsReplacedFirstBootField(spec, name) {
			s.swap.Detach = append(s.swap.Detach, name)
		}
	}
}

// IsReplacedFirstBootField picks Proxmox's cloud-init fields that a VM does not keep when it gets first-boot data of
// its own. In mode native it keeps all that the spec does not write, but for addresses. With a seed it needs none.
func IsReplacedFirstBootField(spec *model.VM, parameter string) bool {
	key, isFirstBoot := vmconfig.FirstBootKey(parameter)
	switch {
	case strings.HasPrefix(parameter, "ipconfig"):
		return true
	case spec.CloudInit.Mode == model.ModeNative:
		return isFirstBoot && spec.Written(key)
	default:
		return isFirstBoot || parameter == "cicustom"
	}
}

// planBootSettings changes the few settings that nobody wrote and without which the new system would not boot.
func (s *swapPlanner) planBootSettings() {
	spec, g := s.spec, s.guest
	defaults, err := vmconfig.Settings(spec)
	if s.fail(err) {
		return
	}
	if from, to := g.BootSlot(), spec.Disk.Slot.String(); from != to {
		order := strings.Split(proxmox.ParseProperties(g.Config["boot"], "legacy").Get("order"), ";")
		order = slices.DeleteFunc(order, func(device string) bool { return device == from || device == "" })
		s.swap.Set["boot"] = "order=" + strings.Join(append([]string{to}, order...), ";")
	}
	cpu := proxmox.ParseProperties(g.Config["cpu"], "cputype")
	level, isGeneric := cpuLevel(cpu.Get("cputype"))
	if isGeneric && level < spec.Image.CPULevel && !spec.Written("cpu.type") {
		cpu.Set("cputype", spec.CPU.Type)
		s.swap.Set["cpu"] = cpu.String()
		s.note("cpu.type becomes %s, which its new image needs", spec.CPU.Type)
	}
	if spec.Agent.Enabled && !g.Facts.Agent && !spec.Written("agent") && g.Marker.Seed == "" {
		s.swap.Set["agent"] = defaults["agent"]
	}
	lacksSerial := g.Config["serial0"] == "" && defaults["serial0"] != ""
	if lacksSerial && g.Marker.Made == marker.Adopted && !spec.Written("serial_devices") {
		s.swap.Set["serial0"] = defaults["serial0"]
		s.note("it gets a serial port, which cloud images expect")
	}
}

// cpuLevel gives the x86-64 level of a generic CPU type.
func cpuLevel(cpuType string) (level int, isGeneric bool) {
	if rest, found := strings.CutPrefix(cpuType, "x86-64-v"); found && rest != "" {
		level, _ = strconv.Atoi(rest[:1])
		return level, true
	}
	return 1, cpuType == "" || cpuType == "kvm64" || cpuType == "qemu64"
}

// predict returns the VM as it will be after the swap, with its new marker.
func (s *swapPlanner) predict(mark *marker.Marker) *inventory.Guest {
	g := s.guest
	config := maps.Clone(g.Config)
	for _, name := range s.swap.Detach {
		delete(config, name)
	}
	for _, drive := range s.swap.Drives {
		config[drive.Slot] = vmconfig.AsMade(drive.Value, s.sizes[drive.Slot])
	}
	maps.Copy(config, s.swap.Set)
	config["description"] = mark.Describe(g.Description)
	swapped := g.WithRecord(s.NewRecord(g.VMID, config, nil))
	swapped.Status = "stopped"
	return swapped
}

func mergeParams(all ...proxmox.Params) proxmox.Params {
	merged := proxmox.Params{}
	for _, params := range all {
		maps.Copy(merged, params)
	}
	return merged
}

// listHelpers finds the temporary clones that earlier rebuilds of the VM left.
func (p *planner) listHelpers(ctx context.Context, t target, op *RebuildOp) {
	for _, g := range p.guests.byName[HelperName(op.Diff.Spec)] {
		if g.Host == t.Name && g.Ours() && g.Marker.Deleted {
			var item Item
			t.planDestroy(ctx, g, &item)
			if helper, planned := item.Op.(*DestroyOp); planned && (item.Skipped == "" || g.Facts.Protected) {
				op.Helpers = append(op.Helpers, helper)
			}
		}
	}
}
