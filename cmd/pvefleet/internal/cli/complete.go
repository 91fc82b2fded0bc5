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
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/runlog"
)

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Long: "Print a shell's completion script. It completes hosts, VMs, fleets, images, presets,\n" +
			"and the keys and values of --set.",
		Example: "  source <(pvefleet completion bash)\n" +
			"  pvefleet completion fish > ~/.config/fish/completions/pvefleet.fish",
		Args:        cobra.MatchAll(argumentCount(1, 1), cobra.OnlyValidArgs),
		ValidArgs:   []string{"bash", "zsh", "fish"},
		Annotations: refusesJSON(),
		RunE: func(command *cobra.Command, args []string) error {
			root := command.Root()
			switch args[0] {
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

// partialCommand is the command line so far.
type partialCommand struct {
	command *cobra.Command
	args    []string
	word    string
}

// completer lists what may be typed, each with an optional tab and description. It never asks the user anything.
type completer func(context.Context, partialCommand) []string

// completionTimeout is how long a key press may wait for the hosts.
const completionTimeout = 1500 * time.Millisecond

func (a *app) completions(source completer, t partialCommand) []string {
	loaded, err := a.configOrEmpty()
	if err != nil {
		loaded = &model.Config{}
	}
	a.engine = provision.New(loaded, a.secrets)
	ctx, cancel := context.WithTimeout(t.command.Context(), completionTimeout)
	defer cancel()
	found := slices.DeleteFunc(source(ctx, t), func(completion string) bool {
		value, _, _ := strings.Cut(completion, "\t")
		// A shell may expand what it is offered, and names come from the hosts.
		return value == "" || !strings.HasPrefix(value, t.word) || strings.ContainsAny(value, "$`\\\"'<>|&;() ")
	})
	slices.Sort(found)
	return slices.Compact(found)
}

func (a *app) completeEach(source completer) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		return a.completions(source, partialCommand{command, args, word}), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeArguments takes one completer for each position.
func (a *app) completeArguments(sources ...completer) cobra.CompletionFunc {
	return a.completeEach(func(ctx context.Context, t partialCommand) []string {
		if len(t.args) >= len(sources) {
			return nil
		}
		return sources[len(t.args)](ctx, t)
	})
}

func (a *app) completeFlag(command *cobra.Command, flag string, source completer) {
	_ = command.RegisterFlagCompletionFunc(flag, a.completeEach(source)) // It fails only for an unknown flag.
}

func completeFleetFile(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 || !command.HasParent() { // A filter would hide the commands.
		return nil, cobra.ShellCompDirectiveDefault
	}
	return []string{"toml"}, cobra.ShellCompDirectiveFilterFileExt
}

func (a *app) hostNames(context.Context, partialCommand) (names []string) {
	for _, host := range a.engine.Config().Hosts {
		names = append(names, host.Name+"\t"+host.Endpoint)
		for _, group := range host.Groups {
			names = append(names, "@"+group)
		}
	}
	return names
}

// ourVMs asks each host separately, so that one that does not answer delays no other.
func (a *app) ourVMs(ctx context.Context) []inventory.VM {
	hosts, _ := a.selectHosts(nil)
	vms := make([][]inventory.VM, len(hosts))
	forEachHostInParallel(hosts, func(i int, host string) { vms[i] = a.engine.Overview(ctx, host).VMs })
	return slices.DeleteFunc(slices.Concat(vms...), func(vm inventory.VM) bool { return !vm.Ours })
}

func (a *app) vmNames(ctx context.Context, t partialCommand) (names []string) {
	vms := a.ourVMs(ctx)
	uses := map[string]int{}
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

func (a *app) fleetNames(ctx context.Context, _ partialCommand) (names []string) {
	for _, vm := range a.ourVMs(ctx) {
		names = append(names, vm.Fleet)
	}
	return names
}

// namedVM is the VM of the first argument.
func (a *app) namedVM(ctx context.Context, t partialCommand) (inventory.VM, bool) {
	listing, err := a.engine.List(ctx, inventory.Selection{Names: t.args[:1]})
	if err != nil {
		return inventory.VM{}, false
	}
	return listing.VMs[0], true
}

func (a *app) nodeNames(ctx context.Context, t partialCommand) (names []string) {
	if vm, found := a.namedVM(ctx, t); found {
		for _, node := range a.engine.Overview(ctx, vm.Host).Nodes {
			if node.Name != vm.Node {
				names = append(names, node.Name+"\t"+node.Status)
			}
		}
	}
	return names
}

func (a *app) snapshotNames(ctx context.Context, t partialCommand) (names []string) {
	if vm, found := a.namedVM(ctx, t); found {
		details, _ := a.engine.Details(ctx, vm)
		for _, snapshot := range details.Snapshots {
			names = append(names, snapshot.Name)
		}
	}
	return names
}

func (a *app) imageNames(context.Context, partialCommand) (names []string) {
	for _, image := range namedImages(a.engine.Config()) {
		names = append(names, image.Written+"\t"+image.Title)
	}
	return names
}

func (a *app) cachedImageNames(ctx context.Context, _ partialCommand) (names []string) {
	images, _ := a.engine.Images(ctx, nil)
	for _, image := range images {
		names = append(names, image.Name)
		if !image.Bake.IsZero() {
			names = append(names, image.BaseName)
		}
	}
	return names
}

func (a *app) presetNames(context.Context, partialCommand) []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(a.engine.Config().Presets)), maps.Keys(model.BuiltinPresets()))
}

func runIDs(context.Context, partialCommand) (ids []string) {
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
