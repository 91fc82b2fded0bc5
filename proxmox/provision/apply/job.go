package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// job is the work on one item of a plan.
type job struct {
	run   *Run
	index int
	item  *plan.Item
	host  *host // nil for an item that has no work

	parent *job // set for a helper job, which works on a base

	queued, ended chan struct{}
	release       func()            // gives its place on the node to the next job
	maskOf        map[string]string // what is shown in place of each secret that its work handles
	masks         *strings.Replacer // made of maskOf
	failed        bool              // its operation did not succeed; read only once it has ended

	mu      sync.Mutex // over what background work reports too: step, overall, warnings
	step    Step
	overall float64
	outcome Outcome

	workingStorage string // where the node unpacks those of its images that lie in an OVA

	// stoppedForBake is the VM that was shut down so that a bake could have its address. It is started again when the
	// job's work ends, so work after which it has to stay off clears this.
	stoppedForBake *plan.ExpectedVM
	freedLender    *plan.ExpectedVM // that VM, of the dead bake that this job has deleted; read only once it has ended
}

func newJob(r *Run, index int) *job {
	item := &r.plan.Items[index]
	j := &job{
		run: r, index: index, item: item, host: r.hosts[item.Host],
		queued: make(chan struct{}), ended: make(chan struct{}), masks: strings.NewReplacer(),
		outcome: Outcome{VM: item.VM, Action: item.Action},
	}
	if item.Action == plan.Create { // it has neither until the host has made it
		j.outcome.VMID, j.outcome.MACs = 0, nil
	}
	return j
}

// newSilentJob returns a job for work that belongs to no item of the plan. It reports no events.
func newSilentJob(r *Run) *job { return &job{run: r, masks: strings.NewReplacer()} }

func (j *job) limits() *nodeLimits { return j.run.limitsOf(j.host, j.item.Node) }

// execute carries out an operation of the item.
func (j *job) execute(ctx context.Context, operation plan.Operation) error {
	switch op := operation.(type) {
	case *plan.CreateOp:
		return j.createWithFreeAddress(ctx, op)
	case *plan.UpdateOp:
		return j.update(ctx, op)
	case *plan.FinishOp:
		return j.finish(ctx, op)
	case *plan.RebuildOp:
		return j.rebuild(ctx, op)
	case *plan.ReseedOp:
		return j.reseed(ctx, op)
	case *plan.UndoOp:
		return j.undo(ctx, op)
	case *plan.DropOldDisksOp:
		return j.dropOldDisks(ctx, op.VM, op.Deletes)
	case *plan.AdoptOp:
		return j.adopt(ctx, op)
	case *plan.RenameOp:
		return j.rename(ctx, op)
	case *plan.DestroyOp:
		return j.destroy(ctx, op)
	case *plan.WaitOp:
		j.release()
		return j.awaitEarlierBoot(ctx, op.VM, nil)
	case *plan.PowerOp:
		return j.power(ctx, op.VM, op.Action, manualPowerTimeout)
	case *plan.MigrateOp:
		return j.migrate(ctx, op)
	case *plan.SnapshotOp:
		return j.snapshot(ctx, op)
	case *plan.FetchImageOp:
		return j.fetchAhead(ctx, op)
	case *plan.BakeOp:
		return j.bakeAhead(ctx, op)
	case *plan.RemoveBakeOp:
		return j.removeBake(ctx, op)
	case *plan.RetireBaseOp:
		return j.retireBase(ctx, op)
	case *plan.RemoveImageOp:
		return j.removeImage(ctx, op)
	default:
		return fmt.Errorf("this build cannot carry out a %T", op)
	}
}

