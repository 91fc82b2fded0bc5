package runlog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/provision/wording"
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

// IsRunning reports whether a process is still writing the log.
func (l Log) IsRunning() bool { return isRunning(l.Path) }

// Summary is what a run set out to do, and how it ended. Its text is safe to draw.
type Summary struct {
	Log
	Plan     string
	VMs      []string // as the log's lines name them
	End      string   // "going" while it has not ended, "cut off" if its process died, or why the log cannot be read
	Mark     wording.Mark
	Took     time.Duration // so far
	Running  bool
	Complete bool // the log has its last line
}

// Summarize reads the log.
func (l Log) Summarize() Summary {
	s := Summary{Log: l, Running: l.IsRunning(), End: "cut off", Mark: wording.MarkFailed}
	content, err := os.ReadFile(l.Path)
	if err != nil {
		s.End = textutil.Printable(err.Error())
		return s
	}
	title, rest, _ := strings.Cut(strings.TrimPrefix(string(content), planPrefix), "\n")
	s.Plan = textutil.Printable(title)
	s.VMs = plannedVMs(rest)
	if info, err := os.Stat(l.Path); err == nil {
		s.Took = max(info.ModTime().Sub(l.Started), 0)
	}
	body, end, ended := strings.Cut(string(content), "\n"+endPrefix)
	switch {
	case ended:
		s.End = textutil.Printable(strings.TrimSpace(end))
		s.Mark = statusMark(body)
		s.Running = false
		s.Complete = true
	case s.Running:
		s.End = "going"
		s.Mark = wording.MarkOn
		s.Took = time.Since(l.Started)
	}
	return s
}

// statusMark reads the status from the last line of a text. A log that has none is marked neither good nor bad.
func statusMark(text string) wording.Mark {
	for mark, status := range statuses {
		if strings.HasSuffix(text, "\n"+statusPrefix+status) {
			return mark
		}
	}
	return wording.MarkUnchanged
}

// plannedVMs reads the names from the lines that writePlan puts under the title.
func plannedVMs(text string) []string {
	var names []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "  ") {
			break
		}
		words := strings.Fields(line)
		isItem := len(words) > 1 && !strings.HasPrefix(line, "   ") && !strings.HasSuffix(words[0], ":")
		if at := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, "/") }); isItem && at > 0 {
			names = append(names, textutil.Printable(words[at]))
		}
	}
	return names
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
