package apply

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/attach"
	"pvefleet/proxmox/provision/plan"
)

// destroy deletes a VM, and any seed that its unfinished creation left.
func (j *job) destroy(ctx context.Context, op *plan.DestroyOp) error {
	if op.SeedPrefix != "" {
		if err := j.removeSeeds(ctx, j.host, op.SeedPrefix, op.VM.Ref.Node); err != nil {
			j.warn("its cloud-init upload may still be there: %v", err)
		}
	}
	err := j.deleteVM(ctx, op)
	if err == nil {
		j.outcome.Status, j.outcome.IPv4, j.outcome.IPv6 = "", nil, nil
	}
	return err
}

// deletion is the removal of one VM and its volumes.
type deletion struct {
	job  *job
	host *host // that of the VM, which for a replacement need not be the job's
	op   *plan.DestroyOp
	last *inventory.Guest // the VM as it was last read
}

// maxDeleteTries is how often a VM's volumes are deleted. Proxmox itself waits 10 s for the storage each time.
const maxDeleteTries = 3

// deleteVM stops and deletes a VM. It succeeds only once its volumes are gone too.
func (j *job) deleteVM(ctx context.Context, op *plan.DestroyOp) error {
	d := &deletion{job: j, host: j.run.hosts[op.VM.Host], op: op}
	defer j.run.runner.Reader.Invalidate(op.VM.Host, op.VM.Ref.VMID)
	left, err := d.stopAndDelete(ctx)
	pauses := j.newBackoff()
	for try := 1; err == nil && len(left) > 0; try++ {
		names := strings.Join(left, ", ")
		j.outcome.Status = "stopped"
		if err := d.holdVolumes(left); err != nil {
			return proxmox.Decline("on the node, remove each with: pvesm free VOLUME",
				"the VM is deleted, but Proxmox could not delete %s, and no later run can: %v", names, err)
		}
		if try == maxDeleteTries || !pauses.wait(ctx) {
			return proxmox.Decline("once the storage is free again, the same command removes them",
				"Proxmox could not delete %s; an empty VM %d holds them", names, op.VM.Ref.VMID)
		}
		j.log("trying again to delete " + names)
		left, err = d.delete(ctx)
	}
	if err == nil {
		d.host.newGuests.setOwn(op.VM.Ref.VMID, false)
		d.removeHAGroup(ctx)
	}
	return err
}

// removeHAGroup only warns of a failure: the VM is gone, and an empty group has no effect.
func (d *deletion) removeHAGroup(ctx context.Context) {
	group := d.op.HAGroup
	if group == "" {
		return
	}
	remove := func() error { return attach.RemoveHAGroupIfUnused(ctx, d.host.client, group) }
	err := d.job.write(ctx, write{host: d.host, ref: d.op.VM.Ref, send: func(ctx context.Context) (proxmox.UPID, error) {
		return "", d.job.editSharedLists(ctx, d.host, remove)
	}})
	if err != nil {
		d.job.warn("the HA group %s may be left empty: %v", group, err)
	}
}

// verify reads the VM again. It fails if the VM has another owner, or if more would be lost than the plan named.
// The cluster's lists may be from any read of this run that began after since.
func (d *deletion) verify(ctx context.Context, since time.Time) error {
	// The config is read last, so that as little as possible can happen between that and the deletion.
	h, vm := d.host, d.op.VM
	dependents, dependentsErr := h.lookup.Dependents(ctx, h.Host, vm.Ref, d.op.Options.Unreferenced, since)
	g, err := h.readExpected(ctx, vm)
	switch {
	case err != nil:
		return err
	case dependentsErr != nil:
		return dependentsErr
	}
	d.last = g
	return d.op.Check(g, dependents)
}

// stopCheckAge is how old the cluster's lists may be when a VM is stopped, so that VMs which are stopped together
// share them. The deletion reads them anew.
const stopCheckAge = time.Second

// stopAndDelete returns the volumes that Proxmox failed to free.
func (d *deletion) stopAndDelete(ctx context.Context) (left []string, err error) {
	if !d.op.VM.Running() {
		left, err = d.delete(ctx)
		if !proxmox.Is(err, proxmox.StillRunning) { // it may have been started since the plan
			return left, err
		}
	}
	action := plan.Shutdown
	if d.op.Options.Stop {
		action = plan.Stop
	}
	timeout := time.Duration(d.op.Options.Seconds) * time.Second
	since := time.Now().Add(-stopCheckAge)
	verify := func(ctx context.Context) error {
		err := d.verify(ctx, since)
		since = time.Now() // another try must not be given the same failed read
		return err
	}
	if err := d.job.setPower(ctx, d.host, d.op.VM.Ref, action, timeout, verify); err != nil {
		if d.isGone(ctx) {
			return nil, nil
		}
		return nil, err
	}
	return d.delete(ctx)
}

