package model

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
)

const maxFileSize = 8 * MiB

// files reads each file that specs name once. It is safe from many goroutines.
type files struct {
	read  func(path string) ([]byte, error)
	texts memo[string]
	keys  memo[[]string]
}

// memo remembers what a path gave.
type memo[T any] struct{ byPath sync.Map }

func (m *memo[T]) get(path string, load func() (T, error)) (T, error) {
	once, known := m.byPath.Load(path)
	if !known {
		once, _ = m.byPath.LoadOrStore(path, sync.OnceValues(load))
	}
	return once.(func() (T, error))()
}

// ReadFile reads a file that a spec names. It stops one byte past the limit, and opens no device.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeDevice != 0 {
		return nil, errors.New("it is a device, not a file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	return content, errors.Join(err, file.Close())
}

func (t *target) readText(written string) (string, error) {
	path, err := imageFilePath(written, t.dir)
	if err != nil {
		return "", err
	}
	return t.files.texts.get(path, func() (string, error) {
		content, err := t.files.read(path)
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		switch {
		case err != nil:
			return "", fmt.Errorf("cannot read %s: %w", Printable(path), err)
		case Size(len(content)) > maxFileSize:
			return "", fmt.Errorf("%s is past the limit of 8 MiB a file", Printable(path))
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
			return nil, advise(fmt.Errorf("%s: %w", written, errPrivateKey), "write %q", written+".pub")
		case err != nil:
			return nil, fmt.Errorf("%s: %w", written, err)
		case len(keys) == 0:
			return nil, fmt.Errorf("%s holds no key", written)
		}
		return keys, nil
	})
}

// fromFile declares a key that names a file, whose content lands in the spec.
func fromFile(key, label, help string, at func(*target) *string) Field {
	return acting(key, label, help, line, func(t *target, path string) (err error) {
		*at(t), err = t.readText(path)
		return err
	})
}
