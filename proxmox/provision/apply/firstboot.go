package apply

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/cloudinit/bootlog"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

// firstBoot is what came of waiting for a guest.
type firstBoot struct {
	// err is why the guest is not known to be ready: it failed, it was not seen, or the wait was skipped.
	// It is nil for a guest that is ready, and for one whose readiness was not awaited.
	err        error
	addresses  []netip.Addr // that the guest told of
	hasNoAgent bool         // it could not be installed
}

func sourcesOfSpec(spec *model.VM, justStarted bool) bootSources {
	return bootSources{
		serial:      len(spec.SerialDevices) > 0 && spec.SerialDevices[0] == "socket",
		agent:       spec.Agent.Enabled,
		seeded:      spec.HasSeed(),
		justStarted: justStarted,
		hasBootMenu: justStarted && maySkipBootMenu(spec),
		commands:    cloudinit.Commands(spec),
		timeout:     guestTimeout(spec),
		extends:     !spec.Written("agent.timeout"),
	}
}

// followBoot shows a first boot until it ends, and puts what it learns in the outcome.
func (j *job) followBoot(sources bootSources) firstBoot {
	watch := j.newBootWatch(sources)
	if !watch.serial && !watch.agent {
		return firstBoot{err: errCannotSee}
	}
	j.outcome.Boot = inventory.Booting
	j.begin(StepFirstBoot, upTo(sources.timeout))
	j.announceAddress()
	result, err := watch.watch()
	boot := firstBoot{err: err, addresses: watch.seen, hasNoAgent: result.NoMirror}
	if err != nil {
		j.outcome.Boot = inventory.BootUnknown
		return boot
	}
	j.outcome.SetBootResult(result)
	j.outcome.BootReason = j.mask(j.outcome.BootReason)
	watch.warnOfGateway(result.DeadGateway)
	if result.NoMirror {
		j.warn("its package mirror could not be used, so it may lack the guest agent")
	}
	if result.Failed() {
		boot.err = watch.failure(result)
	} else {
		j.emit(Event{Kind: BootPhase, Text: string(inventory.BootReady)})
	}
	return boot
}

func (w *bootWatch) failure(result bootlog.Result) error {
	j := w.job
	message := "its first boot failed: " + result.Reason()
	if w.isBake {
		message = "its base could not be baked: " + result.Reason()
	}
	if number := result.FailedCommand(); number > 0 && number <= len(w.commands) {
		message += ": " + j.maskLine(w.command(number))
	}
	if w.hidesOutput {
		result.Output = nil
	}
	return &proxmox.Error{
		Kind:    proxmox.TaskFailed,
		Message: message,
		Log:     sliceutil.Map(result.Output, j.maskLine),
		Fix:     "the VM stays, with the whole output in /var/log/cloud-init-output.log; " + plan.RemakeAdvice(j.outcome.VM),
	}
}

// announceAddress tells readers where the guest is, if that is known.
func (j *job) announceAddress() {
	if address, known := j.outcome.Address(); known {
		j.emit(Event{Kind: AddressFound, Text: address.String(), VM: new(j.outcome.VM)})
	}
}

// notKnownReady is the error of work that needs a guest which was not seen to end its first boot.
func (j *job) notKnownReady(why error) error {
	failure := &proxmox.Error{Kind: proxmox.Declined, Message: "started, but not known to be ready: " + why.Error()}
	switch {
	case j.outcome.Boot == inventory.BootFailed:
		return why
	case j.run.starting.Err() != nil:
		return j.run.starting.Err()
	case errors.Is(why, context.Canceled):
		failure.Message = "started, but not known to be ready: the wait was skipped"
	case errors.Is(why, errCannotSee):
		failure.Fix = `give it serial_devices = ["socket"] and the login VM.Console, or a guest agent that may read files`
	default:
		failure.Kind = cmp.Or(proxmox.KindOf(why), failure.Kind)
		failure.Fix = "run it again to go on waiting; agent.timeout allows more time"
	}
	return failure
}

// bootRecord is what the marker keeps of the outcome's first boot.
func (j *job) bootRecord(mark *marker.Marker) marker.Boot {
	vm := j.outcome.VM
	record := marker.Boot{State: string(vm.Boot), Reason: vm.BootReason}
	if mark.Seed == "" { // in mode native, a new name or login gives the guest new host keys
		return record
	}
	record.HostKey = vm.HostKey
	// The address is kept only with the key, which tells whether it is still this guest's.
	if address, _ := vm.Address(); vm.HostKey != "" && !slices.Contains(mark.StaticAddresses(), address) {
		record.Address = address
	}
	return record
}

// awaitEarlierBoot follows the first boot of a finished VM that no run has seen end, and records the outcome.
// spec is nil where there is none.
func (j *job) awaitEarlierBoot(ctx context.Context, vm plan.ExpectedVM, spec *model.VM) error {
	g, err := j.host.readExpected(ctx, vm)
	if err != nil {
		return err
	}
	sources := bootSources{timeout: defaultGuestTimeout, extends: true}
	if spec != nil {
		sources = sourcesOfSpec(spec, false)
	}
	sources.serial = g.Config.HasConsole()
	sources.agent = g.Facts.Agent
	sources.seeded = g.Marker.Seed != ""
	sources.hidesOutput = diff.HadSecrets(g.Marker)
	boot := j.followBoot(sources)
	if j.outcome.Boot != inventory.BootUnknown {
		err = j.recordBoot(ctx, vm)
	}
	if boot.err != nil {
		return j.notKnownReady(boot.err)
	}
	return err
}

func (j *job) recordBoot(ctx context.Context, vm plan.ExpectedVM) error {
	return j.editMarker(ctx, vm, func(_ *inventory.Guest, mark *marker.Marker) error {
		mark.Boot = j.bootRecord(mark)
		return nil
	})
}

// awaitForOthers makes sure of a VM from an earlier run, when other items come after it.
func (j *job) awaitForOthers(ctx context.Context) error {
	vm := j.outcome.VM
	if j.item.Awaited && vm.BootPending && !vm.Unfinished && vm.Running() && j.item.Existing != nil {
		return j.awaitEarlierBoot(ctx, *j.item.Existing, j.item.Spec)
	}
	return nil
}
