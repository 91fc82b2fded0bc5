// Package plan decides what has to be done, and does none of it.
//
// For a fleet, Expand lists the VMs that should exist and Fleet.Plan compares them with an inventory.Snapshot. It
// matches each to the VM that it already has, places those that are missing, fills in what the host decides, and
// checks that the work can succeed. ForDestroy, ForAction, ForFetch and ForImageRemoval plan the other commands.
//
// A Plan is plain data. Each item that has work holds one typed Operation, which says what it expects to find and
// what it deletes. Package apply carries the operations out.
package plan

import (
	"slices"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// Action is what a plan says of one VM. Its values are part of the JSON output.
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

	Rebuild        Action = "rebuild"
	Undo           Action = "undo"
	DropOldDisks   Action = "delete-old-disks"
	Destroy        Action = "destroy"
	Start          Action = "start"
	Shutdown       Action = "shutdown"
	Stop           Action = "stop"
	Reboot         Action = "reboot"
	Wait           Action = "wait"
	Migrate        Action = "migrate"
	Rename         Action = "rename"
	Snapshot       Action = "snapshot"
	Rollback       Action = "rollback"
	DeleteSnapshot Action = "delete-snapshot"
	FetchImage     Action = "fetch"
	BakeBase       Action = "bake"
	RefreshBase    Action = "refresh"
	RemoveImage    Action = "remove"
)

// Plan is what a run would do. Making one changes nothing.
type Plan struct {
	Fleet    string
	Items    []Item
	Hosts    []inventory.HostReport // those that were asked, in the order of the config
	Warnings []string

	FleetHostsUpdates []FleetHostsUpdate
	// ReservedVMIDs are those that the file gives to VMs which a later run makes. No base may take one.
	ReservedVMIDs []inventory.GuestKey

	SeedCleanups []SeedCleanup
	Peers        cloudinit.Peers     // the fleet's static addresses, which each new guest is told
	Inventory    *inventory.Snapshot // what the plan was made from

	addresses *Addresses // as the plan left them; nil where it uses no range
}

// SeedCleanup removes the uploaded seeds that killed runs of a fleet left on a host.
type SeedCleanup struct {
	Host   string
	Prefix string // of their file names
}

// Item is one VM in a plan. For an image, only Name, Host and Node of VM are set.
type Item struct {
	inventory.VM
	Action  Action
	Reason  string // why it has this action
	Advice  string // the way forward, where that is a flag of the command line
	Changes []diff.Change
	Pending []string  // parameters whose earlier change still waits for a reboot
	Notes   []string  // values taken from the host, commands that will run, and the like
	Loses   []Loss    // what Op deletes; with WaitsFor, the disks that replacing it would delete
	Skipped string    // why a run will not carry Op out, such as a failed check
	Spec    *model.VM // as it will be made; nil without a spec

	// WaitsFor is what the user has to ask for before the VM can match its spec: Reboot, Rebuild or Replace.
	// It is empty for most items. Op may still make the other changes.
	WaitsFor Action

	Op       Operation   // nil where there is nothing to do
	After    []int       // the items that must have succeeded first
	Awaited  bool        // other items wait until this VM's first boot has ended
	Existing *ExpectedVM // the VM that an awaited item has already
}

// Why is the reason and the advice together.
func (item *Item) Why() string {
	if item.Advice == "" {
		return item.Reason
	}
	return item.Reason + "; " + item.Advice
}

// NewName is the name that the item gives its VM. It is empty unless that is another name.
func (item *Item) NewName() string {
	change, _ := sliceutil.Find(item.Changes, func(c diff.Change) bool { return c.Key == "name" && c.To != item.Name })
	return change.To
}

// Acts reports whether a run changes anything for this item.
func (item *Item) Acts() bool { return item.Op != nil && item.Skipped == "" }

// WorkAction is the action that Op carries out. A VM that waits for the user is only updated.
func (item *Item) WorkAction() Action {
	if item.Waits() {
		return Update
	}
	return item.Action
}

