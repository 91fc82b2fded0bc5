package plan

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// ActionRequest is an action on VMs that exist, with its argument.
type ActionRequest struct {
	Action   Action // Start, Shutdown, Stop, Reboot, Wait, Migrate, Snapshot, Rollback or DeleteSnapshot
	Target   string // the node to migrate to
	Snapshot string
}

var snapshotName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{1,39}$`)

func (r ActionRequest) isOnSnapshot() bool {
	return r.Action == Snapshot || r.Action == Rollback || r.Action == DeleteSnapshot
}

// Check finds what is wrong with the request without asking a host.
func (r ActionRequest) Check() error {
	isReserved := r.Snapshot == "current" || r.Snapshot == "pending"
	if r.isOnSnapshot() && (isReserved || !snapshotName.MatchString(r.Snapshot)) {
		return model.UsageError(fmt.Sprintf(
			"%q cannot name a snapshot; use a letter and then 1 to 39 letters, digits, - or _", r.Snapshot))
	}
	return nil
}

// ForAction plans an action on the selected VMs.
func ForAction(
	ctx context.Context, request ActionRequest,
	selection inventory.Selection, selected *inventory.Selected, lookups inventory.Lookups,
) *Plan {
	hosts := hostsByName(selected.Snapshot, lookups)
	return forEach(selection, selected, func(g *inventory.Guest) Item {
		switch h := hosts[g.Host]; {
		case request.isOnSnapshot():
			return h.snapshotItem(ctx, g, request)
		case request.Action == Wait:
			return h.waitItem(g)
		case request.Action == Migrate:
			return h.migrateItem(g, request.Target)
		default:
			return h.powerItem(g, request.Action)
		}
	})
}

// StatusAfter is a VM's status after a power action.
func StatusAfter(action Action) string {
	if action == Start || action == Reboot {
		return "running"
	}
	return "stopped"
}

func (h *host) powerItem(g *inventory.Guest, action Action) Item {
	item := Item{VM: g.VM(), Action: action}
	switch {
	case action != Reboot && g.Status == StatusAfter(action):
		item.Action, item.Reason = Keep, "it is "+g.Status+" already"
		return item
	case g.Template:
		item.Skipped = "it is a template"
	case action == Reboot && !g.Running():
		item.Skipped = "it is not running; start it"
	default:
		item.Skipped = h.forbids(g, "VM.PowerMgmt")
	}
	item.setOp(&PowerOp{VM: Expect(g), Action: action})
	return item
}

func (h *host) migrateItem(g *inventory.Guest, target string) Item {
	item := Item{VM: g.VM(), Action: Migrate}
	others := slices.DeleteFunc(inventory.NodeNames(h.ReadableNodes()), func(name string) bool { return name == g.Node })
	if target == "" && len(others) == 1 {
		target = others[0]
	}
	switch {
	case target == g.Node:
		item.Action, item.Reason = Keep, "it is on "+g.Node+" already"
		return item
	case len(others) == 0:
		item.Skipped = h.Name + " has no other node online, and a VM moves only within its cluster"
	case !slices.Contains(others, target):
		item.Skipped = "name the node to move it to; " + chooseFrom(others)
	default:
		item.Skipped = h.forbids(g, "VM.Migrate")
	}
	if target != "" {
		item.Changes = []diff.Change{{Key: "node", From: g.Node, To: target, Effect: model.InPlace}}
	}
	op := &MigrateOp{VM: Expect(g), Target: target}
	if g.Ours() {
		op.Timeout = time.Duration(g.Marker.MigrateSeconds) * time.Second
	}
	item.setOp(op)
	return item
}

func (h *host) snapshotItem(ctx context.Context, g *inventory.Guest, request ActionRequest) Item {
	item := Item{VM: g.VM(), Action: request.Action, Reason: "snapshot " + request.Snapshot}
	item.setOp(&SnapshotOp{VM: Expect(g), Action: request.Action, Name: request.Snapshot})
	item.Skipped = cmp.Or(h.forbids(g, "VM.Snapshot"), h.checkSnapshot(ctx, g, request))
	return item
}

func (h *host) checkSnapshot(ctx context.Context, g *inventory.Guest, request ActionRequest) (problem string) {
	snapshots, err := h.lookup.Snapshots(ctx, g.Ref)
	names := sliceutil.Map(snapshots, func(snapshot proxmox.Snapshot) string { return snapshot.Name })
	exists := slices.Contains(names, request.Snapshot)
	switch {
	case err != nil:
		return proxmox.Explain(err)
	case exists && request.Action == Snapshot:
		return fmt.Sprintf("it has a snapshot %q already; choose another name", request.Snapshot)
	case request.Action == Snapshot:
		return h.checkCanSnapshot(ctx, g)
	case exists && request.Action == Rollback:
		return h.checkCanRollBack(ctx, g, snapshots, request.Snapshot)
	case exists:
		return ""
	case len(names) == 0:
		return "it has no snapshots"
	default:
		return fmt.Sprintf("it has no snapshot %q; %s", request.Snapshot, chooseFrom(names))
	}
}
