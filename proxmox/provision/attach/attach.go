// Package attach handles what hangs on a VM outside its config. Each such thing is a Unit that reads the host,
// compares it with a spec, and gives the next write that brings the two closer.
//
// A plan calls Compare and Check on each of UnitsOf a VM. A run calls Compare, sends the Next write, and repeats
// until there is none, so it can be killed and repeated at any point. The VM's marker records what a unit has made:
// only that is removed when the key goes, and a VM with neither key nor record costs no request.
package attach

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
)

// Key names a unit by its key in a spec.
type Key string

const (
	Firewall  Key = "firewall"
	HA        Key = "ha"
	BackupJob Key = "backup_job"
)

// Phase says when a run applies a unit.
type Phase int

const (
	BeforeStart Phase = iota
	// AfterStart units edit lists that the VMs of a cluster share, so a run applies them to one VM at a time.
	AfterStart
)

// Unit is one thing that hangs on a VM.
type Unit interface {
	Key() Key
	Phase() Phase
	// Compare reads the host and says what differs. It changes nothing.
	Compare(ctx context.Context, h *Host, vm VM) (Difference, error)
	// Check says what stands in the way of a difference, and what the user should know.
	Check(ctx context.Context, h *Host, vm VM, d Difference) (Findings, error)

	isWanted(spec *model.VM) bool
	isRecorded(record marker.Attached) bool
}

var units = []Unit{firewall{}, ha{}, backupJob{}}

// ByKey returns the unit that has a key.
func ByKey(key Key) Unit {
	unit, _ := sliceutil.Find(units, func(u Unit) bool { return u.Key() == key })
	return unit
}

// UnitsOf returns the units that a VM's spec asks for, or no longer asks for.
// A partial spec leaves alone those that it does not write.
func UnitsOf(vm VM) []Unit {
	return sliceutil.Filter(units, func(u Unit) bool {
		// An edit that names a key is told why nothing changes, even where pvefleet has made nothing for it.
		return vm.decides(string(u.Key())) && (vm.Spec.Partial || u.isWanted(vm.Spec) || u.isRecorded(vm.Record))
	})
}

// VM is the VM that a unit works on.
type VM struct {
	Spec   *model.VM
	Guest  *inventory.Guest // nil for one that is yet to be made
	Record marker.Attached
	Copies int // how many VMs its spec has on this host; only for Check
}

// decides reports whether the spec has a say in a key, if only by leaving it out.
func (vm VM) decides(key string) bool { return !vm.Spec.Partial || vm.Spec.Written(key) }

// Difference is what stands between one unit and its spec.
type Difference struct {
	Changes []diff.Change
	Losses  []string // the names of what is removed
	Next    *Write   // nil once nothing differs

	// During is the record that the marker must have before the first write, and After the one for when all are made.
	During, After marker.Attached

	// These are for Check.
	notes    []string
	firewall firewallState
	backup   backupState
}

// Write is one call that changes the host.
type Write struct {
	Text string // says what it does. A write that has had its effect does not come again with the same text
	Send func(context.Context, *proxmox.Client) error
}

// Findings are what Check has found.
type Findings struct {
	Problems, Notes []string
}

func (f *Findings) problem(format string, values ...any) {
	f.Problems = append(f.Problems, fmt.Sprintf(format, values...))
}

func (f *Findings) note(format string, values ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, values...))
}

// require names a privilege that set-up grants only when it is asked to allow something.
func (f *Findings) require(h *Host, key Key, path, privilege, allow string) {
	if !h.Can(path, privilege) {
		f.problem("%s: %s lacks %s on %s; `pvefleet hosts add ADDRESS --allow %s` grants it, and says what it allows",
			key, h.Caller, privilege, path, allow)
	}
}

func newDifference(vm VM) Difference {
	return Difference{During: vm.Record.Copy(), After: vm.Record.Copy()}
}

func (d *Difference) change(key, from, to string) {
	d.Changes = append(d.Changes, diff.Change{Key: key, From: from, To: to, Effect: model.InPlace})
}

// then adds a write. Only the first is kept, since the others are worked out again after it.
func (d *Difference) then(text string, send func(context.Context, *proxmox.Client) error) {
	if d.Next == nil {
		d.Next = &Write{text, send}
	}
}

// noteStaleRecord gives a plan something to do where only the marker still names what is gone.
func (d *Difference) noteStaleRecord(key Key, vm VM) {
	if len(d.Changes) == 0 && fmt.Sprint(d.After) != fmt.Sprint(vm.Record) {
		d.change(string(key), "recorded in its marker", "")
	}
}

// setting is one value of a firewall's options or of an HA entry.
type setting struct {
	key, parameter string
	wanted         string // "" where the spec leaves it out
	isFlag         bool
}

func (s setting) show(value string) string {
	switch {
	case s.isFlag && value == "0":
		return "false"
	case s.isFlag && value != "":
		return "true"
	default:
		return strings.ToLower(value)
	}
}

// compareSettings returns the parameters that set what is wanted, and put back what no longer is.
// record picks the map of a marker that remembers the values from before.
func (d *Difference) compareSettings(
	vm VM, settings []setting, current proxmox.Params, record func(*marker.Attached) *map[string]string,
) proxmox.Params {
	params := proxmox.Params{}
	during, after := map[string]string{}, map[string]string{}
	maps.Copy(during, *record(&vm.Record))
	maps.Copy(after, during)
	var deleted []string
	for _, s := range settings {
		now, wanted := current[s.parameter], s.wanted
		former, isOurs := during[s.parameter]
		switch {
		case wanted == "" && (!isOurs || !vm.decides(s.key)):
			continue
		case wanted == "":
			wanted = former
			delete(after, s.parameter)
		case wanted != now && !isOurs:
			during[s.parameter], after[s.parameter] = now, now
		}
		if wanted == now {
			continue
		}
		d.change(s.key, s.show(now), s.show(wanted))
		if wanted == "" {
			deleted = append(deleted, s.parameter)
		} else {
			params[s.parameter] = wanted
		}
	}
	if len(deleted) > 0 {
		params["delete"] = strings.Join(deleted, ",")
	}
	*record(&d.During), *record(&d.After) = nilIfEmpty(during), nilIfEmpty(after)
	return params
}

func nilIfEmpty(values map[string]string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	return values
}

// withoutPartial is for a table that is switched off: that decides all its keys, also in a partial spec.
func (vm VM) withoutPartial() VM {
	vm.Spec = vm.Spec.Copy()
	vm.Spec.Partial = false
	return vm
}

func describeParams(params proxmox.Params) string {
	return strings.Join(sliceutil.Map(slices.Sorted(maps.Keys(params)), func(name string) string {
		return name + "=" + params[name]
	}), " ")
}
