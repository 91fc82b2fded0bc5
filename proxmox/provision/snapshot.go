package provision

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/proxmox"
)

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
	j.begin(StepSnapshot, map[Action]string{Rollback: "back to ", DeleteSnapshot: "delete "}[o.Action]+o.Snapshot)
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
