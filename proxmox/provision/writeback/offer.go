package writeback

import (
	"fmt"
	"slices"
	"strconv"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
)

// Scope says which VMs of a file get a change. Its values are those of the flag --write.
type Scope string

const (
	OnlyVMs   Scope = "vm"   // those that were changed
	WholeSpec Scope = "spec" // all that their [[vm]] tables make
)

// Option is one way to write a change.
type Option struct {
	Scope Scope
	Names []string // the VMs whose specs it changes; none if the file has the change already
	Err   error    // why the file cannot take it this way

	config *model.Config
	path   string
	change Change
}

// Offer is what a file can do with a change.
type Offer struct {
	Path               string
	OnlyVMs, WholeSpec Option
}

// Prepare tries both ways to write a change into a file, and writes nothing.
func Prepare(settings *model.Config, path string, change Change) (Offer, error) {
	fleet, err := config.LoadFleet(path)
	if err != nil {
		return Offer{}, err
	}
	e, err := newEditor(settings, path, fleet, change)
	if err != nil {
		return Offer{}, err
	}
	try := func(scope Scope) Option {
		option := Option{Scope: scope, config: settings, path: path, change: change}
		_, option.Names, option.Err = e.edit(scope)
		return option
	}
	return Offer{Path: path, OnlyVMs: try(OnlyVMs), WholeSpec: try(WholeSpec)}, nil
}

// IsWritten reports whether the file gives the changed VMs their new values already.
func (o Offer) IsWritten() bool {
	if o.OnlyVMs.Err == nil {
		return len(o.OnlyVMs.Names) == 0
	}
	return o.WholeSpec.Err == nil && len(o.WholeSpec.Names) == 0
}

// Choices are the options to put to the user: those that work, and only one where both come to the same.
func (o Offer) Choices() []Option {
	choices := sliceutil.Filter([]Option{o.OnlyVMs, o.WholeSpec}, func(option Option) bool { return option.Err == nil })
	if len(choices) == 2 && slices.Equal(choices[0].Names, choices[1].Names) {
		return choices[:1]
	}
	return choices
}

// Label says whom the option is for, such as "for its whole spec: web-1, web-2".
func (o Option) Label() string {
	if o.change.isRename() {
		return "as name = " + strconv.Quote(o.change.newName)
	}
	names := textutil.List(o.Names)
	if len(o.Names) > 3 {
		names = wording.Count(len(o.Names), "VM")
	}
	if o.Scope == OnlyVMs {
		return "for " + names + " only"
	}
	return "for the whole spec: " + names
}

// Others are the VMs that get the change only from the next apply.
func (o Option) Others() []string {
	changed := o.change.Names()
	return sliceutil.Filter(o.Names, func(name string) bool { return !slices.Contains(changed, name) })
}

// Write edits the file as it is now, which keeps what others have written since Prepare. It fails if the option would
// then reach a VM that it did not name.
func (o Option) Write() error {
	return config.EditFleet(o.path, func(fleet *model.Fleet) (*model.Fleet, error) {
		e, err := newEditor(o.config, o.path, fleet, o.change)
		if err != nil {
			return nil, err
		}
		edited, names, err := e.edit(o.Scope)
		if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(o.Names, name) }) {
			return nil, fmt.Errorf("%s: %w, and the change would reach other VMs", o.path, config.ErrFileChanged)
		}
		return edited, err
	})
}
