package form

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	tea "charm.land/bubbletea/v2"

	"pvefleet/ui/nav"
)

// edit opens a field's text in the user's editor. The file has a folder of its own, so that the editor's swap and
// backup files are removed with it.
func (s *Screen) edit(c cell) tea.Cmd {
	before, doc := s.doc.text(c.key), s.doc
	prepare := func(context.Context) (*exec.Cmd, error) {
		dir, err := os.MkdirTemp("", "pvefleet-")
		if err != nil {
			return nil, err
		}
		path := filepath.Join(dir, c.field.Key)
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
		// The variable is a command line, as in "code --wait".
		return exec.Command("sh", "-c", editor()+` "$1"`, "sh", path), nil
	}
	return nav.Async(s.env, prepare, func(command *exec.Cmd, err error) tea.Cmd {
		if err != nil {
			return s.env.Explain("The editor cannot be started", err)
		}
		return tea.ExecProcess(command, func(exit error) tea.Msg {
			path := command.Args[len(command.Args)-1]
			content, err := readPlain(path)
			err = errors.Join(err, os.RemoveAll(filepath.Dir(path)))
			return nav.Then(func() tea.Cmd {
				switch {
				// What the editor saved is kept even if it then failed.
				case content != nil && string(content) != before && doc == s.doc:
					return s.set(c.key, string(content))
				case exit != nil:
					return s.env.Warn("The editor failed (" + exit.Error() + "); $EDITOR names the one to use")
				case err != nil:
					return s.env.Explain("The edited text cannot be read", err)
				}
				return nil
			})
		})
	})
}

func editor() string {
	fallback := "vi"
	if _, err := exec.LookPath("nano"); err == nil {
		fallback = "nano"
	}
	return cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), fallback)
}
