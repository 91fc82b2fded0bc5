package fleetfile

import (
	"context"
	"path/filepath"
	"slices"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/writeback"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const nothingWritten = "Nothing was written"

// OfferEdits offers to write each change whose file is in the current folder, and warns of the others.
func OfferEdits(env *nav.Env, changes []writeback.Change) tea.Cmd {
	return findFiles(env, changes, func(change writeback.Change, _ []string) tea.Cmd {
		return env.Warn(change.ShortWarning() + ". W writes it into its file")
	})
}

// WriteEdits is OfferEdits that asks for the files which it cannot tell.
func WriteEdits(env *nav.Env, changes []writeback.Change) tea.Cmd {
	return findFiles(env, changes, func(change writeback.Change, found []string) tea.Cmd {
		title := "The file of fleet " + change.Fleet
		open := func(path string) tea.Cmd { return prepare(env, Path(env, path), change) }
		if len(found) == 0 {
			lines := []string{"It is not in this folder. Type its path."}
			return env.Ask(kit.Prompt{Title: title, Lines: lines, Check: kit.Required("path"), Done: open})
		}
		options := sliceutil.Map(found, func(path string) kit.Option { return kit.Option{Value: path} })
		return env.Ask(kit.Pick{Title: title, Options: options, Other: true, Done: func(paths []string) tea.Cmd {
			return open(paths[0])
		}})
	})
}

// findFiles goes on with each change that has one file, and calls unsure for the others.
func findFiles(
	env *nav.Env, changes []writeback.Change, unsure func(change writeback.Change, found []string) tea.Cmd,
) tea.Cmd {
	dir, configPath := Dir(env), env.ConfigPath
	inDir := func(name string) string { return filepath.Join(dir, name) }
	return tea.Batch(sliceutil.Map(changes, func(change writeback.Change) tea.Cmd {
		find := func(context.Context) ([]string, error) {
			return change.Find(sliceutil.Map(nav.FleetFiles(dir, configPath), inDir)), nil
		}
		return nav.Async(env, find, func(found []string, _ error) tea.Cmd {
			if len(found) != 1 {
				return unsure(change, found)
			}
			return prepare(env, found[0], change)
		})
	})...)
}

func prepare(env *nav.Env, path string, change writeback.Change) tea.Cmd {
	settings := env.Config
	work := func(context.Context) (writeback.Offer, error) { return writeback.Prepare(settings, path, change) }
	return nav.Async(env, work, func(offer writeback.Offer, err error) tea.Cmd {
		name := filepath.Base(path)
		switch {
		case err != nil:
			return env.Explain("The change cannot be written into "+name, err)
		case offer.IsWritten():
			return env.Flash(name + " has the change already")
		case len(offer.Choices()) == 0:
			return env.Explain("The change cannot be written into "+name, offer.WholeSpec.Err)
		}
		return askScope(env, offer, change)
	})
}

func askScope(env *nav.Env, offer writeback.Offer, change writeback.Change) tea.Cmd {
	name, choices := filepath.Base(offer.Path), offer.Choices()
	title := "Write the change into " + name + "?"
	write := func(option writeback.Option) tea.Cmd {
		return env.Attempt(nothingWritten, option.Write, func() tea.Cmd {
			if len(option.Others()) > 0 {
				return env.Flash("Wrote " + name + ". Apply it to change the others")
			}
			return env.Flash("Wrote " + name)
		})
	}
	if len(choices) == 1 {
		lines := []string{"It would be written " + choices[0].Label() + ".", "Otherwise " + change.Warning() + "."}
		if err := offer.OnlyVMs.Err; err != nil {
			cause := env.Theme.Warning.Paint(kit.SymbolWarning+" ") + textutil.Printable(err.Error())
			lines = slices.Insert(lines, 0, cause, "")
		}
		yes := func() tea.Cmd { return write(choices[0]) }
		// Only y agrees: this box opens by itself, and enter may have been meant for the results.
		return env.Ask(kit.Confirm{Title: title, Lines: lines, Verb: "write", Danger: true, Yes: yes})
	}
	options := []kit.Option{{Value: "no", Label: "No; the next apply may set it back"}}
	for _, choice := range choices {
		options = append(options, kit.Option{Value: string(choice.Scope), Label: "Yes, " + choice.Label()})
	}
	return env.Ask(kit.Pick{Title: title, Options: options, Done: func(values []string) tea.Cmd {
		isPicked := func(option writeback.Option) bool { return string(option.Scope) == values[0] }
		if option, found := sliceutil.Find(choices, isPicked); found {
			return write(option)
		}
		return nil
	}})
}
