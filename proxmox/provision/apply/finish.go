package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

// newVM is one of our VMs on its way to being finished, whether this run makes it or an earlier one began to.
type newVM struct {
	job          *job
	vm           plan.ExpectedVM
	spec         *model.VM
	resources    plan.Resources
	allowedHosts []*host // where earlier runs may have uploaded a seed for it

	imports     map[string]string // the volume that each slot is copied from
	resizes     []diff.Resize
	seedResizes []diff.Resize     // for a seed that was uploaded without its padding
	isTemplate  bool              // an earlier run has converted it
	hasSecrets  bool              // an earlier run has given its guest some
	upload      *inventory.File   // its seed, until that is removed
	oldDisks    []plan.Loss       // of a VM that is being rebuilt
	update      *cloudinit.Update // for the seed of a VM that has had one
	recipe      *cloudinit.Recipe // for the seed of a VM in which a base is baked
	mayStart    func() error      // looks for a duplicate
}

func (j *job) newVM(spec *model.VM, vm plan.ExpectedVM, resources plan.Resources, allowedHosts []string) *newVM {
	j.maskSecrets(resources)
	n := &newVM{
		job: j, vm: vm, spec: spec, resources: resources,
		imports: map[string]string{}, mayStart: func() error { return nil },
	}
	for _, name := range allowedHosts {
		h := j.run.hosts[name]
		n.allowedHosts = append(n.allowedHosts, h)
		if spec.HasSeed() && !h.listingUploads.Swap(true) {
			go j.run.uploadsOn(h) // started now, so that the first boot does not wait for it
		}
	}
	return n
}

// finish goes on with a VM that an earlier run left half made.
func (j *job) finish(ctx context.Context, op *plan.FinishOp) (err error) {
	n := j.newVM(op.Diff.Spec, op.VM, op.Resources, []string{op.VM.Host})
	n.isTemplate, n.oldDisks = op.IsTemplate, op.OldDisks
	n.hasSecrets = diff.HadSecrets(op.Diff.Marker)
	defer n.removeOwnSeedAfterFailure()
	n.imports, err = j.fetchImages(ctx, op.Images)
	if err != nil {
		return err
	}
	if op.ConfigureClone {
		err = n.configureClone(ctx, op)
	} else {
		var done diff.Diff
		done, err = j.configure(ctx, plannedConfiguration(op.VM, &op.Diff, n.imports, op.Resources))
		n.resizes = done.Resizes
	}
	if err != nil {
		return err
	}
	return n.finish(ctx)
}

// finish takes the VM to its first boot, and then marks it as done. Every step can be repeated.
func (n *newVM) finish(ctx context.Context) error {
	j, spec := n.job, n.spec
	startsIt := !j.outcome.Running()
	seedsRemoved := n.startRemovingSeeds(ctx)
	if err := cmp.Or(n.boot(ctx), seedsRemoved()); err != nil {
		return err
	}
	j.release()
	hasFollowUp := spec.Started &&
		(j.item.Awaited || spec.Agent.WaitForCloudInit || spec.RebootAfterCreate || len(spec.Playbooks) > 0)
	needsReady := hasFollowUp && cloudinit.Expected(spec)
	// The VM stays unfinished meanwhile, so that the next run does the rest if this one is killed.
	replacesSystem := j.outcome.HasOldDisks && spec.Started && cloudinit.Expected(spec) && !j.run.options.NoWait
	boot := n.awaitFirstBoot(needsReady || replacesSystem, startsIt)
	if boot.err != nil && (needsReady || replacesSystem && !errors.Is(boot.err, errCannotSee)) {
		return n.leaveUnfinished(ctx, boot.err)
	}
	if len(n.oldDisks) > 0 && j.outcome.Boot != inventory.BootReady {
		n.oldDisks = nil
		j.warn("its old disks stay, since it is not known to be ready; `pvefleet rebuild %s --finish` deletes them",
			j.outcome.Name)
	}

	if hasFollowUp {
		if err := n.followUp(ctx, boot); err != nil {
			return err
		}
		return n.markDone(ctx)
	}
	if err := n.markDone(ctx); err != nil {
		return err
	}
	if j.outcome.Boot == inventory.BootFailed {
		return boot.err
	}
	if boot.err != nil && !errors.Is(boot.err, errCannotSee) {
		j.warnOfWait(boot.err, "started, but not known to be ready")
	}
	return j.awaitAddress(spec, boot)
}

