package apply

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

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
	n := j.newVM(op.Diff.Spec, op.VM, op.Resources, []string{op.VM.Host})
	defer n.removeOwnSeedAfterFailure()
	n.imports, err = j.fetchImages(ctx, op.Images)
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
	done, err := j.configure(ctx, plannedConfiguration(n.vm, &op.Diff, n.imports, n.resources))
	if err != nil {
		return err
	}
	if _, err := j.resizeAttached(ctx, n.vm, slices.Concat(done.Resizes, n.seedResizes)); err != nil {
		return err
	}
	if err := j.deleteUnused(ctx, n.vm, op.Deletes); err != nil {
		return err
	}
	if err := j.attach(ctx, attach.BeforeStart, n.vm, n.spec, op.Attachments); err != nil {
		return err
	}
	starts := n.spec.Started && (op.Record.WasRunning || op.Diff.Power == diff.PowerOn)
	if starts {
		if err := j.startAfterWrite(ctx, n.vm, n.spec.Timeouts.Start); err != nil {
			return err
		}
	}
	if err := n.markReseeded(ctx, starts); err != nil {
		return err
	}
	if err := j.attach(ctx, attach.AfterStart, n.vm, n.spec, op.Attachments); err != nil {
		return err
	}
	if !starts || j.run.options.NoWait {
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
		return nil
	})
	if err != nil {
		return err
	}
	verify := func(ctx context.Context) error { return j.host.verify(ctx, n.vm) }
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
		*mark = *diff.Reseeded(n.spec, mark, op.Changed)
		if op.SeedSlot == "" {
			mark.Boot = marker.Boot{State: string(inventory.BootUnknown)} // it will have new host keys
		}
		return nil
	})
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
			record.Changed = nil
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
	sources := sourcesOfSpec(n.spec, true)
	sources.seeded = false // no login prompt repeats this outcome
	watch := j.newBootWatch(sources)
	watch.reader = bootlog.NewReader(update.Revision)
	j.begin(StepGuestUpdate, upTo(sources.timeout))
	result, err := watch.watch()
	switch {
	case result.Failed():
		return proxmox.Decline("/var/log/cloud-init-output.log in the guest says why; it tries again at each boot",
			"the guest could not change its %s", textutil.List(result.Errors))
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
