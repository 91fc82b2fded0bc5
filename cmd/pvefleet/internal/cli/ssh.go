package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pvefleet/model/config"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
)

func (a *app) sshCommand() *cobra.Command {
	var wait bool
	command := &cobra.Command{
		Use:   "ssh [USER@]NAME [-- ARGUMENT...]",
		Short: "Log in to a VM",
		Long: "Log in to a VM. What follows -- goes to ssh: options, then a command. The exit code is ssh's.\n" +
			"Host keys are kept for each VM, so an address that an earlier VM had raises no alarm.",
		Example: "  pvefleet ssh web\n" +
			"  pvefleet ssh web -- -L 8080:localhost:80\n" +
			"  pvefleet ssh root@pve2/db -- uptime",
		Args:              argumentCount(1, -1),
		Annotations:       refusesJSON(),
		ValidArgsFunction: a.completeArguments(a.vmNames),
		RunE: a.online(func(ctx context.Context, args []string) error {
			return a.ssh(ctx, args[0], args[1:], wait)
		}),
	}
	command.Flags().BoolVar(&wait, "wait", false, "wait until the guest answers on SSH")
	return annotate(command, passesArguments)
}

func (a *app) ssh(ctx context.Context, target string, extra []string, wait bool) error {
	at := strings.LastIndex(target, "@")
	vm, err := a.findVM(ctx, target[at+1:])
	if err != nil {
		return err
	}
	if at >= 0 {
		vm.User = target[:at]
		if guestssh.User(vm) == "" {
			return usageErrorf("%q is not the name of an account", vm.User)
		}
	}
	if wait || !vm.Running() { // For a stopped VM, the wait fails at once and says how to start it.
		return a.sshWhenReady(ctx, vm, extra)
	}
	vm = a.engine.AwaitAgents(ctx, []inventory.VM{vm})[0]
	if _, known := vm.Address(); !known {
		return &proxmox.Error{
			Message: "the address of " + vm.Name + " is unknown",
			Fix:     "add --wait if it is still booting; it needs a guest agent or a static address",
		}
	}
	return execSSH(vm, extra)
}

func (a *app) awaitSSH(ctx context.Context, vm inventory.VM) (inventory.VM, error) {
	if vm.Running() {
		a.report.Err.Note("Waiting for %s to answer on SSH.", vm.Name)
	}
	return a.engine.AwaitSSH(ctx, vm)
}

func (a *app) sshWhenReady(ctx context.Context, vm inventory.VM, extra []string) error {
	vm, err := a.awaitSSH(ctx, vm)
	if err != nil {
		return err
	}
	return execSSH(vm, extra)
}

// execSSH puts ssh in the place of this process.
func execSSH(vm inventory.VM, extra []string) error {
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	command, err := guestssh.Command(vm, stateDir, extra...)
	if err != nil {
		return fmt.Errorf("ssh cannot be started: %w", err)
	}
	return replaceProcess(command)
}

// replaceProcess runs a command in place of this process, so that signals and the exit code are the command's own.
func replaceProcess(command *exec.Cmd) error {
	err := syscall.Exec(command.Path, command.Args, os.Environ())
	return fmt.Errorf("%s cannot be started: %w", command.Args[0], err)
}

// runSSH is execSSH for a process that has work left after the session.
func runSSH(ctx context.Context, vm inventory.VM) error {
	stateDir, err := config.StateDir()
	if err != nil {
		return err
	}
	command, err := guestssh.Command(vm, stateDir)
	if err != nil {
		return err
	}
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = guestssh.Run(ctx, command)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() > 0 {
		return exitStatus(exit.ExitCode())
	}
	return err
}