// awaitFirstBoot follows the guest if that is needed, or is the default of its mode.
func (n *newVM) awaitFirstBoot(needed, justStarted bool) firstBoot {
	j, spec := n.job, n.spec
	if spec.Template {
		j.outcome.Boot = ""
		return firstBoot{}
	}
	j.outcome.Boot, j.outcome.BootReason = inventory.BootUnknown, ""
	j.outcome.BootPending = cloudinit.Expected(spec)
	byDefault := spec.Started && spec.CloudInit.Mode == model.ModeBuiltin && !j.run.options.NoWait
	if !needed && !byDefault {
		return firstBoot{}
	}
	return j.followBoot(n.bootSources(justStarted))
}

// bootSources say how the guest can be watched. They hide the output of one whose secrets this run has not read.
func (n *newVM) bootSources(justStarted bool) bootSources {
	sources := sourcesOfSpec(n.spec, justStarted)
	sources.hidesOutput = n.hasSecrets && len(n.resources.Secrets) == 0
	// A serial port that is only the spec's default is not added to a VM that exists, and may never answer.
	if j := n.job; j.item.Action != plan.Create && !n.spec.Written("serial_devices") {
		if g, err := j.host.readExpected(j.run.waiting, n.vm); err == nil {
			sources.serial = g.Config.HasConsole()
		}
	}
	return sources
}

// leaveUnfinished is for a guest that is not known to be ready, although something needs that.
func (n *newVM) leaveUnfinished(ctx context.Context, why error) error {
	j := n.job
	j.outcome.Unfinished = true
	if j.outcome.Boot != inventory.BootFailed {
		return j.notKnownReady(why)
	}
	if err := j.recordBoot(ctx, n.vm); err != nil {
		j.warn("the failure could not be noted on the VM: %v", err)
	}
	return why
}

func (n *newVM) boot(ctx context.Context) error {
	j := n.job
	for _, resize := range slices.Concat(n.resizes, n.seedResizes) {
		if err := j.resize(ctx, n.vm, resize); err != nil {
			return err
		}
	}
	if err := n.mayStart(); err != nil {
		return err
	}
	if err := j.attach(ctx, attach.BeforeStart, n.vm, n.spec, n.resources.Attachments); err != nil {
		return err
	}
	switch {
	case n.spec.Template && !n.isTemplate:
		j.begin(StepTemplate, "")
		return j.makeTemplate(ctx, n.vm.Ref)
	case n.spec.Started && !j.outcome.Running():
		err := j.startAfterWrite(ctx, n.vm, n.spec.Timeouts.Start)
		n.vm.Ref.Node = j.outcome.Node // high availability may have started it elsewhere
		return err
	default:
		return nil
	}
}

// followUp does what must come after the first boot: a reboot, and playbooks.
func (n *newVM) followUp(ctx context.Context, boot firstBoot) error {
	j, spec := n.job, n.spec
	if err := cmp.Or(j.awaitAddress(spec, boot), j.run.starting.Err()); err != nil {
		return err
	}
	if spec.RebootAfterCreate {
		if err := j.power(ctx, n.vm, plan.Reboot, spec.Timeouts.Reboot); err != nil {
			return err
		}
	}
	if len(spec.Playbooks) == 0 {
		return nil
	}
	if j.run.options.Playbooks == nil {
		j.warn("its playbooks were not run: a simulated guest has no SSH")
		return nil
	}
	j.begin(StepPlaybooks, "waiting for SSH")
	limited, cancel := context.WithTimeout(j.run.starting, guestTimeout(spec))
	defer cancel()
	vm, err := j.run.runner.AwaitSSH(limited, j.outcome.VM)
	if err != nil {
		return cmp.Or(j.run.starting.Err(), err)
	}
	j.outcome.VM = vm
	j.begin(StepPlaybooks, "")
	return j.run.options.Playbooks(ctx, vm, spec.Playbooks, j.log)
}

// markDone says in the marker that the VM is finished. Protection comes only now, since it would block cleaning up.
func (n *newVM) markDone(ctx context.Context) error {
	if err := n.job.attach(ctx, attach.AfterStart, n.vm, n.spec, n.resources.Attachments); err != nil {
		return err
	}
	if err := n.job.deleteUnused(ctx, n.vm, n.oldDisks); err != nil {
		return err
	}
	err := n.job.editConfig(ctx, n.vm, func(g *inventory.Guest) (proxmox.Params, error) {
		if g.Marker.Done {
			return nil, nil
		}
		mark := g.Marker.Copy()
		mark.Done = true
		n.job.forgetDeletedSystem(g, mark)
		if !n.spec.Template && cloudinit.Expected(n.spec) {
			mark.Boot = n.job.bootRecord(mark)
		}
		params := markerParams(g, mark, g.Description)
		if n.spec.Protection {
			params["protection"] = "1"
		}
		return params, nil
	})
	n.job.outcome.Unfinished = err != nil
	return err
}
