// Package apply carries out the operations of a plan. It decides nothing, and does no more than the plan says:
// before it changes a VM, it reads the VM again and holds it to what the operation expects.
//
// Runner.Start returns a Run, which does each item in a job of its own, with the work on each node bounded.
// Each type of operation has a file here, and job.execute picks it. Every change on a host goes through job.write,
// which sends it again where that is safe. Screens, plain output and the run log all read Run.Events.
package apply

import (
	"cmp"
	"context"
	"net/netip"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/images"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
	"pvefleet/proxmox/provision/plan"
)

// Runner starts runs on the hosts of a reader.
type Runner struct {
	Reader   *inventory.Reader
	Timeouts Timeouts
	// StateDir holds the locks that keep this user's runs from editing one cluster's lists at once. It may be empty.
	StateDir string
	// ProbeSSH tells whether an SSH server answers at a guest's address. Simulated guests have none to dial.
	ProbeSSH func(context.Context, netip.Addr) error
}

// Timeouts are the waits of a run that no key of a spec sets.
type Timeouts struct {
	FirstRetry time.Duration // before the first retry; it then doubles
	Busy       time.Duration // in all, while a lock is held
	OtherHost  time.Duration // for a look at a host that the VM is not on
	OtherRun   time.Duration // for another run to start or remove its copy of a VM
	CleanUp    time.Duration // for removing an upload after the run was aborted
	SlowStart  time.Duration // until a start no longer counts against its node's limit
}

// NewRunner returns a runner with the usual timeouts.
func NewRunner(reader *inventory.Reader) *Runner {
	return &Runner{Reader: reader, ProbeSSH: guestssh.Probe, Timeouts: Timeouts{
		FirstRetry: 100 * time.Millisecond,
		Busy:       2 * time.Minute,
		OtherHost:  3 * time.Second,
		OtherRun:   45 * time.Second,
		CleanUp:    5 * time.Second,
		SlowStart:  5 * time.Second,
	}}
}

// PlaybookRunner runs playbooks against a VM that answers on SSH, passing on each line of output.
type PlaybookRunner func(ctx context.Context, vm inventory.VM, playbooks []string, line func(string)) error

// Options change how a plan is carried out.
type Options struct {
	NoWait    bool           // wait for no first boot and no DHCP address, unless a spec needs it
	Playbooks PlaybookRunner // nil in the demo
}

// Run is a plan being carried out. It goes on until it ends or is aborted, whoever watches.
type Run struct {
	runner    *Runner
	plan      *plan.Plan
	options   Options
	hosts     map[string]*host
	addresses *plan.Addresses
	jobs      []*job
	journal   journal
	result    Result
	done      chan struct{}

	// Each context ends with the one before it: all work, the start of further VMs, and the waits for guests.
	working, starting, waiting context.Context
	abort, drain, skipWaits    context.CancelFunc

	cores          parallel.Semaphore // for packing seeds
	consoles       parallel.Semaphore
	limits         parallel.Cache[nodeKey, *nodeLimits]
	locks          parallel.Cache[lockKey, parallel.Semaphore]
	images         parallel.Cache[imageKey, fetchedImage]
	staged         parallel.Cache[string, images.Staged] // by the name that the plan gives the file
	bases          parallel.Cache[baseKey, proxmox.Ref]
	bakedBases     parallel.Cache[plan.BaseID, *sharedBase]
	verifiedBases  parallel.Cache[string, struct{}]   // by instance
	bakeRenewals   parallel.Cache[renewal, time.Time] // when this run first saw each
	failedReboots  sync.Map                           // of reboot groups
	failedRebuilds sync.Map                           // of rebuild groups
}

