// Package vms lists the VMs of every host, shows one in detail, and starts operations on existing VMs.
//
// Push [New] for the list, which opens [NewDetails] itself. Both read the hosts through the home screen's poller.
package vms

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// agentCacheTime is how long a guest agent's answer, or its silence, is taken as true.
const agentCacheTime = 30 * time.Second

type row struct {
	position int // in the hosts' own order, which breaks ties
	inventory.VM
	id, searchText, address string
	stale                   bool // its host has stopped answering
}

func newRow(vm inventory.VM, stale bool) *row {
	r := &row{VM: vm, id: vm.Selector(), address: wording.Address(&vm), stale: stale}
	state := wording.VMState(&vm).Text
	words := []string{vm.Name, vm.Host, vm.Node, strconv.Itoa(vm.VMID), vm.Fleet, vm.Pool, vm.Lock, state}
	r.searchText = strings.ToLower(strings.Join(slices.Concat(words, vm.Tags, wording.Addresses(&vm)), " "))
	return r
}

// List is the VMs of some or all hosts.
type List struct {
	actions
	hosts    []string // nil is all
	table    *kit.Table[*row]
	filter   *kit.Search
	byHost   map[*hostpoll.Host][]*row
	order    int
	reversed bool
	oursOnly bool
	agents   map[string]inventory.VM // what agents have said, by row
	asked    map[string]bool
}

// New lists the VMs of these hosts, or with nil of all.
func New(env *nav.Env, poller *hostpoll.Poller, hosts []string) *List {
	l := &List{
		hosts:  hosts,
		table:  newTable(env.Theme),
		byHost: map[*hostpoll.Host][]*row{},
		agents: map[string]inventory.VM{},
		asked:  map[string]bool{},
	}
	l.actions = actions{env: env, poller: poller, started: l.table.Unmark}
	l.filter = kit.NewSearch(env.Theme, "filter", func(string) { l.applyFilter() })
	l.updateRows(poller.Hosts)
	return l
}

func (l *List) Title() string {
	if len(l.hosts) == 0 || len(l.hosts) > 3 {
		return "VMs"
	}
	return "VMs on " + strings.Join(l.hosts, ", ")
}

func (l *List) Init() tea.Cmd { return l.poller.Refresh() }
func (l *List) Typing() bool  { return l.filter.Typing() }
func (l *List) Moving() bool {
	return l.waitingFor != "" || l.table.Total() == 0 && l.poller.Waiting() > 0
}
func (l *List) ShowsHosts() {}

func (l *List) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Shown:
		return l.poller.Refresh()
	case nav.ConfigChanged:
		clear(l.byHost)
		l.table.SetRows(nil)
	case hostpoll.Changed:
		l.updateRows(msg.Hosts)
		return l.askAgents()
	default:
		l.filter.Update(msg)
	}
	return nil
}

func (l *List) covers(host *hostpoll.Host) bool {
	return l.hosts == nil || slices.Contains(l.hosts, host.Name)
}

func (l *List) updateRows(hosts []*hostpoll.Host) {
	for _, host := range hosts {
		if !l.covers(host) {
			continue
		}
		rows := make([]*row, len(host.View.VMs))
		for i, vm := range host.View.VMs {
			if len(l.agents) > 0 && vm.Running() {
				answered, found := l.agents[vm.Selector()]
				// An answer does not hold for another VM with the same id, or after a restart.
				sameVM := answered.Name == vm.Name && answered.Instance == vm.Instance
				if found && sameVM && answered.Uptime <= vm.Uptime {
					vm.IPv4, vm.IPv6 = answered.IPv4, answered.IPv6
				}
			}
			rows[i] = newRow(vm, host.Err != nil)
		}
		l.byHost[host] = rows
	}
	l.table.SetRows(l.sorted())
}

func (l *List) sort() { l.table.Reorder(l.sorted()) }

func (l *List) sorted() []*row {
	rows := make([]*row, 0, l.table.Total())
	for _, host := range l.poller.Hosts {
		rows = append(rows, l.byHost[host]...)
	}
	if compare := sortOrders[l.order].compare; compare != nil {
		for i, r := range rows {
			r.position = i
		}
		slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(compare(a, b), a.position-b.position) })
	}
	if l.reversed {
		slices.Reverse(rows)
	}
	return rows
}

func (l *List) applyFilter() {
	query, oursOnly := l.filter.Query(), l.oursOnly
	if query == "" && !oursOnly {
		l.table.Filter(nil)
		return
	}
	l.table.Filter(func(r *row) bool { return (r.Ours || !oursOnly) && kit.Matches(r.searchText, query) })
}

