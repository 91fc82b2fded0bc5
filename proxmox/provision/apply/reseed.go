package apply

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"pvefleet/cloudinit"
	"pvefleet/cloudinit/bootlog"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// reseed gives a VM new first-boot data. From before the VM is stopped until it runs again, its marker says that the
// work is unfinished, so that the next run does it again.
func (j *job) reseed(ctx context.Context, op *plan.ReseedOp) (err error) {
	n := j.newVM(op.Then.Diff.Spec, op.VM, op.Resources, []string{op.VM.Host})
	n.hasSecrets = diff.HadSecrets(op.Then.Diff.Marker)
	j.maskSecrets(op.Then.Resources)
	defer n.removeOwnSeedAfterFailure()
	_, err = j.fetchImages(ctx, op.Then.Images) // while the VM still runs
	if err == nil && op.SeedSlot != "" {
		n.update = &op.Update
		n.imports[op.SeedSlot], err = n.uploadSeed(ctx)
	}
	switch {
	case err != nil:
		return err
	case !op.Record.WasRunning:
		return n.reseed(ctx, op)
	default:
		return j.inRebootTurn(op.RebootGroup, func() error { return n.reseed(ctx, op) })
	}
}

func (n *newVM) reseed(ctx context.Context, op *plan.ReseedOp) error {
	j := n.job
	if err := n.exchangeFirstBootData(ctx, op); err != nil {
		return err
	}
	if err := n.startRemovingSeeds(ctx)(); err != nil {
		return err
	}
	if _, err := j.resizeAttached(ctx, n.vm, n.seedResizes); err != nil {
		return err
	}
	if err := j.deleteUnused(ctx, n.vm, op.Deletes); err != nil {
		return err
	}
	if err := j.attach(ctx, attach.BeforeStart, n.vm, n.spec, op.Attachments); err != nil {
		return err
	}
	j.outcome.Status = n.vm.Status
	if err := j.update(ctx, &op.Then); err != nil {
		return err
	}
	if op.Start && !j.outcome.Running() {
		if err := j.startAfterWrite(ctx, n.vm, n.spec.Timeouts.Start); err != nil {
			return err
		}
	}
	if err := n.markReseeded(ctx, op.Start); err != nil {
		return err
	}
	if err := j.attach(ctx, attach.AfterStart, n.vm, n.spec, op.Attachments); err != nil {
		return err
	}
	if !op.Start || j.run.options.NoWait {
		return nil
	}
	if op.SeedSlot == "" {
		return n.awaitRepeatedFirstBoot(ctx)
	}
	return n.awaitUpdate(op.Update)
}

func (n *newVM) exchangeFirstBootData(ctx context.Context, op *plan.ReseedOp) error {
	j := n.job
	isOldSeed := func(g *inventory.Guest) bool {
		return slices.Contains(op.Record.OldSeeds, vmconfig.VolumeOf(g.Config[op.SeedSlot]))
	}
	err := j.editMarker(ctx, n.vm, func(g *inventory.Guest, mark *marker.Marker) error {
		if op.SeedSlot != "" && !isOldSeed(g) {
			return proxmox.Decline("plan again", "%s is left alone: its %s has changed since the plan", g, op.SeedSlot)
		}
		mark.Reseed = op.Record
		recordForUndo(mark.Previous, g, op.Set)
		return nil
	})
	if err != nil {
		return err
	}
	verify := j.host.verifier(n.vm)
	if err := j.stopForExchange(ctx, n.vm.Ref, plan.ShutdownTimeout(n.spec), verify); err != nil {
		return err
	}
	n.vm.Status = "stopped"
	j.begin(StepConfigure, "first-boot data")
	err = j.editConfig(ctx, n.vm, func(g *inventory.Guest) (proxmox.Params, error) {
		params := proxmox.Params{}
		maps.Copy(params, op.Set)
		if op.SeedSlot != "" && isOldSeed(g) { // else a write whose reply was lost has made the new one
			params[op.SeedSlot] = vmconfig.WithImport(op.SeedDrive, n.imports[op.SeedSlot])
		}
		return params, nil
	})
	if err != nil {
		return err
	}
	return j.editMarker(ctx, n.vm, func(_ *inventory.Guest, mark *marker.Marker) error {
		*mark = *diff.Reseeded(n.spec, mark, op.Record)
		if op.SeedSlot == "" {
			mark.Boot = marker.Boot{State: string(inventory.BootUnknown)} // it will have new host keys
		}
		return nil
	})
}

// recordForUndo lets the undo of a rebuild set back Proxmox's cloud-init fields that change after it.
func recordForUndo(previous *marker.Previous, g *inventory.Guest, set proxmox.Params) {
	if previous == nil {
		return
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(set)), strings.Split(set["delete"], ",")) {
		if _, recorded := previous.Config[name]; !recorded && !slices.Contains([]string{"", "delete", "cipassword"}, name) {
			previous.Config[name] = g.Config[name]
		}
	}
}

func (n *newVM) markReseeded(ctx context.Context, started bool) error {
	j := n.job
	return j.editMarker(ctx, n.vm, func(g *inventory.Guest, mark *marker.Marker) error {
		record := &mark.Reseed
		record.Unfinished = false
		record.OldSeeds = sliceutil.Filter(record.OldSeeds, func(volume string) bool {
			_, unused := plan.UnusedEntryOf(g, volume)
			return unused
		})
		if started {
			record.Changed, record.AddedKeys = nil, ""
		}
		j.outcome.SetMarker(mark)
		j.outcome.IPv4, j.outcome.IPv6 = nil, nil
		j.outcome.AddAddresses(mark.StaticAddresses())
		return nil
	})
}

// awaitUpdate follows the boot until the guest says that it has taken the update.
func (n *newVM) awaitUpdate(update cloudinit.Update) error {
	j := n.job
	sources := n.bootSources(true)
	sources.seeded = false      // no login prompt repeats this outcome
	sources.agent = false       // it would tell of the first boot
	sources.hasBootMenu = false // the user may have changed what this guest boots
	watch := j.newBootWatch(sources)
	watch.reader = bootlog.NewReader(update.Revision)
	j.begin(StepGuestUpdate, upTo(sources.timeout))
	result, err := watch.watch()
	switch {
	case result.Failed():
		return proxmox.Decline("/var/log/cloud-init-output.log in the guest says why; it tries again at each boot",
			"the guest could not change its %s", textutil.List(result.Errors))
	case proxmox.KindOf(err) == proxmox.TaskTimeout:
		return proxmox.Decline("`pvefleet doctor "+j.outcome.Name+"` looks at it",
			"the guest was not seen to take the change")
	case errors.Is(err, errCannotSee) && n.spec.Agent.Enabled && !n.spec.Partial:
		j.warn("only its serial console could tell whether the guest took the change")
		return j.awaitReturn(n.spec)
	case errors.Is(err, errCannotSee), errors.Is(err, context.Canceled):
		j.warn("it was started again, but the guest was not seen to take the change")
		return j.run.starting.Err()
	default:
		return err
	}
}

func (n *newVM) awaitRepeatedFirstBoot(ctx context.Context) error {
	err := n.job.awaitEarlierBoot(ctx, n.vm, n.spec)
	if err != nil && n.job.outcome.Boot == inventory.BootUnknown {
		n.job.warn("%v", err)
		return n.job.run.starting.Err()
	}
	return cmp.Or(err, ctx.Err())
}
