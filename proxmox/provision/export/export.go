// Package export writes a fleet file from VMs that exist, whoever made them.
//
// New reads a layer from each guest and from what hangs on it, compares it with the guest as a plan would, and leaves
// out what would change the VM. It then folds the layers into a fleet. All that the file lacks is named in its Notes.
package export

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/fold"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
)

// Request says what to export.
type Request struct {
	Selection inventory.Selection
	Fleet     string // empty for that of the VMs, or else the file's name
	Path      string // where the file will lie; empty for the current folder
}

// File is a fleet file that is yet to be saved.
type File struct {
	Fleet *model.Fleet
	VMs   []inventory.VM
	Notes []string // what the file lacks, as printable sentences
}

// New exports the selected guests. A VM that cannot be in a fleet is an error, unless the request is for all VMs.
func New(
	ctx context.Context, settings *model.Config, request Request, selected *inventory.Selected, lookups inventory.Lookups,
) (*File, error) {
	guests, refusals := exportable(selected.Guests)
	name := cmp.Or(request.Fleet, DefaultName(sliceutil.Map(guests, (*inventory.Guest).VM), request.Path))
	if err := model.CheckFleetName(name); err != nil {
		return nil, model.UsageError(err.Error() + "; give another with --fleet")
	}
	dir, err := filepath.Abs(filepath.Dir(request.Path))
	if err != nil {
		return nil, err
	}
	hosts := attachHosts(selected.Snapshot, lookups)
	exports := sliceutil.Map(guests, func(g *inventory.Guest) *vmExport {
		at := model.Position{File: g.String(), Dir: dir}
		return &vmExport{config: settings, fleet: name, guest: g, host: hosts[g.Host], at: at}
	})
	if err := readAttached(ctx, exports); err != nil {
		return nil, err
	}
	var settled []*vmExport
	var layers []model.Layer
	for _, e := range exports {
		e.read()
		if err := e.settle(); err != nil {
			refusals = append(refusals, fmt.Sprintf("%s cannot be exported: %v", e.guest, err))
			continue
		}
		settled = append(settled, e)
		layers = append(layers, e.layer)
	}
	isForAll := request.Selection.All && len(request.Selection.Names) == 0
	switch {
	case len(refusals) > 0 && (!isForAll || len(layers) == 0):
		return nil, model.UsageError(strings.Join(refusals, "\n"))
	case len(layers) == 0:
		return nil, model.UsageError("there is no VM to export")
	}
	file := &File{Fleet: fold.Fleet(settings, name, layers)}
	file.Fleet.Path = request.Path
	if err := noteAttachedChanges(ctx, settings, file.Fleet, settled); err != nil {
		return nil, err
	}
	var gaps gapList
	for _, e := range settled {
		file.VMs = append(file.VMs, e.guest.VM())
		gaps.add(e.guest.Name, e.gaps)
	}
	notes := slices.Concat(refusals, gaps.sentences(), file.membershipNotes(selected))
	file.Notes = sliceutil.Map(notes, textutil.Printable)
	return file, nil
}

// exportable sorts out the guests that a fleet can tell by their names.
func exportable(guests []*inventory.Guest) (fit []*inventory.Guest, refusals []string) {
	counts := map[string]int{}
	for _, g := range guests {
		counts[strings.ToLower(g.Name)]++
	}
	for _, g := range guests {
		var cause string
		switch {
		case g.IsBase(): // it is managed as an image
			continue
		case g.Err != nil:
			cause = g.Err.Error()
		case g.BeingCreated():
			cause = "it is still being made"
		case model.CheckName(g.Name) != nil:
			cause = "it has no name that a fleet can use; give it one in Proxmox"
		case counts[strings.ToLower(g.Name)] > 1:
			cause = "another of these VMs is also called " + g.Name + "; rename one, or export them apart"
		default:
			fit = append(fit, g)
			continue
		}
		refusals = append(refusals, fmt.Sprintf("%s cannot be exported: %s", g, cause))
	}
	return fit, refusals
}

// DefaultName is the fleet that all the VMs are of. Failing that, it comes from the file's name, or from theirs.
func DefaultName(vms []inventory.VM, path string) string {
	var fleet, start string
	for i, vm := range vms {
		word, _, _ := strings.Cut(vm.Name, "-")
		if i == 0 {
			fleet = vm.Fleet
			start = word
		}
		if vm.Fleet != fleet {
			fleet = ""
		}
		if word != start {
			start = ""
		}
	}
	stem := strings.TrimSuffix(filepath.Base(path), ".toml")
	isValid := func(name string) bool { return model.CheckFleetName(name) == nil }
	name, _ := sliceutil.Find([]string{fleet, stem, start, "vms"}, isValid)
	return name
}

// membershipNotes warn of the VMs that the file takes from other fleets, and of those that it would prune.
func (f *File) membershipNotes(selected *inventory.Selected) (notes []string) {
	var moved, others []string
	exported := map[inventory.GuestKey]bool{}
	for _, g := range selected.Guests {
		exported[g.Key()] = true
	}
	for _, vm := range f.VMs {
		if vm.Fleet != "" && vm.Fleet != f.Fleet.Name {
			moved = append(moved, vm.Name)
		}
	}
	for _, g := range inventory.Distinct(selected.Snapshot.Guests()) {
		if g.InFleet(f.Fleet.Name) && !exported[g.Key()] {
			others = append(others, g.Name)
		}
	}
	if len(moved) > 0 {
		notes = append(notes, someNames(moved)+": now in another fleet; after adopt, delete each from that fleet's file")
	}
	if len(others) > 0 {
		notes = append(notes, someNames(others)+": also of fleet "+f.Fleet.Name+
			" but not in this file, so --prune would delete "+wording.Count(len(others), "VM"))
	}
	return notes
}

// ToAdopt names the VMs that are not yet of the file's fleet.
func (f *File) ToAdopt() (names []string) {
	for _, vm := range f.VMs {
		if vm.Fleet != f.Fleet.Name {
			names = append(names, vm.Name)
		}
	}
	return names
}

// Text is the file's content.
func (f *File) Text() []byte { return append([]byte(f.comment()), config.EncodeFleet(f.Fleet)...) }

// Save writes the file at its fleet's path. Unless replace is set, it returns config.ErrFileExists if there is one.
func (f *File) Save(replace bool) error {
	return config.CreateFleet(f.Fleet.Path, f.Fleet, f.comment(), replace)
}

func (f *File) comment() string {
	if len(f.Notes) == 0 {
		return ""
	}
	return "# Exported from VMs that exist. Read this before you rebuild one:\n# - " +
		strings.Join(f.Notes, "\n# - ") + "\n\n"
}
