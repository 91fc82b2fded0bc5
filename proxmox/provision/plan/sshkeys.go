package plan

import (
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// ReplacesKeys reports whether the guest loses the SSH keys that earlier seeds gave it.
func (op *ReseedOp) ReplacesKeys() bool { return op.Update.Keys && !op.AddsKeys }

func (p *planner) addsKeys() bool { return p.request.IsEdit() && p.request.Edit.AddsKeys }

// hasPendingKeys reports whether the VM's seed may hold a change of the keys that its guest has not booted with.
func hasPendingKeys(g *inventory.Guest) bool {
	earlier := g.Marker.Reseed
	return slices.Contains(earlier.Changed, model.SSHKeysKey) && (earlier.Unfinished || !g.Running())
}

// planKeys makes sure that adding SSH keys loses none. A seed cannot be read back, so the guest must have the
// earlier keys already.
func (t target) planKeys(spec *model.VM, g *inventory.Guest, op *ReseedOp) {
	if !op.AddsKeys {
		return
	}
	keys := spec.CloudInit.SSHKeys
	if !spec.HasSeed() { // Proxmox's own field can be read back
		present, _ := vmconfig.Layer(g.Config).Text(model.SSHKeysKey)
		kept, err := model.ParseKeys(present)
		t.fail(err)
		spec.CloudInit.SSHKeys = sliceutil.AppendUnique(kept, keys...)
		return
	}
	op.Record.AddedKeys = diff.KeysDigest(g.Marker, keys...)
	isRepeated := op.Record.AddedKeys == g.Marker.Reseed.AddedKeys
	if spec.Partial && (!hasBooted(g) || hasPendingKeys(g) && !isRepeated) {
		t.problem("its guest may not have its present SSH keys yet, and they cannot be read back from the VM; "+
			"start it first, or give all its keys as %s", model.SSHKeysKey)
	}
}
