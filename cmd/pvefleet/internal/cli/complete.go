package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/runlog"
)

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "completion bash|zsh|fish",
		Short:       "Print a shell's completion script",
		Long:        "Print a shell's completion script. It completes hosts, VMs, fleets, images, presets, and the keys and values of --set.",
		Example:     "  source <(pvefleet completion bash)\n  pvefleet completion fish > ~/.config/fish/completions/pvefleet.fish",
		Args:        cobra.MatchAll(takes(1, 1), cobra.OnlyValidArgs),
		ValidArgs:   []string{"bash", "zsh", "fish"},
		Annotations: refusesJSON(),
		RunE: func(command *cobra.Command, args []string) error {
			switch root := command.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return root.GenZshCompletion(a.stdout)
			default:
				return root.GenFishCompletion(a.stdout, true)
			}
		},
	}
}

// typing is the command line so far.
type typing struct {
	command *cobra.Command
	args    []string
	word    string
}

// offers lists what may be typed, each with an optional tab and description. It runs with an engine, and never asks.
type offers func(context.Context, typing) []string

// completionPatience is how long a key press may wait for the hosts.
const completionPatience = 1500 * time.Millisecond

func (a *app) offer(source offers, t typing) []string {
	loaded, err := a.configOrEmpty()
	if err != nil {
		loaded = &model.Config{}
	}
	a.engine = provision.New(loaded, a.secrets)
	ctx, cancel := context.WithTimeout(t.command.Context(), completionPatience)
	defer cancel()
	found := slices.DeleteFunc(source(ctx, t), func(offer string) bool {
		value, _, _ := strings.Cut(offer, "\t")
		// A shell may expand what it is offered, and names come from the hosts.
		return value == "" || !strings.HasPrefix(value, t.word) || strings.ContainsAny(value, "$`\\\"'<>|&;() ")
	})
	slices.Sort(found)
	return slices.Compact(found)
}

func (a *app) completeEach(source offers) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		return a.offer(source, typing{command, args, word}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeArguments has a source for each position.
func (a *app) completeArguments(sources ...offers) cobra.CompletionFunc {
	return a.completeEach(func(ctx context.Context, t typing) []string {
		if len(t.args) >= len(sources) {
			return nil
		}
		return sources[len(t.args)](ctx, t)
	})
}

func (a *app) completeFlag(command *cobra.Command, flag string, source offers) {
	_ = command.RegisterFlagCompletionFunc(flag, a.completeEach(source)) // fails only for a flag that is not there
}

func completeFleetFile(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 || !command.HasParent() { // a filter would hide the commands
		return nil, cobra.ShellCompDirectiveDefault
	}
	return []string{"toml"}, cobra.ShellCompDirectiveFilterFileExt
}

func (a *app) hostNames(context.Context, typing) (names []string) {
	for _, host := range a.engine.Config().Hosts {
		names = append(names, host.Name+"\t"+host.Endpoint)
		for _, group := range host.Groups {
			names = append(names, "@"+group)
		}
	}
	return names
}

// ourVMs looks at each host by itself, so that a silent one costs the others nothing.
func (a *app) ourVMs(ctx context.Context) []provision.VM {
	hosts, _ := a.selectHosts(nil)
	vms := make([][]provision.VM, len(hosts))
	onEach(hosts, func(i int, host string) { vms[i] = a.engine.Look(ctx, host).VMs })
	return slices.DeleteFunc(slices.Concat(vms...), func(vm provision.VM) bool { return !vm.Ours })
}

func (a *app) vmNames(ctx context.Context, t typing) (names []string) {
	vms, uses := a.ourVMs(ctx), map[string]int{}
	for _, vm := range vms {
		uses[vm.Name]++
	}
	for _, vm := range vms {
		name := vm.Name
		if uses[name] > 1 || strings.Contains(t.word, "/") {
			name = vm.Host + "/" + name
		}
		if !slices.Contains(t.args, name) {
			names = append(names, name+"\t"+vm.Status+" on "+vm.Host)
		}
	}
	return names
}

func (a *app) fleetNames(ctx context.Context, _ typing) (names []string) {
	for _, vm := range a.ourVMs(ctx) {
		names = append(names, vm.Fleet)
	}
	return names
}

// namedVM is the VM of the first argument.
func (a *app) namedVM(ctx context.Context, t typing) (provision.VM, bool) {
	listing, err := a.engine.List(ctx, provision.Selection{Names: t.args[:1]})
	if err != nil {
		return provision.VM{}, false
	}
	return listing.VMs[0], true
}

func (a *app) nodeNames(ctx context.Context, t typing) (names []string) {
	if vm, found := a.namedVM(ctx, t); found {
		for _, node := range a.engine.Look(ctx, vm.Host).Nodes {
			if node.Name != vm.Node {
				names = append(names, node.Name+"\t"+node.Status)
			}
		}
	}
	return names
}

func (a *app) snapshotNames(ctx context.Context, t typing) (names []string) {
	if vm, found := a.namedVM(ctx, t); found {
		details, _ := a.engine.Details(ctx, vm)
		for _, snapshot := range details.Snapshots {
			names = append(names, snapshot.Name)
		}
	}
	return names
}

func (a *app) imageNames(context.Context, typing) (names []string) {
	for _, image := range namedImages(a.engine.Config()) {
		names = append(names, image.Written+"\t"+image.Title)
	}
	return names
}

func (a *app) cachedImageNames(ctx context.Context, _ typing) (names []string) {
	images, _ := a.engine.Images(ctx, nil)
	for _, image := range images {
		names = append(names, image.Name)
	}
	return names
}

func (a *app) presetNames(context.Context, typing) []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(a.engine.Config().Presets)), maps.Keys(model.BuiltinPresets()))
}

func runIDs(context.Context, typing) (ids []string) {
	stateDir, err := config.StateDir()
	if err != nil {
		return nil
	}
	logs, _ := runlog.List(stateDir)
	for _, log := range logs {
		ids = append(ids, log.ID)
	}
	return ids
}
