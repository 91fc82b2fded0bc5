package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
)

type createFlags struct {
	hosts, presets, settings []string
	count                    int
	image, cpu, memory, disk string
	ssh, remove              bool
	options                  apply.Options
}

func (a *app) createCommand() *cobra.Command {
	var f createFlags
	command := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create VMs without a file",
		Long: "Create VMs without a file. With several hosts or a count, the name gains {host} and {n} as needed.\n" +
			"Running it again finishes or keeps the same VMs.",
		Example: "  pvefleet create web --ssh\n" +
			"  pvefleet create --ssh --rm --preset docker\n" +
			"  pvefleet create worker --host 'pve*' --count 2 --image ubuntu-24.04 --cpu 4 --memory 8G",
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case f.remove && !f.ssh:
				return usageErrorf("--rm goes with --ssh: the VM is deleted when you log out")
			case len(args) == 0 && !f.remove:
				return usageErrorf("NAME is missing")
			}
			return argumentCount(0, 1)(command, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	command.RunE = a.online(func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			args = []string{temporaryName()}
		}
		layer, problems := f.layer(args[0], command.Flags().Changed("count"))
		return a.create(ctx, layer, problems, f)
	})
	flags := command.Flags()
	flags.StringSliceVar(&f.hosts, "host", nil, "a `HOST`, glob or @group (default: the config's default host)")
	flags.IntVar(&f.count, "count", 1, "make `N` VMs on each host")
	flags.StringVar(&f.image, "image", "", "the `IMAGE`: a catalogue name, URL, volume id or local file")
	flags.StringVar(&f.cpu, "cpu", "", "give it `N` cores")
	flags.StringVar(&f.memory, "memory", "", "the `SIZE` of its memory, such as 4G")
	flags.StringVar(&f.disk, "disk", "", "the `SIZE` of its boot disk, such as 40G")
	flags.StringSliceVar(&f.presets, "preset", nil, "start from a `PRESET`")
	a.setFlag(command, &f.settings, "set any key of a fleet file, as `KEY=VALUE`")
	flags.BoolVar(&f.ssh, "ssh", false, "log in as soon as the guest lets it, while its first boot goes on")
	flags.BoolVar(&f.remove, "rm", false, "with --ssh: delete the VM when you log out; NAME may then be left out")
	noWaitFlag(command, &f.options.NoWait)
	command.MarkFlagsMutuallyExclusive("ssh", "no-wait")
	a.completeFlag(command, "host", a.hostNames)
	a.completeFlag(command, "image", a.imageNames)
	a.completeFlag(command, "preset", a.presetNames)
	return command
}

// flagSetting is the value that a flag gives to a key.
type flagSetting struct{ name, key, text string }

func (f createFlags) layer(name string, hasCount bool) (model.Layer, model.Problems) {
	layer, problems := model.ParseSettings(f.settings, flagPosition("--set"))
	count := ""
	if hasCount {
		count = strconv.Itoa(f.count)
	}
	settings := []flagSetting{
		{"NAME", "name", name}, {"--host", "hosts", strings.Join(f.hosts, "\n")}, {"--count", "count", count},
		{"--image", "image", f.image}, {"--preset", "preset", strings.Join(f.presets, "\n")},
		{"--cpu", "cpu.cores", f.cpu}, {"--memory", "memory.size", f.memory}, {"--disk", "disk.size", f.disk},
	}
	if f.remove {
		settings = append(settings, temporarySettings...)
	}
	for _, flag := range settings {
		if flag.text == "" {
			continue
		}
		if _, alreadySet := layer.Text(flag.key); alreadySet {
			problems = append(problems, model.Problem{
				At: flagPosition("--set"), Key: flag.key, Cause: flag.name + " gives this too", Fix: "keep one of the two",
			})
		}
		var flagProblems model.Problems
		layer, flagProblems = layer.With(flag.key, flag.text, flagPosition(flag.name))
		problems = append(problems, flagProblems...)
	}
	return layer, problems
}

func (a *app) create(ctx context.Context, layer model.Layer, problems model.Problems, f createFlags) error {
	config := a.engine.Config()
	desiredVMs, specProblems := model.Expand(config, model.Single(config, layer), model.Options{})
	// A missing login is no mistake yet, because the user's own keys are offered below.
	problems = append(problems, slices.DeleteFunc(slices.Clone(specProblems), isNoLogin)...)
	if len(problems) > 0 {
		return withFlagAdvice(problems.Sorted())
	}
	if f.ssh && (a.json || len(desiredVMs) > 1) {
		return usageErrorf("--ssh goes with one VM, and without --json")
	}
	if len(specProblems) > 0 {
		var err error
		if layer, err = a.offerKeys(ctx, layer); err != nil {
			return err
		}
	}
	request := plan.Request{Fleet: model.Single(config, layer), Notify: a.notify}
	if f.remove {
		return a.createTemporary(ctx, request)
	}
	if f.ssh {
		a.earlyLogin = &earlyLogin{session: ctx}
	}
	result, err := a.changeWith(ctx, f.options, func() (*plan.Plan, error) { return a.engine.Plan(ctx, request) })
	if err != nil || !f.ssh || len(result.Outcomes) == 0 {
		return err
	}
	if a.earlyLogin.happened {
		return a.earlyLogin.err
	}
	return a.sshWhenReady(ctx, result.Outcomes[0].VM, nil)
}

// withFlagAdvice rewords the fix that speaks of a file, for a key that was not given at all.
func withFlagAdvice(problems model.Problems) model.Problems {
	for i, problem := range problems {
		if problem.Key == "hosts" && problem.At.File == "" {
			problems[i].Fix = "add --host, or set default_host in config.toml"
		}
	}
	return problems
}
