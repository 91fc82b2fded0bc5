package provision

import (
	"context"
	"fmt"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// claim is the one call that brings a VM into being, under a VMID that others may race for.
type claim struct {
	site     *site
	ref      proxmox.Ref // the first id to try
	ids      model.VMIDs
	instance string
	timeout  time.Duration
	source   proxmox.Ref // of a clone, whose task bears the source's id
	retries  int         // tries after a held lock, however long they take
	send     func(context.Context, proxmox.Ref) (proxmox.UPID, error)
}

// claim makes the VM exactly once, and gives its id. After a lost reply it sends the same id
// again, so that the cluster itself refuses a second copy.
func (j *job) claim(ctx context.Context, c claim) (int, error) {
	tries := j.backoff()
	tries.owed = c.retries
	lookout := j.run.lookout(c.site)
	mayExist, leftStub := false, false
	for {
		w := write{site: c.site, ref: c.ref, timeout: c.timeout, undo: true}
		w.send = func(ctx context.Context) (proxmox.UPID, error) { return c.send(ctx, c.ref) }
		err := j.attempt(ctx, w)
		if err == nil {
			lookout.made(c.ref.VMID, true)
		}
		if err == nil || ctx.Err() != nil {
			return c.ref.VMID, err
		}
		contested := proxmox.Is(err, proxmox.Taken) || proxmox.Is(err, proxmox.Busy)
		if mayExist = mayExist || uncertain(err); mayExist || contested && c.ids.Fixed() {
			if c.source.VMID != 0 {
				w.ref = c.source
			}
			j.awaitTasks(ctx, w)
		}
		if mayExist || contested {
			state := c.look(ctx, mayExist)
			if stub := c.stub(err, state); stub != nil {
				if leftStub || c.ids.Fixed() {
					return 0, stub
				}
				j.warn("%s", withFix(stub))
				state, leftStub = idTheirs, true
			}
			switch state {
			case idOurs:
				lookout.made(c.ref.VMID, true)
				return c.ref.VMID, nil
			case idTheirs:
				if c.ref.VMID, err = c.nextID(ctx); err != nil {
					return 0, err
				}
				mayExist = false
				continue
			case idFree:
				if proxmox.Is(err, proxmox.Taken) && tries.faults < networkTries { // its holder has let it go
					tries.faults++
					continue
				}
			case idUnknown:
			}
		}
		if !tries.again(ctx, err) {
			return 0, err
		}
		j.log("trying again after: " + err.Error())
	}
}

// stub describes what a create leaves when its task fails to start: Proxmox has locked the id by then,
// and does not let it go. A clone takes its id only within the task.
func (c claim) stub(err error, state idState) error {
	if !proxmox.Is(err, proxmox.NoWorker) || c.source.VMID != 0 || state == idFree || state == idOurs {
		return nil
	}
	return refusal(fmt.Sprintf("only root can remove it, on the node: qm unlock %[1]d && qm destroy %[1]d", c.ref.VMID),
		"Proxmox could not start the task that creates VM %d, and left it locked and empty", c.ref.VMID)
}

type idState int

const (
	idUnknown idState = iota
	idFree
	idOurs
	idTheirs
)

// look never calls a VM someone else's on a guess, where it may be the one that we sent.
func (c claim) look(ctx context.Context, mayBeOurs bool) idState {
	switch free, err := c.site.client.IDFree(ctx, c.ref.VMID); {
	case err != nil:
		return idUnknown
	case free:
		return idFree
	case !mayBeOurs:
		return idTheirs
	}
	switch g := c.site.fresh(ctx, c.ref); {
	case g.mark != nil && g.mark.Instance == c.instance:
		return idOurs
	case g.err == nil && !g.underConstruction(), proxmox.KindOf(g.err) == proxmox.Forbidden:
		return idTheirs
	default:
		return idUnknown
	}
}

func (c claim) nextID(ctx context.Context) (int, error) {
	pool := &c.site.cluster.vmids
	if c.ids.First == 0 {
		next, err := c.site.client.NextID(ctx)
		if err != nil {
			return 0, err
		}
		pool.skipTo(next)
	}
	return pool.take(c.ids)
}
