package export

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/diff"
)

// settle makes the layer valid, and one that a plan finds nothing to change for. It notes what that costs.
func (e *vmExport) settle() error {
	spec, err := e.makeValid()
	if err != nil {
		return err
	}
	e.placeCloudInitDrive(spec)
	e.declineAttached(spec)
	difference, err := e.compare(e.layer)
	if err != nil {
		return err
	}
	for _, change := range changesOf(difference) {
		if hasChange(difference, change.Key) && !e.onlyRecordsDisk(change) {
			difference = e.avoid(change, difference)
		}
	}
	for _, change := range changesOf(difference) {
		if e.onlyRecordsDisk(change) {
			e.gaps.add(unrecorded, change.Slot)
		} else {
			e.gaps.add(differs, change.Label())
		}
	}
	e.noteLostInputs(difference)
	return nil
}

// onlyRecordsDisk is true of the change that tells a marker of a disk that someone added by hand. The disk belongs in
// the file all the same.
func (e *vmExport) onlyRecordsDisk(change diff.Change) bool {
	_, exists := e.guest.Drive(change.Slot)
	return exists && slices.Contains(e.diskKeys(), change.Key)
}

func (e *vmExport) resolve(layer model.Layer) (*model.VM, model.Problems) {
	fleet := &model.Fleet{Name: e.fleet, Entries: []model.Entry{{Layer: layer, At: e.at}}}
	desired, problems := model.Expand(e.config, fleet, model.Options{})
	switch {
	case len(problems) > 0:
		return nil, problems
	case len(desired) != 1:
		return nil, model.Problems{{Key: "count", Cause: "the defaults in config.toml do not make one VM of a spec"}}
	}
	return desired[0].Resolve(model.Location{Host: e.guest.Host, Node: e.guest.Node})
}

// makeValid takes out the values that Proxmox accepts and a fleet file does not, one at a time.
func (e *vmExport) makeValid() (*model.VM, error) {
	for {
		spec, problems := e.resolve(e.layer)
		if len(problems) == 0 {
			return spec, nil
		}
		if !slices.ContainsFunc(problems, e.mend) {
			return nil, problems
		}
	}
}

// mend reports whether it has changed the layer.
func (e *vmExport) mend(problem model.Problem) bool {
	if _, isSet := e.layer.Text(model.SSHKeysKey); problem.Kind == model.NoLogin && !isSet {
		e.set(model.SSHKeysKey, "[]")
		return true
	}
	key, found := e.removable(problem.Key)
	if found {
		e.layer = e.layer.Without(key)
		e.gaps.add(inexpressible, key)
	}
	return found
}

// removable returns the least that can be taken out of the layer to be rid of a key.
func (e *vmExport) removable(key string) (string, bool) {
	list, rest, inList := strings.Cut(key, "[")
	index, cell, _ := strings.Cut(rest, "]")
	_, isSet := e.layer.Text(key)
	switch {
	case key == "name" || key == "host":
		return "", false
	case isSet && (!inList || cell != ""):
		return key, true
	case list == "extra_disks" && inList:
		row := list + "[" + index + "]"
		_, hasRow := e.layer.Text(row)
		return row, hasRow
	default: // The rows of other lists are known by their places, so none can go alone.
		return list, e.layer.Rows(list) > 0
	}
}

// placeCloudInitDrive writes the drive's slot and storage only where they are not those that it would get.
func (e *vmExport) placeCloudInitDrive(spec *model.VM) {
	slots := e.guest.CloudInitSlots()
	if len(slots) == 0 {
		return
	}
	before := e.layer
	drive, _ := e.guest.Drive(slots[0])
	if drive.Slot != spec.CloudInit.Slot {
		e.set("cloud_init.interface", slots[0])
	}
	if drive.Storage != e.text("disk.storage") {
		e.set("cloud_init.storage", drive.Storage)
	}
	if _, problems := e.resolve(e.layer); len(problems) > 0 {
		e.layer = before
		e.gaps.add(inexpressible, "cloud_init.interface")
	}
}

// compare says what adopting the VM with this layer would change.
func (e *vmExport) compare(layer model.Layer) (diff.Diff, error) {
	spec, problems := e.resolve(layer)
	if len(problems) > 0 {
		return diff.Diff{}, problems
	}
	adopted := *e.guest
	adopted.Marker = diff.AdoptedMarker(spec, e.guest, e.fleet, nil) // it is never stored, so any salt will do
	adopted.Tags = sliceutil.AppendUnique(slices.Clone(adopted.Tags), model.IndexTag)
	if len(adopted.Marker.Disks) == 0 {
		return diff.Diff{}, model.UsageError("it has no disk")
	}
	return diff.Compare(spec, &adopted)
}

func changesOf(difference diff.Diff) []diff.Change {
	return slices.Concat(difference.Rebuild, difference.Changes)
}

func hasChange(difference diff.Diff, key string) bool {
	return slices.ContainsFunc(changesOf(difference), func(change diff.Change) bool { return change.Key == key })
}

// avoid looks for a layer without a change, and returns what still differs. The change comes either from a value that
// does not survive being written, or from a default in config.toml, which a blank or the VM's own value overrides.
func (e *vmExport) avoid(change diff.Change, difference diff.Diff) diff.Diff {
	take := func(layer model.Layer) bool {
		next, err := e.compare(layer)
		if err != nil || hasChange(next, change.Key) || len(changesOf(next)) >= len(changesOf(difference)) {
			return false
		}
		e.layer = layer
		difference = next
		return true
	}
	if key, found := e.removable(change.Key); found && take(e.layer.Without(key)) {
		e.gaps.add(inexpressible, key)
		return difference
	}
	key, _, _ := strings.Cut(change.Key, "[")
	for _, setting := range []string{key + "=[]", key + "=", key + "=" + change.From, key + ".enabled=false"} {
		field, _ := model.Lookup(key)
		isList := field.Type == model.TypeList || field.Type == model.TypeTables
		if strings.HasSuffix(setting, "=[]") && !isList || e.layer.Rows(key) > 0 {
			continue
		}
		if layer, problems := e.layer.WithSettings([]string{setting}, e.at); len(problems) == 0 && take(layer) {
			break
		}
	}
	return difference
}

// noteLostInputs names what the guest's first boot had and the file has not.
func (e *vmExport) noteLostInputs(difference diff.Diff) {
	if e.text("image")+e.text("clone.name")+e.text("clone.vm_id") == "" {
		e.gaps.add(unknownImage, "image")
	}
	mark := e.guest.AnyMarker()
	if mark == nil {
		return
	}
	spec := difference.Spec.Copy()
	if e.text(model.SSHKeysKey) == "" && diff.HadOtherSSHKeys(spec, mark) {
		spec.CloudInit.SSHKeys = nil // so that they count as lost
	}
	e.gaps.add(unreadable, diff.LostInputs(spec, mark, func(string) bool { return false })...)
}
