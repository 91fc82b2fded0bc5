package config

import (
	"bytes"
	"errors"
	"os"

	"pvefleet/model"
	"pvefleet/model/config/tomldoc"
	"pvefleet/model/tree"
)

// SavePreset makes the changes that lead from before to after in a preset of config.toml.
// For a new preset, before is empty.
func SavePreset(path, name string, before, after model.Layer) error {
	var r reader
	r.checkName(entry{}, name, "a preset")
	if r.problems != nil {
		return r.problems
	}
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		presets, _ := tree.Get(root, "presets")
		current, found := tree.Get(presets, name)
		if !found {
			before = model.Layer{} // It was removed meanwhile, so all its keys are new.
		}
		merged, err := mergeLayers(before, after, current, path)
		return tree.With(root, "presets", tree.With(presets, name, merged)), err
	})
}

// SaveDefaults makes the changes that lead from before to after in the [defaults] of config.toml.
func SaveDefaults(path string, before, after model.Layer) error {
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		current, _ := tree.Get(root, "defaults")
		merged, err := mergeLayers(before, after, current, path)
		return tree.Filled(tree.With(root, "defaults", merged).Members...), err
	})
}

// mergeLayers is mergeTables for VM settings that are saved in the file at path.
func mergeLayers(before, after model.Layer, current model.Value, path string) (model.Value, error) {
	was, err := forFile(before.Table(), folderOf(path), "defaults")
	if err != nil {
		was = before.Table() // It has a password that cannot be hashed, which after may be correcting.
	}
	wanted, err := forFile(after.Table(), folderOf(path), "defaults")
	return mergeTables(withPlainPreset(was), withPlainPreset(wanted), current), err
}

// ErrFileChanged means that a file does not hold what the caller last read from it.
var ErrFileChanged = errors.New("the file has changed since it was read")

// SaveFleet writes a fleet file. Of one that exists, only what differs is rewritten.
func SaveFleet(path string, fleet *model.Fleet) error {
	return fleetFile.update(path, fleetRewrite(fleet), os.Rename)
}

// SaveFleetIfUnchanged is SaveFleet for a file that is empty, is missing or still holds known.
// Otherwise it returns ErrFileChanged.
func SaveFleetIfUnchanged(path string, fleet *model.Fleet, known []byte) error {
	rewrite := func(path string, old []byte) (content, error) {
		if len(old) > 0 && !bytes.Equal(old, known) {
			return content{}, cannotSave(path, ErrFileChanged)
		}
		return fleetRewrite(fleet)(path, old)
	}
	return fleetFile.update(path, rewrite, os.Rename)
}

// ErrFileExists means that a new file would take the place of another.
var ErrFileExists = errors.New("it exists")

// CreateFleet writes a fleet file anew, with a comment before it. If there is a file, it returns ErrFileExists unless
// replace is set. A file that holds anything but a fleet is never replaced.
func CreateFleet(path string, fleet *model.Fleet, comment string, replace bool) error {
	rewrite := func(path string, old []byte) (content, error) {
		if len(old) > 0 {
			if _, problems := fleetFile.decode(path, old); problems != nil {
				return content{}, alreadyInvalid(path, problems)
			}
			if !replace {
				return content{}, cannotSave(path, ErrFileExists)
			}
		}
		next, err := fleetRewrite(fleet)(path, nil)
		next.data = append([]byte(comment), next.data...)
		return next, err
	}
	return fleetFile.update(path, rewrite, os.Rename)
}

// EditFleet changes a fleet file, and rewrites only what differs. change gets the fleet as the file has it while the
// lock is held, so no other edit is lost. The settings that it adds must come from ForFleetFile.
func EditFleet(path string, change func(*model.Fleet) (*model.Fleet, error)) error {
	return fleetFile.edit(path, func(root model.Value) (model.Value, error) {
		fleet, problems := model.ReadFleet(root)
		if problems != nil {
			return root, problems
		}
		fleet, err := change(fleet)
		if err != nil {
			return root, err
		}
		return fleet.Table(), nil
	})
}

// ForFleetFile gives a layer as the file at path would hold it: with its password hashed, and with relative paths that
// lead from there to the same files.
func ForFleetFile(layer model.Layer, path string) (model.Layer, error) {
	dir := folderOf(path)
	table, err := forFile(layer.Table(), dir, "defaults")
	if err != nil {
		return layer, err
	}
	table = tree.MapScalars(table, nil, func(_ []string, scalar model.Value) model.Value {
		scalar.At = model.Position{File: path, Dir: dir}
		return scalar
	})
	layer, problems := model.NewLayer("", table)
	return layer, problems.Err()
}

func fleetRewrite(fleet *model.Fleet) rewriteFunc {
	return func(path string, old []byte) (content, error) {
		return fleetFile.patch(path, old, func(model.Value) (model.Value, error) {
			return forFile(fleet.Table(), folderOf(path))
		})
	}
}

// EncodeFleet returns the text of a fleet file that lies at fleet.Path or, without one, in the current folder.
// A guest's password is hashed; one that no guest would accept is left empty.
func EncodeFleet(fleet *model.Fleet) []byte {
	table, _ := forFile(fleet.Table(), folderOf(fleet.Path))
	return tomldoc.Encode(withPlainPreset(table), hasHeader)
}