// delete deletes the stopped VM, and returns the volumes that Proxmox failed to free. Its task succeeds all the
// same, and names them only in its log.
func (d *deletion) delete(ctx context.Context) (left []string, err error) {
	d.job.begin(StepDestroy, "")
	if slices.ContainsFunc(d.op.Deletes, func(loss plan.Loss) bool { return loss.Kind == plan.LostBackupJob }) {
		defer d.job.holdOffListEdits(ctx, d.host)()
	}
	logUnseen := false
	err = d.job.write(ctx, write{
		host: d.host, ref: d.op.VM.Ref,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			if err := d.verify(ctx, time.Now()); err != nil {
				return "", err
			}
			return d.host.client.Destroy(ctx, d.op.VM.Ref, d.op.Options.Purge, d.op.Options.Unreferenced)
		},
		tookEffect: func(ctx context.Context) bool {
			logUnseen = d.isGone(ctx)
			return logUnseen
		},
		onLine: func(line string) {
			if volume, found := proxmox.UndeletedVolume(line); found {
				left = sliceutil.AppendUnique(left, volume)
			}
		},
	})
	if err == nil && logUnseen && d.last != nil {
		return d.findLeftVolumes(ctx), nil
	}
	return left, err
}

func (d *deletion) isGone(ctx context.Context) bool {
	now := d.host.read(ctx, d.op.VM.Ref)
	if now.Err == nil { // the id may have a new holder already
		return now.BeingCreated() || now.Marker != nil && now.Marker.Instance != d.op.VM.Instance
	}
	return inventory.IsGone(ctx, d.host.client, d.op.VM.Ref.VMID)
}

// findLeftVolumes looks in the storages, for when the task's log was not seen.
func (d *deletion) findLeftVolumes(ctx context.Context) (left []string) {
	ref := d.op.VM.Ref
	var storages []string
	for _, loss := range d.op.Deletes {
		if loss.Kind == plan.LostVolume {
			storages = sliceutil.AppendUnique(storages, proxmox.StorageOf(loss.Name))
		}
	}
	for _, storage := range storages {
		volumes, err := d.host.client.VolumesOf(ctx, ref.Node, storage, ref.VMID)
		if err != nil {
			d.job.warn("cannot tell whether its disks on %s are gone: %v", storage, err)
		}
		for _, volume := range volumes {
			if slices.ContainsFunc(d.op.Deletes, plan.Loss{Kind: plan.LostVolume, Name: volume.ID}.Is) {
				left = append(left, volume.ID)
			}
		}
	}
	if len(left) > 0 && !inventory.IsGone(ctx, d.host.client, ref.VMID) {
		return nil // the next holder of the id has volumes of the same names
	}
	return left
}

// holdVolumes makes an empty VM under the old id, with the old marker and the volumes as unused disks. Deleting a
// volume by itself takes a privilege that would cover everyone's disks, and a later run needs a marker to find them.
func (d *deletion) holdVolumes(volumes []string) error {
	h, ref := d.host, d.op.VM.Ref
	mark := d.last.Marker.Copy()
	mark.Deleted, mark.Done = true, true
	mark.Disks, mark.Seed, mark.FirstBoot = nil, "", nil
	params := proxmox.Params{
		"name":        mark.Name,
		"description": mark.Describe("This holds the disks of a deleted VM, which Proxmox could not free."),
	}
	for i, volume := range volumes {
		params["unused"+strconv.Itoa(i)] = volume
	}
	if d.op.VM.Pool != "" {
		params["pool"] = d.op.VM.Pool
	}
	ctx, cancel := d.job.cleanUpContext()
	defer cancel()
	err := d.job.write(ctx, write{
		host: h, ref: ref, quiet: true,
		send:       func(ctx context.Context) (proxmox.UPID, error) { return h.client.Create(ctx, ref, params) },
		tookEffect: func(ctx context.Context) bool { return h.verify(ctx, d.op.VM) == nil },
	})
	if err == nil {
		// Not every login may tag a VM as it is made. Without the tag, a plan still finds the VM by its name.
		_ = h.client.SetConfig(ctx, ref, proxmox.Params{"tags": model.IndexTag})
	}
	return err
}
