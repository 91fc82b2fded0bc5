package serial

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// filter passes on what draws on the screen, and nothing else of a guest's output. So a guest cannot read or set the
// clipboard, the title, the colours or the keyboard's mode, nor erase the scrollback. Every sequence is written anew
// from its parts, so the terminal sees only what the filter has understood.
type filter struct {
	parser      *ansi.Parser
	out         bytes.Buffer
	inAltScreen bool
}

const (
	drawingControls  = "\a\b\t\n\v\f\r\x0e\x0f"
	drawingEscapes   = "78DEHM=>"
	drawingSequences = "@ABCDEFGHIJKLMPSTXZ`abdefgmrsu"

	eraseScrollback = 3
	reportCursor    = 6 // programs learn the size of a serial terminal from where the cursor stops
	insertMode      = 4
	maxParameter    = 32767

	// restoreModes undoes every mode that the filter lets through, and leaves the cursor where it is.
	restoreModes = "\x1b7\x1b[r\x1b8\x1b[m\x1b[4l\x1b[?1l\x1b[?7h\x1b[?25h\x1b[?2004l\x1b>\x1b(B\x0f"
)

var (
	altScreenModes = []int{47, 1047, 1049}
	// Cursor keys, wrapping, showing and saving the cursor, and bracketed paste.
	otherModes = []int{1, 7, 25, 1048, 2004}
)

func newFilter() *filter {
	f := &filter{parser: ansi.NewParser()}
	f.parser.SetDataSize(1) // the text of a title or a clipboard request is never looked at
	f.parser.SetHandler(ansi.Handler{Print: f.print, Execute: f.control, HandleCsi: f.sequence, HandleEsc: f.escape})
	return f
}

// feed returns what may be written to the terminal. The result is good until the next call.
func (f *filter) feed(data []byte) []byte {
	f.out.Reset()
	for _, b := range data {
		f.parser.Advance(b)
	}
	return f.out.Bytes()
}

// restore returns what gives the terminal back as it was.
func (f *filter) restore() string {
	if f.inAltScreen {
		return ansi.ResetModeAltScreenSaveCursor + restoreModes
	}
	return restoreModes
}

func (f *filter) print(r rune) {
	if !unicode.IsControl(r) {
		f.out.WriteRune(r)
	}
}

func (f *filter) control(b byte) {
	if strings.IndexByte(drawingControls, b) >= 0 {
		f.out.WriteByte(b)
	}
}

func (f *filter) escape(command ansi.Cmd) {
	final, intermediate := command.Final(), command.Intermediate()
	switch {
	case intermediate == 0 && strings.IndexByte(drawingEscapes, final) >= 0:
		f.out.Write([]byte{ansi.ESC, final})
	case intermediate == 0 && final == 'c': // a full reset would erase the scrollback
		f.out.WriteString(restoreModes + ansi.CursorHomePosition + ansi.EraseScreenBelow)
	case (intermediate == '(' || intermediate == ')') && (final == '0' || final == 'B'): // line drawing
		f.out.Write([]byte{ansi.ESC, intermediate, final})
	}
}

func (f *filter) sequence(command ansi.Cmd, params ansi.Params) {
	final := command.Final()
	first, _, _ := params.Param(0, 0)
	setsMode := final == 'h' || final == 'l'
	switch {
	case command.Intermediate() != 0:
	case command.Prefix() == '?' && setsMode:
		params.ForEach(0, func(_, mode int, _ bool) { f.setPrivateMode(mode, final) })
	case command.Prefix() != 0, final == 'J' && first == eraseScrollback:
	case setsMode && first == insertMode, final == 'n' && first == reportCursor:
		f.writeSequence(params[:1], final)
	case strings.IndexByte(drawingSequences, final) >= 0:
		f.writeSequence(params, final)
	}
}

func (f *filter) setPrivateMode(mode int, final byte) {
	switch {
	case slices.Contains(altScreenModes, mode):
		f.inAltScreen = final == 'h'
	case !slices.Contains(otherModes, mode):
		return
	}
	f.out.WriteString("\x1b[?" + strconv.Itoa(mode) + string(rune(final)))
}

func (f *filter) writeSequence(params ansi.Params, final byte) {
	f.out.WriteString("\x1b[")
	params.ForEach(-1, func(i, value int, hasMore bool) {
		if value >= 0 {
			f.out.WriteString(strconv.Itoa(min(value, maxParameter)))
		}
		switch {
		case i == len(params)-1:
		case hasMore:
			f.out.WriteByte(':')
		default:
			f.out.WriteByte(';')
		}
	})
	f.out.WriteByte(final)
}
