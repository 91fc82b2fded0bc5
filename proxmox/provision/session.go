package provision

import (
	"context"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
)

// PlanEndSession plans to delete the VM that a session has made. The marker decides which that is, since the name
// and the id of the planned VM may be another's by now. The plan is empty if there is none.
func (e *Engine) PlanEndSession(ctx context.Context, session marker.Session, planned inventory.VM) (*plan.Plan, error) {
	ofSession := func(g *inventory.Guest) bool { return g.Ours() && g.Marker.Session == session }
	hasName := func(g *inventory.Guest) bool { return g.Name == planned.Name }
	query := inventory.Query{Hosts: []string{planned.Host}, Configs: hasName}
	snapshot := e.AwaitTasks(ctx, e.Read(ctx, query), query, inventory.TaskWait{Guests: ofSession})
	// A VM that cannot be read may be the one. The plan then says so, and leaves it alone.
	guests := sliceutil.Filter(snapshot.Guests(), func(g *inventory.Guest) bool {
		return ofSession(g) || g.Err != nil && hasName(g)
	})
	selected := &inventory.Selected{Snapshot: snapshot, Guests: guests}
	return plan.ForDestroy(ctx, inventory.Selection{Names: []string{planned.Name}}, selected, e.Lookups()), ctx.Err()
}
