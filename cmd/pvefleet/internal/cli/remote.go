package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"pvefleet/model/config"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/guestssh"
	"pvefleet/proxmox/provision/wording"
)

// remoteFlags are the flags that exec and cp share.
type remoteFlags struct {
	selection inventory.Selection
	user      string
	client    guestssh.Client
	atOnce    count
}

const defaultRemoteAtOnce = 16

func (f *remoteFlags) add(command *cobra.Command) {
	f.atOnce = defaultRemoteAtOnce
	flags := command.Flags()
	flags.Var(&f.atOnce, "at-once", "work on `N` VMs at a time")
	flags.StringArrayVarP(&f.client.Options, "option", "o", nil, "an option of ssh as `KEY=VALUE`, such as ProxyJump=gate")
}

// namesOneVM reports whether a selection could never find several VMs.
func namesOneVM(selection inventory.Selection) bool {
	return len(selection.Names) == 1 && !textutil.IsGlob(selection.Names[0])
}

// findGuests finds the VMs to connect to, with their addresses. A name may be that of someone else's VM.
// hostErr says that a host which may have more of them could not be read.
func (a *app) findGuests(ctx context.Context, selection inventory.Selection) (vms []inventory.VM, hostErr, err error) {
	if err := checkVMNames(selection.Names...); err != nil {
		return nil, nil, err
	}
	selection.All = len(selection.Names) > 0
	listing, err := a.listVMs(ctx, selection)
	if err != nil {
		return nil, nil, a.withFleetHint(ctx, err, selection)
	}
	hostErr = a.reportHosts(listing)
	if !namesOneVM(selection) {
		listing.VMs = slices.DeleteFunc(listing.VMs, func(vm inventory.VM) bool { return vm.Template })
	}
	vms = a.engine.AwaitAgents(ctx, listing.VMs)
	return vms, hostErr, ctx.Err()
}

// remoteCommand builds the ssh or scp command for one VM.
type remoteCommand func(guestssh.Client, inventory.VM) (*exec.Cmd, error)

// runRemote runs a command for each selected VM. For one VM that is named, the command takes this process's place,
// so that its input, output and exit code are its own.
func (a *app) runRemote(ctx context.Context, f remoteFlags, build remoteCommand) error {
	if f.user != "" && guestssh.User(inventory.VM{User: f.user}) == "" {
		return usageErrorf("%q is not the name of an account", f.user)
	}
	vms, hostErr, err := a.findGuests(ctx, f.selection)
	if err != nil {
		return err
	}
	if len(vms) == 0 {
		return errors.Join(errors.New("no VM was found, so nothing was run"), hostErr)
	}
	if f.user != "" {
		for i := range vms {
			vms[i].User = f.user
		}
	}
	if f.client.StateDir, err = config.StateDir(); err != nil {
		return err
	}
	f.client.Batch = a.json || !namesOneVM(f.selection)
	if !f.client.Batch {
		command, err := build(f.client, vms[0])
		if err != nil {
			return err
		}
		return replaceProcess(command)
	}
	batch := guestssh.Batch{
		AtOnce:  int(f.atOnce),
		Command: func(vm inventory.VM) (*exec.Cmd, error) { return build(f.client, vm) },
	}
	if !a.json {
		batch.Print = a.report.RemotePrinter(vms)
	}
	results := batch.Run(ctx, vms)
	for i, result := range results {
		if errors.Is(result.Err, context.Canceled) {
			results[i].Err = apply.ErrInterrupted
		}
	}
	a.report.RemoteResults(results)
	failed := sliceutil.Filter(results, func(result guestssh.Result) bool { return result.Err != nil })
	if len(failed) > 0 {
		return errors.Join(fmt.Errorf("it failed on %d of %s", len(failed), wording.Count(len(vms), "VM")), hostErr)
	}
	return hostErr
}
