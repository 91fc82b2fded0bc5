package vms

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/fleetfile"
	"pvefleet/ui/guest"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/run"
)

const noVM = "There is no VM here"

// actions are the operations that the list and the details share.
type actions struct {
	env        *nav.Env
	poller     *hostpoll.Poller
	waitingFor string // empty unless a request is under way
	started    func()
}

// keys gives the bindings for the front of the footer, and the rest. vm is the one under the cursor, or nil. With many
// VMs selected no binding is disabled, because the plan says which of them an operation does not fit.
func (a *actions) keys(vm *inventory.VM, many bool, chosen func() []inventory.VM) (first, rest []kit.Binding) {
	none := vm == nil
	if none {
		vm = &inventory.VM{}
	}
	host, _ := a.env.Config.Host(vm.Host)
	bind := func(keys, label, help string, do func([]inventory.VM) tea.Cmd) kit.Binding {
		return kit.Bind(keys, label, help, func() tea.Cmd { return do(chosen()) }).Unless(none && !many, noVM)
	}
	change := func(keys, label, help string, do func([]inventory.VM) tea.Cmd) kit.Binding {
		return bind(keys, label, help, do).Unless(!many && host.ReadOnly, "This host is read-only")
	}
	operation := func(keys, label, help string, action plan.Action) kit.Binding {
		return change(keys, label, help, func(vms []inventory.VM) tea.Cmd {
			return a.operate(vms, plan.ActionRequest{Action: action})
		})
	}
	power := func(keys, label, help string, action plan.Action) kit.Binding {
		return operation(keys, label, help, action).
			Unless(!many && vm.Template, "This is a template").
			Unless(!many && action == plan.Start && vm.Running(), "It is running already").
			Unless(!many && action != plan.Start && vm.Status == "stopped", "It is not running")
	}
	onSnapshot := func(keys, label, help string, action plan.Action) kit.Binding {
		pick := func(vms []inventory.VM) tea.Cmd { return a.pickSnapshot(vms, action) }
		return change(keys, label, help, pick).Dangerous()
	}

	first = []kit.Binding{
		kit.Bind("s", "ssh", "Log in with ssh", func() tea.Cmd { return guest.SSH(a.env, *vm) }).
			Unless(none, noVM).
			Unless(!vm.Running(), "It is not running"),
		change("e", "edit", "Change its settings in the form", a.edit).
			Unless(!many && !vm.Ours, "pvefleet edits only the VMs that it made or adopted"),
		guest.ConsoleKey(a.env, vm),
		kit.Bind("d", "doctor", "Find why it cannot be reached", func() tea.Cmd { return a.env.OpenVMDoctor(*vm) }).
			Unless(none, noVM),
		power("u", "start", "Start", plan.Start),
		power("S", "shut down", "Shut down cleanly", plan.Shutdown),
	}
	rest = []kit.Binding{
		bind("y", "copy address", "Copy the address", func(vms []inventory.VM) tea.Cmd {
			return guest.CopyAddresses(a.env, vms)
		}),
		power("b", "reboot", "Reboot", plan.Reboot),
		power("f", "", "Follow its first boot to its end", plan.Wait).
			Unless(!many && !vm.BootPending, "No first boot of it is under way"),
		power("X", "stop", "Stop at once, by cutting the power", plan.Stop).Dangerous(),
		change("m", "migrate", "Migrate to another node of the cluster", a.migrate),
		change("p", "snapshot", "Take a snapshot", a.snapshot),
		onSnapshot("P", "roll back", "Roll back to a snapshot", plan.Rollback),
		onSnapshot("ctrl+p", "", "Delete a snapshot", plan.DeleteSnapshot).In(kit.GroupChange),
		change("B", "rebuild", "Give it a new system, and keep its extra disks", a.rebuild).
			Dangerous().
			Unless(!many && !vm.Ours, "pvefleet rebuilds only the VMs that it made"),
		change("U", "", "Undo its rebuild, or delete its old disks", a.undoRebuild).
			Dangerous().
			Unless(!many && !vm.HasOldDisks, "It has no disks from before a rebuild"),
		operation("D", "destroy", "Remove it from its host, with its disks", plan.Destroy).
			Dangerous().
			Unless(!many && !vm.Ours, "pvefleet destroys only the VMs that it made"),
		bind("E", "save as fleet", "Export to a fleet file, and adopt", func(vms []inventory.VM) tea.Cmd {
			return fleetfile.Export(a.env, vms)
		}),
		kit.Bind("N", "rename", "Give it another name", func() tea.Cmd { return a.rename(*vm) }).
			Unless(none, noVM).
			Unless(host.ReadOnly, "This host is read-only").
			Unless(!vm.Ours, "pvefleet renames only the VMs that it made"),
		kit.Bind("c", "copy VM", "Make a new VM like this one", func() tea.Cmd { return a.newLike(*vm) }).
			Unless(none, noVM),
	}
	return first, rest
}

func (a *actions) newLike(vm inventory.VM) tea.Cmd {
	engine := a.env.Engine
	read := func(ctx context.Context) (plan.Copy, error) { return engine.CopyOf(ctx, vm) }
	return await(a, "Reading "+vm.Name, read, func(copied plan.Copy) tea.Cmd {
		return a.env.OpenForm(nav.FormStart{Hosts: []string{vm.Host}, Layer: copied.Layer, NotCopied: copied.Missing})
	})
}

