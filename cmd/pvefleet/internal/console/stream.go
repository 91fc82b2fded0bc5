// Package console is the command line's terminal: its streams, its questions and Ctrl-C.
package console

import (
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"pvefleet/model/textutil"
	"pvefleet/ui/kit"
)

// Stream is an output, with the colours and width that suit it. Writing never fails a command, so that a run outlives its reader.
type Stream struct {
	io.Writer
	kit.Theme // paints nothing, unless on a terminal
	Terminal  bool
	width     int
}

// NewStream looks at what is behind a writer.
func NewStream(writer io.Writer) *Stream {
	s := &Stream{Writer: writer, width: math.MaxInt}
	file, isFile := writer.(*os.File)
	if s.Terminal = isFile && term.IsTerminal(int(file.Fd())); !s.Terminal {
		return s
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= kit.MinWidth {
		s.width = width
	}
	if os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		s.Adapt(true, colorprofile.ANSI) // the terminal's own 16 colours suit its background, which is not asked for
	}
	return s
}

// Line writes one line.
func (s *Stream) Line(format string, values ...any) { fmt.Fprintf(s, format+"\n", values...) }

// Hang writes text from anywhere after a prefix. On a terminal it is wrapped, with later lines indented to match.
func (s *Stream) Hang(prefix string, style kit.Style, text string) {
	s.Line("%s", strings.Join(kit.Hang(prefix, style, textutil.Printable(text), s.width), "\n"))
}

// Command writes a line for a shell. On a terminal a long list is continued after a comma, so that it can still be pasted.
func (s *Stream) Command(indent, command string) {
	line := indent
	for part := range strings.SplitAfterSeq(command, ",") {
		if line != indent && len(line)+len(part) >= s.width {
			s.Line("%s", s.Muted.Paint(line+`\`))
			line = ""
		}
		line += part
	}
	s.Line("%s", s.Muted.Paint(line))
}

// Width is the terminal's, and has no practical limit elsewhere.
func (s *Stream) Width() int { return s.width }

// Warn writes a warning.
func (s *Stream) Warn(text string) { s.Hang(s.Warning.Paint("warning: "), kit.Style{}, text) }

// Note writes a remark that is neither a result nor a fault.
func (s *Stream) Note(format string, values ...any) {
	s.Hang("", s.Muted, fmt.Sprintf(format, values...))
}

// Table aligns rows of cells, which may be painted, under a header, which may be empty. No cell is cut.
// A row with fewer cells than another lets its last one run on.
func (s *Stream) Table(indent, header string, rows [][]string) {
	if header != "" {
		titles := strings.Fields(header)
		for i, title := range titles {
			titles[i] = s.Muted.Paint(title)
		}
		rows = append([][]string{titles}, rows...)
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			widths[i] = max(widths[i], kit.Width(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		line := indent
		for i, cell := range row[:len(row)-1] {
			if widths[i] > 0 {
				line += kit.Fit(cell, widths[i]) + "  "
			}
		}
		text.WriteString(strings.TrimRight(line+row[len(row)-1], " ") + "\n")
	}
	fmt.Fprint(s, text.String())
}
