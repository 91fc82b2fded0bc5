package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model/config"
	"pvefleet/proxmox/provision/runlog"
)

func (a *app) logsCommand() *cobra.Command {
	var follow, list bool
	command := &cobra.Command{
		Use:               "logs [RUN]",
		Short:             "Show the log of the last run, or of another",
		Long:              "Show the log of the last run on this machine, or of the one whose id starts with RUN.",
		Args:              argumentCount(0, 1),
		ValidArgsFunction: a.completeArguments(runIDs),
		RunE: func(command *cobra.Command, args []string) error {
			return a.showLogs(command.Context(), strings.Join(args, ""), follow, list)
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	command.Flags().BoolVar(&list, "list", false, "list the runs that are kept")
	command.MarkFlagsMutuallyExclusive("follow", "list")
	return command
}

func (a *app) showLogs(ctx context.Context, prefix string, follow, list bool) error {
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	logs, err := runlog.List(stateDir)
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(log runlog.Log) bool { return !strings.HasPrefix(log.ID, prefix) })
	switch {
	case prefix != "" && len(logs) == 0:
		return usageErrorf("no run's id starts with %q; `pvefleet logs --list` lists them", prefix)
	case len(logs) == 0:
		a.report.Err.Note("No run has been kept in %s yet.", stateDir)
		fallthrough
	case list:
		a.report.Runs(logs)
		return nil
	case prefix != "" && len(logs) > 1:
		return usageErrorf("%d runs' ids start with %q; `pvefleet logs --list %s` lists them", len(logs), prefix, prefix)
	}
	log := logs[len(logs)-1]
	err = log.Copy(ctx, a.report.Out, follow)
	a.report.ShownLog(log)
	return err
}
