package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// checkNothingLost refuses a rebuild without a file that would leave out part of the VM's first boot.
func (p *planner) checkNothingLost(t target, d *decision) {
	given := func(key string) bool { return isGiven(d.spec, d.existing, key) }
	lost := diff.LostInputs(d.spec, d.existing.Marker, given)
	if slices.Contains(d.existing.Marker.Reseed.Ever, model.SSHKeysKey) && !given(model.SSHKeysKey) {
		lost = sliceutil.AppendUnique(lost, model.SSHKeysKey) // they were chosen for this VM, so the config's may not do
	}
	ci := d.spec.CloudInit
	hasLogin := len(ci.SSHKeys) > 0 || ci.Password != "" || ci.UserData != ""
	if len(lost) == 0 && d.spec.HasSeed() && !hasLogin && !given(model.SSHKeysKey) {
		t.problem("nobody could log in to its new system; add --set %s=~/.ssh/id_ed25519.pub", model.SSHKeysKey)
	}
	if len(lost) == 0 {
		return
	}
	fix := "give each again with --set KEY=VALUE, or drop it with --set KEY= (for a list, KEY=[])"
	if p.name != "" {
		fix += "; or use its fleet file: pvefleet apply FILE --rebuild " + d.spec.Name
	}
	t.problem("its first boot had %s, which cannot be read back from the VM; %s", textutil.List(lost), fix)
}

func (c checker) checkRebuild(ctx context.Context, s *swapPlanner, swapped *inventory.Guest, op *RebuildOp) {
	spec, g := c.spec, s.guest
	for _, part := range sliceutil.Filter(spec.StoredParts(), s.isNew) {
		c.checkStoredPart(ctx, part)
	}
	// The old disks stay until the new guest is ready, so the new ones need room of their own.
	for _, i := range s.disks {
		c.checkNewDisk(ctx, i, op.Images[spec.Disks()[i].Slot.String()])
	}
	grown := op.Diff
	grown.Resizes = sliceutil.Filter(grown.Resizes, func(resize diff.Resize) bool {
		return !slices.Contains(s.newSlots(), resize.Slot)
	})
	c.checkChanges(ctx, swapped, grown, op.Resources, false)
	c.checkPasswordOnUpdate()
	c.checkAgentPrivileges()
	params := mergeParams(op.Swap.Set, proxmox.Params{"delete": strings.Join(op.Swap.Detach, ",")})
	for _, drive := range op.Swap.Drives {
		params[drive.Slot] = drive.Value
		if drive.LinkedTo != "" {
			if op.Bake == nil || !op.Bake.FullCopy {
				c.checkLinkable(ctx, "linked clone", spec.Disk.Storage, "choose another storage, or a full copy")
			}
			c.requireOnVM("VM.Allocate", "the temporary clone that its linked disk comes from")
			c.requireOnVM("VM.Clone", "a linked clone")
		}
	}
	c.requireAll(vmconfig.NeedsToChange(params, g.Config))
	if s.source != nil {
		c.checkRebuildSource(s.source, g, swapped, op.Diff)
	}
	isDrive := func(name string) bool { return op.Swap.Before[name] != "" }
	if g.Facts.Protected && slices.ContainsFunc(op.Swap.Detach, isDrive) {
		c.problem("it is protected, so its drives cannot move to other slots; apply protection = false first")
	}
	// While the disks are exchanged, the description holds the old marker with the same record of the old system.
	during := g.Marker.Copy()
	during.Previous = op.Marker.Previous
	c.checkDescriptionFits(during.Describe(g.Description), markerGrowth)
	c.checkDescriptionFits(op.Marker.Describe(op.Diff.Description), markerGrowth)
}

func (c checker) checkRebuildSource(source, g, swapped *inventory.Guest, following diff.Diff) {
	c.checkCloneSource(source, source.Key() == g.Key())
	firmware := func(config string) string { return cmp.Or(config, "seabios") }
	wanted := firmware(source.Config["bios"])
	if will := firmware(cmp.Or(following.Set["bios"], swapped.Config["bios"])); will != wanted {
		c.problem("bios: %s boots with %s, and this VM has %s; write bios = %q", source, wanted, will, wanted)
	}
}
