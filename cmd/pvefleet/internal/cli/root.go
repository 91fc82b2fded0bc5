package cli

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/cmd/pvefleet/internal/console"
	"pvefleet/model/config"
	"pvefleet/proxmox"
)

// noJSON annotates a command that refuses --json.
const noJSON = "no JSON"

func refusesJSON() map[string]string { return map[string]string{noJSON: ""} }

func (a *app) root() *cobra.Command {
	root := a.uiCommand()
	root.Version = a.Version
	root.SetVersionTemplate("pvefleet {{.Version}}\n")
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.PersistentPreRunE = a.afterParsing
	root.SetFlagErrorFunc(withFlagHint)

	flags := root.PersistentFlags()
	flags.StringVar(&a.configFlag, "config", "",
		"the config `FILE` (default $PVEFLEET_CONFIG, or ~/.config/pvefleet/config.toml)")
	flags.BoolVar(&a.json, "json", false, "print one JSON object on stdout, also on failure")
	flags.BoolVarP(&a.yes, "yes", "y", false, "make changes without asking")
	flags.BoolVar(&a.debug, "debug", false, "log each API request and reply to stderr, without secrets")

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("VMs", a.createCommand(), a.listCommand(), a.showCommand(), a.setCommand(), a.startCommand(), a.stopCommand(),
		a.rebootCommand(), a.waitCommand(), a.migrateCommand(), a.snapshotCommand(), a.rollbackCommand(),
		a.rebuildCommand(), a.renameCommand(), a.destroyCommand())
	group("In guests", a.sshCommand(), a.execCommand(), a.cpCommand(), a.sshConfigCommand(), a.consoleCommand())
	group("Fleets", a.validateCommand(), a.renderCommand(), a.planCommand(), a.applyCommand(), a.adoptCommand(),
		a.exportCommand(), a.importCommand(), a.inventoryCommand())
	group("Hosts", a.hostsCommand(), a.doctorCommand(), a.imagesCommand())
	root.AddCommand(a.logsCommand(), a.demoCommand(), a.schemaCommand(), a.completionCommand(), a.manCommand())
	refuseEmptyFlags(root)
	return root
}

// afterParsing makes the checks that apply to every command, and prepares for --json.
func (a *app) afterParsing(command *cobra.Command, args []string) error {
	if err := refuseEmptyArguments(command, args); err != nil {
		return err
	}
	if err := command.ValidateFlagGroups(); err != nil {
		return err
	}
	if isAnnotated(command, noJSON) && a.json {
		return usageErrorf("`%s` has no JSON output", command.CommandPath())
	}
	if a.debug {
		proxmox.SetDebugLog(a.report.Err)
	}
	if a.configFlag != "" {
		path, _ := config.Path(a.configFlag) // A command that reads the config reports the error.
		a.report.ConfigFlag, _ = filepath.Abs(path)
	}
	a.parsed = true
	a.printsJSON = a.json
	if a.json {
		a.report.Out = console.NewStream(io.Discard)
	}
	return nil
}

// argumentName is what the usage line calls an argument.
func argumentName(command *cobra.Command, index int) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.Fields(command.Use)[1+index], "[USER@]"), "...")
}

// argumentCount checks the number of arguments; most is negative for no limit.
func argumentCount(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageErrorf("%s is missing", argumentName(command, len(args)))
		case most == 0 && len(args) > 0 && command.HasSubCommands():
			return unknownCommand(command, args[0])
		case most >= 0 && len(args) > most:
			// The stray one is not repeated: it may be part of a password that the shell split.
			return usageErrorf("too many arguments: %d, where `%s` takes %d at most", len(args), command.CommandPath(), most)
		}
		return nil
	}
}
