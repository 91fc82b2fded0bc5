package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"pvefleet/proxmox"
)

// lookout watches a host for VMs that appeared since the survey and that this run did not make.
type lookout struct {
	site *site

	mu      sync.Mutex
	known   map[int]bool
	settled map[int]*guest           // newcomers that will not change into a twin, so are read once
	next    func() ([]*guest, error) // the look that has not begun yet, which callers share
	looking sync.Mutex
}

func (r *Run) lookout(s *site) *lookout {
	found, _ := r.lookouts.get(s, func() (*lookout, error) {
		l := &lookout{site: s, known: map[int]bool{}, settled: map[int]*guest{}}
		for _, g := range s.guests {
			l.known[g.VMID] = g.Lock != "create" && g.Lock != "clone"
		}
		return l, nil
	})
	return found
}

// made notes that an id is this run's own, or no longer is.
func (l *lookout) made(vmid int, exists bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known[vmid] = exists
}

// newcomers gives the result of a look that began after the call.
func (l *lookout) newcomers(ctx context.Context) ([]*guest, error) {
	l.mu.Lock()
	if l.next == nil {
		l.next = sync.OnceValues(func() ([]*guest, error) {
			l.looking.Lock()
			defer l.looking.Unlock()
			l.mu.Lock()
			l.next = nil
			l.mu.Unlock()
			return l.look(ctx)
		})
	}
	look := l.next
	l.mu.Unlock()
	return look()
}

func (l *lookout) look(ctx context.Context) ([]*guest, error) {
	resources, err := l.site.client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	var found, unread []*guest
	l.mu.Lock()
	for _, listed := range resources.Guests {
		switch {
		// One under construction will see ours when it is done, and give way or wait.
		case l.known[listed.VMID] || listed.Container || listed.Lock == "create" || listed.Lock == "clone":
		case l.settled[listed.VMID] != nil:
			found = append(found, l.settled[listed.VMID])
		default:
			unread = append(unread, &guest{Guest: listed, site: l.site})
		}
	}
	l.mu.Unlock()
	each(unread, func(g *guest) { g.read(ctx) })
	for _, g := range unread {
		if isNetworkFault(g.err) {
			return nil, g.err
		}
		if g.err == nil && g.Lock == "" && (g.mark == nil || g.mark.Done) {
			l.settled[g.VMID] = g // only a look, one at a time, touches this
		}
	}
	return append(found, unread...), nil
}

// twinError says that another run has made the same VM, and that its copy is the one to stay.
type twinError struct {
	twin    *guest
	stalled bool // it neither started nor went away
}

func (e twinError) Error() string { return fmt.Sprintf("another run has made it too, as %s", e.twin) }

func (b *build) findTwins(ctx context.Context, j *job) ([]*guest, error) {
	var twins []*guest
	for _, s := range b.rivals {
		tries := j.backoff()
		newcomers, err := j.run.lookout(s).newcomers(ctx)
		for err != nil && tries.again(ctx, err) {
			newcomers, err = j.run.lookout(s).newcomers(ctx)
		}
		if err != nil && s == b.site {
			return nil, fmt.Errorf("cannot look whether another run has made it too: %w", err)
		}
		twins = append(twins, only(newcomers, func(g *guest) bool {
			return g.inFleet(b.mark.Fleet) && g.mark.Name == b.mark.Name && g.mark.Instance != b.mark.Instance
		})...)
	}
	return twins, nil
}

// lookForTwin decides, before a first start, whether the VM just made may stay. Of two runs, the
// later to finish its create always sees the other's VM. The higher VMID gives way at once. The
// lower waits, because the other run may have looked too early to see it.
func (b *build) lookForTwin(ctx context.Context, j *job) error {
	deadline := time.Now().Add(j.run.engine.patience.twin)
	for {
		twins, err := b.findTwins(ctx, j)
		if err != nil || len(twins) == 0 {
			return err
		}
		for _, twin := range twins {
			status, _ := twin.site.client.Status(ctx, twin.Ref)
			first := cmp.Or(cmp.Compare(twin.VMID, b.vmid), cmp.Compare(twin.mark.Instance, b.mark.Instance)) < 0
			if first || twin.mark.Done || status.Status == "running" {
				return twinError{twin: twin}
			}
		}
		if time.Now().After(deadline) {
			return twinError{twin: twins[0], stalled: true}
		}
		if err := sleep(ctx, 3*j.run.engine.patience.firstStep); err != nil {
			return err
		}
	}
}

// yield removes the VM that this run just made, in favour of its twin.
func (b *build) yield(ctx context.Context, j *job, found twinError) error {
	own, err := b.site.reread(ctx, j.ref(), b.mark.Instance)
	if err != nil {
		return err
	}
	// A third run may have found it and started it.
	if status, err := b.site.client.Status(ctx, own.Ref); err != nil || status.Status != "stopped" || own.mark.Done {
		return cmp.Or(err, refusal("destroy one of the two", "%v, and both have been started", found))
	}
	own.mark.Destroy.Unreferenced = false
	if err := j.destroy(ctx, own); err != nil {
		return fmt.Errorf("%w, and this run's copy could not be removed: %w", found, err)
	}
	j.deferTo(ctx, found.twin)
	if found.stalled {
		return refusal("run again to finish that one", "%v, but has not finished it", found)
	}
	return nil
}

// excuse lets a failed create pass where another run's success is what made it fail.
func (b *build) excuse(ctx context.Context, j *job, failure error) error {
	if ctx.Err() != nil || isNetworkFault(failure) || errors.Is(failure, context.DeadlineExceeded) {
		return failure
	}
	twins, _ := b.findTwins(ctx, j)
	if len(twins) == 0 {
		return failure
	}
	j.deferTo(ctx, twins[0])
	return nil
}

func (j *job) deferTo(ctx context.Context, twin *guest) {
	j.warn("%v; that one stays", twinError{twin: twin})
	j.outcome.VM = twin.view()
	if status, err := twin.site.client.Status(ctx, proxmox.Ref{Node: twin.Node, VMID: twin.VMID}); err == nil {
		j.outcome.Status = status.Status
	}
}
