package vms

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/nav"
)

const (
	// readingLifetime is how long a VM's config and its agent's answer, or its silence, are taken as true.
	readingLifetime = 30 * time.Second
	// bootTime is how long after its start a VM without an address is asked again at every refresh.
	bootTime = 3 * time.Minute
	// settleTime is how long the view must rest before its rows are read, so that scrolling past them costs nothing.
	settleTime = 80 * time.Millisecond
)

// reading is what a VM's own config and guest agent said. Only the VMs in view are read, so that a long list costs
// the hosts no more than a short one.
type reading struct {
	listed  inventory.VM  // as the host's list last had it
	vm      *inventory.VM // nil until the answer has come
	expires time.Time
}

// holdsFor reports whether the host's list shows no change that is newer than the reading.
func (r *reading) holdsFor(vm *inventory.VM) bool {
	old := &r.listed
	isSame := old.Name == vm.Name && old.Instance == vm.Instance && old.Node == vm.Node
	restarted := old.Status != vm.Status || old.Uptime > vm.Uptime
	changed := old.Boot != vm.Boot || old.HasOldDisks != vm.HasOldDisks || old.Fleet != vm.Fleet ||
		!slices.Equal(old.IPv4, vm.IPv4) || !slices.Equal(old.IPv6, vm.IPv6) ||
		!slices.Equal(old.AwaitsReboot, vm.AwaitsReboot)
	return isSame && !restarted && !changed
}

// withReading is a listed VM with what was read of it, if that still holds.
func (l *List) withReading(listed inventory.VM) inventory.VM {
	if len(l.readings) == 0 {
		return listed
	}
	id := listed.Selector()
	r := l.readings[id]
	if r == nil {
		return listed
	}
	if !r.holdsFor(&listed) {
		delete(l.readings, id)
		return listed
	}
	r.listed = listed
	if r.vm == nil || r.vm.Status == "" {
		return listed
	}
	// The list is read more often, so it is right about all that it tells.
	vm := *r.vm
	vm.Status, vm.Lock, vm.Pool, vm.Tags, vm.Uptime = listed.Status, listed.Lock, listed.Pool, listed.Tags, listed.Uptime
	vm.CPUs, vm.CPU = listed.CPUs, listed.CPU
	vm.Memory, vm.MemoryUsed, vm.Disk = listed.Memory, listed.MemoryUsed, listed.Disk
	return vm
}

// expireReadings has every VM read again when it is next in view. Until then, its row stays as it is.
func (l *List) expireReadings() {
	for _, r := range l.readings {
		r.expires = time.Time{}
	}
	l.preview.expires = time.Time{}
}

// viewMoved reads the rows in view once the keys have come to rest.
func (l *List) viewMoved() tea.Cmd {
	l.moves++
	moves := l.moves
	return nav.After(settleTime, func() tea.Cmd {
		if moves != l.moves {
			return nil
		}
		return l.readVisible()
	})
}

// readVisible reads the VMs in view that have no fresh reading, and the one in the preview.
func (l *List) readVisible() tea.Cmd {
	if l.env.Top() != l {
		return nil
	}
	return tea.Batch(l.loadPreview(), l.readRows())
}

func (l *List) readRows() tea.Cmd {
	if l.reading {
		return nil
	}
	now := time.Now()
	var vms []inventory.VM
	var asked []*reading
	for _, row := range l.table.Visible() {
		r := l.readings[row.id]
		if row.stale || row.Template || r != nil && now.Before(r.expires) {
			continue
		}
		if r == nil {
			r = &reading{listed: row.VM}
			l.readings[row.id] = r
		}
		r.expires = now.Add(readingLifetime)
		vms = append(vms, row.VM)
		asked = append(asked, r)
	}
	if len(vms) == 0 {
		return nil
	}
	l.reading = true
	engine := l.env.Engine
	read := func(ctx context.Context) ([]inventory.VM, error) { return engine.Reread(ctx, vms), nil }
	return nav.Async(l.env, read, func(answers []inventory.VM, _ error) tea.Cmd {
		l.reading = false
		hosts := map[string]bool{}
		for i, r := range asked {
			r.take(&answers[i])
			hosts[r.listed.Host] = true
		}
		l.updateRows(sliceutil.Filter(l.poller.Hosts, func(host *hostpoll.Host) bool { return hosts[host.Name] }))
		return l.readVisible()
	})
}

func (r *reading) take(vm *inventory.VM) {
	const soon = 2 * time.Second
	r.vm = vm
	_, hasAddress := vm.Address()
	if vm.Running() && vm.Agent && vm.Uptime < bootTime && (!hasAddress || vm.BootPending) {
		r.expires = time.Now().Add(soon)
	}
}
