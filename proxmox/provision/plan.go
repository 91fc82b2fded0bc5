package provision

import (
	"context"
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/proxmox/vmconfig"
)

// Action is what a plan says of one VM.
type Action string

const (
	Create    Action = "create"
	Update    Action = "update"
	Keep      Action = "keep"
	Replace   Action = "replace"
	Elsewhere Action = "elsewhere"
	Leftover  Action = "leftover"
	Conflict  Action = "conflict"
	Unknown   Action = "unknown"

	Destroy        Action = "destroy"
	Start          Action = "start"
	Shutdown       Action = "shutdown"
	Stop           Action = "stop"
	Reboot         Action = "reboot"
	Migrate        Action = "migrate"
	Snapshot       Action = "snapshot"
	Rollback       Action = "rollback"
	DeleteSnapshot Action = "delete-snapshot"
	FetchImage     Action = "fetch"
	RemoveImage    Action = "remove"
)

// Plan is what a run would do. Making one changes nothing.
type Plan struct {
	Fleet    string
	Items    []Item
	Hosts    []HostReport // those that were asked, in the order of the config
	Warnings []string

	peers  peers
	sweeps []sweep
}

// HostReport is what the checks found on one host. With an error or a problem, nothing is done there.
type HostReport struct {
	Name     string
	Err      error // why it could not be read; a *proxmox.Error says whether a secret or code would help
	Needed   bool  // the plan is incomplete without it; otherwise Err is only a warning
	Problems []string
}

// Failed reports whether the host keeps part of the plan from being carried out.
func (h HostReport) Failed() bool { return h.Err != nil && h.Needed || len(h.Problems) > 0 }

// Change is one field that differs.
type Change = vmconfig.Change

// Item is one VM in a plan. For an image, only Name, Host and Node of VM are set.
type Item struct {
	VM
	Action  Action
	Reason  string // why it has this action
	Advice  string // the way forward, where that is a flag of the command line
	Changes []Change
	Notes   []string  // values taken from the host, commands that will run, and the like
	Loses   []string  // the disks that carrying it out deletes
	Skipped string    // why a run will not do what the action says, such as a failed check
	Spec    *model.VM // as it will be made; nil without a spec

	site *site
	work func(context.Context, *job) error
	// after lists the items that must be ready first; awaited is set on those.
	after   []int
	awaited bool
	entry   int
}

// Why is the reason and the advice together.
func (item *Item) Why() string {
	if item.Advice == "" {
		return item.Reason
	}
	return item.Reason + "; " + item.Advice
}

// Acts reports whether a run changes anything for this item.
func (item *Item) Acts() bool { return item.work != nil && item.Skipped == "" }

// Unsettled reports whether the item will be left other than the user asked.
func (item *Item) Unsettled() bool {
	switch item.Action {
	case Conflict, Unknown, Elsewhere:
		return true
	case Replace:
		return !item.Acts()
	default:
		return item.Skipped != ""
	}
}

// Acts reports whether running the plan changes anything.
func (p *Plan) Acts() bool {
	return len(p.sweeps) > 0 || slices.ContainsFunc(p.Items, func(item Item) bool { return item.Acts() })
}

// HostsFailed reports whether a host that the plan needs is unreadable or failed a check.
func (p *Plan) HostsFailed() bool { return slices.ContainsFunc(p.Hosts, HostReport.Failed) }

// Request says what to plan.
type Request struct {
	Fleet   *model.Fleet
	Options model.Options // Nodes is the engine's to fill
	Only    []string      // globs over names; what they leave out is never a leftover
	Replace []string      // globs over the names of VMs to delete and make again
	Adopt   []string      // names of existing VMs to take into the fleet
	Prune   bool          // remove leftovers
	Notify  func(string)  // told when planning has to wait; may be nil, and is called from any goroutine
}

// Selection picks existing VMs.
type Selection struct {
	Names []string // NAME or HOST/NAME; in place of NAME, a VMID after a host
	Fleet string
	Hosts []string // where to look; empty is everywhere
	All   bool     // other people's VMs too
}

// Operation is a day-two action and its argument.
type Operation struct {
	Action   Action // Start, Shutdown, Stop, Reboot, Migrate, Snapshot, Rollback or DeleteSnapshot
	Target   string // the node to migrate to
	Snapshot string
}

// UsageError is a request that cannot be meant as given, such as a name that matches two VMs.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Preview renders an item's first-boot data with its secrets masked. It gives nothing where we write none.
func (p *Plan) Preview(item int) ([]cloudinit.File, error) {
	vm := p.Items[item].Spec
	if vm == nil || !hasSeed(vm) || hasRange(vm) {
		return nil, nil
	}
	return cloudinit.Preview(cloudinit.Guest{VM: vm, InstanceID: p.Items[item].Instance, Peers: p.peers.list})
}
