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

// format is one of the two kinds of file.
type format struct {
	newMode, folderMode fs.FileMode
	// read checks a file's keys and spells what they mean in one way, so that two files can be compared.
	read func(root model.Value) (model.Value, model.Problems)
}

// edit changes a file under a lock. Either the file then means exactly what change gave, or it is untouched.
func (f format) edit(path string, change func(root model.Value) (model.Value, error)) error {
	path, err := userdir.Expand(path)
	if err != nil {
		return err
	}
	target, err := followLinks(path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), f.folderMode); err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	unlock, err := lockFolder(filepath.Dir(target))
	if err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	defer unlock()
	old, err := ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data, secret, err := f.rewrite(path, old, change)
	if err != nil {
		return err
	}
	if err := f.replace(target, data, !bytes.Equal(data, old), secret); err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	return nil
}

// rewrite gives a file's new text, once it has read that text back and found what was wanted.
func (f format) rewrite(path string, old []byte, change func(model.Value) (model.Value, error)) (data []byte, secret bool, err error) {
	document, before, problems := parse(path, old)
	if problems == nil && len(before.Members) > 0 {
		before, problems = f.read(before)
		before = withPlainPreset(before)
	}
	if problems != nil {
		return nil, false, fmt.Errorf("%s was not changed, because of what it holds now:\n%w", path, problems)
	}
	after, err := change(before)
	if err != nil {
		return nil, false, err
	}
	wanted, problems := f.meaning(path, tomldoc.Encode(after, hasHeader))
	if problems != nil {
		for i := range problems {
			problems[i].At = model.Position{} // lines of a text that the user never sees
		}
		return nil, false, problems
	}
	data = document.Patch(before, wanted, hasHeader)
	if got, problems := f.meaning(path, data); problems != nil || !tree.Equal(got, wanted) {
		return nil, false, fmt.Errorf("%s was not changed, because this edit cannot be made safely in its layout; make it in an editor", path)
	}
	return data, holdsSecret(wanted), nil
}

func (f format) meaning(path string, data []byte) (model.Value, model.Problems) {
	_, root, problems := parse(path, data)
	if problems != nil {
		return root, problems
	}
	root, problems = f.read(root)
	return withPlainPreset(root), problems
}

// followLinks gives the file that a path leads to, even if it is yet to be made. A rename onto the link would cut it.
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
	return "", fmt.Errorf("cannot save %s: %w", path, syscall.ELOOP)
}

// lockFolder locks the folder, since the file itself is replaced and a lock file would be left lying about.
func lockFolder(dir string) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another program has held the lock on %s for %v; try again when it is done", dir, lockWait)
	} else if err != nil {
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// replace swaps the file in one step, keeping its owner and, unless it holds a secret, its mode.
func (f format) replace(target string, data []byte, changed, secret bool) error {
	mode := f.newMode
	old, err := os.Stat(target)
	if err == nil {
		mode = old.Mode().Perm()
		if !old.Mode().IsRegular() {
			return errors.New("it is not a plain file")
		}
		if changed && mode&0o200 == 0 {
			return errors.New("it is read-only; allow writing with chmod u+w")
		}
	}
	if secret {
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
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // matters under sudo, which is also when it is allowed
		}
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}
