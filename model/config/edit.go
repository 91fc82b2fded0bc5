package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"pvefleet/model"
	"pvefleet/model/config/tomldoc"
	"pvefleet/model/tree"
	"pvefleet/model/userdir"
)

const (
	privateMode fs.FileMode = 0o600
	lockWait                = 10 * time.Second
	maxLinks                = 40
)

var errNotPlain = errors.New("it is not a plain file")

// content is the new text of a file.
type content struct {
	data      []byte
	hasSecret bool
}

// rewriteFunc gets a file's current text, which is nil if there is no file, and returns the new one.
type rewriteFunc func(path string, old []byte) (content, error)

// changeFunc gets a file's normalized keys, and returns those that it should have.
type changeFunc func(root model.Value) (model.Value, error)

// commitFunc puts a finished temporary file in the place of the target.
type commitFunc func(temporary, target string) error

// dryRun is the commitFunc that leaves the target as it is.
func dryRun(_, _ string) error { return nil }

// edit changes a file's keys. Afterwards the file either means exactly what change returned, or is untouched.
func (f format) edit(path string, change changeFunc) error {
	rewrite := func(path string, old []byte) (content, error) { return f.patch(path, old, change) }
	return f.update(path, rewrite, os.Rename)
}

// update reads, rewrites and replaces a file under one lock. Every save goes through it.
func (f format) update(path string, rewrite rewriteFunc, commit commitFunc) error {
	path, err := userdir.Expand(path)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return cannotSave(path, errNotPlain) // Reading a pipe or a terminal could wait for ever.
	}
	target, err := followLinks(path)
	if err != nil {
		return cannotSave(path, err)
	}
	if err := os.MkdirAll(filepath.Dir(target), f.newFolderMode); err != nil {
		return cannotSave(path, err)
	}
	unlock, err := lockFolder(filepath.Dir(target))
	if err != nil {
		return cannotSave(path, err)
	}
	defer unlock()

	old, err := ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	next, err := rewrite(path, old)
	if err != nil {
		return err
	}
	if err := f.replace(target, old, next, commit); err != nil {
		return cannotSave(path, err)
	}
	return nil
}

func cannotSave(path string, err error) error { return fmt.Errorf("cannot save %s: %w", path, err) }

func alreadyInvalid(path string, problems model.Problems) error {
	return fmt.Errorf("%s was not changed, because of what it holds now:\n%w", path, problems)
}

// patch returns a file's new text, once it has read that text back and found what change asked for.
func (f format) patch(path string, old []byte, change changeFunc) (content, error) {
	document, before, problems := parse(path, old)
	if problems == nil && len(before.Members) > 0 {
		before, problems = f.normalize(before)
		before = withPlainPreset(before)
	}
	if problems != nil {
		return content{}, alreadyInvalid(path, problems)
	}
	after, err := change(before)
	if err != nil {
		return content{}, err
	}
	wanted, problems := f.validate(path, after)
	if problems != nil {
		return content{}, problems
	}
	data := document.Patch(before, wanted, hasHeader)
	if !f.readsAs(path, data, wanted) {
		return content{}, fmt.Errorf(
			"%s was not changed, because this edit cannot be made safely in its layout; make it in an editor", path)
	}
	return content{data: data, hasSecret: holdsSecret(wanted)}, nil
}

// validate checks keys that are about to be saved, and normalizes them.
func (f format) validate(path string, root model.Value) (model.Value, model.Problems) {
	normalized, problems := f.decode(path, tomldoc.Encode(root, hasHeader))
	for i := range problems {
		problems[i].At = model.Position{} // These are lines of a text that the user never sees.
	}
	return normalized, problems
}

// decode parses a file's text and normalizes its keys.
func (f format) decode(path string, data []byte) (model.Value, model.Problems) {
	_, root, problems := parse(path, data)
	if problems != nil {
		return root, problems
	}
	root, problems = f.normalize(root)
	return withPlainPreset(root), problems
}

func (f format) readsAs(path string, data []byte, wanted model.Value) bool {
	got, problems := f.decode(path, data)
	return problems == nil && tree.Equal(got, wanted)
}

// followLinks returns the file that a path leads to, even if it does not exist yet.
// A rename onto a link would replace the link.
func followLinks(path string) (string, error) {
	for range maxLinks {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // not a link
		}
		if !filepath.IsAbs(next) {
			next = filepath.Join(filepath.Dir(path), next)
		}
		path = next
	}
	return "", syscall.ELOOP
}

// lockFolder locks the folder, since the file itself is replaced and a lock file would be left lying about.
func lockFolder(dir string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	_, err = lock.TryLockContext(ctx, 10*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another program has held the lock on %s for %v; try again when it is done", dir, lockWait)
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// replace swaps the file in one step, keeping its owner and, unless it holds a secret, its mode.
func (f format) replace(target string, oldData []byte, next content, commit commitFunc) error {
	changed := !bytes.Equal(next.data, oldData)
	mode := f.newFileMode
	old, err := os.Stat(target)
	if err == nil {
		mode = old.Mode().Perm()
		if changed && mode&0o200 == 0 {
			return errors.New("it is read-only; allow writing with chmod u+w")
		}
	}
	if next.hasSecret {
		mode &= privateMode
	}
	if old != nil && !changed && mode == old.Mode().Perm() {
		return nil
	}
	file, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if old != nil {
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // This is needed, and allowed, only under sudo.
		}
	}
	_, err = file.Write(next.data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return commit(file.Name(), target)
}
