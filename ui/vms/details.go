package vms

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const detailsInterval = 10 * time.Second

// Details is one VM: its facts, graphs, snapshots, recent tasks and config.
type Details struct {
	actions
	details    inventory.Details
	loaded     bool
	err        error
	generation int // numbers the requests, so that only the latest counts
	text       *kit.Text
	search     *kit.Search
}

// NewDetails shows what is known of the VM at once, and reads the rest.
func NewDetails(env *nav.Env, poller *hostpoll.Poller, vm inventory.VM) *Details {
	d := &Details{
		actions: actions{env: env, poller: poller},
		details: inventory.Details{VM: vm},
		text:    kit.NewText(env.Theme),
	}
	d.search = kit.NewSearch(env.Theme, "search", d.text.Find)
	return d
}

func (d *Details) Title() string { return d.details.Name }
func (d *Details) Init() tea.Cmd { return d.load() }
func (d *Details) Typing() bool  { return d.search.Typing() }
func (d *Details) Moving() bool  { return d.waitingFor != "" || !d.loaded && d.err == nil }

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

// followVM reads the VM again after a migration, and closes the screen when the VM is gone.
func (d *Details) followVM() tea.Cmd {
	for _, host := range d.poller.Hosts {
		if host.Name != d.details.Host || !host.Up() || d.env.Top() != d {
			continue
		}
		at := slices.IndexFunc(host.View.VMs, func(vm inventory.VM) bool { return vm.VMID == d.details.VMID })
		if at < 0 {
			return d.env.Pop()
		}
		if vm := host.View.VMs[at]; vm.Node != d.details.Node {
			d.details.VM = vm
			return d.load()
		}
	}
	return nil
}

func (d *Details) load() tea.Cmd {
	d.generation++
	generation, engine, vm := d.generation, d.env.Engine, d.details.VM
	read := func(ctx context.Context) (inventory.Details, error) { return engine.Details(ctx, vm) }
	return nav.Async(d.env, read, func(details inventory.Details, err error) tea.Cmd {
		if generation != d.generation {
			return nil
		}
		d.err = err
		if err == nil {
			d.details = details
			d.loaded = true
		}
		return nav.After(detailsInterval, func() tea.Cmd {
			if generation != d.generation || d.env.Top() != d {
				return nil
			}
			return d.load()
		})
	})
}

func (d *Details) Keys() []kit.Binding {
	if d.Typing() {
		return d.search.Keys()
	}
	first, rest := d.keys(&d.details.VM, false, func() []inventory.VM { return []inventory.VM{d.details.VM} })
	reload := kit.Bind("r", "", "Read it again now", d.load)
	return slices.Concat(d.text.MatchKeys(), first, rest, d.search.Keys(), []kit.Binding{reload}, d.text.Keys())
}

func (d *Details) View(width, height int) kit.View {
	t := d.env.Theme
	d.text.SetLines(d.pageLines(width, height))
	body := func(height int) []string { return d.text.View(width, height) }
	view := d.search.Above(width, height, d.text.Found(), body)
	view.Status = t.Muted.Paint(d.text.Position())
	switch {
	case d.waitingFor != "":
		view.Note = t.Spinner() + " " + d.waitingFor
	case d.err != nil && d.loaded:
		view.Note = t.Warning.Paint(kit.SymbolWarning + " Out of date: " + textutil.Printable(d.err.Error()))
	}
	return view
}
