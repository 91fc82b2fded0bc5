package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/vmconfig"
)

// baking is the making of one baked base. The base is a VM like any other until its first boot has ended well. Then
// it is shut down, loses all but its disk, and becomes a template. Only the very last write marks it as done, so
// whatever a killed run leaves is never used.
type baking struct {
	*newVM        // the VM that is baked in, with a job of its own
	lender *newVM // the VM whose network it has
	bake   *plan.Bake
	marker marker.Marker
}

// helperJob returns a job for work on a base. What it reports shows as part of this job's bake step.
func (j *job) helperJob() *job {
	return &job{
		run: j.run, index: j.index, item: j.item, host: j.host, masks: j.masks, workingStorage: j.workingStorage, parent: j,
	}
}

// relay passes on an event of a helper job. The base's address and progress are not the VM's.
func (j *job) relay(event Event) {
	switch event.Kind {
	case AddressFound, Progressed:
		return
	case StepBegan:
		event.Text = strings.TrimSpace(string(event.Step) + " " + event.Text)
		event.Step = StepBake
	}
	j.emit(event)
}

func (n *newVM) bakeBase(ctx context.Context, bake *plan.Bake, image fetchedImage) (proxmox.Ref, error) {
	b := n.newBaking(bake, image)
	defer b.removeOwnSeedAfterFailure()
	err := b.createVM(ctx)
	if err == nil {
		err = b.bakeVM(ctx)
	}
	if err != nil && b.vm.Ref.VMID != 0 {
		b.discard()
	}
	return b.vm.Ref, err
}

func (n *newVM) newBaking(bake *plan.Bake, image fetchedImage) *baking {
	spec := specOfBake(n.spec, bake)
	slot, size := spec.Disk.Slot.String(), max(bake.Size, image.size)
	mark := marker.Marker{
		Instance: marker.NewInstance(), Made: marker.Imported, Source: spec.Image.DisplayName(),
		Base: image.volume, BaseStamp: bake.Image.Stamp, Bake: bake.Record,
		Disks: []marker.Disk{{Slot: slot, Size: size}}, Seed: spec.CloudInit.Slot.String(),
		Addresses: diff.StaticAddresses(spec), Destroy: marker.Destroy{Stop: true, Purge: true},
	}
	mark.Name = inventory.BasePrefix + marker.Digest("", mark.Instance)
	mark.Bake.Run, mark.Bake.SeedPrefix = marker.NewSession(), n.seedPrefix()
	if lender := bake.Lender; lender != nil && (lender.Running() || n.job.stoppedForBake != nil) {
		mark.Bake.StoppedVM = lender.Instance
	}
	vm := &newVM{
		job: n.job.helperJob(), spec: spec, resources: n.resources, imports: map[string]string{slot: image.volume},
		recipe: &bake.Recipe,
		vm: plan.ExpectedVM{
			Host: spec.Host, Ref: proxmox.Ref{Node: spec.Node}, Instance: mark.Instance, Status: "stopped", Pool: spec.Pool,
		},
	}
	if size > image.size {
		vm.resizes = []diff.Resize{{Slot: slot, Size: size}}
	}
	return &baking{newVM: vm, lender: n, bake: bake, marker: mark}
}

// specOfBake is the VM's spec with what the run needs to follow the bake, and nothing that only one VM can have.
func specOfBake(lender *model.VM, bake *plan.Bake) *model.VM {
	spec := lender.Copy()
	spec.Disk = model.Disk{
		Slot: spec.Disk.Slot, Storage: spec.Disk.Storage, Format: spec.Disk.Format, Backup: true, Replicate: true,
		Discard: true, // so that the storage forgets what the clean-up deletes
	}
	spec.ExtraDisks, spec.CDROM, spec.ExtraCDROMs, spec.BootOrder = nil, nil, nil, nil
	spec.CloudInit.Storage, spec.CloudInit.Format = spec.Disk.Storage, spec.Disk.Format
	spec.SerialDevices = []string{"socket"}
	spec.Template = false
	for _, nic := range spec.NICs() {
		if bake.NewMACs {
			nic.MAC = model.RandomMAC(nic.MAC[:len("BC:24:11")])
		}
	}
	return spec
}

