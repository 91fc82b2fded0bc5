// Package vms lists the VMs of every host, shows one in detail, and starts operations on existing VMs.
//
// Push [New] for the list, which opens [NewDetails] itself. Both read the hosts through the home screen's poller.
package vms

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/guest"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
	"pvefleet/ui/runs"
)

type row struct {
	position int // in the hosts' own order, which breaks ties
	inventory.VM
	id, searchText, address string
	state                   string // as wide as it is drawn
	stale                   bool   // its host has stopped answering
}

func newRow(vm inventory.VM, stale bool) *row {
	r := &row{VM: vm, id: vm.Selector(), address: wording.Address(&vm), stale: stale}
	state := guest.StateLabel(&vm).Text
	r.state = "  " + state + guest.PendingMark(&vm)
	words := []string{vm.Name, vm.Host, vm.Node, strconv.Itoa(vm.VMID), vm.Fleet, vm.Pool, vm.Status, state}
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
	fuzzy    bool // a word of the filter is matched fuzzily

	readings map[string]*reading // by row
	reading  bool                // rows are being read
	moves    int                 // counts the keys that may have brought other rows into view
	preview  preview
}

// New lists the VMs of these hosts, or with nil of all.
func New(env *nav.Env, poller *hostpoll.Poller, hosts []string) *List {
	l := &List{
		hosts:    hosts,
		table:    newTable(env.Theme),
		byHost:   map[*hostpoll.Host][]*row{},
		readings: map[string]*reading{},
	}
	l.actions = actions{env: env, poller: poller, started: l.table.Unmark}
	l.filter = kit.NewSearch(env.Theme, "filter", func(string) { l.applyFilter() })
	l.filter.Suggest("a name, or host:pve1  tag:web  fleet:shop  state:running  !word")
	l.updateRows(poller.Hosts)
	return l
}

func (l *List) Title() string {
	if len(l.hosts) == 0 || len(l.hosts) > 3 {
		return "VMs"
	}
	return "VMs on " + strings.Join(l.hosts, ", ")
}

func (l *List) Init() tea.Cmd { return tea.Batch(l.poller.Refresh(), l.viewMoved()) }
func (l *List) Typing() bool  { return l.filter.Typing() }
func (l *List) Moving() bool {
	return l.waitingFor != "" || l.table.Total() == 0 && l.poller.Waiting() > 0
}
func (l *List) ShowsHosts() {}

func (l *List) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case nav.Shown:
		l.expireReadings()
		return l.poller.Refresh()
	case tea.WindowSizeMsg:
		return l.viewMoved()
	case nav.ConfigChanged:
		clear(l.byHost)
		l.table.SetRows(nil)
	case hostpoll.Changed:
		l.updateRows(msg.Hosts)
		return l.readVisible()
	case tea.KeyPressMsg, tea.PasteMsg:
		l.filter.Update(msg)
		return l.viewMoved()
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
			rows[i] = newRow(l.withReading(vm), host.Err != nil)
		}
		l.byHost[host] = rows
	}
	l.table.SetRows(l.sorted())
	if l.fuzzy { // A VM that matches as typed may have come. One that goes must not widen the filter.
		l.applyFilter()
	}
}

// sort shows the start of the new order.
func (l *List) sort() {
	l.table.HoldView = sortOrders[l.order].live
	l.table.Reorder(l.sorted())
	l.table.Move(-l.table.Total())
}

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
	keep, fuzzy := filterable(l.poller.Names()).Compile(l.filter.Query(), l.table.All())
	l.fuzzy = fuzzy
	if !l.oursOnly {
		l.table.Filter(keep)
		return
	}
	l.table.Filter(func(r *row) bool { return r.Ours && (keep == nil || keep(r)) })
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
		return kit.FollowedBy(append(l.filter.Keys(), l.table.ArrowKeys()...), l.viewMoved)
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
	moving := func(keys []kit.Binding) []kit.Binding { return kit.FollowedBy(keys, l.viewMoved) }
	return slices.Concat(
		[]kit.Binding{details}, moving(l.filter.Keys()), first, moving(l.table.MarkKeys()),
		[]kit.Binding{newVM}, rest, moving(l.listKeys()), []kit.Binding{runs.Key(l.env)}, moving(l.table.Keys()))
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
		kit.Act("M", "only mine", "Show only the VMs that pvefleet made, or all", func() {
			l.oursOnly = !l.oursOnly
			l.applyFilter()
		}),
		kit.Bind("r", "", "Ask the hosts again now", func() tea.Cmd {
			l.expireReadings()
			return l.poller.Reread(sliceutil.Filter(l.poller.Hosts, l.covers)...)
		}),
	}
}

func (l *List) View(width, height int) kit.View {
	t := l.env.Theme
	shown := fmt.Sprintf("%d of %d", len(l.table.Rows()), l.table.Total())
	if l.fuzzy {
		shown = "similar names: " + shown
	}
	view := l.filter.Above(width, height, shown, func(height int) []string {
		switch {
		case len(l.table.Rows()) > 0:
			return l.tableAndPreview(width, height)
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
		what += " made by pvefleet"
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
	}
	r, found := l.table.Current()
	switch {
	case !found:
		return ""
	case r.Boot == inventory.BootFailed:
		return t.Bad.Paint(kit.SymbolBad + " " + strings.TrimSuffix("Its first boot failed: "+r.BootReason, ": "))
	default:
		return pendingNote(t, &r.VM)
	}
}