// Deletes reports whether a run deletes something of this item for good.
func (item *Item) Deletes() bool {
	return item.Acts() && slices.ContainsFunc(item.Op.Losses(), func(loss Loss) bool { return !item.Replaces(loss) })
}

// Replaces reports whether a loss is only an old seed, whose place a new one takes. The user cannot miss it.
func (item *Item) Replaces(loss Loss) bool {
	op, reseeds := item.Op.(*ReseedOp)
	return reseeds && slices.ContainsFunc(op.Deletes, loss.Is)
}

// Waits reports whether the VM stays other than its spec until the user asks for WaitsFor.
func (item *Item) Waits() bool { return item.WaitsFor != "" }

// Unsettled reports whether the item will be left other than the user asked.
func (item *Item) Unsettled() bool {
	return item.Waits() || item.Skipped != "" || item.Action == Conflict || item.Action == Unknown
}

// setOp gives the item its work, and lists what that deletes.
func (item *Item) setOp(op Operation) {
	item.Op = op
	if !item.Waits() || len(op.Losses()) > 0 {
		item.Loses = op.Losses()
	}
}

// makePrintable cleans the texts that may quote a host or a user.
func (item *Item) makePrintable() {
	item.Notes = sliceutil.Map(item.Notes, textutil.Printable)
	item.Reason = textutil.Printable(item.Reason)
	item.Skipped = textutil.Printable(item.Skipped)
	item.Changes = sliceutil.Map(item.Changes, func(change diff.Change) diff.Change {
		change.From, change.To = textutil.Printable(change.From), textutil.Printable(change.To)
		return change
	})
}

// Acts reports whether running the plan changes anything.
func (p *Plan) Acts() bool {
	return len(p.SeedCleanups) > 0 || len(p.FleetHostsUpdates) > 0 || p.anyItem((*Item).Acts)
}

// Matches reports whether the hosts are as the plan wants them. A difference that no run would settle unasked, such as
// a leftover or a VM that needs replacing, counts too.
func (p *Plan) Matches() bool {
	return !p.Acts() && !p.anyItem(func(item *Item) bool { return item.Action != Keep || item.Unsettled() })
}

// Deletes reports whether running the plan deletes something for good.
func (p *Plan) Deletes() bool { return p.anyItem((*Item).Deletes) }

func (p *Plan) anyItem(is func(*Item) bool) bool {
	for i := range p.Items {
		if is(&p.Items[i]) {
			return true
		}
	}
	return false
}

// HostsFailed reports whether a host that the plan needs is unreadable or failed a check.
func (p *Plan) HostsFailed() bool { return slices.ContainsFunc(p.Hosts, inventory.HostReport.Failed) }

// Preview renders an item's first-boot data with its secrets masked. It gives nothing where we write none.
func (p *Plan) Preview(item int) ([]cloudinit.File, error) {
	spec := p.Items[item].Spec
	if spec == nil || !spec.HasSeed() || spec.HasRange() {
		return nil, nil
	}
	return cloudinit.Preview(cloudinit.Guest{VM: spec, InstanceID: p.Items[item].Instance, Peers: p.Peers})
}

func newPlan(fleet string, snapshot *inventory.Snapshot) *Plan {
	p := &Plan{Fleet: fleet, Inventory: snapshot}
	p.Hosts, p.Warnings = snapshot.Report()
	return p
}

// skipFailedHosts records the problems that the checks found on each host, and skips all work there.
func (p *Plan) skipFailedHosts(problems map[string][]string) {
	for i := range p.Hosts {
		if found := problems[p.Hosts[i].Name]; len(found) > 0 {
			p.Hosts[i].Problems = sliceutil.Map(found, textutil.Printable)
		}
	}
	for i := range p.Items {
		if item := &p.Items[i]; item.Acts() && len(problems[item.Host]) > 0 {
			item.Skipped = item.Host + " failed its checks"
		}
	}
}
