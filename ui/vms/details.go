package vms

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const detailsInterval = 10 * time.Second

// Details is one VM: its facts, graphs, snapshots, recent tasks and config.
type Details struct {
	actions
	page
	generation int // numbers the requests, so that only the latest counts
	text       *kit.Text
	search     *kit.Search
}

// NewDetails shows what is known of the VM at once, and reads the rest.
func NewDetails(env *nav.Env, poller *hostpoll.Poller, vm inventory.VM) *Details {
	d := &Details{
		actions: actions{env: env, poller: poller},
		page:    page{theme: env.Theme, configFlag: env.ConfigFlag, details: inventory.Details{VM: vm}},
		text:    kit.NewText(env.Theme),
	}
	d.search = kit.NewSearch(env.Theme, "search", d.text.Find)
	return d
}

func (d *Details) Title() string { return d.details.Name }
func (d *Details) Init() tea.Cmd { return d.load() }
func (d *Details) Typing() bool  { return d.search.Typing() }
func (d *Details) Moving() bool  { return d.waitingFor != "" || !d.loaded && d.err == nil && !d.gone() }

func (d *Details) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case nav.Shown:
		// The VM may have moved or gone. The poller finds out which, because its old node only says that it is missing.
		return tea.Batch(d.load(), d.poller.Refresh())
	case hostpoll.Changed:
		return d.followVM()
	default:
		d.search.Update(msg)
		return nil
	}
}

// followVM reads the VM again after a migration, and notes when the VM is gone.
func (d *Details) followVM() tea.Cmd {
	for _, host := range d.poller.Hosts {
		if host.Name != d.details.Host || !host.Up() || d.env.Top() != d {
			continue
		}
		at := slices.IndexFunc(host.View.VMs, func(vm inventory.VM) bool { return vm.VMID == d.details.VMID })
		if at < 0 {
			return d.load() // A list can lag behind, so the VM itself is asked.
		}
		if vm := host.View.VMs[at]; vm.Node != d.details.Node {
			d.details.VM = vm
			return d.load()
		}
	}
	return nil
}

// gone reports whether the VM has been destroyed. Its id may be another VM's by now, so it is not read again.
func (d *Details) gone() bool { return d.details.Status == "" }

func (d *Details) load() tea.Cmd {
	if d.gone() {
		return nil
	}
	d.generation++
	generation, engine, vm := d.generation, d.env.Engine, d.details.VM
	read := func(ctx context.Context) (inventory.Details, error) { return engine.Details(ctx, vm) }
	return nav.Async(d.env, read, func(details inventory.Details, err error) tea.Cmd {
		if generation != d.generation {
			return nil
		}
		isAnother := err == nil && d.loaded && !details.Created.Equal(d.details.Created)
		if isAnother || errors.Is(err, inventory.ErrGone) {
			d.details.Status = ""
			return nil
		}
		var findVM tea.Cmd
		if proxmox.Is(err, proxmox.Missing) && d.err == nil {
			findVM = d.poller.Refresh() // It has moved to another node.
		}
		d.err = err
		if err == nil {
			d.details = details
			d.loaded = true
		}
		return tea.Batch(findVM, nav.After(detailsInterval, func() tea.Cmd {
			if generation != d.generation || d.env.Top() != d {
				return nil
			}
			return d.load()
		}))
	})
}

func (d *Details) Keys() []kit.Binding {
	if d.Typing() {
		return d.search.Keys()
	}
	first, rest := d.keys(&d.details.VM, false, func() []inventory.VM { return []inventory.VM{d.details.VM} })
	reload := kit.Bind("r", "", "Read it again now", d.load)
	taskLog := kit.Bind("l", "task log", "Open the log of one of its tasks", d.pickTask).
		Unless(len(d.details.Tasks) == 0, "It has no recent task")
	onVM := slices.Concat(first, []kit.Binding{taskLog}, rest, []kit.Binding{reload})
	for i := range onVM {
		if d.gone() {
			onVM[i].Why = "This VM is gone"
		}
	}
	return slices.Concat(d.text.MatchKeys(), onVM, d.search.Keys(), d.text.Keys())
}

func (d *Details) pickTask() tea.Cmd {
	tasks := d.details.Tasks
	var options []kit.Option
	for i, task := range tasks {
		detail := wording.Time(task.Start) + "  " + task.Status
		options = append(options, kit.Option{Value: strconv.Itoa(i), Label: task.Type, Detail: detail})
	}
	return d.env.Ask(kit.Pick{Title: "Which task's log?", Options: options, Done: func(chosen []string) tea.Cmd {
		at, _ := strconv.Atoi(chosen[0])
		return d.showTaskLog(tasks[at])
	}})
}

func (d *Details) showTaskLog(task proxmox.Task) tea.Cmd {
	engine, host := d.env.Engine, d.details.Host
	read := func(ctx context.Context) ([]string, error) { return engine.TaskLog(ctx, host, task) }
	return await(&d.actions, "Reading the log", read, func(log []string) tea.Cmd {
		var lines []string
		for i, line := range log {
			if i+1 == len(log) || !proxmox.IsProgressLine(line) || !proxmox.IsProgressLine(log[i+1]) {
				lines = append(lines, line) // Of a stretch of percentages, only the last is kept.
			}
		}
		failed := !task.End.IsZero() && !task.Succeeded()
		return d.env.Ask(kit.Message{Title: task.Type + ", " + wording.Time(task.Start), Lines: lines, Bad: failed})
	})
}

func (d *Details) View(width, height int) kit.View {
	t := d.env.Theme
	if d.gone() {
		headline := t.Strong.Paint(d.details.Name) + " is gone"
		advice := "It has been destroyed. Press esc to go back."
		return kit.View{Lines: t.Notice(headline, advice, width, height)}
	}
	d.text.SetLines(d.pageLines(width, height))
	body := func(height int) []string { return d.text.View(width, height) }
	view := d.search.Above(width, height, d.text.Found(), body)
	view.Status = t.Muted.Paint(d.text.Position())
	switch {
	case d.waitingFor != "":
		view.Note = t.Spinner() + " " + d.waitingFor
	case d.err != nil && d.loaded:
		view.Note = t.Warning.Paint(kit.SymbolWarning + " Out of date: " + textutil.Printable(d.err.Error()))
	default:
		view.Note = pendingNote(t, &d.details.VM)
	}
	return view
}