// askAgents finds the DHCP addresses of only the VMs in view, so that a long list costs the hosts no more than a
// short one.
func (l *List) askAgents() tea.Cmd {
	var vms []inventory.VM
	for _, r := range l.table.Visible() {
		_, addressFromAgent := l.agents[r.id]
		canAsk := r.Running() && r.Agent && !r.stale && !l.asked[r.id]
		if canAsk && (addressFromAgent || r.address == "") {
			l.asked[r.id] = true
			vm := r.VM
			vm.IPv4, vm.IPv6 = nil, nil
			vms = append(vms, vm)
		}
	}
	if len(vms) == 0 || l.env.Top() != l {
		return nil
	}
	engine := l.env.Engine
	ask := func(ctx context.Context) ([]inventory.VM, error) { return engine.AskAgents(ctx, vms), nil }
	return nav.Async(l.env, ask, func(answered []inventory.VM, _ error) tea.Cmd {
		hosts := map[string]bool{}
		for _, vm := range answered {
			l.agents[vm.Selector()] = vm
			hosts[vm.Host] = true
		}
		unaffected := func(host *hostpoll.Host) bool { return !hosts[host.Name] }
		l.updateRows(slices.DeleteFunc(slices.Clone(l.poller.Hosts), unaffected))
		return nav.After(agentCacheTime, func() tea.Cmd {
			for _, vm := range answered {
				delete(l.asked, vm.Selector())
			}
			return nil
		})
	})
}

func (l *List) chosen() []inventory.VM {
	var vms []inventory.VM
	for _, r := range l.table.Chosen() {
		vms = append(vms, r.VM)
	}
	return vms
}

func (l *List) Keys() []kit.Binding {
	if l.Typing() {
		return append(l.filter.Keys(), l.table.Keys()[:2]...)
	}
	var current *inventory.VM
	if r, found := l.table.Current(); found {
		current = &r.VM
	}
	first, rest := l.keys(current, l.table.Marks() > 0, l.chosen)
	details := kit.Bind("enter", "details", "Show this VM in detail", func() tea.Cmd {
		return l.env.Push(NewDetails(l.env, l.poller, *current))
	}).Unless(current == nil, noVM)
	newVM := kit.Bind("n", "new VM", "Make a new VM", func() tea.Cmd {
		return l.env.OpenForm(nav.FormStart{Hosts: l.hosts})
	})
	return slices.Concat(
		[]kit.Binding{details}, l.filter.Keys(), first, l.table.MarkKeys(),
		[]kit.Binding{newVM}, rest, l.listKeys(), l.table.Keys())
}

// listKeys change what the list shows.
func (l *List) listKeys() []kit.Binding {
	return []kit.Binding{
		kit.Act("O", "sort", "Order by the next column", func() {
			l.order = (l.order + 1) % len(sortOrders)
			l.reversed = false
			l.sort()
		}),
		kit.Act("I", "", "Invert the order", func() {
			l.reversed = !l.reversed
			l.sort()
		}),
		kit.Act("M", "ours", "Show only the VMs that pvefleet made, or all", func() {
			l.oursOnly = !l.oursOnly
			l.applyFilter()
		}),
		kit.Bind("r", "", "Ask the hosts again now", l.poller.Refresh),
	}
}

func (l *List) View(width, height int) kit.View {
	t := l.env.Theme
	shown := fmt.Sprintf("%d of %d", len(l.table.Rows()), l.table.Total())
	view := l.filter.Above(width, height, shown, func(height int) []string {
		switch {
		case len(l.table.Rows()) > 0:
			return l.table.View(width, height)
		case l.table.Total() > 0 && l.filter.Query() == "":
			const advice = "Press M to show all, or n to make one."
			return t.Notice("None of these VMs was made by pvefleet", advice, width, height)
		case l.table.Total() > 0:
			return t.Notice("No VM matches", "Press esc to clear the filter.", width, height)
		case l.poller.Waiting() > 0:
			return t.Notice(t.Spinner()+" Asking the hosts", "VMs appear as each one answers.", width, height)
		case len(l.failedHosts()) > 0:
			return t.Notice("No VMs can be seen", "Not every host answers. Press esc to see why.", width, height)
		default:
			return t.Notice("No VMs yet", "Press n to make one.", width, height)
		}
	})
	order := "by " + sortOrders[l.order].name
	what := wording.Count(len(l.table.Rows()), "VM")
	if l.reversed {
		order += ", reversed"
	}
	if l.oursOnly {
		what += " of ours"
	}
	view.Status = t.Joined(t.Muted.Paint(l.table.Position()), t.Muted.Paint(what), t.Muted.Paint(order))
	view.Note = l.note()
	return view
}

func (l *List) failedHosts() []string {
	var names []string
	for _, host := range l.poller.Hosts {
		if host.Err != nil && l.covers(host) {
			names = append(names, textutil.Printable(host.Name))
		}
	}
	return names
}

func (l *List) note() string {
	t := l.env.Theme
	failedHosts := l.failedHosts()
	switch {
	case l.waitingFor != "":
		return t.Spinner() + " " + l.waitingFor
	case l.table.Marks() > 0:
		return t.Accent.Paint(wording.Count(l.table.Marks(), "VM") + " selected")
	case len(failedHosts) > 0:
		return t.Warning.Paint(kit.SymbolWarning + " Missing or out of date: " + strings.Join(failedHosts, ", "))
	default:
		return ""
	}
}
