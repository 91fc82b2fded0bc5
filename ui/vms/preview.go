package vms

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/proxmox/inventory"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const (
	// widthForPreview is the least width at which the list has a preview beside it.
	widthForPreview = 150
	previewWidth    = 62
)

// preview is the details of the VM under the cursor, in a window that has the room.
type preview struct {
	page
	shown   bool // the last frame had room for it
	id      string
	expires time.Time
}

func previewID(r *row) string { return r.id + " " + r.Name + " " + r.Instance }

func (l *List) loadPreview() tea.Cmd {
	r, found := l.table.Current()
	if !found || !l.preview.shown || r.stale {
		return nil
	}
	id := previewID(r)
	if id == l.preview.id && time.Now().Before(l.preview.expires) {
		return nil
	}
	if id != l.preview.id {
		l.preview = preview{shown: true, id: id}
	}
	l.preview.expires = time.Now().Add(readingLifetime)
	engine, vm := l.env.Engine, r.VM
	read := func(ctx context.Context) (inventory.Details, error) { return engine.Details(ctx, vm) }
	return nav.Async(l.env, read, func(details inventory.Details, err error) tea.Cmd {
		if id == l.preview.id {
			l.preview.page = page{details: details, loaded: err == nil, err: err}
		}
		return nil
	})
}

func (l *List) tableAndPreview(width, height int) []string {
	l.preview.shown = width >= widthForPreview
	if !l.preview.shown {
		return l.table.View(width, height)
	}
	const gap = "  "
	t := l.env.Theme
	r, _ := l.table.Current()
	var shown page
	if l.preview.id == previewID(r) {
		shown = l.preview.page
	}
	shown.theme = t
	shown.configFlag = l.env.ConfigFlag
	shown.details.VM = r.VM
	lines := kit.Fill(shown.previewLines(previewWidth-4), height-2)
	box := t.Box(t.Strong.Paint(r.Name), t.Hint("enter", "details"), lines, previewWidth, t.Faint)
	left := width - previewWidth - len(gap)
	return kit.Beside(l.table.View(left, height), left, gap, box)
}

func (p *page) previewLines(width int) []string {
	const graphHeight = 3
	lines := append(p.facts(width), "")
	switch {
	case p.err != nil:
		return append(lines, nav.ErrorLines(p.theme, p.err, width)...)
	case !p.loaded:
		return lines
	default:
		return slices.Concat(lines, p.graphs(width, graphHeight), blank,
			p.snapshots(width), blank, p.tasks(width), blank, p.config(width))
	}
}
