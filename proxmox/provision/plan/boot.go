package plan

import "pvefleet/proxmox/inventory"

// WaitOp follows a first boot that no run has seen end, and records its outcome in the marker.
type WaitOp struct {
	VM ExpectedVM
}

// Losses is empty.
func (op *WaitOp) Losses() []Loss { return nil }

// OnlyWaits reports whether all that a run does is to follow first boots.
func (p *Plan) OnlyWaits() bool {
	waits := false
	for i := range p.Items {
		item := &p.Items[i]
		if item.Acts() && item.Action != Wait {
			return false
		}
		waits = waits || item.Acts()
	}
	return waits
}

func (h *host) waitItem(g *inventory.Guest) Item {
	item := Item{VM: g.VM(), Action: Wait, Reason: "for its first boot"}
	switch {
	case item.Boot == inventory.BootReady:
		item.Action, item.Reason = Keep, "it is ready"
		return item
	case item.Boot == inventory.BootFailed:
		item.Skipped = "its first boot failed: " + item.BootReason
	case !item.BootPending:
		item.Action, item.Reason = Keep, "pvefleet does not follow its first boot"
		return item
	case !item.Running():
		item.Skipped = "it is not running; start it"
	default:
		item.Skipped = h.forbids(g, "VM.Config.Options")
	}
	item.setOp(&WaitOp{VM: Expect(g)})
	return item
}

// RemakeAdvice says how to get a new first boot.
func RemakeAdvice(vm inventory.VM) string {
	if vm.Fleet == "" {
		// A rebuild cannot read packages and commands back from the VM, and refuses to run without them.
		return "`pvefleet rebuild " + vm.Name + "` gives it a new first boot; pass its packages and commands with --set"
	}
	return "--rebuild " + vm.Name + " gives it a new first boot"
}

// NoteFailedBoots adds a note to each VM that stays although its first boot failed.
func (p *Plan) NoteFailedBoots() {
	for i := range p.Items {
		item := &p.Items[i]
		if item.Boot == inventory.BootFailed && (item.Action == Keep || item.Action == Update) {
			item.Notes = append(item.Notes, "its first boot failed: "+item.BootReason+"; "+RemakeAdvice(item.VM))
		}
	}
}
