package console

import (
	"context"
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

// byteReader gives one byte a read, which leaves what is typed ahead to the next question, or to ssh.
type byteReader struct{ io.Reader }

func (k byteReader) Read(buffer []byte) (int, error) { return k.Reader.Read(buffer[:1]) }

func (a Asker) ask(ctx context.Context, read func(byteReader) (string, error)) (string, error) {
	reader, err := cancelreader.NewReader(a.in)
	if err != nil {
		return "", err
	}
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { reader.Cancel() })()
	answer, err := read(byteReader{reader})
	if err != nil {
		fmt.Fprint(a.out, "\r\n")
		return "", context.Canceled
	}
	return answer, nil
}

// Text asks for one line.
func (a Asker) Text(ctx context.Context, question string) (string, error) {
	return a.ask(ctx, func(in byteReader) (string, error) {
		fmt.Fprint(a.out, a.out.Strong.Paint(question), " ")
		var line []byte
		key := []byte{0}
		for key[0] != '\n' {
			if _, err := io.ReadFull(in, key); err != nil {
				return "", err
			}
			line = append(line, key[0])
		}
		return strings.TrimSpace(string(line)), nil
	})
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
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, state) }() // It fails only for a terminal that has gone.
	return a.ask(ctx, func(in byteReader) (string, error) {
		fmt.Fprint(a.out, a.out.Strong.Paint(question), " ")
		return term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{in, a.out}, "").ReadPassword("")
	})
}
