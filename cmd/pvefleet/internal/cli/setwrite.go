package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/writeback"
	"pvefleet/ui/nav"
)

// editWriter writes what set or rename has changed into the files of the VMs' fleets.
type editWriter struct {
	*app
	scope, file string // the flags
	changes     []writeback.Change
	requested   []requestedWrite
}

// requestedWrite is what --write asks of one file.
type requestedWrite struct {
	path   string
	option writeback.Option
}

func (w *editWriter) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&w.scope, "write", "",
		"also write the change into the fleet's file, for this `SCOPE`: vm or spec")
	command.Flags().StringVar(&w.file, "file", "", "the fleet's `FILE` (default: the one in this folder)")
	scopes := []string{string(writeback.OnlyVMs), string(writeback.WholeSpec)}
	_ = command.RegisterFlagCompletionFunc("write", cobra.FixedCompletions(scopes, cobra.ShellCompDirectiveNoFileComp))
}

func (w *editWriter) mayAsk() bool { return w.ask.Possible() && !w.yes && !w.json }

func (w *editWriter) checkFlags() (err error) {
	switch scope := writeback.Scope(w.scope); {
	case scope != "" && scope != writeback.OnlyVMs && scope != writeback.WholeSpec:
		return usageErrorf("--write takes vm or spec")
	case scope == "" && w.file != "" && !w.mayAsk():
		return usageErrorf("--file needs --write vm or --write spec, since nothing is asked")
	}
	w.file, err = userdir.Expand(w.file)
	return err
}

// prepare refuses a --write or a --file that cannot be used, while no VM has been changed yet.
func (w *editWriter) prepare(changes []writeback.Change, p *plan.Plan) error {
	w.changes = changes
	w.requested = nil
	if w.scope == "" && w.file == "" {
		return nil
	}
	for _, item := range p.Items {
		if item.Fleet == "" && !item.Unsettled() && item.Action != plan.RemoveImage {
			return usageErrorf("%s is of no fleet, so it has no file; `pvefleet export` makes one", item.Name)
		}
	}
	for _, change := range w.changes {
		offer, err := w.offerFor(change)
		if err != nil {
			return err
		}
		if w.scope == "" {
			continue
		}
		option := offer.WholeSpec
		if writeback.Scope(w.scope) == writeback.OnlyVMs {
			option = offer.OnlyVMs
		}
		switch {
		case option.Err != nil && offer.WholeSpec.Err == nil:
			return usageErrorf("%s: %v; --write spec writes it %s", offer.Path, option.Err, offer.WholeSpec.Label())
		case option.Err != nil:
			return usageErrorf("%s cannot take the change: %v", offer.Path, option.Err)
		}
		w.requested = append(w.requested, requestedWrite{offer.Path, option})
	}
	return nil
}

func (w *editWriter) offerFor(change writeback.Change) (writeback.Offer, error) {
	settings := w.engine.Config()
	paths := []string{w.file}
	if w.file == "" {
		paths = change.Find(nav.FleetFiles(".", settings.Path))
	}
	switch len(paths) {
	case 0:
		return writeback.Offer{}, usageErrorf("no file in this folder holds fleet %s; name it with --file", change.Fleet)
	case 1:
		return writeback.Prepare(settings, paths[0], change)
	default:
		return writeback.Offer{}, usageErrorf("fleet %s is in %s; name one with --file", change.Fleet, textutil.List(paths))
	}
}

// finish writes what was asked for, or else offers to. It follows a run that went well.
func (w *editWriter) finish(ctx context.Context) error {
	for _, write := range w.requested {
		if err := w.write(write.path, write.option); err != nil {
			return err
		}
	}
	if w.scope != "" {
		return nil
	}
	for _, change := range w.changes {
		if err := w.offer(ctx, change); err != nil {
			return err
		}
	}
	return nil
}

func (w *editWriter) offer(ctx context.Context, change writeback.Change) error {
	offer, err := w.offerFor(change)
	if err != nil {
		w.report.Warn(fmt.Sprintf("%s: %v", change.Warning(), err))
		return nil
	}
	if offer.IsWritten() {
		return nil
	}
	if offer.OnlyVMs.Err != nil {
		w.report.Warn(offer.Path + ": " + offer.OnlyVMs.Err.Error())
	}
	choices := offer.Choices()
	switch {
	case len(choices) == 0:
		w.report.Warn(change.Warning() + "; edit " + offer.Path)
		return nil
	case !w.mayAsk():
		w.report.Warn(fmt.Sprintf("%s; --write %s puts the change into %s", change.Warning(), choices[0].Scope, offer.Path))
		return nil
	}
	chosen, err := w.choose(ctx, offer.Path, choices)
	if chosen == nil {
		w.report.Warn(offer.Path + " was not changed, so " + change.Warning())
		return err
	}
	return w.write(offer.Path, *chosen)
}

// choose returns nil unless the user picks an option.
func (w *editWriter) choose(ctx context.Context, path string, choices []writeback.Option) (*writeback.Option, error) {
	question := "Write the change into " + textutil.Printable(path)
	if len(choices) == 1 {
		agreed, err := w.ask.Confirm(ctx, question+", "+choices[0].Label()+"?")
		if !agreed {
			return nil, err
		}
		return &choices[0], nil
	}
	for i, choice := range choices {
		w.report.Err.Line("  %d  %s", i+1, choice.Label())
	}
	for {
		answer, err := w.ask.Text(ctx, question+"? [1/2/N]")
		if number, _ := strconv.Atoi(answer); number >= 1 && number <= len(choices) {
			return &choices[number-1], nil
		}
		if !console.IsYes(answer) { // a yes does not say which
			return nil, err
		}
	}
}

func (w *editWriter) write(path string, option writeback.Option) error {
	if len(option.Names) == 0 {
		w.report.Err.Note("%s has the change already.", path)
		return nil
	}
	if err := option.Write(); err != nil {
		// The error loses its kind, since exit code 2 would say that no VM was changed.
		return fmt.Errorf("the VMs have the change, but their file has not: %s", err.Error())
	}
	w.report.Written(path)
	w.report.Err.Note("Wrote the change into %s, %s.", path, option.Label())
	if len(option.Others()) > 0 {
		w.report.Err.Note("`pvefleet apply %s` gives it to the others.", textutil.ShellWord(path))
	}
	return nil
}
