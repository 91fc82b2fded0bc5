// Package console is the command line's terminal: its output streams, its questions and its signals.
//
// A command prints through a [Stream], asks through an [Asker], and hears of Ctrl-C through [WatchInterrupts].
package console

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"pvefleet/model/textutil"
	"pvefleet/ui/kit"
)

// Stream is an output, with the colours and width that suit it.
//
// Its printing methods return no error, so that a failed write never interrupts a run that is changing hosts.
// The stream remembers the first failure instead, and the program asks for it when the command has ended.
type Stream struct {
	kit.Theme // paints nothing, unless on a terminal
	Terminal  bool

	writer   io.Writer
	width    int
	writeErr atomic.Pointer[error]
}

// NewStream finds out whether a writer is a terminal, and how wide it is.
func NewStream(writer io.Writer) *Stream {
	s := &Stream{writer: writer, width: math.MaxInt}
	file, isFile := writer.(*os.File)
	s.Terminal = isFile && term.IsTerminal(int(file.Fd()))
	if !s.Terminal {
		return s
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width >= kit.MinWidth {
		s.width = width
	}
	if os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		// The terminal's own 16 colours suit its background, so there is no need to ask for that.
		s.Adapt(true, colorprofile.ANSI)
	}
	return s
}

func (s *Stream) Write(data []byte) (int, error) {
	count, err := s.writer.Write(data)
	if err != nil {
		s.writeErr.CompareAndSwap(nil, &err)
	}
	return count, err
}

// WriteError is the first write that failed, or nil.
func (s *Stream) WriteError() error {
	if err := s.writeErr.Load(); err != nil {
		return *err
	}
	return nil
}

// LostOutput reports whether a write failed although there was a reader. A closed pipe or a terminal that has hung up
// does not count, because nobody is waiting for that output any more.
func (s *Stream) LostOutput() bool {
	err := s.WriteError()
	readerLeft := errors.Is(err, syscall.EPIPE) || s.Terminal && errors.Is(err, syscall.EIO)
	return err != nil && !readerLeft
}

// Line writes one line.
func (s *Stream) Line(format string, values ...any) { fmt.Fprintf(s, format+"\n", values...) }

// Hang writes text from anywhere after a prefix. On a terminal it is wrapped, with later lines indented to match.
func (s *Stream) Hang(prefix string, style kit.Style, text string) {
	s.Line("%s", strings.Join(kit.Hang(prefix, style, textutil.Printable(text), s.width), "\n"))
}

// Command writes a line for a shell. On a terminal a long list is continued after a comma, so that it can still be
// pasted.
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
