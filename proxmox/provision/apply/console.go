package apply

import (
	"context"
	"io"
	"slices"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

const (
	// consolesPerNode bounds the guests that are watched at once. Each costs the node a task and three processes.
	// The others wait their turn, and their guest agents are asked meanwhile.
	consolesPerNode = 16
	// consolesPerRun bounds them over all nodes, since each takes a connection and about 100 KiB here.
	consolesPerRun = 256
	// maxAttaches bounds the tasks that a console which keeps breaking can leave in a node's history.
	maxAttaches = 6
)

// consoleEvent is an attachment, some text, or the end of all tries.
type consoleEvent struct {
	attached io.Writer
	text     []byte
	gaveUp   bool
}

// mayOpenConsole reports whether it is worth trying. Where the login may not, the run says how to allow it.
func (j *job) mayOpenConsole() bool {
	if !j.host.CanOnVM(j.outcome.VMID, j.outcome.Pool, "VM.Console") {
		j.host.refuseConsoles(&proxmox.Error{
			Message: j.host.Caller + " lacks VM.Console",
			Fix:     "run `pvefleet hosts add` for this host again, or see `pvefleet doctor`",
		})
	}
	return j.host.consoleRefusal.Load() == nil
}

func (h *host) refuseConsoles(why error) { h.consoleRefusal.CompareAndSwap(nil, &why) }

// consoleWarnings say once for each host why its guests' boots were not shown.
func (r *Run) consoleWarnings() []string {
	var warnings []string
	for name, h := range r.hosts {
		if why := h.consoleRefusal.Load(); why != nil {
			warnings = append(warnings, name+": only guest agents could tell of first boots, since "+proxmox.Explain(*why))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// streamConsole passes on what a guest prints until ctx ends, and attaches again after a break.
func (j *job) streamConsole(ctx context.Context, ref proxmox.Ref, events chan<- consoleEvent) {
	defer send(ctx, events, consoleEvent{gaveUp: true})
	release, err := j.limits().consoles.Acquire(ctx)
	if err != nil {
		return
	}
	defer release()
	releaseInRun, err := j.run.consoles.Acquire(ctx)
	if err != nil {
		return
	}
	defer releaseInRun()
	pause := j.run.runner.Timeouts.FirstRetry
	wasRefused := false
	for range maxAttaches {
		if j.host.consoleRefusal.Load() != nil || ctx.Err() != nil {
			return
		}
		console, err := j.host.client.OpenConsole(ctx, ref)
		if err == nil {
			copyConsole(ctx, console, events)
		}
		// An old host refuses by hanging up, which a broken connection does too, but hardly twice.
		isRefused := proxmox.KindOf(err) == proxmox.Forbidden
		if isRefused && wasRefused {
			j.host.refuseConsoles(err)
		}
		wasRefused = isRefused
		if parallel.Sleep(ctx, pause) != nil {
			return
		}
		pause = min(pause*4, 30*time.Second)
	}
}

func copyConsole(ctx context.Context, console *proxmox.Console, events chan<- consoleEvent) {
	defer console.Close()
	defer context.AfterFunc(ctx, func() { console.Close() })()
	send(ctx, events, consoleEvent{attached: console})
	buffer := make([]byte, 1024)
	for {
		count, err := console.Read(buffer)
		if count > 0 {
			send(ctx, events, consoleEvent{text: slices.Clone(buffer[:count])})
		}
		if err != nil {
			return
		}
	}
}

// send gives up when ctx ends.
func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
