package attach

import (
	"context"
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// ha is a VM's HA entry, with the rules or the group that place it.
type ha struct{}

func (ha) Key() Key                     { return HA }
func (ha) Phase() Phase                 { return AfterStart }
func (ha) isWanted(spec *model.VM) bool { return spec.HA != nil }

func (ha) isRecorded(record marker.Attached) bool {
	return record.HAEntry || record.HAPlacement || len(record.HASettings) > 0
}

// haComparison builds the Difference of one VM.
type haComparison struct {
	Difference
	vm     VM
	wanted model.HA
	id     string

	entry      proxmox.HAEntry // has no ID where the VM has none
	entries    []proxmox.HAEntry
	kind       proxmox.HAKind // of the placements
	placements []proxmox.HAPlacement
}

func (ha) Compare(ctx context.Context, h *Host, vm VM) (Difference, error) {
	c := &haComparison{Difference: newDifference(vm), vm: vm, kind: h.HAPlacementKind()}
	if vm.Spec.HA == nil {
		c.vm = vm.withoutPartial()
	} else {
		c.wanted = *vm.Spec.HA
	}
	isPlaced := c.wanted.Apart || len(c.wanted.Nodes) > 0
	if err := c.read(ctx, h, isPlaced || vm.Record.HAPlacement); err != nil {
		return Difference{}, err
	}
	if vm.Spec.HA != nil && c.entry.ID == "" {
		c.addEntry()
	}
	changesBefore := len(c.Changes)
	if c.kind == proxmox.HAGroups {
		c.compareGroup()
	} else {
		c.compareNodeRule()
		c.compareApart()
	}
	c.During.HAPlacement = vm.Record.HAPlacement || len(c.Changes) > changesBefore
	c.After.HAPlacement = c.During.HAPlacement && (isPlaced || c.vm.Spec.Partial)
	if vm.Spec.HA == nil && (vm.Record.HAEntry || c.entry.ID == "") {
		c.removeEntry()
	} else {
		c.compareEntry()
	}
	if vm.Spec.HA == nil && c.entry.ID != "" && !vm.Record.HAEntry {
		c.notes = append(c.notes, "its HA entry stays, since pvefleet did not make it")
	}
	c.noteLeftGroup()
	c.removeUnusedGroup()
	c.noteStaleRecord(HA, vm)
	return c.Difference, nil
}

func (c *haComparison) read(ctx context.Context, h *Host, withPlacements bool) (err error) {
	if c.vm.Guest == nil {
		return nil
	}
	c.id = proxmox.HAID(c.vm.Guest.VMID)
	c.entries, err = h.haEntries.get(ctx, h.source.HAEntries)
	c.entry, _ = sliceutil.Find(c.entries, func(entry proxmox.HAEntry) bool { return entry.ID == c.id })
	if err == nil && withPlacements {
		c.placements, err = h.haPlacements.get(ctx, func(ctx context.Context) ([]proxmox.HAPlacement, error) {
			return h.source.HAPlacements(ctx, c.kind)
		})
	}
	return err
}

func (c *haComparison) add(kind proxmox.HAKind, params proxmox.Params) {
	c.then("ha: add "+describeParams(params), func(ctx context.Context, client *proxmox.Client) error {
		return client.AddHA(ctx, kind, params)
	})
}

func (c *haComparison) set(kind proxmox.HAKind, name, digest string, params proxmox.Params) {
	c.then("ha: give "+name+" "+describeParams(params), func(ctx context.Context, client *proxmox.Client) error {
		params["digest"] = digest
		return client.SetHA(ctx, kind, name, params)
	})
}

func (c *haComparison) remove(kind proxmox.HAKind, name string) {
	c.then("ha: remove "+name, func(ctx context.Context, client *proxmox.Client) error {
		return client.DeleteHA(ctx, kind, name)
	})
}

// addEntry leaves the VM's power as it is, unless the spec gives a state.
func (c *haComparison) addEntry() {
	state := c.wanted.State
	switch {
	case state != "":
	case c.vm.Guest != nil && c.vm.Guest.Running():
		state = "started"
	default:
		state = "stopped"
	}
	c.change("ha.enabled", "", "true")
	c.During.HAEntry, c.After.HAEntry = true, true
	c.add(proxmox.HAResources, proxmox.Params{"sid": c.id, "state": state})
}

func (c *haComparison) removeEntry() {
	c.After.HAEntry, c.After.HASettings = false, nil
	if c.entry.ID != "" {
		c.change("ha.enabled", "true", "")
		c.Losses = append(c.Losses, "")
		c.remove(proxmox.HAResources, c.id)
	}
}

func (c *haComparison) compareEntry() {
	settings := []setting{
		{key: "ha.max_restart", parameter: "max_restart", wanted: countText(c.wanted.MaxRestart)},
		{key: "ha.max_relocate", parameter: "max_relocate", wanted: countText(c.wanted.MaxRelocate)},
	}
	if c.kind == proxmox.HAGroups {
		settings = append(settings, setting{key: "ha.nodes", parameter: "group", wanted: c.groupName()})
	}
	entry := c.entry
	current := proxmox.Params{"max_restart": entry.MaxRestart, "max_relocate": entry.MaxRelocate, "group": entry.Group}
	params := c.compareSettings(c.vm, settings, current, func(a *marker.Attached) *map[string]string {
		return &a.HASettings
	})
	// The state also changes with every start and stop, so an earlier one is never put back.
	if state := c.wanted.State; state != "" && state != entry.State {
		c.change("ha.state", entry.State, state)
		params["state"] = state
	}
	if len(params) > 0 {
		c.set(proxmox.HAResources, c.id, entry.Digest, params)
	}
}

func (ha) Check(ctx context.Context, h *Host, vm VM, d Difference) (found Findings, err error) {
	found.Notes = d.notes
	if len(d.Changes) == 0 {
		return found, nil
	}
	found.require(h, HA, "/", "Sys.Console", "ha")
	wanted := vm.Spec.HA
	if wanted == nil {
		return found, nil
	}
	nodes := found.checkHANodes(h, wanted.Nodes)
	switch {
	case len(h.Nodes) < 2:
		found.problem("ha: %s has one node, so there is none to fail over to; remove ha", h.Name)
		return found, nil
	case wanted.Apart && h.HAPlacementKind() == proxmox.HAGroups:
		found.problem(`ha.apart: this needs Proxmox VE 9; on 8, give each VM its own ha.nodes`)
	case wanted.Apart && vm.Copies > len(nodes):
		found.problem("ha.apart: %d VMs cannot be kept apart on %d nodes", vm.Copies, len(nodes))
	case len(nodes) < 2:
		found.problem("ha.nodes: with one node there is none to fail over to; name another")
	case wanted.Apart && vm.Copies == len(nodes):
		found.note("with as many copies as nodes, ha.apart leaves none to fail over to")
	}
	if len(h.Nodes) == 2 {
		found.note("a cluster of two nodes fails over only if a QDevice gives it a third vote")
	}
	found.checkDevicesMove(vm.Spec)
	return found, found.checkVolumesMove(ctx, h, vm)
}

// checkHANodes returns the nodes that the VM may run on.
func (f *Findings) checkHANodes(h *Host, wanted []string) []string {
	all := inventory.NodeNames(h.Nodes)
	for _, node := range wanted {
		if !slices.Contains(all, node) {
			f.problem("ha.nodes: %s has no node %q%s", h.Name, node, textutil.DidYouMean(node, all))
		}
	}
	if len(wanted) == 0 {
		return all
	}
	return wanted
}

func (f *Findings) checkDevicesMove(spec *model.VM) {
	hasRawPCI := slices.ContainsFunc(spec.HostPCI, func(d model.PCIDevice) bool { return d.Mapping == "" })
	hasRawUSB := slices.ContainsFunc(spec.USB, func(d model.USBDevice) bool {
		return d.Mapping == "" && d.Host != "spice"
	})
	if hasRawPCI || hasRawUSB {
		f.problem("ha: a device of one node keeps it from failing over; pass it through by a mapping")
	}
}

// checkVolumesMove refuses volumes that only one node has. Replication copies a VM's disks, but not an ISO.
func (f *Findings) checkVolumesMove(ctx context.Context, h *Host, vm VM) error {
	local := map[string]bool{}
	disks, isos := storagesInUse(vm)
	for _, storage := range disks {
		local[storage] = true
	}
	maps.DeleteFunc(local, func(storage string, _ bool) bool { return storage == "" || h.IsShared(storage) })
	if len(local) > 0 && vm.Guest != nil {
		jobs, err := h.replication.get(ctx, h.source.ReplicationJobs)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(jobs, func(job proxmox.ReplicationJob) bool { return job.VMID == vm.Guest.VMID }) {
			clear(local)
		}
	}
	for _, storage := range isos {
		if storage != "" && !h.IsShared(storage) {
			local[storage] = true
		}
	}
	if len(local) > 0 {
		f.problem("ha: it cannot fail over with volumes on %s, which the nodes do not share; use a shared storage, "+
			"or give the VM a replication job before you add ha", textutil.List(slices.Sorted(maps.Keys(local))))
	}
	return nil
}

// storagesInUse gives the storage that each parameter will use once the spec is applied.
func storagesInUse(vm VM) (disks, isos map[string]string) {
	disks, isos = map[string]string{}, map[string]string{}
	if vm.Guest != nil {
		for name, drive := range vmconfig.Volumes(vm.Guest.Config) {
			if !vmconfig.IsUnused(name) && !drive.CloudInit { // Proxmox makes a cloud-init drive anew
				disks[name] = drive.Storage
			}
		}
		for _, drive := range vm.Guest.Facts.Drives {
			if drive.CDROM && !drive.CloudInit {
				isos[drive.Slot.String()] = drive.Storage
			}
		}
	}
	for _, part := range vm.Spec.StoredParts() {
		if vm.Guest == nil || vm.Spec.Written(part.Key+".storage") {
			disks[part.Parameter] = *part.Storage
		}
	}
	cdroms := slices.Clone(vm.Spec.ExtraCDROMs)
	if vm.Spec.CDROM != nil {
		cdroms = append(cdroms, *vm.Spec.CDROM)
	}
	for _, cdrom := range cdroms {
		delete(isos, cdrom.Slot.String())
		if storage, _, isVolume := strings.Cut(cdrom.File, ":iso/"); isVolume {
			isos[cdrom.Slot.String()] = storage
		}
	}
	return disks, isos
}
