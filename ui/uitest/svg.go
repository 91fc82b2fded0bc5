package uitest

import (
	"bytes"
	"fmt"
	"html"
	"image/color"
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
)

const cellWidth, cellHeight, margin = 9, 19, 12

type palette struct{ name, background, foreground string }

func (w Window) palette() palette {
	if w.Light {
		return palette{"light", "#ffffff", "#1f2328"}
	}
	return palette{"dark", "#14171c", "#d9dee4"}
}

// strokes are the characters that must meet their neighbours, as paths within a cell, since fonts leave gaps.
var strokes = map[string]string{
	"─": "m0 9.5h9",
	"━": "m0 9.5h9",
	"│": "m4.5 0v19",
	"├": "m4.5 0v19m0 -9.5h4.5",
	"╭": "m9 9.5q-4.5 0 -4.5 4.5v5",
	"╮": "m0 9.5q4.5 0 4.5 4.5v5",
	"╰": "m9 9.5q-4.5 0 -4.5 -4.5v-5",
	"╯": "m0 9.5q4.5 0 4.5 -4.5v-5",
}

var blocks = strings.Split("▁▂▃▄▅▆▇█", "")

// cellStyle is how a cell is painted.
type cellStyle struct {
	foreground, background string
	bold, faint            bool
}

// SVG is a picture of the screen.
func (term *Terminal) SVG() []byte {
	term.mu.Lock()
	defer term.mu.Unlock()
	window := term.window
	width, height := window.Width*cellWidth+2*margin, window.Height*cellHeight+2*margin
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="15">`+"\n"+
		`<rect width="%[1]d" height="%[2]d" rx="8" fill="%s"/>`+"\n",
		width, height, window.palette().background)
	for y := range window.Height {
		var run []*uv.Cell
		for x := 0; x <= window.Width; x++ {
			cell := term.emulator.CellAt(x, y)
			if len(run) > 0 && (cell == nil || cell.Width > 0 && window.cellStyle(cell) != window.cellStyle(run[0])) {
				window.drawRun(&svg, run, margin+(x-len(run))*cellWidth, margin+y*cellHeight)
				run = nil
			}
			run = append(run, cell)
		}
		svg.WriteString("\n")
	}
	if at := term.emulator.CursorPosition(); !term.emulator.CursorHidden() {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="2" height="%d" fill="%s"/>`,
			margin+at.X*cellWidth, margin+at.Y*cellHeight, cellHeight, window.palette().foreground)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func (w Window) cellStyle(cell *uv.Cell) cellStyle {
	style := cell.Style
	l := cellStyle{
		foreground: hex(style.Fg, w.palette().foreground),
		background: hex(style.Bg, w.palette().background),
		bold:       style.Attrs&uv.AttrBold != 0,
		faint:      style.Attrs&uv.AttrFaint != 0,
	}
	if style.Attrs&uv.AttrReverse != 0 {
		l.foreground, l.background = l.background, l.foreground
	}
	return l
}

func hex(c color.Color, unset string) string {
	if c == nil {
		return unset
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

// drawRun draws neighbouring cells that look alike. Each word is placed on its own, so that columns hold in any font.
func (w Window) drawRun(svg *bytes.Buffer, run []*uv.Cell, left, top int) {
	l := w.cellStyle(run[0])
	if l.background != w.palette().background {
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s" shape-rendering="crispEdges"/>`,
			left, top, len(run)*cellWidth, cellHeight, l.background)
	}
	var extra, thin, thick, solid, words string
	if l.bold {
		extra += ` font-weight="bold"`
	}
	if l.faint {
		extra += ` opacity=".6"`
	}
	inWord := false
	for i, cell := range run {
		x, text := left+i*cellWidth, cell.Content
		plain := len(text) == 1 && text != " "
		eighths := slices.Index(blocks, text) + 1
		switch {
		case strings.TrimSpace(text) == "":
		case text == "━":
			thick += fmt.Sprintf("M%d %d%s", x, top, strokes[text])
		case strokes[text] != "":
			thin += fmt.Sprintf("M%d %d%s", x, top, strokes[text])
		case text == "▌":
			solid += fmt.Sprintf("M%d %dh4v19h-4z", x, top)
		case eighths > 0:
			solid += fmt.Sprintf("M%d %dh9v-%dh-9z", x, top+cellHeight, eighths*cellHeight/8)
		case plain && inWord:
			words = strings.TrimSuffix(words, "</text>") + html.EscapeString(text) + "</text>"
		default:
			words += fmt.Sprintf(`<text x="%d" y="%d">%s</text>`, x, top+14, html.EscapeString(text))
		}
		inWord = plain
	}
	for _, shape := range []struct{ path, paint string }{
		{thin, `fill="none" stroke="` + l.foreground + `"`},
		{thick, `stroke-width="3" stroke="` + l.foreground + `"`},
		{solid, ""},
	} {
		if shape.path != "" {
			words += fmt.Sprintf(`<path d="%s" %s/>`, shape.path, shape.paint)
		}
	}
	if words != "" {
		fmt.Fprintf(svg, `<g fill="%s"%s>%s</g>`, l.foreground, extra, words)
	}
}
