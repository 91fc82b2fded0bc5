package apply

import (
	"errors"
	"slices"
	"time"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// Step is what is being done for an item.
type Step string

const (
	StepQueued      Step = "queued"
	StepAfter       Step = "waiting its turn"
	StepImage       Step = "image"
	StepBake        Step = "bake"
	StepSeed        Step = "cloud-init"
	StepStop        Step = "stop"
	StepDestroy     Step = "destroy"
	StepDeleteDisks Step = "delete old disks"
	StepCreate      Step = "create"
	StepClone       Step = "clone"
	StepConfigure   Step = "configure"
	StepMoveDisk    Step = "move disk"
	StepDeleteDisk  Step = "delete disk"
	StepResize      Step = "resize"
	StepTemplate    Step = "template"
	StepStart       Step = "start"
	StepReboot      Step = "reboot"
	StepMigrate     Step = "migrate"
	StepSnapshot    Step = "snapshot"
	StepAddress     Step = "address"      // skippable
	StepFirstBoot   Step = "first boot"   // skippable
	StepGuestUpdate Step = "guest update" // skippable
	StepPlaybooks   Step = "playbooks"
)

// EventKind tells events apart.
type EventKind int

const (
	StepBegan  EventKind = iota + 1 // Text may say more, such as how long a wait can last
	Progressed                      // only Fraction and Overall moved
	Logged                          // Text is a line of a task's log
	Warned                          // Text is the warning
	Ended                           // Outcome is set; every item of the plan has exactly one

	// These come from a guest's first boot.
	BootPhase    // Text names a stage that began, such as "network"
	BootPackage  // Text is a package that is being installed
	BootCommand  // Text is a command of the user's that began
	BootOutput   // Text is a line that a command printed, or an error or a warning of cloud-init's
	ConsoleLine  // Text is any line of the serial console, those above too; a very long boot is cut short
	AddressFound // Text is an address, and VM has it; sent again when the guest's SSH host key is known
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
	Outcome  *Outcome      // not changed once sent
	VM       *inventory.VM // likewise
}

// ErrInterrupted is the outcome of work that a drained or aborted run left undone.
var ErrInterrupted = errors.New("interrupted")

// Outcome is how an item ended.
type Outcome struct {
	inventory.VM // as it is now; Status is empty for a VM that does not exist

	Action      plan.Action // as planned
	Acted       bool        // work on it began
	Err         error       // also for an item left unsettled
	WaitsFor    plan.Action // as in the item; Err then says only that
	Fix         string      // what to do about Err
	Log         []string    // the end of the output of the task, package or command that failed
	Warnings    []string
	NeedsReboot bool // it has changes that are pending
	BaseVMID    int  // of the baked base that it was made from
	Took        time.Duration
}

// Result is a finished run.
type Result struct {
	Outcomes    []Outcome // one for each item of the plan, in its order
	Hosts       []inventory.HostReport
	Warnings    []string
	Interrupted bool
}

// Failed reports whether a host or an item failed or was left unsettled.
func (r Result) Failed() bool {
	return slices.ContainsFunc(r.Outcomes, func(outcome Outcome) bool { return outcome.Err != nil }) ||
		slices.ContainsFunc(r.Hosts, inventory.HostReport.Failed)
}
