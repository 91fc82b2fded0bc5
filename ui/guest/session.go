package guest

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const (
	// sshFailed is the exit code with which ssh reports its own failure, rather than the remote command's.
	sshFailed = 255
	// keptStderr is how many of the last bytes that ssh wrote are kept for the box that explains a failure.
	keptStderr = 4096
)

// sshSession runs ssh in the terminal. It keeps what ssh said, because the screen comes back over it.
type sshSession struct {
	command *exec.Cmd
	vm      inventory.VM
	said    tail
}

func (s *sshSession) SetStdin(in io.Reader)   { s.command.Stdin = in }
func (s *sshSession) SetStdout(out io.Writer) { s.command.Stdout = out }
func (s *sshSession) SetStderr(out io.Writer) { s.command.Stderr = io.MultiWriter(&s.said, out) }

func (s *sshSession) Run() error {
	fmt.Fprintf(s.command.Stdout, "Connecting to %s at %s. Press ctrl+c to give up.\n", s.vm.Name, wording.Address(&s.vm))
	// A connection that ssh leaves open for later logins may hold on to its stderr.
	s.command.WaitDelay = 200 * time.Millisecond
	if err := s.command.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// explain shows why ssh failed, in its own words, until the user closes the box.
func (s *sshSession) explain(env *nav.Env, err error) tea.Cmd {
	exit, exited := errors.AsType[*exec.ExitError](err)
	if err != nil && !exited {
		return env.Explain("ssh cannot be started", err)
	}
	if !exited || exit.ExitCode() != sshFailed {
		return nil
	}
	t := env.Theme
	lines := []string{t.Muted.Paint("$ " + s.vm.SSHLine(env.ConfigFlag))}
	for line := range strings.Lines(strings.TrimSpace(string(s.said))) {
		lines = append(lines, textutil.Printable(strings.TrimSpace(line)))
	}
	if s.vm.Boot == inventory.Booting || s.vm.BootPending && s.vm.Uptime < 5*time.Minute {
		lines = append(lines, "", t.Muted.Paint("Its first boot may not have ended yet."))
	}
	return env.Ask(kit.Message{Title: "ssh to " + s.vm.Name + " failed", Lines: lines, Bad: true})
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	all := append(*t, data...)
	*t = all[max(len(all)-keptStderr, 0):]
	return len(data), nil
}
