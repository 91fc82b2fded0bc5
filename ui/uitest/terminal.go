// Package uitest drives the real program, or one screen inside the real frame, on an emulated terminal.
//
//	open := func(env *nav.Env) nav.Screen { return form.New(env, start) }
//	term := uitest.Screen(t, uitest.Small, uitest.Env(t, cfg), open)
//	term.Type("web")
//	term.Press("tab", "enter")
//	term.WaitFor("Review")
//	term.Check("form")
//
// With PVEFLEET_CAPTURES naming a folder, Check also writes the screen there as NAME-80x24-dark.svg;
// PVEFLEET_LIGHT=1 makes every terminal light.
package uitest

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"pvefleet/ui/kit"
)

// waitTimeout is how long a wait lasts before the test fails. It is generous, for loaded machines.
const waitTimeout = 30 * time.Second

// Window is the terminal that a program runs in.
type Window struct {
	Width, Height int
	Light         bool
	Profile       colorprofile.Profile // unset: full colour
}

// The two sizes at which every screen is tested.
var (
	Small = Window{Width: 80, Height: 24}
	Large = Window{Width: 200, Height: 50}
)

// AtBothSizes runs a test in a Small and a Large window.
func AtBothSizes(t *testing.T, test func(*testing.T, Window)) {
	for _, window := range []Window{Small, Large} {
		t.Run(fmt.Sprintf("%dx%d", window.Width, window.Height), func(t *testing.T) { test(t, window) })
	}
}

// Terminal is a running program's screen and keyboard.
type Terminal struct {
	t      testing.TB
	window Window
	keys   *os.File
	ended  chan struct{}
	err    error

	mu       sync.Mutex
	emulator *vt.Emulator
	output   strings.Builder
	changed  chan struct{}
}

// Program runs a program that reads from in, writes to out and is given these options, until ctx ends.
type Program func(ctx context.Context, in io.Reader, out io.Writer, options []tea.ProgramOption) error

// Start runs a program until it quits or the test ends.
func Start(t testing.TB, window Window, program Program) *Terminal {
	t.Helper()
	in, keys, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	window.Light = window.Light || os.Getenv("PVEFLEET_LIGHT") != ""
	if window.Profile == colorprofile.Unknown {
		window.Profile = colorprofile.TrueColor
	}
	term := &Terminal{
		t:        t,
		window:   window,
		keys:     keys,
		ended:    make(chan struct{}),
		changed:  make(chan struct{}),
		emulator: vt.NewEmulator(window.Width, window.Height),
	}
	term.emulator.SetBackgroundColor(lipgloss.Color(window.palette().background))
	// Answered before it is asked, so that not even the first frame has the wrong colours.
	term.Type(ansi.SetBackgroundColor(window.palette().background))
	go func() { // the terminal's answers to queries
		_, _ = io.Copy(keys, term.emulator)
		_, _ = io.Copy(io.Discard, term.emulator)
	}()
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(term.ended)
		term.err = program(ctx, in, screenWriter{term}, []tea.ProgramOption{
			tea.WithWindowSize(window.Width, window.Height),
			tea.WithColorProfile(window.Profile),
			tea.WithEnvironment([]string{"TERM=xterm-256color"}),
			tea.WithFPS(120),
		})
	}()
	t.Cleanup(func() {
		cancel()
		<-term.ended
		_ = term.emulator.InputPipe().(io.Closer).Close()
		_ = keys.Close() // in is left to the garbage collector: Bubble Tea does not wait for its reader to let go
	})
	return term
}

type screenWriter struct{ *Terminal }

func (w screenWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.output.Write(data)
	close(w.changed)
	w.changed = make(chan struct{})
	// A terminal's driver would add the carriage returns.
	_, err := w.emulator.WriteString(strings.ReplaceAll(string(data), "\n", "\r\n"))
	return len(data), err
}

// Text is the screen as plain lines.
func (term *Terminal) Text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.emulator.String()
}

// Output is every byte that the program has written.
func (term *Terminal) Output() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.output.String()
}

// Cursor is where the terminal's cursor is, and whether it shows.
func (term *Terminal) Cursor() (at kit.Point, visible bool) {
	term.mu.Lock()
	defer term.mu.Unlock()
	position := term.emulator.CursorPosition()
	return kit.Point{X: position.X, Y: position.Y}, !term.emulator.CursorHidden()
}

// WaitUntil waits for the screen to satisfy a condition; what names it if the test fails.
func (term *Terminal) WaitUntil(what string, holds func(screen string) bool) {
	term.t.Helper()
	deadline := time.After(waitTimeout)
	for {
		term.mu.Lock()
		screen, changed := term.emulator.String(), term.changed
		term.mu.Unlock()
		if holds(screen) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			term.t.Fatalf("timed out waiting for %s; the screen is:\n%s", what, screen)
		}
	}
}

// WaitFor waits until the screen shows all of these at once.
func (term *Terminal) WaitFor(texts ...string) {
	term.t.Helper()
	term.WaitUntil(fmt.Sprintf("%q", texts), func(screen string) bool {
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return false
			}
		}
		return true
	})
}

// WaitGone waits until the screen does not show a text.
func (term *Terminal) WaitGone(text string) {
	term.t.Helper()
	term.WaitUntil(fmt.Sprintf("%q to go", text), func(screen string) bool { return !strings.Contains(screen, text) })
}

// WaitExit waits for the program to end, and fails the test if it failed or did not leave the alternate screen.
func (term *Terminal) WaitExit() {
	term.t.Helper()
	select {
	case <-term.ended:
	case <-time.After(waitTimeout):
		term.t.Fatalf("the program did not end; the screen is:\n%s", term.Text())
	}
	if term.err != nil || term.emulator.IsAltScreen() || term.emulator.CursorHidden() {
		term.t.Fatalf("the program ended with error %v, alternate screen %t, hidden cursor %t",
			term.err, term.emulator.IsAltScreen(), term.emulator.CursorHidden())
	}
}

// Check fails the test unless the frame is whole and the screen inside it is neither too wide nor too tall.
// It also writes the capture, if captures are asked for.
func (term *Terminal) Check(name string) {
	term.t.Helper()
	screen := term.Text()
	lines := strings.Split(screen, "\n")
	isWhole := len(lines) == term.window.Height &&
		strings.Contains(lines[0], "pvefleet") &&
		strings.HasPrefix(lines[len(lines)-2], " ─")
	if !isWhole {
		term.t.Errorf("%s: the frame is not whole:\n%s", name, screen)
	}
	for y, line := range lines {
		if kit.Width(strings.TrimRight(line, " ")) >= term.window.Width {
			term.t.Errorf("%s: line %d does not fit:\n%s", name, y+1, screen)
			break
		}
	}
	if dir := os.Getenv("PVEFLEET_CAPTURES"); dir != "" {
		file := fmt.Sprintf("%s-%dx%d-%s.svg", name, term.window.Width, term.window.Height, term.window.palette().name)
		if err := os.WriteFile(filepath.Join(dir, file), term.SVG(), 0o644); err != nil {
			term.t.Error(err)
		}
	}
}
