package provision

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"
)

var snapshotName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{1,39}$`)

// guestShutdown is how long a guest gets to shut down when asked by hand.
const guestShutdown = 3 * time.Minute

// PlanOperation plans a day-two action on the selected VMs.
func (e *Engine) PlanOperation(ctx context.Context, selection Selection, operation Operation) (*Plan, error) {
	onSnapshot := operation.Action == Snapshot || operation.Action == Rollback || operation.Action == DeleteSnapshot
	switch {
	case len(selection.Names) == 0 && selection.Fleet == "":
		return nil, UsageError("name the VMs, or a fleet")
	case onSnapshot && (!snapshotName.MatchString(operation.Snapshot) || operation.Snapshot == "current" || operation.Snapshot == "pending"):
		return nil, UsageError(fmt.Sprintf("%q cannot name a snapshot; use a letter and then 1 to 39 letters, digits, - or _", operation.Snapshot))
	}
	found, err := e.choose(ctx, selection, false)
	if err != nil {
		return nil, err
	}
	plan := found.plan(selection.Fleet, operation.item)
	if onSnapshot {
		eachAt(found.guests, func(i int, g *guest) { operation.checkSnapshot(ctx, g, &plan.Items[i]) })
	}
	return plan, ctx.Err()
}

func (o Operation) item(g *guest) Item {
	item := Item{VM: g.view(), Action: o.Action, site: g.site}
	privilege := "VM.Snapshot"
	switch o.Action {
	case Start, Shutdown, Stop, Reboot:
		privilege = "VM.PowerMgmt"
		switch {
		case o.Action != Reboot && g.Status == statusAfter(o.Action):
			item.Action, item.Reason = Keep, "it is "+g.Status+" already"
		case g.Template:
			item.Skipped = "it is a template"
		case o.Action == Reboot && !g.running():
			item.Skipped = "it is not running; start it"
		}
		item.work = func(ctx context.Context, j *job) error { return o.power(ctx, j, g) }
	case Migrate:
		privilege = "VM.Migrate"
		o.planMigration(g, &item)
	default:
		item.Reason = "snapshot " + o.Snapshot
		if o.Action == Rollback {
			item.Loses = []string{"all that it has written since snapshot " + o.Snapshot}
		}
		item.work = func(ctx context.Context, j *job) error { return o.snapshot(ctx, j, g) }
	}
	switch {
	case g.err != nil:
		item.Action, item.Reason, item.work = Unknown, fmt.Sprintf("%s cannot be read: %v", g, g.err), nil
	case item.Action == Keep:
		item.work = nil
	default:
		item.Skipped = cmp.Or(item.Skipped, g.forbids(privilege))
	}
	return item
}

func (o Operation) power(ctx context.Context, j *job, g *guest) error {
	err := j.powerVM(ctx, g.site, g.Ref, o.Action, guestShutdown, g.stillThere)
	if err == nil {
		j.outcome.Status = statusAfter(o.Action)
	}
	return err
}
