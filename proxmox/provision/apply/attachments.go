package apply

import (
	"context"
	"reflect"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/plan"
)

// maxRepeats is how often a write may succeed and still be needed, as when another client undoes it.
const maxRepeats = 4

// attach applies those of the planned units that belong to a phase.
func (j *job) attach(
	ctx context.Context, phase attach.Phase, vm plan.ExpectedVM, spec *model.VM, planned plan.Attachments,
) error {
	for _, key := range planned.Units {
		unit := attach.ByKey(key)
		if unit.Phase() != phase {
			continue
		}
		j.begin(StepConfigure, string(key))
		err := j.write(ctx, write{host: j.host, ref: vm.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
			work := func() error { return j.applyUnit(ctx, unit, vm, spec, planned) }
			if phase == attach.AfterStart {
				return "", j.editSharedLists(ctx, j.host, work)
			}
			return "", work()
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// applyUnit makes one write after another until nothing differs. It can be repeated from any point.
func (j *job) applyUnit(
	ctx context.Context, unit attach.Unit, expected plan.ExpectedVM, spec *model.VM, planned plan.Attachments,
) error {
	h := j.host
	g, err := h.readExpected(ctx, expected)
	if err != nil {
		return err
	}
	g.Status = j.outcome.Status
	vm := attach.VM{Spec: spec, Guest: g, Record: g.Marker.Attached}
	record := func(attached marker.Attached) error {
		if reflect.DeepEqual(attached, vm.Record) {
			return nil
		}
		vm.Record = attached
		return j.editMarker(ctx, expected, func(_ *inventory.Guest, mark *marker.Marker) error {
			mark.Attached = attached
			return nil
		})
	}
	repeats := map[string]int{}
	for {
		difference, err := unit.Compare(ctx, attach.NewHost(h.Host, h.client), vm)
		if err == nil && !planned.OfNewVM {
			err = plan.CheckLosses(g, plan.AttachmentLosses(unit.Key(), difference), planned.Deletes)
		}
		if err != nil {
			return err
		}
		next := difference.Next
		if next == nil {
			return record(difference.After)
		}
		// A write to a list that other clients edit must follow its read at once, so that list is read again.
		if !reflect.DeepEqual(difference.During, vm.Record) {
			if err := record(difference.During); err != nil {
				return err
			}
			if unit.Phase() == attach.AfterStart {
				continue
			}
		}
		repeats[next.Text]++
		if repeats[next.Text] > maxRepeats {
			return proxmox.Decline("see whether something else keeps changing it", "the host does not keep this: %s", next.Text)
		}
		j.log(next.Text)
		if err := next.Send(ctx, h.client); err != nil {
			return err
		}
	}
}
