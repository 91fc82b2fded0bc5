package vms

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/survey"
)

const detailsInterval = 10 * time.Second

// Details is one VM: its facts, graphs, snapshots, recent tasks and config.
type Details struct {
	actions
	details provision.Details
	loaded  bool
	err     error
	asked   int // numbers the requests, so that only the latest counts
	text    *kit.Text
	search  *kit.Search
}

// NewDetails shows what is known of the VM at once, and reads the rest.
func NewDetails(env *nav.Env, hostSurvey *survey.Survey, vm provision.VM) *Details {
	d := &Details{actions: actions{env: env, survey: hostSurvey}, details: provision.Details{VM: vm}, text: kit.NewText(env.Theme)}
	d.search = kit.NewSearch(env.Theme, "search", d.text.Find)
	return d
}

func (d *Details) Title() string { return d.details.Name }
func (d *Details) Init() tea.Cmd { return d.load() }
func (d *Details) Typing() bool  { return d.search.Typing() }
func (d *Details) Moving() bool  { return d.busy != "" || !d.loaded && d.err == nil }

func (d *Details) Update(msg tea.Msg) tea.Cmd {
	switch msg.(type) {
	case nav.Shown:
		// It may have moved or gone; the survey finds out, since its old node would only say that it is not there.
		return tea.Batch(d.load(), d.survey.Refresh())
	case survey.Changed:
		return d.follow()
	default:
		d.search.Update(msg)
		return nil
	}
}

func (d *Details) follow() tea.Cmd {
	for _, host := range d.survey.Hosts {
		if host.Name != d.details.Host || !host.Up() || d.env.Top() != d {
			continue
		}
		at := slices.IndexFunc(host.View.VMs, func(vm provision.VM) bool { return vm.VMID == d.details.VMID })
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
	d.asked++
	asked, engine, vm := d.asked, d.env.Engine, d.details.VM
	read := func(ctx context.Context) (provision.Details, error) { return engine.Details(ctx, vm) }
	return nav.Async(d.env, read, func(details provision.Details, err error) tea.Cmd {
		if asked != d.asked {
			return nil
		}
		if d.err = err; err == nil {
			d.details, d.loaded = details, true
		}
		return nav.After(detailsInterval, func() tea.Cmd {
			if asked != d.asked || d.env.Top() != d {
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
	first, rest := d.keys(&d.details.VM, false, func() []provision.VM { return []provision.VM{d.details.VM} })
	return slices.Concat(d.text.MatchKeys(), first, rest, d.search.Keys(), []kit.Binding{kit.Bind("r", "", "Read it again now", d.load)}, d.text.Keys())
}

func (d *Details) View(width, height int) kit.View {
	t := d.env.Theme
	d.text.SetLines(d.sheet(width, height))
	view := d.search.Above(width, height, d.text.Found(), func(height int) []string { return d.text.View(width, height) })
	view.Status = t.Muted.Paint(d.text.Position())
	switch {
	case d.busy != "":
		view.Note = t.Spinner() + " " + d.busy
	case d.err != nil && d.loaded:
		view.Note = t.Warning.Paint(kit.SymbolWarning + " Out of date: " + textutil.Printable(d.err.Error()))
	}
	return view
}
