package model

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

const maxFileSize = 8 * units.MiB

// files reads each file that specs name once. It is safe from many goroutines.
type files struct {
	read  func(path string) ([]byte, error)
	texts memo[string]
	keys  memo[[]string]
}

// memo caches the result of loading each path.
type memo[T any] struct{ byPath sync.Map }

func (m *memo[T]) get(path string, load func() (T, error)) (T, error) {
	once, known := m.byPath.Load(path)
	if !known {
		once, _ = m.byPath.LoadOrStore(path, sync.OnceValues(load))
	}
	return once.(func() (T, error))()
}

// pipes holds what each pipe gave. A pipe can be read only once, and a run may need its text again.
var pipes memo[[]byte]

// ReadFile reads a file or a pipe of up to 8 MiB. It opens no terminal or other device, which could
// wait for ever. The error is the bare cause, without the path.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil || path == os.DevNull:
	case info.Mode()&fs.ModeDevice != 0:
		return nil, errors.New("it is a terminal or another device, not a file or a pipe")
	case info.Mode()&fs.ModeNamedPipe != 0:
		return pipes.get(path, func() ([]byte, error) { return readLimited(path) })
	}
	return readLimited(path)
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	var content []byte
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, cause.Err
	}
	if units.Size(len(content)) > maxFileSize {
		cause := errors.New("it is larger than the limit of 8 MiB a file")
		return nil, withFix(cause, "split it, or let the guest download what is large")
	}
	return content, err
}

// Unreadable is the problem of a file that ReadFile refused.
func Unreadable(path string, err error) Problem {
	problem := newProblem(Position{File: path}, "", fmt.Errorf("cannot be read: %w", err))
	problem.Fix = cmp.Or(problem.Fix, "check the path and its permissions")
	return problem
}

func (t *target) readText(written string) (string, error) {
	path, err := catalogue.AbsolutePath(written, t.dir)
	if err != nil {
		return "", err
	}
	return t.files.texts.get(path, func() (string, error) {
		content, err := t.files.read(path)
		if err != nil {
			return "", fmt.Errorf("cannot read %s: %w", textutil.Printable(path), err)
		}
		return string(content), nil
	})
}

func (t *target) readKeys(written string) ([]string, error) {
	return t.files.keys.get(t.dir+"\x00"+written, func() ([]string, error) {
		text, err := t.readText(written)
		if err != nil {
			return nil, err
		}
		keys, err := ParseKeys(text)
		switch {
		case errors.Is(err, errPrivateKey):
			return nil, withFix(fmt.Errorf("%s: %w", written, errPrivateKey), "write %q", written+".pub")
		case err != nil:
			return nil, fmt.Errorf("%s: %w", written, err)
		case len(keys) == 0:
			return nil, fmt.Errorf("%s holds no key", written)
		}
		return keys, nil
	})
}

// fromFile declares a key that names a file, whose content is stored in the spec.
func fromFile(key, label, help string, at func(*target) *string) Field {
	return scalarFunc(key, label, help, singleLine, func(t *target, path string) (err error) {
		*at(t), err = t.readText(path)
		return err
	})
}

// setFileSource takes a file as it is, except a script saved on Windows: no guest could start that.
func setFileSource(t *target, path string) error {
	content, err := t.readText(path)
	first, _, _ := strings.Cut(content, "\n")
	hasByteOrderMark := strings.HasPrefix(first, textutil.ByteOrderMark+"#!")
	hasCRLF := strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "\r")
	if hasByteOrderMark || hasCRLF {
		content = textutil.PlainText(content)
	}
	t.CloudInit.WriteFiles[t.row].Content = content
	return err
}
