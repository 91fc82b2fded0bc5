package runlog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Log is one run on disk.
type Log struct {
	ID, Path string
	Started  time.Time
}

// List gives the logs under stateDir, oldest first.
func List(stateDir string) ([]Log, error) {
	paths, err := files(stateDir)
	logs := make([]Log, len(paths))
	for i, path := range paths {
		logs[i] = Log{ID: strings.TrimSuffix(filepath.Base(path), extension), Path: path}
		logs[i].Started, _ = startOf(logs[i].ID)
	}
	return logs, err
}

func startOf(name string) (time.Time, error) {
	return time.Parse(idLayout, name[:min(len(name), len(idLayout))])
}

// files are the paths of our logs, oldest first. Anything else in the folder is the user's.
func files(stateDir string) (paths []string, err error) {
	dir := filepath.Join(stateDir, folder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if _, err := startOf(entry.Name()); err == nil && strings.HasSuffix(entry.Name(), extension) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

func isGoing(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Describe says what the run set out to do and how it ended: "going" while it has not, "cut off" if its process died.
func (l Log) Describe() (plan, end string, err error) {
	going := isGoing(l.Path)
	content, err := os.ReadFile(l.Path)
	text := string(content)
	plan, _, _ = strings.Cut(strings.TrimPrefix(text, planPrefix), "\n")
	_, end, ended := strings.Cut(text, "\n"+endPrefix)
	switch {
	case ended:
		return plan, strings.TrimSpace(end), err
	case going:
		return plan, "going", err
	default:
		return plan, "cut off", err
	}
}

// Copy writes the log to out. With follow, it goes on until the run ends.
func (l Log) Copy(ctx context.Context, out io.Writer, follow bool) error {
	file, err := os.Open(l.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		going := follow && isGoing(l.Path) // asked first, so that the last lines are not missed
		if _, err := io.Copy(out, file); err != nil || !going {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
