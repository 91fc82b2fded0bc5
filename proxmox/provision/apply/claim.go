package apply

import (
	"context"
	"fmt"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// claim is the one call that makes a VM, under a VMID that other clients may race for.
type claim struct {
	ref      proxmox.Ref // with the first id to try; 0 for the next free one
	ids      model.VMIDs // those that it may go on to
	instance string      // in the marker that the call writes
	timeout  time.Duration
	send     func(context.Context, proxmox.Ref) (proxmox.UPID, error)

	source  proxmox.Ref // of a clone, whose task bears the source's id
	retries int         // tries after a held lock, however long they take
}

// idHolder is who has a VMID.
type idHolder int

const (
	holderUnknown idHolder = iota
	holderNone
	holderUs
	holderOther
)

// claim makes the VM exactly once, and returns its id. After a lost reply it sends the same id again, so that the
// cluster itself refuses a second copy.
func (j *job) claim(ctx context.Context, c claim) (vmid int, err error) {
	if c.ref.VMID == 0 {
		if c.ref.VMID, err = j.host.nextID(ctx, c.ids); err != nil {
			return 0, err
		}
	}
	tries := j.newBackoff()
	tries.minTries = c.retries
	mayExist, leftLockedVM := false, false
	for {
		err := j.attemptClaim(ctx, c)
		if ctx.Err() != nil && err != nil {
			return c.ref.VMID, err
		}
		mayExist = mayExist || proxmox.MayHaveActed(err)
		holder := j.holderAfter(ctx, c, err, mayExist)
		if locked := c.lockedVMError(err, holder); locked != nil {
			if leftLockedVM || c.ids.Fixed() {
				return 0, locked
			}
			j.warn("%s", proxmox.Explain(locked))
			holder, leftLockedVM = holderOther, true
		}
		switch {
		case holder == holderUs:
			j.host.newGuests.setOwn(c.ref.VMID, true)
			return c.ref.VMID, nil
		case holder == holderOther:
			mayExist = false
			if c.ref.VMID, err = j.host.nextID(ctx, c.ids); err != nil {
				return 0, err
			}
		case holder == holderNone && proxmox.Is(err, proxmox.Taken) && tries.faults < maxNetworkTries:
			tries.faults++ // its holder has let it go
		case tries.retry(ctx, err):
			j.log("trying again after: " + err.Error())
		default:
			return 0, err
		}
	}
}

// attemptClaim sends the call once and follows its task. Proxmox takes the id of a create before it replies, so from
// then on the search for duplicates need not read that VM. A clone takes its id only within the task.
func (j *job) attemptClaim(ctx context.Context, c claim) error {
	w := c.asWrite(j.host)
	upid, err := w.send(ctx)
	if err != nil {
		return err
	}
	if c.source.VMID != 0 {
		return j.follow(ctx, w, upid)
	}
	j.host.newGuests.setOwn(c.ref.VMID, true)
	err = j.follow(ctx, w, upid)
	j.host.newGuests.setOwn(c.ref.VMID, err == nil)
	return err
}

func (c claim) asWrite(h *host) write {
	return write{
		host: h, ref: c.ref, timeout: c.timeout, stopOnTimeout: true,
		send: func(ctx context.Context) (proxmox.UPID, error) { return c.send(ctx, c.ref) },
	}
}

// holderAfter finds out who has the id after a try that ended with err. It never calls a VM someone else's on a
// guess, where that VM may be the one that we sent.
func (j *job) holderAfter(ctx context.Context, c claim, err error, mayBeOurs bool) idHolder {
	contested := proxmox.Is(err, proxmox.Taken) || proxmox.Is(err, proxmox.Busy)
	switch {
	case err == nil:
		return holderUs
	case !mayBeOurs && !contested:
		return holderUnknown
	case mayBeOurs || c.ids.Fixed():
		running := c.asWrite(j.host)
		if c.source.VMID != 0 {
			running.ref = c.source
		}
		j.awaitTasks(ctx, running)
	}
	switch free, err := j.host.client.IDFree(ctx, c.ref.VMID); {
	case err != nil:
		return holderUnknown
	case free:
		return holderNone
	case !mayBeOurs:
		return holderOther
	}
	switch g := j.host.read(ctx, c.ref); {
	case g.Marker != nil && g.Marker.Instance == c.instance:
		return holderUs
	case g.Err == nil && !g.BeingCreated(), proxmox.KindOf(g.Err) == proxmox.Forbidden:
		return holderOther
	default:
		return holderUnknown
	}
}

// lockedVMError describes what a create leaves when its task fails to start: Proxmox has locked the id by then,
// and does not let it go. A clone takes its id only within the task. The result is nil for every other case.
func (c claim) lockedVMError(err error, holder idHolder) error {
	if !proxmox.Is(err, proxmox.NoWorker) || c.source.VMID != 0 || holder == holderNone || holder == holderUs {
		return nil
	}
	fix := fmt.Sprintf("only root can remove it, on the node: qm unlock %[1]d && qm destroy %[1]d", c.ref.VMID)
	return proxmox.Decline(fix, "Proxmox could not start the task that creates VM %d, and left it locked and empty",
		c.ref.VMID)
}

func (h *host) nextID(ctx context.Context, ids model.VMIDs) (int, error) {
	if ids.First == 0 {
		if err := h.vmids.Refresh(ctx, h.lookup); err != nil {
			return 0, err
		}
	}
	return h.vmids.Take(ids)
}
