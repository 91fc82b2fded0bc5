package plan

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/diff"
)

// Attachments is the work on what hangs on a VM outside its config.
type Attachments struct {
	Units   []attach.Key // those that differ
	Deletes []Loss
	// OfNewVM lets a clone lose what it has just copied from its source.
	OfNewVM bool
}

var attachmentLosses = map[attach.Key]LossKind{
	attach.Firewall:  LostFirewallRule,
	attach.HA:        LostHAEntry,
	attach.BackupJob: LostBackupJob,
}

// AttachmentLosses lists what the difference of a unit deletes.
func AttachmentLosses(unit attach.Key, difference attach.Difference) []Loss {
	return sliceutil.Map(difference.Losses, func(name string) Loss {
		return Loss{Kind: attachmentLosses[unit], Name: name}
	})
}

// CurrentWithAttachments is CurrentLayer with the VM's firewall, HA and backup job, which take requests to read.
func CurrentWithAttachments(
	ctx context.Context, g *inventory.Guest, snapshot *inventory.Snapshot, lookups inventory.Lookups,
) (model.Layer, error) {
	attached, err := attach.ReadEditable(ctx, hostsByName(snapshot, lookups)[g.Host].attachments, g)
	if err != nil {
		return model.Layer{}, err
	}
	layer := CurrentLayer(g)
	for _, setting := range attached.Settings() {
		if with, problems := layer.With(setting.Key, setting.Text, positionOf(g)); len(problems) == 0 {
			layer = with
		}
	}
	return layer, nil
}

// attachmentPlan is what the units have found for one VM.
type attachmentPlan struct {
	Attachments
	attach.Findings
	changes []diff.Change
}

func (p *planner) compareAttachments(ctx context.Context, d *decision) (found attachmentPlan, err error) {
	vm := attach.VM{Spec: d.spec}
	if d.spec.HA != nil && d.spec.HA.Apart {
		vm.Copies = len(sliceutil.Filter(p.decisions, func(other *decision) bool {
			return other.desired.Entry == d.desired.Entry && other.host == d.host
		}))
	}
	if d.create() == nil {
		vm.Guest, vm.Record = d.existing, d.existing.Marker.Attached
	}
	found.OfNewVM = vm.Guest == nil
	h := d.host.attachments
	for _, unit := range attach.UnitsOf(vm) {
		difference, err := unit.Compare(ctx, h, vm)
		if err != nil {
			return found, err
		}
		findings, err := unit.Check(ctx, h, vm, difference)
		if err != nil {
			return found, err
		}
		found.Problems = append(found.Problems, findings.Problems...)
		found.Notes = append(found.Notes, findings.Notes...)
		if len(difference.Changes) > 0 {
			found.Units = append(found.Units, unit.Key())
			found.Deletes = append(found.Deletes, AttachmentLosses(unit.Key(), difference)...)
			found.changes = append(found.changes, difference.Changes...)
		}
	}
	return found, nil
}

// decideAttachments adds to the work on the VMs that exist, and gives work to those that have no other.
func (p *planner) decideAttachments(ctx context.Context) {
	existing := sliceutil.Filter(p.selected(), func(d *decision) bool {
		isWorkable := d.work != nil || d.unchanged != nil
		return isWorkable && d.existing != nil && d.spec != nil && d.create() == nil && d.item.Skipped == ""
	})
	parallel.Each(existing, func(d *decision) {
		item := &d.item
		found, err := p.compareAttachments(ctx, d)
		d.attachments = found
		item.Notes = append(item.Notes, found.Notes...)
		item.Changes = slices.Concat(item.Changes, found.changes)
		if err == nil && len(found.Units) == 0 {
			return
		}
		if item.Action == Keep {
			item.Action = Update
		}
		switch {
		case err != nil:
			d.skip(proxmox.Explain(err))
		case d.work != nil && d.work != Operation(d.adoption): // it takes them along
		case p.onlyCreates():
			item.Action, item.Reason = Conflict, otherSettingsReason(d.existing)
		default:
			d.work = &UpdateOp{VM: Expect(d.existing), Diff: *d.unchanged}
		}
	})
}

func otherSettingsReason(g *inventory.Guest) string {
	return fmt.Sprintf("%s has this name and other settings; change it with `pvefleet set`, "+
		"choose another name, or destroy it first", g)
}

// completeAttachments puts what was found into the operation. A new VM is compared only now that its spec is complete.
func (p *planner) completeAttachments(ctx context.Context, t target, d *decision) {
	if d.create() != nil {
		var err error
		d.attachments, err = p.compareAttachments(ctx, d)
		t.fail(err)
		for _, change := range d.attachments.changes {
			t.notes = append(t.notes, change.Key+": "+change.To)
		}
		t.notes = append(t.notes, d.attachments.Notes...)
	}
	t.problems = append(t.problems, d.attachments.Problems...)
	if op, takes := d.work.(interface{ setAttachments(Attachments) }); takes {
		op.setAttachments(d.attachments.Attachments)
	}
}

func (r *Resources) setAttachments(attachments Attachments) { r.Attachments = attachments }
