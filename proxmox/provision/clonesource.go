package provision

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"pvefleet/model"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

// cloneSource finds the VM to copy onto a node: that node's own, or else one on shared storage.
func (s *site) cloneSource(ctx context.Context, clone model.Clone, node string) (*guest, error) {
	name := cloneName(clone)
	candidates := only(s.guests, func(g *guest) bool {
		return !g.Container && (clone.VMID == 0 || g.VMID == clone.VMID) && (clone.Name == "" || g.Name == clone.Name) && (clone.Node == "" || g.Node == clone.Node)
	})
	if len(candidates) == 0 {
		templates := only(s.guests, func(g *guest) bool { return g.Template && !g.Container && (g.mark == nil || g.ours()) })
		return nil, refusal(oneOf(collect(templates, func(g *guest) string { return g.Name + " (" + strconv.Itoa(g.VMID) + ")" })),
			"clone: %s has no VM or template %s", s.name(), name)
	}
	var usable []*guest
	for _, listed := range candidates {
		source, err := s.cloneSources.get(listed.VMID, func() (*guest, error) {
			source := *listed // the survey's own is being read by other checks
			source.read(ctx)
			return &source, source.err
		})
		if err != nil && len(candidates) == 1 {
			return nil, refusal(withFix(err), "clone: cannot read %s", listed)
		}
		if err == nil && (source.Node == node || s.onSharedStorage(source)) {
			usable = append(usable, source)
		}
	}
	if here := only(usable, func(g *guest) bool { return g.Node == node }); len(here) > 0 {
		usable = here
	}
	switch len(usable) {
	case 1:
		return usable[0], nil
	case 0:
		return nil, refusal("name its node in nodes, or move it to shared storage",
			"clone: %s is not on shared storage, so it cannot be cloned to %s: %s", name, node, few(collect(candidates, (*guest).String)))
	default:
		return nil, refusal("name one by clone.vm_id", "clone: %s could be %s", name, few(collect(usable, (*guest).String)))
	}
}

func (s *site) onSharedStorage(g *guest) bool {
	return !slices.ContainsFunc(g.facts.Drives, func(drive vmconfig.Drive) bool {
		return drive.Storage != "" && (!drive.CDROM || drive.CloudInit) && !s.shared(drive.Storage)
	})
}

// firstBootSlots are where a VM has first-boot data, which its clone must not boot with.
func firstBootSlots(g *guest) []string {
	var slots []string
	// A copy of a VM of ours is not ours, but its marker still tells where the seed is.
	_, mark, _ := marker.Parse(g.config["description"])
	for _, drive := range g.facts.Drives {
		if drive.CloudInit || mark != nil && drive.Slot.String() == mark.Seed {
			slots = append(slots, drive.Slot.String())
		}
	}
	return slots
}

// putOffClones leaves for the next run the clones whose source this one makes: they are planned from its config.
func (p *planner) putOffClones() {
	type source struct {
		cluster *site
		name    string
	}
	coming := map[source]string{}
	builds := only(p.cases, func(c *vmCase) bool { return c.build != nil && c.chosen })
	for _, c := range builds {
		coming[source{c.site.cluster, c.vm.Name}] = c.vm.Name
		if id := c.build.vmid; id != 0 || c.vm.VMID.Fixed() {
			coming[source{c.site.cluster, strconv.Itoa(cmp.Or(id, c.vm.VMID.First))}] = c.vm.Name
		}
	}
	for _, c := range builds {
		if name := coming[source{c.site.cluster, cloneName(c.vm.Clone)}]; name != "" && name != c.vm.Name && c.vm.Clone.Wanted() {
			c.build, c.item.Skipped = nil, "its source "+name+" is made by this run; run again afterwards"
		}
	}
}

func cloneName(clone model.Clone) string { return cmp.Or(clone.Name, strconv.Itoa(clone.VMID)) }

// checkClone fits the spec to the VM that it copies.
func (b *build) checkClone(ctx context.Context, k *checker) bool {
	vm := b.vm
	source, err := k.cloneSource(ctx, vm.Clone, k.node)
	if err != nil {
		k.problem("%s", withFix(err))
		return false
	}
	b.source = source
	if b.replaces != nil && b.replaces.key() == source.key() {
		k.problem("clone: it would be copied from the very VM that it replaces; name another source")
	}
	if reason := source.forbids("VM.Clone"); reason != "" {
		k.problem("clone: %s", reason)
	}
	if !vm.Clone.Full && !source.Template {
		k.problem("clone.full: %s is not a template, so it has no linked clones; set clone.full = true", source)
	}
	vm.Disk.Storage = cmp.Or(vm.Clone.Storage, vm.Disk.Storage)
	if vm.Clone.Full {
		vm.Clone.Storage = vm.Disk.Storage
	}
	if vm.Clone.Storage != "" && source.Node != k.node && !k.shared(vm.Clone.Storage) {
		k.problem("clone: a copy from %s to another node must go to shared storage, which %s is not; choose another clone.storage", source.Node, vm.Clone.Storage)
	}
	inheritPlaces(vm, source)
	if err := placeFirstBootDrive(vm, source); err != nil {
		k.problem("%s", withFix(err))
	}
	if _, err := alignDisks(vm, source, []marker.Disk{{Slot: source.bootSlot()}}); err != nil {
		k.problem("clone: %s", withFix(err))
		return false
	}
	for i, disk := range disks(vm) {
		if drive, inherited := source.drive(disk.Slot.String()); inherited {
			if !vm.Written(diskKey(i) + ".size") {
				disk.Size = drive.Size
			}
			if err := fit(vm, diskKey(i), disk, drive.Size); err != nil {
				k.problem("%s", withFix(err))
			}
			if vm.Clone.Full {
				k.uses = append(k.uses, spaceUse{storage: cmp.Or(vm.Clone.Storage, drive.Storage), size: disk.Size})
			}
		}
	}
	k.note("cloned from %s (%s), whose settings stay where the spec is silent", source, source.Name)
	return true
}

// placeFirstBootDrive moves the clone's seed or cloud-init drive off a slot that its source uses.
func placeFirstBootDrive(vm *model.VM, source *guest) error {
	for slot := &vm.CloudInit.Slot; slot.Index >= 0; slot.Index-- {
		_, taken := source.drive(slot.String())
		wanted := slices.ContainsFunc(vm.ExtraDisks, func(disk model.Disk) bool { return disk.Slot == *slot })
		if !wanted && (!taken || slices.Contains(firstBootSlots(source), slot.String())) {
			return nil
		}
		if vm.CloudInit.Interface != "" {
			break
		}
	}
	return refusal("choose another cloud_init.interface", "%s leaves no slot for the cloud-init drive", source)
}
