package ansible

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
)

// Runner runs ansible-playbook with an inventory that holds just the one VM.
func Runner(stateDir string) apply.PlaybookRunner {
	return func(ctx context.Context, vm inventory.VM, playbooks []string, line func(string)) error {
		inventoryPath, err := writeInventory(vm, stateDir)
		if err != nil {
			return err
		}
		defer os.Remove(inventoryPath)

		arguments := append([]string{"--inventory", inventoryPath, "--"}, playbooks...)
		command := exec.CommandContext(ctx, "ansible-playbook", arguments...)
		command.Env = append(os.Environ(), "ANSIBLE_NOCOLOR=1", "PYTHONUNBUFFERED=1")
		output := &lineWriter{line: line}
		command.Stdout, command.Stderr = output, output
		// In a session of its own it cannot prompt over our screen, and it outlives Ctrl-C and a hang-up as the
		// run does.
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
		command.WaitDelay = 2 * time.Second // ssh's shared connection keeps the output open
		err = command.Run()
		output.flush()

		switch {
		case err == nil || errors.Is(err, exec.ErrWaitDelay):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, exec.ErrNotFound):
			return &proxmox.Error{
				Message: "ansible-playbook is not installed",
				Fix:     "install ansible-core and run it again",
			}
		default:
			message := fmt.Sprintf("ansible-playbook failed: %v", err)
			return &proxmox.Error{Kind: proxmox.TaskFailed, Message: message, Log: output.tail}
		}
	}
}

func writeInventory(vm inventory.VM, stateDir string) (path string, err error) {
	inv, err := NewInventory([]inventory.VM{vm}, stateDir)
	if err != nil {
		return "", err
	}
	if len(inv.Hosts) == 0 {
		return "", fmt.Errorf("the address of %s is unknown", vm.Name)
	}
	content, err := inv.file()
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "pvefleet-inventory-*.json")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
	}
	return file.Name(), err
}

// lineWriter passes on each line that is not blank, and remembers the last few.
type lineWriter struct {
	line    func(string)
	partial []byte
	tail    []string
}

const tailLines = 6

func (w *lineWriter) Write(output []byte) (int, error) {
	for piece := range bytes.Lines(output) {
		w.partial = append(w.partial, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			w.flush()
		}
	}
	return len(output), nil
}

func (w *lineWriter) flush() {
	if text := strings.TrimRight(string(w.partial), " \r\n"); text != "" {
		w.line(text)
		w.tail = append(w.tail[max(0, len(w.tail)-tailLines+1):], text)
	}
	w.partial = w.partial[:0]
}
