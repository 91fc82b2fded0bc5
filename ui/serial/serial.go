// Package serial hands the user's terminal to a VM's serial console, until they press Ctrl-].
//
// Keys go to the guest as they are. What the guest prints may draw on the screen, and do nothing else to the terminal.
// The command line calls [Session.Run] itself, and the UI passes a Session to tea.Exec.
package serial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// Port is an open serial console.
type Port interface {
	io.ReadWriteCloser
	Resize(cols, rows int) error
}

// ErrHungUp is a console that the host closed.
var ErrHungUp = errors.New("the host closed the console; the VM may have stopped or moved")

const (
	keyLeave     = 0x1d // Ctrl-]
	keyTellSize  = 0x1c // Ctrl-\
	keyInterrupt = 0x03

	wayOut = "Ctrl-] leaves"
)

// Session is one stay on a console.
type Session struct {
	ctx  context.Context
	name string
	port Port
	in   io.Reader

	writing sync.Mutex
	out     io.Writer
}

// NewSession takes the port over: Run closes it. The session also ends with ctx. name must be printable.
func NewSession(ctx context.Context, name string, port Port) *Session {
	return &Session{ctx: ctx, name: name, port: port, in: os.Stdin, out: os.Stdout}
}

func (s *Session) SetStdin(in io.Reader)   { s.in = in }
func (s *Session) SetStdout(out io.Writer) { s.out = out }
func (s *Session) SetStderr(io.Writer)     {}

// Run returns nil when the user leaves.
func (s *Session) Run() error {
	defer s.port.Close()
	if file, isFile := s.in.(*os.File); isFile {
		state, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(file.Fd()), state) }() // It fails only for a terminal that has gone.
	}
	keys, err := cancelreader.NewReader(s.in)
	if err != nil {
		return err
	}
	defer keys.Close()

	s.show(fmt.Sprintf("\r\n\x1b[7m Console of %s  \x1b[1m%s \x1b[m\r\n", s.name, wayOut) +
		"Enter brings up a prompt. In a shell, Ctrl-\\ tells it this window's size.\r\n")
	ctx, end := context.WithCancelCause(s.ctx)
	defer end(nil)
	screen := newFilter()
	var drawing, typing sync.WaitGroup
	drawing.Go(func() { end(s.draw(screen)) })
	typing.Go(func() { end(s.forwardKeys(keys)) })
	s.followSize(ctx)

	s.port.Close()
	drawing.Wait()
	if keys.Cancel() {
		typing.Wait()
	}
	s.show(screen.restore() + "\r\n")
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

func (s *Session) show(text string) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = io.WriteString(s.out, text) // A terminal that has gone also ends the input.
}

func (s *Session) draw(screen *filter) error {
	buffer := make([]byte, 16<<10)
	for {
		count, err := s.port.Read(buffer)
		s.show(string(screen.feed(buffer[:count])))
		if err != nil {
			return ErrHungUp
		}
	}
}

// forwardKeys returns nil when the user leaves, or the input ends.
func (s *Session) forwardKeys(keys io.Reader) error {
	const interruptsBeforeHint = 3
	buffer := make([]byte, 4096)
	interrupts := 0
	for {
		count, readErr := keys.Read(buffer)
		typed := buffer[:count]
		leaveAt := slices.Index(typed, keyLeave)
		if leaveAt >= 0 {
			typed = typed[:leaveAt]
		}
		if slices.Equal(typed, []byte{keyTellSize}) {
			// A serial line does not carry the size, so the guest has to be told.
			cols, rows := s.size()
			typed = fmt.Appendf(nil, "stty cols %d rows %d\r", cols, rows)
		}
		if _, err := s.port.Write(typed); err != nil && leaveAt < 0 {
			return ErrHungUp
		}
		if leaveAt >= 0 || readErr != nil {
			return nil //nolint:nilerr // the end of the input is a way to leave
		}
		// Someone who keeps pressing Ctrl-C is looking for the way out.
		interrupts++
		if !slices.Equal(typed, []byte{keyInterrupt}) {
			interrupts = 0
		}
		if interrupts == interruptsBeforeHint {
			s.show("\r\n\x1b[7m " + wayOut + " \x1b[m\r\n")
		}
	}
}

// followSize tells the host the window's size, now and whenever it changes, until ctx ends.
func (s *Session) followSize(ctx context.Context) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for {
		_ = s.port.Resize(s.size()) // A port that has broken ends the session by itself.
		select {
		case <-resized:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Session) size() (cols, rows int) {
	if file, isFile := s.in.(*os.File); isFile {
		if cols, rows, err := term.GetSize(int(file.Fd())); err == nil {
			return cols, rows
		}
	}
	return 80, 24
}