// do carries out the item, once those before it allow. previous is the job ahead of it on its node, or nil.
func (j *job) do(previous *job) {
	defer close(j.ended)
	if !j.item.Acts() {
		if j.awaitFreedLender() != nil { // the removal has started it
			j.outcome.Status = "running"
		}
		j.end(j.awaitForOthers(j.run.working))
		return
	}
	err := j.awaitTurn(previous)
	j.stoppedForBake = j.awaitFreedLender()
	if err != nil {
		err = j.restartAfterBake(err)
	} else {
		began := time.Now()
		j.outcome.Acted = true
		err = j.restartAfterBake(j.execute(j.run.working, j.item.Op))
		j.release()
		if err == nil {
			err = j.awaitForOthers(j.run.working)
		}
		j.outcome.Took = time.Since(began)
		j.run.runner.Reader.Invalidate(j.item.Host, j.outcome.VMID)
	}
	j.end(err)
}

func (j *job) awaitTurn(previous *job) (err error) {
	defer close(j.queued)
	j.begin(StepQueued, "")
	if previous != nil {
		<-previous.queued
	}
	for _, index := range j.item.After {
		if err := j.awaitJob(j.run.jobs[index]); err != nil {
			return err
		}
	}
	j.release, err = j.limits().jobs.Acquire(j.run.starting)
	return err
}

// awaitJob fails if the other job failed, or if its VM is missing or half made and stays so.
func (j *job) awaitJob(other *job) error {
	select {
	case <-other.ended:
	default:
		if other.item.Acts() {
			j.begin(StepAfter, other.item.Name)
		}
		<-other.ended
	}
	if err := j.run.starting.Err(); err != nil {
		return err
	}
	staysUnusable := other.item.Unsettled() && (other.item.Status == "" || other.item.Unfinished)
	if other.outcome.Boot == inventory.BootFailed {
		return proxmox.Decline(plan.RemakeAdvice(other.outcome.VM),
			"held back, since the first boot of %s failed", other.item.Name)
	}
	if other.failed || staysUnusable {
		return proxmox.Decline("run again once that one has succeeded", "held back, since %s is not ready", other.item.Name)
	}
	return nil
}

// end records the outcome. err is that of the operation, or nil where there was none.
func (j *job) end(err error) {
	j.failed = err != nil
	switch {
	case err != nil:
		j.recordFailure(err)
	case j.item.Skipped != "":
		j.outcome.Err, j.outcome.Fix = errors.New("skipped: "+j.item.Skipped), j.item.Advice
	case j.item.Unsettled():
		j.outcome.Err, j.outcome.Fix = errors.New(j.item.Reason), j.item.Advice
	}
	if err == nil {
		j.outcome.WaitsFor = j.item.WaitsFor
	}
	outcome := j.outcome
	outcome.Warnings = slices.Clone(outcome.Warnings)
	j.emit(Event{Kind: Ended, Outcome: &outcome})
}

func (j *job) recordFailure(err error) {
	drained := j.run.starting.Err() != nil && errors.Is(err, context.Canceled)
	failure, fromHost := errors.AsType[*proxmox.Error](err)
	switch interrupted := drained || j.run.working.Err() != nil; {
	case interrupted && j.outcome.Acted:
		j.outcome.Err = fmt.Errorf("%w at: %s", ErrInterrupted, j.step)
		j.outcome.Fix = "another run finishes it"
	case interrupted:
		j.outcome.Err = fmt.Errorf("%w before it began", ErrInterrupted)
		j.outcome.Fix = "run it again"
	case fromHost:
		message := j.mask(err.Error())
		j.outcome.Err = &proxmox.Error{Kind: failure.Kind, Status: failure.Status, Message: message, Fix: failure.Fix}
		j.outcome.Fix = failure.Fix
		j.outcome.Log = sliceutil.Map(failure.Log, j.mask)
	default:
		j.outcome.Err = errors.New(j.mask(err.Error()))
	}
	if j.outcome.Fix == "" && j.outcome.Acted && j.outcome.Unfinished && isResumable(j.item.Op) {
		j.outcome.Fix = "the VM is kept, half made: run it again to go on from here"
	}
}

// isResumable reports whether the next run takes up a VM that this operation leaves unfinished.
func isResumable(op plan.Operation) bool {
	switch op.(type) {
	case *plan.CreateOp, *plan.FinishOp:
		return true
	default:
		return false
	}
}
