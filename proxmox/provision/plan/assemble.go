package plan

import (
	"context"
	"maps"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/vmconfig"
)

// assemble turns the decisions into a plan: first the selected VMs in the order of the file, then the leftovers.
func (p *planner) assemble(ctx context.Context, deferred map[*decision]*decision) *Plan {
	result := newPlan(p.name, p.snapshot)
	result.Warnings = append(result.Warnings, p.warnings...)
	result.Peers = p.peers
	result.addresses = p.addresses
	selected := p.selected()
	for _, d := range selected {
		if deferred[d] != nil {
			d.spec = deferredSpec(d, deferred, 0)
			setSize(&d.item.VM, d.spec)
		}
		result.Items = append(result.Items, p.finalItem(d))
	}
	orderByAfter(result.Items, selected)
	orderRebuilds(result.Items, p.request.AtOnce)
	result.Items = append(result.Items, p.leftoverItems(ctx)...)
	return result
}

func (p *planner) selected() []*decision {
	return sliceutil.Filter(p.decisions, func(d *decision) bool { return d.selected })
}

func (p *planner) finalItem(d *decision) Item {
	item := d.item
	if d.spec != nil {
		item.Spec = d.spec
		item.Notes = sliceutil.AppendUnique(slices.Clone(d.spec.Notes), item.Notes...)
	}
	if op := d.operation(); op != nil {
		item.setOp(op)
	}
	_, finishes := d.work.(*FinishOp)
	switch op := d.create(); {
	case op != nil:
		describeNewVM(&item, op)
	case d.getsNewSystem():
		item.Notes = append(item.Notes, specNotes(d.spec)...)
	case d.spec != nil && !d.spec.Partial && d.existing != nil && p.peersChanged(d.existing):
		item.Notes = append(item.Notes, "made with other peers; a guest reads these at its first boot only")
	}
	if d.getsNewSystem() || finishes {
		for _, playbook := range d.spec.Playbooks {
			item.Notes = append(item.Notes, "runs on this machine: ansible-playbook "+playbook)
		}
	}
	item.makePrintable()
	return item
}

// describeNewVM shows the VM as it will be.
func describeNewVM(item *Item, op *CreateOp) {
	spec := op.Spec
	item.VM = inventory.VM{
		Name: spec.Name, Host: spec.Host, Node: spec.Node, VMID: op.VMID, Status: item.Status,
		Template: spec.Template, Protected: spec.Protection, Agent: spec.Agent.Enabled, Pool: spec.Pool,
		Tags: vmconfig.TagSet(append([]string{model.IndexTag}, spec.Tags...)...),
	}
	setSize(&item.VM, spec)
	item.SetMarker(op.Marker)
	item.Unfinished = false
	item.Boot, item.BootPending = "", false
	item.AddAddresses(op.Marker.StaticAddresses())
	for _, nic := range spec.NICs() {
		item.MACs = append(item.MACs, nic.MAC)
	}
	item.Notes = append(item.Notes, specNotes(spec)...)
}

// specNotes name the secrets that a spec reads, and all that it makes the node run.
func specNotes(spec *model.VM) (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(spec.Secrets)) {
		from := spec.Secrets[name].File
		if from == "" {
			from = "$" + spec.Secrets[name].Env
		}
		notes = append(notes, "secret "+name+" = ******** (from "+from+")")
	}
	notes = append(notes, cloudinit.Warnings(spec)...)
	if spec.KVMArguments != "" {
		notes = append(notes, "QEMU on the node gets these arguments: "+spec.KVMArguments)
	}
	if spec.HookScript != "" {
		notes = append(notes, "the node runs the hook script "+spec.HookScript)
	}
	return notes
}

func setSize(vm *inventory.VM, spec *model.VM) {
	vm.CPUs, vm.Memory, vm.Disk = countCPUs(spec), spec.Memory.Size, spec.Disk.Size
}

// orderByAfter links each item that has work to the VMs that its spec comes after.
func orderByAfter(items []Item, decisions []*decision) {
	matchesOf := map[string][]int{} // by glob
	for i, d := range decisions {
		if !items[i].Acts() {
			continue
		}
		for _, glob := range d.desired.After {
			matches, known := matchesOf[glob]
			for other := 0; !known && other < len(decisions); other++ {
				if textutil.Match(glob, decisions[other].nameInFile) {
					matches = append(matches, other)
					items[other].Awaited = true
					if g := decisions[other].existing; g != nil {
						items[other].Existing = new(Expect(g))
					}
				}
			}
			matchesOf[glob] = matches
			items[i].After = append(items[i].After, sliceutil.Filter(matches, func(other int) bool { return other != i })...)
		}
	}
}
