package kit

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// The smallest window that is drawn.
const (
	MinWidth  = 60
	MinHeight = 16
)

// Overflow stands in the right margin beside a line that was too wide, or the last line of a body that was too tall.
const Overflow = "»"

// Point is a cell, counted from the top left of the body that holds it.
type Point struct{ X, Y int }

// View is what a screen or a dialog draws.
type View struct {
	Lines  []string // no more than the height asked for, none wider than the width
	Cursor *Point   // where the terminal's own cursor goes; nil hides it
	Status string   // for the right of the header: a count, a state
	Note   string   // for the message line, while no flashed message is there
}

// Frame is what surrounds every screen: where you are on top, then the body, a message line, and the keys.
type Frame struct {
	Crumbs  []string
	Badge   string // such as DEMO
	Body    View
	Dialog  *Dialog
	Message string    // painted
	Keys    []Binding // the footer's left, as far as they fit
	Always  []Binding // the footer's right
}

// BodySize is the room that the frame leaves in a window: 78x20 of 80x24.
func BodySize(width, height int) (int, int) { return width - 2, height - 4 }

// Draw gives the whole window, and the cursor's place in it.
func (f Frame) Draw(t *Theme, width, height int) (string, *Point) {
	inner, rows := BodySize(width, height)
	body := Fill(f.Body.Lines, rows)
	cursor := f.Body.Cursor
	if f.Dialog != nil {
		cursor = f.Dialog.overlay(body, inner)
	}
	lines := append(make([]string, 0, height), " "+f.header(t, inner), " "+t.Rule(inner))
	for y, line := range body {
		if Width(line) > inner || y == rows-1 && len(f.Body.Lines) > rows {
			line = Fit(line, inner) + Overflow
		}
		lines = append(lines, " "+line)
	}
	always := t.hints(f.Always, inner)
	footer := Spread(t.hints(f.Keys, inner-Width(always)-2), always, inner)
	lines = append(lines, " "+f.messageLine(t, inner), " "+footer)
	if cursor != nil {
		cursor = &Point{min(cursor.X, inner) + 1, cursor.Y + 2}
	}
	return strings.Join(lines, "\n"), cursor
}

func (f Frame) header(t *Theme, width int) string {
	left := t.Badge(t.Accent, "pvefleet") + " "
	if f.Badge != "" {
		left += t.Badge(t.Warning, f.Badge) + " "
	}
	crumbs := f.Crumbs
	for len(crumbs) > 1 && Width(left+strings.Join(crumbs, " › ")+f.Body.Status)+2 > width {
		crumbs = crumbs[1:]
	}
	for i, crumb := range crumbs {
		if i == len(crumbs)-1 {
			left += t.Strong.Paint(crumb)
		} else {
			left += t.Muted.Paint(crumb + " › ")
		}
	}
	return Spread(left, Cut(f.Body.Status, max(width-Width(left)-1, width/3)), width)
}

func (f Frame) messageLine(t *Theme, width int) string {
	message := f.Message
	if message == "" && f.Dialog == nil {
		message = f.Body.Note
	}
	if message == "" {
		return t.Rule(width)
	}
	message = t.Rule(1) + " " + Cut(message, width-3) + " "
	return message + t.Rule(width-Width(message))
}

// TooSmall is the whole window when it is under the smallest size.
func TooSmall(t *Theme, width, height int) string {
	text := fmt.Sprintf("The window is too small: %dx%d. Make it at least %dx%d.", width, height, MinWidth, MinHeight)
	return strings.Join(Center(t.Warning.Wrap(text, width), width, height), "\n")
}

// overlay draws the dialog over the middle of a body, which it dims so that there is one focus.
func (d *Dialog) overlay(body []string, width int) *Point {
	t := d.theme
	boxWidth := min(width, d.width)
	view := d.view(boxWidth-4, len(body)-2)
	border := t.Accent
	if d.danger {
		border = t.Bad
	}
	content := Fill(view.Lines, min(len(view.Lines), len(body)-2))
	box := t.Box(border.Bold().Paint(d.title), view.Status, content, boxWidth, border)
	left, top := (width-boxWidth)/2, (len(body)-len(box))*2/5
	for y, line := range body {
		line = ansi.Strip(line)
		if y < top || y >= top+len(box) {
			body[y] = t.Faint.Paint(line)
			continue
		}
		before := Fit(ansi.Truncate(line, left-1, ""), left)
		after := ansi.Cut(line, left+boxWidth+1, width)
		body[y] = ansi.Truncate(t.Faint.Paint(before)+box[y-top]+" "+t.Faint.Paint(after), width, "")
	}
	if view.Cursor == nil {
		return nil
	}
	return &Point{left + 2 + view.Cursor.X, top + 1 + view.Cursor.Y}
}
