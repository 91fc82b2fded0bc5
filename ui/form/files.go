package form

import (
	"context"
	"errors"
	"io/fs"
	"os"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/ui/nav"
)

// fileCache keeps model.Draft from reading the disk on the event loop. It notes each file that it lacks, and
// readFiles reads those in the background.
type fileCache struct {
	files        map[string]cachedFile
	wanted       []string
	pendingCount int
}

type cachedFile struct {
	content []byte
	err     error
}

func newFileCache() *fileCache { return &fileCache{files: map[string]cachedFile{}} }

func (c *fileCache) pending() bool { return c.pendingCount > 0 }

func (c *fileCache) read(path string) ([]byte, error) {
	if _, known := c.files[path]; !known {
		c.files[path] = cachedFile{err: model.ErrFileNotRead}
		c.wanted = append(c.wanted, path)
		c.pendingCount++
	}
	return c.peek(path)
}

// peek is read without asking for anything.
func (c *fileCache) peek(path string) ([]byte, error) {
	return c.files[path].content, c.files[path].err
}

func (s *Screen) readFiles() tea.Cmd {
	cache := s.files
	var cmds []tea.Cmd
	for _, path := range cache.wanted {
		read := func(context.Context) ([]byte, error) { return readPlain(path) }
		cmds = append(cmds, nav.Async(s.env, read, func(content []byte, err error) tea.Cmd {
			cache.files[path] = cachedFile{content, err}
			cache.pendingCount--
			return tea.Batch(s.refresh(), s.continueSubmit())
		}))
	}
	cache.wanted = nil
	return tea.Batch(cmds...)
}

// readPlain opens no pipe: reading one could wait for ever, and would leave nothing in it for the review.
func readPlain(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil, errors.New("it is a pipe, not a file")
	}
	return model.ReadFile(path)
}