// Start begins to carry a plan out. It does not change the plan, which is run only once.
func (runner *Runner) Start(p *plan.Plan, options Options) *Run {
	r := &Run{runner: runner, plan: p, options: options, addresses: plan.NewAddresses(p), done: make(chan struct{})}
	r.cores = make(parallel.Semaphore, runtime.GOMAXPROCS(0))
	r.consoles = make(parallel.Semaphore, consolesPerRun)
	r.working, r.abort = context.WithCancel(context.Background())
	r.starting, r.drain = context.WithCancel(r.working)
	r.waiting, r.skipWaits = context.WithCancel(r.starting)
	if p.Acts() {
		r.hosts = newHosts(runner.Reader, p)
	}
	for i := range p.Items {
		r.jobs = append(r.jobs, newJob(r, i))
	}
	go r.run()
	return r
}

// A run of largeRun items holds so many connections and jobs that it collects garbage earlier than Go's default, at
// which memory grows to twice what is in use.
const (
	largeRun          = 500
	largeRunGCPercent = 50
)

func (r *Run) run() {
	if len(r.jobs) >= largeRun {
		usual := debug.SetGCPercent(largeRunGCPercent)
		defer debug.SetGCPercent(usual)
	}
	warnings := r.addFleetHosts()
	var jobs sync.WaitGroup
	lastOnNode := map[*nodeLimits]*job{} // so that a node takes its VMs in the plan's order
	for _, j := range r.jobs {
		var previous *job
		if j.item.Acts() && len(j.item.After) == 0 {
			previous = lastOnNode[j.limits()]
			lastOnNode[j.limits()] = j
		}
		jobs.Go(func() { j.do(previous) })
	}
	warnings = append(warnings, r.cleanUpSeeds()...)
	jobs.Wait()
	warnings = append(warnings, r.dropFleetHosts()...)
	r.result = Result{
		Outcomes:    sliceutil.Map(r.jobs, func(j *job) Outcome { return j.outcome }),
		Hosts:       r.plan.Hosts,
		Warnings:    slices.Concat(r.plan.Warnings, warnings, r.consoleWarnings()),
		Interrupted: r.starting.Err() != nil,
	}
	r.abort()
	close(r.done)
	r.journal.close()
}

// Plan is what the run carries out.
func (r *Run) Plan() *plan.Plan { return r.plan }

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
func (r *Run) SkipWaits() { r.skipWaits() }

// Drain starts no further VM, and finishes those under way without waiting for their guests.
func (r *Run) Drain() { r.drain() }

// Abort stops following the hosts' tasks. The next run finishes what this one leaves.
func (r *Run) Abort() { r.abort() }

type nodeKey struct{ cluster, node string }

// nodeLimits bound the work on one node.
type nodeLimits struct {
	jobs     parallel.Semaphore // VMs under way; more than copies, so that uploads and starts overlap those
	copies   parallel.Semaphore // tasks that move whole disks
	starts   parallel.Semaphore // each keeps one CPU busy, and more at once only slow each other down
	agent    parallel.Semaphore // a call to a silent guest agent takes one of the node's three API workers
	consoles parallel.Semaphore
}

const defaultParallel = 4

func (r *Run) limitsOf(h *host, node string) *nodeLimits {
	limits, _ := r.limits.Get(nodeKey{h.Cluster, node}, func() (*nodeLimits, error) {
		copies := cmp.Or(h.client.Host().Parallel, defaultParallel)
		starts := 2 * copies
		if listed := h.Node(node); listed != nil && listed.CPUs > 0 {
			starts = listed.CPUs
		}
		return &nodeLimits{
			jobs:     make(parallel.Semaphore, 2*copies),
			copies:   make(parallel.Semaphore, copies),
			starts:   make(parallel.Semaphore, starts),
			consoles: make(parallel.Semaphore, consolesPerNode),
			agent:    make(parallel.Semaphore, 1),
		}, nil
	})
	return limits
}

// lockKey names something that is done for one VM at a time.
type lockKey struct {
	cloneSource inventory.GuestKey
	rebootGroup int    // counts from 1
	sharedLists string // the cluster whose HA configuration and backup jobs are edited
}

func (r *Run) lock(key lockKey) parallel.Semaphore {
	lock, _ := r.locks.Get(key, func() (parallel.Semaphore, error) { return make(parallel.Semaphore, 1), nil })
	return lock
}