// pendingNote offers the reboot that a VM's changes wait for. It is empty if none does.
func pendingNote(t *kit.Theme, vm *inventory.VM) string {
	if len(vm.AwaitsReboot) == 0 {
		return ""
	}
	text := " A reboot applies the change of " + textutil.List(vm.AwaitsReboot)
	return t.Joined(t.Hint("b", "reboot"), t.Warning.Paint(kit.SymbolPending+text))
}

// await shows what is being waited for, and goes on only if the user is still on the same screen.
func await[T any](a *actions, what string, work func(context.Context) (T, error), then func(T) tea.Cmd) tea.Cmd {
	if a.waitingFor != "" {
		return a.env.Warn("Still waiting for the host")
	}
	a.waitingFor = what
	screen := a.env.Top()
	return nav.Async(a.env, work, func(value T, err error) tea.Cmd {
		a.waitingFor = ""
		switch {
		case a.env.Top() != screen:
			return nil
		case err != nil:
			return a.env.Explain("Nothing was done", err)
		default:
			return then(value)
		}
	})
}

func (a *actions) withDetails(vm inventory.VM, then func(inventory.Details) tea.Cmd) tea.Cmd {
	engine := a.env.Engine
	read := func(ctx context.Context) (inventory.Details, error) { return engine.Details(ctx, vm) }
	return await(a, "Reading "+vm.Name, read, then)
}

func (a *actions) operate(vms []inventory.VM, operation plan.ActionRequest) tea.Cmd {
	engine := a.env.Engine
	subject := operation.Target + operation.Snapshot
	return a.planAndRun(vms, subject, func(ctx context.Context, selection inventory.Selection) (*plan.Plan, error) {
		if operation.Action == plan.Destroy {
			return engine.PlanDestroy(ctx, selection)
		}
		return engine.PlanAction(ctx, selection, operation)
	})
}

// planAndRun plans a change to the VMs, asks where that is needed, and runs it. subject is shown in the question.
func (a *actions) planAndRun(vms []inventory.VM, subject string, planner run.Planner) tea.Cmd {
	makePlan := planner.For(vms)
	options := run.Options{Brief: true, Subject: subject, Started: a.started, Replan: makePlan}
	work := func(ctx context.Context) (*plan.Plan, error) { return makePlan(ctx, nil) }
	return await(a, "Checking "+wording.Count(len(vms), "VM"), work, func(p *plan.Plan) tea.Cmd {
		return run.Start(a.env, p, options)
	})
}

func (a *actions) migrate(vms []inventory.VM) tea.Cmd {
	if slices.ContainsFunc(vms, func(vm inventory.VM) bool { return vm.Host != vms[0].Host }) {
		return a.env.Warn("Select VMs of one cluster to migrate them")
	}
	var options []kit.Option
	for _, host := range a.poller.Hosts {
		if host.Name != vms[0].Host {
			continue
		}
		for _, node := range host.View.Nodes {
			isElsewhere := func(vm inventory.VM) bool { return vm.Node != node.Name }
			if node.Status == "online" && slices.ContainsFunc(vms, isElsewhere) {
				free := node.Memory - node.MemoryUsed
				options = append(options, kit.Option{Value: node.Name, Detail: free.Rounded() + " of memory free"})
			}
		}
	}
	if len(options) == 0 {
		return a.env.Warn(vms[0].Host + " has no other node online: VMs migrate within a cluster")
	}
	return a.env.Ask(kit.Pick{Title: "Migrate to which node?", Options: options, Done: func(nodes []string) tea.Cmd {
		return a.operate(vms, plan.ActionRequest{Action: plan.Migrate, Target: nodes[0]})
	}})
}

var snapshotName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{1,39}$`)

func (a *actions) snapshot(vms []inventory.VM) tea.Cmd {
	defaultName := time.Now().Format("snap-20060102-150405")
	return a.env.Ask(kit.Prompt{
		Title:       "Take a snapshot",
		Lines:       []string{"Name the snapshot of " + wording.NameOrCount(vms) + "."},
		Placeholder: defaultName,
		Check: func(name string) error {
			if name != "" && !snapshotName.MatchString(name) {
				return errors.New("use 2 to 40 letters, digits, - and _, starting with a letter")
			}
			return nil
		},
		Done: func(name string) tea.Cmd {
			if name == "" {
				name = defaultName
			}
			return a.operate(vms, plan.ActionRequest{Action: plan.Snapshot, Snapshot: name})
		},
	})
}

// pickSnapshot offers the snapshots of the first VM, newest first.
func (a *actions) pickSnapshot(vms []inventory.VM, action plan.Action) tea.Cmd {
	return a.withDetails(vms[0], func(details inventory.Details) tea.Cmd {
		if len(details.Snapshots) == 0 {
			return a.env.Warn(vms[0].Name + " has no snapshots. Press p to take one")
		}
		var options []kit.Option
		for _, snapshot := range newestFirst(details.Snapshots) {
			detail := wording.Time(snapshot.Time) + "  " + snapshot.Description
			options = append(options, kit.Option{Value: snapshot.Name, Detail: detail})
		}
		return a.env.Ask(kit.Pick{Title: "Which snapshot?", Options: options, Done: func(names []string) tea.Cmd {
			return a.operate(vms, plan.ActionRequest{Action: action, Snapshot: names[0]})
		}})
	})
}

func newestFirst(snapshots []proxmox.Snapshot) []proxmox.Snapshot {
	return slices.SortedStableFunc(slices.Values(snapshots), func(a, b proxmox.Snapshot) int {
		return b.Time.Compare(a.Time)
	})
}
