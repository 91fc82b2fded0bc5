package runs

import (
	"context"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const followInterval = 200 * time.Millisecond

// Viewer shows one run's log, of all its VMs or of one, and follows it while it grows.
type Viewer struct {
	env    *nav.Env
	run    runlog.Summary
	lines  []runlog.Line
	shown  []string // the lines that pass the choice of VM, painted
	only   int      // 0 is every VM; otherwise, one more than the index of the VM that is shown
	loaded bool
	err    error
	text   *kit.Text
	search *kit.Search

	progressAt map[string]int // by VM: where in shown its last line is, if that is a percentage
}

// NewViewer does no I/O.
func NewViewer(env *nav.Env, run runlog.Summary) *Viewer {
	v := &Viewer{env: env, run: run, text: kit.NewText(env.Theme), progressAt: map[string]int{}}
	v.text.Follow = true
	v.search = kit.NewSearch(env.Theme, "search", v.text.Find)
	return v
}

func (v *Viewer) Title() string { return wording.Time(v.run.Started) }
func (v *Viewer) Init() tea.Cmd { return v.read(0) }
func (v *Viewer) Typing() bool  { return v.search.Typing() }
func (v *Viewer) Moving() bool  { return !v.loaded }

func (v *Viewer) Update(msg tea.Msg) tea.Cmd {
	v.search.Update(msg)
	return nil
}

func (v *Viewer) read(offset int64) tea.Cmd {
	run := v.run
	type update struct {
		runlog.Part
		run runlog.Summary
	}
	work := func(context.Context) (update, error) {
		part, err := run.ReadAfter(offset)
		if part.Last || len(run.VMs) == 0 {
			return update{part, run.Summarize()}, err
		}
		return update{part, run}, err
	}
	return nav.Async(v.env, work, func(next update, err error) tea.Cmd {
		v.loaded = true
		v.err = err
		v.run = next.run
		v.lines = append(v.lines, next.Lines...)
		v.show(next.Lines)
		if err != nil || next.Last || !v.env.Holds(v) {
			return nil
		}
		return nav.After(followInterval, func() tea.Cmd { return v.read(next.Offset) })
	})
}

// onlyVM is the VM whose lines are shown, or empty for all.
func (v *Viewer) onlyVM() string {
	if v.only == 0 || v.only > len(v.run.VMs) {
		return ""
	}
	return v.run.VMs[v.only-1]
}

// show adds lines to the text.
func (v *Viewer) show(lines []runlog.Line) {
	const maxNameWidth = 24
	t, only := v.env.Theme, v.onlyVM()
	nameWidth := 0
	if only == "" && len(v.run.VMs) > 1 {
		for _, name := range v.run.VMs {
			nameWidth = min(max(nameWidth, kit.Width(name)), maxNameWidth)
		}
		nameWidth += 2
	}
	v.text.Indent = len(time.TimeOnly) + 2 + nameWidth
	for _, line := range lines {
		text := line.Text
		switch {
		case only != "" && line.VM != only:
			continue
		case line.VM == "" && strings.HasPrefix(text, " "):
		case line.VM == "":
			text = t.Strong.Paint(text)
		default:
			if strings.HasPrefix(text, " ") { // Proxmox's own task log is indented under its step.
				text = t.Muted.Paint(text)
			}
			name := kit.Fit(kit.Cut(line.VM, nameWidth-2), nameWidth)
			style := t.Series[max(slices.Index(v.run.VMs, line.VM), 0)%len(t.Series)]
			text = t.Muted.Paint(line.Time) + "  " + style.Paint(name) + text
		}
		v.add(line, text)
	}
	v.text.SetLines(v.shown)
}

// add lets a percentage replace the VM's last one, so that a hundred of them do not push everything else out.
func (v *Viewer) add(line runlog.Line, painted string) {
	at, follows := v.progressAt[line.VM]
	switch {
	case !proxmox.IsProgressLine(line.Text):
		delete(v.progressAt, line.VM)
	case follows:
		v.shown[at] = painted
		return
	default:
		v.progressAt[line.VM] = len(v.shown)
	}
	v.shown = append(v.shown, painted)
}

func (v *Viewer) moveToVM(by int) {
	count := len(v.run.VMs) + 1
	v.only = (v.only + by + count) % count
	v.shown = nil
	clear(v.progressAt)
	v.show(v.lines)
	v.text.Follow = true
}

func (v *Viewer) Keys() []kit.Binding {
	if v.Typing() {
		return v.search.Keys()
	}
	const oneVM = "The run has only one VM"
	isOneVM := len(v.run.VMs) < 2
	follow := kit.Act("f space", "pause", "Pause the log, or follow it again", func() { v.text.Follow = !v.text.Follow }).
		Unless(!v.run.Running, "The run has ended")
	if !v.text.Follow {
		follow.Label = "follow"
	}
	return slices.Concat(v.text.MatchKeys(), []kit.Binding{
		kit.Act("tab right", "next VM", "Show only the next VM; after the last, all", func() { v.moveToVM(1) }).
			Unless(isOneVM, oneVM),
		kit.Act("shift+tab left", "", "Show only the VM before", func() { v.moveToVM(-1) }).Unless(isOneVM, oneVM),
		follow,
		kit.Bind("y", "copy path", "Copy the path of the log", func() tea.Cmd { return v.env.Copy(v.run.Path) }),
	}, v.search.Keys(), v.text.Keys())
}

func (v *Viewer) View(width, height int) kit.View {
	t := v.env.Theme
	view := v.search.Above(width, height, v.text.Found(), func(height int) []string {
		switch {
		case !v.loaded:
			return t.Notice(t.Spinner()+" Reading the log", "", width, height)
		case v.err != nil && len(v.lines) == 0:
			return t.Notice(t.Bad.Paint("The log cannot be read"), textutil.Printable(v.err.Error()), width, height)
		default:
			return v.text.View(width, height)
		}
	})
	view.Status = t.Joined(t.Muted.Paint(v.text.Position()), endLabel(t, v.run))
	view.Note = t.Muted.Paint(v.run.Plan)
	switch {
	case v.err != nil:
		view.Note = t.Warning.Paint(kit.SymbolWarning + " " + textutil.Printable(v.err.Error()))
	case v.onlyVM() != "":
		view.Note = "Only " + t.Accent.Paint(v.onlyVM())
	case v.loaded && !v.run.Running && !v.run.Complete:
		view.Note = t.Warning.Paint(kit.SymbolWarning + " Its process ended early. Run it again to finish the rest")
	}
	return view
}
