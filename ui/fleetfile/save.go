// Package fleetfile holds the dialogs that lead from VMs to a fleet file. Screens call its functions from their keys:
// Export and SaveSpec make a new file and offer to adopt its VMs. OfferEdits and WriteEdits write a change that was
// made to VMs into the file that they have.
package fleetfile

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/export"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const nothingSaved = "Nothing was saved"

// Path takes ~/ as a shell would. The demo keeps to its own folder.
func Path(env *nav.Env, typed string) string {
	if env.Demo {
		return filepath.Join(filepath.Dir(env.ConfigPath), filepath.Base(typed))
	}
	return kit.Path(typed)
}

// Dir is the folder in which fleet files are looked for.
func Dir(env *nav.Env) string {
	if env.Demo {
		return filepath.Dir(env.ConfigPath)
	}
	return "."
}

// AskNameAndPath asks what a new fleet is called, and where its file goes.
func AskNameAndPath(env *nav.Env, suggested string, done func(name, path string) tea.Cmd) tea.Cmd {
	askPath := func(name string) tea.Cmd {
		return env.Ask(kit.Prompt{
			Title: "Fleet file",
			Lines: []string{"The path to save it at."},
			Value: name + ".toml",
			Check: kit.Required("path"),
			Done:  func(path string) tea.Cmd { return done(name, path) },
		})
	}
	return env.Ask(kit.Prompt{
		Title: "Fleet name",
		Lines: []string{"The name that the file's VMs are known by."},
		Value: suggested,
		Check: model.CheckFleetName,
		Done:  askPath,
	})
}

// Export saves a fleet file with what the hosts tell of some VMs.
func Export(env *nav.Env, vms []inventory.VM) tea.Cmd {
	return AskNameAndPath(env, export.DefaultName(vms, ""), func(name, path string) tea.Cmd {
		engine := env.Engine
		request := export.Request{Fleet: name, Path: Path(env, path)}
		request.Selection = inventory.Selection{Names: sliceutil.Map(vms, inventory.VM.Selector), All: true}
		read := func(ctx context.Context) (*export.File, error) {
			file, _, err := engine.Export(ctx, request)
			return file, err
		}
		done := env.ShowBusy("Reading " + wording.Count(len(vms), "VM"))
		return nav.Async(env, read, func(file *export.File, err error) tea.Cmd {
			done()
			if err != nil {
				return env.Explain(nothingSaved, err)
			}
			return save(env, file, false)
		})
	})
}

// SaveSpec saves the spec that made some VMs. It has their packages and commands, which the hosts cannot tell.
func SaveSpec(env *nav.Env, spec *model.Fleet, vms []inventory.VM) tea.Cmd {
	return AskNameAndPath(env, export.DefaultName(vms, ""), func(name, path string) tea.Cmd {
		fleet := *spec
		fleet.Name = name
		fleet.Path = Path(env, path)
		return save(env, &export.File{Fleet: &fleet, VMs: vms}, false)
	})
}

func save(env *nav.Env, file *export.File, replace bool) tea.Cmd {
	write := func(context.Context) (*model.Fleet, error) {
		if err := file.Save(replace); err != nil {
			return nil, err
		}
		return config.LoadFleet(file.Fleet.Path)
	}
	return nav.Async(env, write, func(saved *model.Fleet, err error) tea.Cmd {
		switch {
		case errors.Is(err, config.ErrFileExists):
			return env.Ask(kit.Confirm{
				Title:  "Replace the file?",
				Lines:  []string{textutil.Printable(file.Fleet.Path) + " exists. What it holds would be lost."},
				Verb:   "replace",
				Danger: true,
				Yes:    func() tea.Cmd { return save(env, file, true) },
				No:     func() tea.Cmd { return env.Warn(nothingSaved) },
			})
		case err != nil:
			return env.Explain(nothingSaved, err)
		}
		return offerAdoption(env, file, saved)
	})
}

// offerAdoption shows what the file lacks, and leads to the plan that takes its VMs into the fleet.
func offerAdoption(env *nav.Env, file *export.File, saved *model.Fleet) tea.Cmd {
	const dialogWidth = 64
	title := "Saved " + filepath.Base(file.Fleet.Path)
	var notes []string
	for _, note := range file.Notes {
		notes = append(notes, env.Theme.WarningLines(note, dialogWidth)...)
	}
	names := file.ToAdopt()
	switch {
	case len(names) == 0 && len(notes) == 0:
		return env.Flash(title)
	case len(names) == 0:
		return env.Ask(kit.Message{Title: title, Lines: notes})
	case len(notes) > 0:
		notes = slices.Insert(notes, 0, "")
	}
	question := "Adopt " + wording.Count(len(names), "VM") + " into fleet " + saved.Name + "? Nothing is remade."
	return env.Ask(kit.Confirm{
		Title: title,
		Lines: append([]string{question}, notes...),
		Verb:  "see the plan",
		Yes:   func() tea.Cmd { return env.OpenReview(plan.Request{Fleet: saved, Adopt: names}) },
		No:    func() tea.Cmd { return env.Flash(title + "; `pvefleet adopt` takes its VMs into the fleet") },
	})
}
