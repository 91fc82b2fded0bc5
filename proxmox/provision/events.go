package provision

import (
	"context"
	"sync"
	"time"
)

// Step is what is being done for an item.
type Step string

const (
	StepQueued    Step = "queued"
	StepAfter     Step = "waiting its turn"
	StepImage     Step = "image"
	StepSeed      Step = "cloud-init"
	StepStop      Step = "stop"
	StepDestroy   Step = "destroy"
	StepCreate    Step = "create"
	StepClone     Step = "clone"
	StepConfigure Step = "configure"
	StepResize    Step = "resize"
	StepTemplate  Step = "template"
	StepStart     Step = "start"
	StepReboot    Step = "reboot"
	StepMigrate   Step = "migrate"
	StepSnapshot  Step = "snapshot"
	StepAddress   Step = "address"    // skippable
	StepFirstBoot Step = "first boot" // skippable
	StepPlaybooks Step = "playbooks"
)

// EventKind tells events apart.
type EventKind int

const (
	StepBegan  EventKind = iota + 1 // Text may say more, such as how long a wait can last
	Progressed                      // only Fraction and Overall moved
	Logged                          // Text is a line of a task's log
	Warned                          // Text is the warning
	Ended                           // Outcome is set; every item of the plan has exactly one
)

// Event is one thing that happened in a run. Its text is safe to draw and holds no secret.
type Event struct {
	Kind     EventKind
	Time     time.Time
	Item     int // index into the plan's Items
	Step     Step
	Fraction float64 // of the step; 0 when it cannot be known
	Overall  float64 // of the item; never falls
	Text     string
	Outcome  *Outcome // not changed once sent
}

// Outcome is how an item ended.
type Outcome struct {
	VM                // as it is now; Status is empty for a VM that does not exist
	Action   Action   // as planned
	Acted    bool     // work on it began
	Ready    bool     // cloud-init is known to have finished well
	Err      error    // also for an item left unsettled
	Fix      string   // what to do about Err
	Log      []string // the end of the failed task's log
	Warnings []string
	Took     time.Duration
}

// Result is a finished run.
type Result struct {
	Outcomes    []Outcome // one for each item of the plan, in its order
	Hosts       []HostReport
	Warnings    []string
	Interrupted bool
}

// Failed reports whether a host or an item failed or was left unsettled.
func (r Result) Failed() bool {
	for _, outcome := range r.Outcomes {
		if outcome.Err != nil {
			return true
		}
	}
	for _, host := range r.Hosts {
		if host.Failed() {
			return true
		}
	}
	return false
}

// journal keeps a run's events, so that no reader can stall a host and a late one misses nothing.
type journal struct {
	mu     sync.Mutex
	events []Event
	closed bool
	grown  chan struct{} // made by a reader that has to wait
}

func (j *journal) add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	event.Time = time.Now()
	j.events = append(j.events, event)
	j.wake()
}

func (j *journal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	j.wake()
}

func (j *journal) wake() {
	if j.grown != nil {
		close(j.grown)
		j.grown = nil
	}
}

func (j *journal) read(ctx context.Context, from int) ([]Event, bool) {
	for {
		j.mu.Lock()
		if count := len(j.events); from < count || j.closed {
			defer j.mu.Unlock()
			return j.events[from:count:count], j.closed
		}
		if j.grown == nil {
			j.grown = make(chan struct{})
		}
		grown := j.grown
		j.mu.Unlock()
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, true
		}
	}
}