// bakeParameters are those of the VM's own that a bake gets, besides its disks and NICs.
var bakeParameters = []string{
	"agent", "arch", "bios", "boot", "cores", "cpu", "efidisk0", "machine", "memory", "ostype", "scsihw", "serial0",
	"sockets",
}

func (b *baking) createVM(ctx context.Context) (err error) {
	j, spec := b.job, b.spec
	if b.imports[b.marker.Seed], err = b.uploadSeed(ctx); err != nil {
		return err
	}
	params, err := vmconfig.Create(spec, b.imports)
	if err != nil {
		return err
	}
	maps.DeleteFunc(params, func(name, _ string) bool {
		return !slices.Contains(bakeParameters, name) && b.imports[name] == "" && !strings.HasPrefix(name, "net")
	})
	// A guest that booted again would get a new identity after its clean-up, so a reboot stops it.
	params["reboot"] = "0"
	return j.limits().copies.Do(ctx, func() (err error) {
		j.begin(StepCreate, "")
		b.marker.Bake.Time = time.Now().UTC()
		b.vm.Ref, err = b.claimBase(ctx, &b.marker, "A base that pvefleet is baking.", params, b.bake.TagAfterCreate)
		return err
	})
}

func (b *baking) bakeVM(ctx context.Context) error {
	j := b.job
	j.outcome.VM = inventory.VM{
		Name: b.marker.Name, Host: b.vm.Host, Node: b.vm.Ref.Node, VMID: b.vm.Ref.VMID, Pool: b.vm.Pool,
		Instance: b.vm.Instance,
	}
	stopRenewing := b.keepRenewing(ctx)
	defer stopRenewing()
	upload := *b.upload
	b.upload = nil
	if err := b.removeOwnSeed(upload); err != nil {
		return fmt.Errorf("the cloud-init upload of its base may still be in storage: %w", err)
	}
	for _, resize := range slices.Concat(b.resizes, b.seedResizes) {
		if err := j.resize(ctx, b.vm, resize); err != nil {
			return err
		}
	}
	if err := b.yieldToOtherRun(ctx); err != nil {
		return err
	}
	if err := j.run.starting.Err(); err != nil { // nobody would wait for the boot
		return err
	}
	if err := b.stopLender(ctx); err != nil {
		return err
	}
	if err := b.bootOnce(ctx); err != nil {
		return err
	}
	if err := b.makeTemplate(ctx); err != nil {
		return err
	}
	stopRenewing()
	return b.markFinished(ctx)
}

// keepRenewing shows other runs that this one is alive, until the result is called.
func (b *baking) keepRenewing(ctx context.Context) (stop func()) {
	renew := b.job.configEdit(b.vm, func(_ context.Context, g *inventory.Guest) (proxmox.Params, error) {
		mark := g.Marker.Copy()
		mark.Bake.Time = time.Now().UTC()
		return markerParams(g, mark, g.Description), nil
	})
	pauses, cancel := context.WithCancel(ctx)
	wait := parallel.Start(func() error {
		for parallel.Sleep(pauses, b.job.run.runner.Timeouts.OtherRun/3) == nil {
			_ = b.job.attempt(ctx, renew) // a task may hold the VM's lock, and the next one comes soon
		}
		return nil
	})
	return func() {
		cancel()
		_ = wait()
	}
}

