package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
)

// earlyLogin is `create --ssh`: it logs in as soon as the guest lets it, while the run goes on behind the session.
type earlyLogin struct {
	session   context.Context // ssh is ended when this ends
	temporary bool            // the VM is deleted after the session, so the run ends with it

	happened bool
	err      error // of the session
}

const (
	// sshRefused is ssh's own exit code. sshd listens a moment before the guest admits users, and refuses them so long.
	sshRefused    = 255
	maxLoginTries = 20
	// A session that ssh refuses sooner than this was never open.
	shortestSession = 10 * time.Second
)

// run returns when the session has ended, or the run has without one. It holds screen during the session.
func (l *earlyLogin) run(running context.Context, a *app, run *apply.Run, screen *sync.Mutex) {
	if spec := run.Plan().Items[0].Spec; spec == nil || spec.RebootAfterCreate { // a reboot would end the session
		return
	}
	vm, found := latestVM(running, run, func(inventory.VM) bool { return true })
	if !found {
		return
	}
	if _, err := a.engine.AwaitSSH(running, vm); err != nil {
		return
	}
	// The guest prints its host key before sshd starts, but the console may be a moment behind.
	briefly, cancel := context.WithTimeout(running, time.Second)
	defer cancel()
	if keyed, found := latestVM(briefly, run, func(vm inventory.VM) bool { return vm.HostKey != "" }); found {
		vm = keyed
	}
	if running.Err() != nil {
		return
	}
	screen.Lock()
	defer screen.Unlock()
	a.report.Err.Note("Logging in while the first boot goes on. Its outcome follows the session.")
	for range maxLoginTries {
		began := time.Now()
		l.err = runSSH(l.session, vm)
		l.happened = !errors.Is(l.err, exitStatus(sshRefused)) || time.Since(began) > shortestSession
		if l.happened && l.temporary {
			run.SkipWaits()
		}
		if l.happened || running.Err() != nil {
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// latestVM waits until the run's one VM has an address and is good enough, and gives it as it was last told of.
func latestVM(ctx context.Context, run *apply.Run, suffices func(inventory.VM) bool) (vm inventory.VM, found bool) {
	for from, done := 0, false; !done && !found; {
		var events []apply.Event
		events, done = run.Events(ctx, from)
		from += len(events)
		for _, event := range events {
			if event.Kind == apply.AddressFound && suffices(*event.VM) {
				vm, found = *event.VM, true
			}
		}
	}
	return vm, found
}
