package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox"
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

func (o Operation) planMigration(g *guest, item *Item) {
	others := only(collect(g.site.readableNodes(), func(n *node) string { return n.Name }), func(name string) bool { return name != g.Node })
	if o.Target == "" && len(others) == 1 {
		o.Target = others[0]
	}
	switch {
	case o.Target == g.Node:
		item.Action, item.Reason = Keep, "it is on "+g.Node+" already"
	case len(others) == 0:
		item.Skipped = g.site.name() + " has no other node online, and a VM moves only within its cluster"
	case !slices.Contains(others, o.Target):
		item.Skipped = "name the node to move it to; " + oneOf(others)
	}
	if o.Target != "" && o.Target != g.Node {
		item.Changes = []Change{{Key: "node", From: g.Node, To: o.Target}}
	}
	item.work = func(ctx context.Context, j *job) error {
		return j.lane().copies.pass(ctx, func() error { return o.migrate(ctx, j, g) })
	}
}

func (o Operation) migrate(ctx context.Context, j *job, g *guest) error {
	j.begin(StepMigrate, "to "+o.Target)
	s := g.site
	params := proxmox.Params{"target": o.Target}
	if g.running() {
		params["online"], params["with-local-disks"] = "1", "1"
	}
	arrived := func(ctx context.Context) bool {
		config, err := s.client.Config(ctx, proxmox.Ref{Node: o.Target, VMID: g.VMID})
		return err == nil && config["lock"] == ""
	}
	timeout := defaultTimeout
	if g.ours() && g.mark.MigrateSeconds > 0 {
		timeout = time.Duration(g.mark.MigrateSeconds) * time.Second
	}
	err := j.write(ctx, write{site: s, ref: g.Ref, timeout: timeout, landed: arrived, send: func(ctx context.Context) (proxmox.UPID, error) {
		if err := g.stillThere(ctx); err != nil {
			return "", err
		}
		return s.client.Migrate(ctx, g.Ref, params)
	}})
	if err == nil { // under high availability, the task only files a request
		err = poll(ctx, timeout, arrived, "it has not arrived")
	}
	if err == nil {
		j.outcome.Node = o.Target
	}
	return withMigrationCause(err)
}

var migrationCause = regexp.MustCompile(`(?:can't migrate local disk|migration aborted \(duration [^)]*\):) .*`)

// withMigrationCause brings the cause out of the log: the task ends with no more than "migration aborted".
func withMigrationCause(err error) error {
	var failed *proxmox.Error
	if !errors.As(err, &failed) {
		return err
	}
	cause, _, _ := strings.Cut(migrationCause.FindString(strings.Join(failed.Log, "\n")), " at /usr/share/")
	if cause != "" {
		failed.Message = cause
	}
	return err
}

func (o Operation) hasSnapshot(ctx context.Context, g *guest) (names []string, found bool, err error) {
	snapshots, err := g.site.client.Snapshots(ctx, g.Ref)
	names = collect(snapshots, func(snapshot proxmox.Snapshot) string { return snapshot.Name })
	return names, slices.Contains(names, o.Snapshot), err
}

func (o Operation) checkSnapshot(ctx context.Context, g *guest, item *Item) {
	switch names, found, err := o.hasSnapshot(ctx, g); {
	case !item.Acts():
	case err != nil:
		item.Skipped = withFix(err)
	case found && o.Action == Snapshot:
		item.Skipped = fmt.Sprintf("it has a snapshot %q already; choose another name", o.Snapshot)
	case found || o.Action == Snapshot:
	case len(names) == 0:
		item.Skipped = "it has no snapshots"
	default:
		item.Skipped = fmt.Sprintf("it has no snapshot %q; %s", o.Snapshot, oneOf(names))
	}
}

func (o Operation) snapshot(ctx context.Context, j *job, g *guest) error {
	j.begin(StepSnapshot, o.Snapshot)
	client := g.site.client
	call := map[Action]func(context.Context, proxmox.Ref, string) (proxmox.UPID, error){
		Snapshot: client.Snapshot, Rollback: client.Rollback, DeleteSnapshot: client.DeleteSnapshot,
	}[o.Action]
	err := j.write(ctx, write{
		site: g.site, ref: g.Ref, onlyIfLost: true,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			if err := g.stillThere(ctx); err != nil {
				return "", err
			}
			return call(ctx, g.Ref, o.Snapshot)
		},
		landed: func(ctx context.Context) bool {
			_, found, err := o.hasSnapshot(ctx, g)
			return err == nil && o.Action != Rollback && found == (o.Action == Snapshot)
		},
	})
	if err != nil || o.Action != Rollback {
		return err
	}
	// A rollback to a snapshot without memory leaves the VM off.
	now, err := client.Status(ctx, g.Ref)
	if j.outcome.Status = now.Status; err == nil && g.running() && now.Status == "stopped" {
		return j.power(ctx, g.site, Start, 0)
	}
	return err
}
