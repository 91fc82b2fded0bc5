package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"pvefleet/proxmox"
)

// PlaybookRunner runs playbooks against a VM that answers on SSH, passing on each line of output.
type PlaybookRunner func(ctx context.Context, vm VM, playbooks []string, line func(string)) error

// RunOptions change how a plan is carried out.
type RunOptions struct {
	NoWait    bool           // skip the wait for a DHCP address where the spec does not ask for it
	Playbooks PlaybookRunner // nil in the demo
}

// Run is a plan being carried out. It goes on until it ends or is aborted, whoever watches.
type Run struct {
	engine  *Engine
	plan    *Plan
	options RunOptions
	journal journal
	jobs    []*job
	result  Result
	done    chan struct{}

	// Each of these ends with the one before it.
	working, admitting, waiting context.Context
	abort, drain, skip          context.CancelFunc

	lanes    memo[*node, *lane]
	turns    memo[turn, gate]
	images   memo[imageKey, fetched]
	bases    memo[baseKey, proxmox.Ref]
	lookouts memo[*site, *lookout]
	stocks   memo[*site, stock]

	failedReboots sync.Map // of [[vm]] entries
}

// lane bounds the work on one node.
type lane struct {
	jobs   gate // VMs under way; more than copies, so that uploads and starts overlap those
	copies gate // tasks that move whole disks
	agent  gate // a call to a silent guest agent takes one of the node's three workers
}

// turn names something that is done for one VM at a time.
type turn struct {
	purpose string
	site    *site
	number  int
}

const defaultParallel = 4

// ErrInterrupted is the outcome of work that a drained or aborted run left undone.
var ErrInterrupted = errors.New("interrupted")

// Start begins to carry a plan out. A plan is run once.
func (e *Engine) Start(plan *Plan, options RunOptions) *Run {
	r := &Run{engine: e, plan: plan, options: options, done: make(chan struct{})}
	r.working, r.abort = context.WithCancel(context.Background())
	r.admitting, r.drain = context.WithCancel(r.working)
	r.waiting, r.skip = context.WithCancel(r.admitting)
	for i := range plan.Items {
		r.jobs = append(r.jobs, newJob(r, i))
	}
	go r.run()
	return r
}

func (r *Run) run() {
	var jobs sync.WaitGroup
	last := map[*lane]*job{}
	for _, j := range r.jobs {
		var previous *job // so that a node takes its VMs in the plan's order
		if j.item.Acts() && len(j.item.after) == 0 {
			previous, last[j.lane()] = last[j.lane()], j
		}
		jobs.Go(func() { j.do(previous) })
	}
	warnings := r.sweep()
	jobs.Wait()
	r.result = Result{
		Outcomes: collect(r.jobs, func(j *job) Outcome { return j.outcome }), Hosts: r.plan.Hosts,
		Warnings: slices.Concat(r.plan.Warnings, warnings), Interrupted: r.admitting.Err() != nil,
	}
	r.abort()
	close(r.done)
	r.journal.close()
}

func (r *Run) lane(s *site, nodeName string) *lane {
	found, _ := r.lanes.get(cmp.Or(s.cluster.node(nodeName), s.node(nodeName)), func() (*lane, error) {
		parallel := cmp.Or(s.client.Host().Parallel, defaultParallel)
		return &lane{jobs: make(gate, 2*parallel), copies: make(gate, parallel), agent: make(gate, 1)}, nil
	})
	return found
}

func (r *Run) turn(key turn) gate {
	found, _ := r.turns.get(key, func() (gate, error) { return make(gate, 1), nil })
	return found
}

// Plan is what the run carries out.
func (r *Run) Plan() *Plan { return r.plan }

// Events waits until there are events past the first from, and gives them. With done, none follow.
func (r *Run) Events(ctx context.Context, from int) (events []Event, done bool) {
	return r.journal.read(ctx, from)
}

// Wait waits for the end.
func (r *Run) Wait() Result {
	<-r.done
	return r.result
}

// SkipWaits stops waiting for guests' addresses and first boots.
func (r *Run) SkipWaits() { r.skip() }

// Drain starts no further VM, and finishes those under way without waiting for their guests.
func (r *Run) Drain() { r.drain() }

// Abort stops following the hosts' tasks. The next run finishes what this one leaves.
func (r *Run) Abort() { r.abort() }

// do carries out one item, once those before it allow.
func (j *job) do(previous *job) {
	defer close(j.ended)
	queued := sync.OnceFunc(func() { close(j.queued) })
	defer queued()
	if !j.item.Acts() {
		j.end(j.item.unsettled())
		return
	}
	j.begin(StepQueued, "")
	if previous != nil {
		<-previous.queued
	}
	err := j.awaitOthers()
	if err == nil {
		j.leave, err = j.lane().jobs.enter(j.run.admitting)
	}
	queued()
	if err == nil {
		began := time.Now()
		j.outcome.Acted = true
		err = j.item.work(j.run.working, j)
		j.leave()
		j.outcome.Took = time.Since(began)
		j.run.engine.watches[j.item.Host].touch(j.outcome.VMID)
	}
	j.end(err)
}

func (j *job) awaitOthers() error {
	for _, index := range j.item.after {
		other := j.run.jobs[index]
		if other.item.Acts() {
			j.begin(StepAfter, other.item.Name)
		}
		<-other.ended
		if err := j.run.admitting.Err(); err != nil {
			return err
		}
		if other.outcome.Err != nil && (other.item.Acts() || other.item.Status == "" || other.item.Unfinished) {
			return refusal("run again once that is put right", "held back, since %s is not ready", other.item.Name)
		}
	}
	return nil
}

// unsettled is the error of an item that is left other than the user asked.
func (item *Item) unsettled() error {
	switch {
	case !item.Unsettled():
		return nil
	case item.Skipped != "":
		return fmt.Errorf("skipped: %s", item.Skipped)
	default:
		return errors.New(item.Reason)
	}
}