// bootOnce starts the guest, follows it until it has cleaned itself up, and shuts it down.
func (b *baking) bootOnce(ctx context.Context) error {
	j, spec := b.job, b.spec
	if err := j.startAfterWrite(ctx, b.vm, spec.Timeouts.Start); err != nil {
		return err
	}
	sources := sourcesOfSpec(spec, true)
	sources.commands, sources.isBake = spec.Bake.RunCmd, true
	switch err := j.followBoot(sources).err; {
	case err == nil:
		return j.power(ctx, b.vm, plan.Shutdown, manualPowerTimeout)
	case errors.Is(err, errCannotSee):
		return withAdvice(fmt.Errorf("the baking of its base cannot be followed: %w", err), "give the login VM.Console")
	case j.outcome.Boot == inventory.BootFailed:
		return withAdvice(err, "nothing is kept of the bake; correct the spec or the network, and run it again")
	default:
		return withAdvice(fmt.Errorf("its base could not be baked: %w", err),
			"bake.runcmd must not reboot or power off, and agent.timeout allows each step more time")
	}
}

// makeTemplate leaves the VM nothing but its disk, as a plain base has, and converts it.
func (b *baking) makeTemplate(ctx context.Context) error {
	j := b.job
	j.begin(StepTemplate, "")
	err := j.editConfig(ctx, b.vm, func(g *inventory.Guest) (proxmox.Params, error) {
		params := deleteParams(sliceutil.Filter(slices.Sorted(maps.Keys(g.Config)), func(name string) bool {
			isGiven := slices.Contains(bakeParameters, name) || strings.HasPrefix(name, "net") || name == "reboot"
			return name == b.marker.Seed || isGiven && name != "boot"
		}))
		if params != nil {
			params["force"], params["boot"] = "1", "order="+b.marker.Disks[0].Slot
		}
		return params, nil
	})
	if err != nil {
		return err
	}
	return j.makeTemplate(ctx, b.vm.Ref)
}

// markFinished lets runs use the base.
func (b *baking) markFinished(ctx context.Context) error {
	description := fmt.Sprintf("A base that pvefleet baked from %s. Remove it with: pvefleet images remove %s",
		path.Base(b.marker.Base), b.marker.Name)
	mark := b.marker
	mark.Done, mark.Seed, mark.Addresses, mark.Bake = true, "", nil, b.bake.Record
	mark.Bake.Time = time.Now().UTC().Truncate(time.Second)
	return b.job.editConfig(ctx, b.vm, func(g *inventory.Guest) (proxmox.Params, error) {
		if volumes := vmconfig.Volumes(g.Config); len(volumes) > 1 { // the seed has the commands' text
			return nil, proxmox.Decline("run it again", "Proxmox did not delete all drives of the bake but its disk")
		}
		return proxmox.Params{"description": mark.Describe(description)}, nil
	})
}

// discard deletes the VM of a bake that did not succeed.
func (b *baking) discard() {
	j := b.job
	ctx, cancel := j.parent.recoveryContext()
	defer cancel()
	err := b.deleteVM(ctx)
	if err == nil {
		return
	}
	j.warn("VM %d, in which its base was being baked, stays until the next bake removes it: %v", b.vm.Ref.VMID, err)
	if j.parent.stoppedForBake == nil {
		return
	}
	if now, _ := j.host.client.Status(ctx, b.vm.Ref); now.Status != "stopped" {
		j.parent.stoppedForBake = nil
		j.warn("it was shut down for the bake, and stays off while VM %d may have its address; "+
			"the same command again deletes that VM and starts it", b.vm.Ref.VMID)
	}
}

// deleteVM leaves alone whatever else has the id by now, and a base whose last write did arrive.
func (b *baking) deleteVM(ctx context.Context) error {
	h, vm := b.job.host, b.vm
	if g, err := h.readBake(ctx, vm); err == nil && (g == nil || !g.IsUnfinishedBake()) { // the deletion reports an error
		return nil
	}
	status, _ := h.client.Status(ctx, vm.Ref) // the deletion also copes with one that it did not know to run
	vm.Status = status.Status
	return b.job.deleteOwnVM(ctx, vm)
}
