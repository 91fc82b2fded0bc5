package hosts

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/kit"
)

func stateLabel(host *hostpoll.Host) wording.Label {
	switch {
	case !host.Answered:
		return wording.Label{Text: "asking"}
	case host.Err != nil:
		return wording.HostErrorState(host.Err)
	default:
		return wording.HostState(host.View, host.Totals)
	}
}

func state(t *kit.Theme, host *hostpoll.Host) string {
	if !host.Answered {
		return t.Spinner() + t.Muted.Paint(" "+stateLabel(host).Text)
	}
	return t.Label(stateLabel(host))
}

// cause leaves out the URL, which the box under the table shows.
func cause(err error) string {
	if failure, fromHost := errors.AsType[*proxmox.Error](err); fromHost {
		return failure.Message
	}
	return textutil.Printable(err.Error())
}

func address(host *hostpoll.Host) string {
	return textutil.Printable(strings.TrimPrefix(host.Endpoint, "https://"))
}

func newTable(t *kit.Theme) *kit.Table[*hostpoll.Host] {
	type column = kit.Column[*hostpoll.Host]
	gauge := func(title string, drop int, share func(*hostpoll.Host) float64) column {
		return column{
			Title: title, Min: 10, Max: 28, Drop: drop,
			Cell: func(host *hostpoll.Host, width int) string { return t.Gauge(share(host), width) },
		}
	}
	muted := func(title string, width, drop int, text func(*hostpoll.Host) string) column {
		return column{
			Title: title, Min: width, Keep: 8, Max: 30, Drop: drop, Text: text,
			Cell: func(host *hostpoll.Host, _ int) string { return t.Muted.Paint(text(host)) },
		}
	}
	name := func(host *hostpoll.Host) string { return textutil.Printable(host.Name) }
	groups := func(host *hostpoll.Host) string { return textutil.Printable(strings.Join(host.Groups, " ")) }
	memoryShare := func(host *hostpoll.Host) float64 { return kit.Share(host.Totals.MemoryUsed, host.Totals.Memory) }
	storageShare := func(host *hostpoll.Host) float64 { return kit.Share(host.Totals.StorageUsed, host.Totals.Storage) }
	table := kit.NewTable(t, func(host *hostpoll.Host) string { return host.Name },
		column{
			Title: "HOST", Min: 6, Keep: 16, Max: 28, Text: name,
			Cell: func(host *hostpoll.Host, _ int) string { return t.Strong.Paint(name(host)) },
		},
		column{
			Title: "STATE", Min: 8, Keep: 10, Text: stateColumnText,
			Cell: func(host *hostpoll.Host, _ int) string { return state(t, host) },
		},
		muted("PVE", 3, 3, func(host *hostpoll.Host) string { return host.View.Version }),
		column{Title: "NODES", Min: 5, Keep: 7, Right: true, Drop: 4, Text: nodeCount},
		gauge("CPU", 1, func(host *hostpoll.Host) float64 { return host.Totals.CPU }),
		gauge("MEMORY", 0, memoryShare),
		gauge("STORAGE", 2, storageShare),
		column{Title: "VMS", Min: 3, Keep: 11, Right: true, Text: vmCount},
		muted("ADDRESS", 22, 5, address),
		muted("GROUPS", 8, 6, groups),
	)
	table.Span = func(host *hostpoll.Host) (int, string) {
		switch {
		case !host.Answered:
			return 2, t.Muted.Paint(address(host))
		case host.Err != nil:
			return 1, state(t, host) + "  " + t.Muted.Paint(cause(host.Err))
		default:
			return 0, ""
		}
	}
	return table
}

// stateColumnText sizes the column. A host that failed needs no room in it, because its state spans the row.
func stateColumnText(host *hostpoll.Host) string {
	if host.Err != nil {
		return ""
	}
	return "  " + stateLabel(host).Text
}

func nodeCount(host *hostpoll.Host) string {
	if host.Totals.NodesOnline == host.Totals.Nodes {
		return strconv.Itoa(host.Totals.Nodes)
	}
	return fmt.Sprintf("%d/%d", host.Totals.NodesOnline, host.Totals.Nodes)
}

func vmCount(host *hostpoll.Host) string {
	return fmt.Sprintf("%d/%d", host.Totals.Running, host.Totals.VMs)
}

func (s *Screen) View(width, height int) kit.View {
	if s.empty() {
		return s.welcome.view(width, height)
	}
	t := s.env.Theme
	shown := fmt.Sprintf("%d of %d", len(s.table.Rows()), s.table.Total())
	view := s.filter.Above(width, height, shown, func(height int) []string {
		host, found := s.table.Current()
		if !found {
			return t.Notice("No host matches", "Press esc to clear the filter.", width, height)
		}
		rows := min(s.table.Total()+1, height*2/3)
		lines := append(kit.Fill(s.table.View(width, rows), rows), "")
		return append(lines, s.boxes(host, width, height-len(lines))...)
	})
	view.Status = s.status()
	view.Note = s.latestRuns.Note()
	if marks := s.table.Marks(); marks > 0 {
		view.Note = t.Accent.Paint(wording.Count(marks, "host") + " selected")
	}
	return view
}

func (s *Screen) status() string {
	t := s.env.Theme
	var online, failed, running, all int
	for _, host := range s.poller.Hosts {
		if host.Up() {
			online++
			running += host.Totals.Running
			all += host.Totals.VMs
		} else if host.Answered {
			failed++
		}
	}
	style := t.Muted
	if failed > 0 {
		style = t.Warning
	}
	hosts := fmt.Sprintf("%d of %s %s", online, wording.Count(len(s.poller.Hosts), "host"), wording.Online)
	parts := []string{t.Muted.Paint(s.table.Position()), style.Paint(hosts)}
	if all > 0 {
		parts = append(parts, t.Muted.Paint(fmt.Sprintf("%d of %s running", running, wording.Count(all, "VM"))))
	}
	return t.Joined(parts...)
}
