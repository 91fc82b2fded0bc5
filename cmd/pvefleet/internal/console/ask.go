package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// Asker puts questions to the user. Each ends with context.Canceled when its context or the input does.
type Asker struct {
	in  *os.File
	out *Stream
}

// NewAsker asks on out and reads from in.
func NewAsker(in *os.File, out *Stream) Asker { return Asker{in, out} }

// Possible reports whether there is someone to answer.
func (a Asker) Possible() bool { return term.IsTerminal(int(a.in.Fd())) }

// Text asks for one line.
func (a Asker) Text(ctx context.Context, question string) (string, error) {
	reader, err := cancelreader.NewReader(a.in)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { reader.Cancel() })()
	fmt.Fprint(a.out, a.out.Strong.Paint(question), " ")
	line := make([]byte, 4096) // a terminal gives one line a read, and none longer
	count, err := reader.Read(line)
	if err != nil {
		a.out.Line("")
		return "", context.Canceled
	}
	return strings.TrimSpace(string(line[:count])), nil
}

// Confirm asks a question to which the default is no.
func (a Asker) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := a.Text(ctx, question+" [y/N]")
	return IsYes(answer), err
}

// IsYes reports whether an answer agrees.
func IsYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// Secret asks for one line that is not shown.
func (a Asker) Secret(ctx context.Context, question string) (string, error) {
	fd := int(a.in.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	type reply struct {
		secret []byte
		err    error
	}
	replies := make(chan reply, 1)
	go func() {
		secret, err := term.ReadPassword(fd)
		replies <- reply{secret, err}
	}()
	fmt.Fprint(a.out, a.out.Strong.Paint(question), " ")
	defer a.out.Line("")
	select {
	case r := <-replies:
		if errors.Is(r.err, io.EOF) {
			return "", context.Canceled
		}
		return string(r.secret), r.err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(fd, state))
	}
}
