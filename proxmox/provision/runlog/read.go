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
	paths, err := logPaths(stateDir)
	logs := make([]Log, len(paths))
	for i, path := range paths {
		logs[i] = Log{ID: strings.TrimSuffix(filepath.Base(path), extension), Path: path}
		logs[i].Started, _ = startTime(logs[i].ID)
	}
	return logs, err
}

func startTime(name string) (time.Time, error) {
	return time.Parse(idLayout, name[:min(len(name), len(idLayout))])
}

// logPaths are the paths of our logs, oldest first. Anything else in the folder is the user's.
func logPaths(stateDir string) (paths []string, err error) {
	dir := filepath.Join(stateDir, folder)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if _, err := startTime(entry.Name()); err == nil && strings.HasSuffix(entry.Name(), extension) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, err
}

func isRunning(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Describe says what the run set out to do and how it ended: "going" while it has not, "cut off" if its process died.
func (l Log) Describe() (summary, end string, err error) {
	running := isRunning(l.Path)
	content, err := os.ReadFile(l.Path)
	text := string(content)
	summary, _, _ = strings.Cut(strings.TrimPrefix(text, planPrefix), "\n")
	_, end, ended := strings.Cut(text, "\n"+endPrefix)
	switch {
	case ended:
		return summary, strings.TrimSpace(end), err
	case running:
		return summary, "going", err
	default:
		return summary, "cut off", err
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
		running := follow && isRunning(l.Path) // This is asked before copying, so that no last line is missed.
		if _, err := io.Copy(out, file); err != nil || !running {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
