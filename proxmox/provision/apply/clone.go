package apply

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// clone copies the spec's source, or the base of a linked clone.
func (c *creation) clone(ctx context.Context, source proxmox.Ref) error {
	spec, j := c.spec, c.job
	if c.op.Source != nil {
		if err := j.host.verify(ctx, *c.op.Source); err != nil {
			return err
		}
	}
	full := spec.Clone.Wanted() && spec.Clone.Full
	params := proxmox.Params{"full": proxmox.Flag(full)}
	if full && spec.Clone.Storage != "" {
		params["storage"] = spec.Clone.Storage
		if spec.Disk.Format != "" {
			params["format"] = spec.Disk.Format
		}
	}
	if bake := c.op.Bake; bake != nil && bake.FullCopy {
		full = true
		copyWhole(params, spec)
	}
	if source.Node != spec.Node {
		params["target"] = spec.Node
	}
	send := func(ctx context.Context, ref proxmox.Ref) (proxmox.UPID, error) {
		maps.Copy(params, c.identityParams(ref.VMID))
		params["newid"] = strconv.Itoa(ref.VMID)
		return j.host.client.Clone(ctx, source, params)
	}
	limit := j.limits().copies
	if !full { // it takes a moment, all of it under the source's lock
		limit = j.run.lock(lockKey{cloneSource: inventory.GuestKey{Cluster: j.host.Cluster, VMID: source.VMID}})
	}
	return limit.Do(ctx, func() error {
		j.begin(StepClone, "")
		return c.claim(ctx, claim{timeout: spec.Timeouts.Clone, send: send, source: source, retries: spec.Clone.Retries})
	})
}

// copyWhole makes the clone of a base a full one, on the same storage.
func copyWhole(params proxmox.Params, spec *model.VM) {
	params["full"] = "1"
	if spec.Disk.Format != "" {
		params["format"] = spec.Disk.Format
	}
}

// configureClone turns a copy into the VM of the spec, with first-boot data of its own. It can be done again until
// the VM first starts. For a copy that an earlier run made, op says which volumes may be deleted; else it is nil.
func (n *newVM) configureClone(ctx context.Context, op *plan.FinishOp) error {
	g, err := n.removeInherited(ctx, op)
	if err != nil {
		return err
	}
	if err := n.fitSpecTo(g); err != nil {
		return err
	}
	firstBoot, err := n.firstBootParams(ctx)
	if err != nil {
		return err
	}
	slot := n.spec.CloudInit.Slot.String()
	addMissing := func(g *inventory.Guest, params proxmox.Params) {
		for name, value := range firstBoot {
			if g.Config[name] == "" && g.Config[slot] == "" { // a filled slot means that a lost write has arrived
				params[name] = value
			}
		}
		addEssentials(n.spec, g, params)
	}
	done, err := n.job.configure(ctx, configuration{
		vm: n.vm, spec: n.spec, imports: n.imports, tpmFormat: n.resources.TPMFormat, amend: addMissing,
	})
	n.resizes = done.Resizes
	return err
}

// fitSpecTo gives the spec the MACs that Proxmox chose for the copy, and the slot of its first-boot data.
func (n *newVM) fitSpecTo(g *inventory.Guest) (err error) {
	n.spec = n.spec.Copy() // screens are reading the plan's
	diff.InheritMACs(n.spec, g)
	n.job.outcome.MACs = nil
	for _, nic := range n.spec.NICs() {
		n.job.outcome.MACs = append(n.job.outcome.MACs, nic.MAC)
	}
	if g.Marker.Seed != "" {
		n.spec.CloudInit.Slot, err = model.ParseSlot(g.Marker.Seed)
	} else {
		n.spec.CloudInit.Slot, err = plan.CloudInitSlotFor(n.spec, g)
	}
	return err
}

// firstBootParams uploads the seed, if the VM has one, and returns what gives a copy its first-boot data.
func (n *newVM) firstBootParams(ctx context.Context) (proxmox.Params, error) {
	slot := n.spec.CloudInit.Slot.String()
	switch {
	case n.spec.CloudInit.Mode == model.ModeNative:
		params, err := vmconfig.FirstBoot(n.spec)
		if err == nil {
			params[slot] = vmconfig.StateDrives(n.spec)[slot]
		}
		return params, err
	case n.spec.HasSeed():
		upload, err := n.uploadSeed(ctx)
		return proxmox.Params{slot: vmconfig.SeedDrive(n.spec, upload)}, err
	default:
		return nil, nil
	}
}

// removeInherited removes what a copy must not keep of its source, and returns the copy as it is then.
func (n *newVM) removeInherited(ctx context.Context, op *plan.FinishOp) (*inventory.Guest, error) {
	h := n.job.host
	// Protection has to go before a disk can, so this takes up to two writes.
	const maxWrites = 2
	for range maxWrites {
		var clean *inventory.Guest
		err := n.job.write(ctx, write{host: h, ref: n.vm.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
			g, err := h.readExpected(ctx, n.vm)
			if err == nil && op != nil {
				err = plan.CheckLosses(g, plan.CloneLosses(g), op.Deletes)
			}
			if err != nil {
				return "", err
			}
			params := removalParams(n.spec, g)
			if params == nil {
				clean = g
				return "", nil
			}
			return "", h.client.SetConfig(ctx, n.vm.Ref, params)
		}})
		if err != nil || clean != nil {
			return clean, err
		}
	}
	return h.readExpected(ctx, n.vm)
}

// removalParams returns the next write that removes protection, first-boot data and addresses from a copy, or nil.
// It also takes the inherited slots out of the marker, since from then on they may hold data.
func removalParams(spec *model.VM, g *inventory.Guest) proxmox.Params {
	if g.Facts.Protected {
		return proxmox.Params{"protection": "0", "digest": g.Config["digest"]}
	}
	names := plan.CloneCloudInitSlots(g)
	for name := range g.Config {
		if plan.IsReplacedFirstBootField(spec, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 && g.Tagged() && g.Marker.Inherited == nil {
		return nil
	}
	mark := g.Marker.Copy()
	mark.Inherited = nil
	params := markerParams(g, mark, g.Description)
	params["tags"] = vmconfig.TagsParam(g.Tags...)
	if len(names) > 0 {
		slices.Sort(names)
		params["delete"], params["force"] = strings.Join(names, ","), "1"
	}
	return params
}

// addEssentials gives a copy the few defaults without which its first boot would not work.
func addEssentials(spec *model.VM, g *inventory.Guest, params proxmox.Params) {
	defaults, _ := vmconfig.Settings(spec) // the plan has checked the spec
	add := func(name string, needed bool) {
		if needed && params[name] == "" && defaults[name] != "" {
			params[name] = defaults[name]
		}
	}
	usesSCSI := slices.ContainsFunc(g.Facts.Drives, func(d vmconfig.Drive) bool { return d.Slot.Bus == model.SCSI })
	add("agent", spec.Agent.Enabled && !g.Facts.Agent)
	add("net0", g.Config["net0"] == "")
	add("scsihw", g.Config["scsihw"] == "" && !usesSCSI)
}
