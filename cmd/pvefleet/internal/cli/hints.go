package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// commandSynonyms are what other tools call our commands. The first that the parent has is the hint.
var commandSynonyms = map[string][]string{
	"rm":      {"destroy", "remove", "delete"},
	"remove":  {"destroy", "delete"},
	"delete":  {"destroy", "remove"},
	"destroy": {"remove", "delete"},
	"status":  {"list"},
	"ps":      {"list"},
	"ls":      {"list"},
	"vms":     {"list"},
	"info":    {"show"},
	"restart": {"reboot"},
	"new":     {"create", "add"},
	"add":     {"create", "fetch"},
	"pull":    {"fetch"},
	"up":      {"apply"},
	"diff":    {"plan"},
}

// misplacedCommands maps likely guesses to the right way to write them.
var misplacedCommands = map[string]string{
	"pvefleet version":           "--version",
	"pvefleet setup":             "hosts add",
	"pvefleet init":              "hosts add",
	"pvefleet hosts list":        "hosts",
	"pvefleet hosts ls":          "hosts",
	"pvefleet hosts doctor":      "doctor",
	"pvefleet snapshot rollback": "rollback",
	"pvefleet snapshot restore":  "rollback",
}

func unknownCommand(parent *cobra.Command, word string) error {
	if meant := suggestCommand(parent, word); meant != "" {
		return usageErrorf("unknown command %q; did you mean %s?", word, meant)
	}
	return usageErrorf("unknown command %q", word)
}

func suggestCommand(parent *cobra.Command, word string) string {
	if place, known := misplacedCommands[parent.CommandPath()+" "+word]; known {
		return "`pvefleet " + place + "`"
	}
	var names []string
	for _, command := range parent.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	for _, name := range append(slices.Clone(commandSynonyms[word]), textutil.Nearest(word, names)) {
		if slices.Contains(names, name) {
			return name
		}
	}
	if parent.Name() == "snapshot" {
		return "`pvefleet snapshot create " + word + "`"
	}
	return ""
}

// withFlagHint adds the right spelling to the error for an unknown flag.
func withFlagHint(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	name := unknown.GetSpecifiedName()
	near := textutil.Nearest(name, names)
	key := model.SuggestKey(name)
	switch {
	case name == "dry-run" && command.Name() == "apply":
		return usageErrorf("%v; `pvefleet plan` shows what apply would do", err)
	case name == "dry-run":
		return usageErrorf("%v; without --yes, a command shows its plan and asks before it changes a host", err)
	case name == "auto-approve":
		return usageErrorf("%v; did you mean --yes?", err)
	case near != "":
		return usageErrorf("%v; did you mean --%s?", err, near)
	case key != "" && slices.Contains(names, "set"):
		return usageErrorf("%v; did you mean --set %s=VALUE?", err, key)
	}
	return err
}

// withFleetHint points to --fleet when a name that matched no VM is that of a fleet or of its file.
func (a *app) withFleetHint(ctx context.Context, err error, selection inventory.Selection) error {
	if !errors.As(err, new(model.UsageError)) || len(selection.Names) != 1 || selection.Fleet != "" {
		return err
	}
	fleet := selection.Names[0]
	if file, _ := config.LoadFleet(fleet); file != nil && file.Name != "" {
		fleet = file.Name
	} else {
		listing, _ := a.engine.List(ctx, inventory.Selection{Fleet: fleet, Hosts: selection.Hosts, TaggedOnly: true})
		if len(listing.VMs) == 0 {
			return err
		}
	}
	return usageErrorf("%v; for all the VMs of that fleet, use --fleet %s", err, fleet)
}

// planRemoveImages points to a wider glob where one would match, since a file's name has more around the image's.
func (a *app) planRemoveImages(ctx context.Context, hosts, globs []string) (*plan.Plan, error) {
	p, err := a.engine.PlanRemoveImages(ctx, hosts, globs)
	if errors.As(err, new(model.UsageError)) {
		wider := "*" + strings.Trim(globs[0], "*") + "*"
		if found, _ := a.engine.PlanRemoveImages(ctx, hosts, []string{wider}); found != nil && len(found.Items) > 0 {
			return nil, usageErrorf("no image of ours matches %s; did you mean '%s'?", strings.Join(globs, ", "), wider)
		}
	}
	return p, err
}
