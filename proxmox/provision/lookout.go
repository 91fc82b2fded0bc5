package provision

import (
	"context"
	"fmt"
	"sync"

	"pvefleet/proxmox"
)

// lookout watches a host for VMs that appeared since the survey and that this run did not make.
type lookout struct {
	site *site

	mu      sync.Mutex
	own     map[int]bool
	next    func() ([]*guest, error) // the look that has not begun yet, which callers share
	looking sync.Mutex
	// known are the guests that cannot turn into a twin: nil for one of the survey, else as it was read.
	known map[string]*guest
}

// outline tells a VM from the next holder of its id, as far as the cluster's list can.
func outline(g proxmox.Guest) string { return fmt.Sprint(g.VMID, g.Name, tagSet(g.Tags)) }

func (r *Run) lookout(s *site) *lookout {
	found, _ := r.lookouts.get(s, func() (*lookout, error) {
		l := &lookout{site: s, own: map[int]bool{}, known: map[string]*guest{}}
		for _, g := range only(s.guests, func(g *guest) bool { return !g.underConstruction() }) {
			l.known[outline(g.Guest)] = nil
		}
		return l, nil
	})
	return found
}

// made notes that an id is this run's own, or no longer is.
func (l *lookout) made(vmid int, exists bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.own[vmid] = exists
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
		g := &guest{Guest: listed, site: l.site}
		switch settled, known := l.known[outline(listed)]; {
		// One under construction will see ours when it is done, and give way or wait.
		case l.own[listed.VMID] || listed.Container || g.underConstruction():
		case settled != nil:
			found = append(found, settled)
		case !known && (l.site.node(g.Node) == nil || l.site.node(g.Node).err == nil):
			unread = append(unread, g)
		}
	}
	l.mu.Unlock()
	outlines := collect(unread, func(g *guest) string { return outline(g.Guest) })
	each(unread, func(g *guest) { g.read(ctx) })
	for i, g := range unread {
		if isNetworkFault(g.err) && g.tagged() {
			return nil, g.err
		}
		if g.err == nil && g.Lock == "" && (g.mark == nil || g.mark.Done) {
			l.known[outlines[i]] = g
		}
	}
	return append(found, unread...), nil
}
