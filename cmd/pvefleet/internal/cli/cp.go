package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
)

func (a *app) cpCommand() *cobra.Command {
	var f remoteFlags
	command := &cobra.Command{
		Use:   "cp SOURCE... TARGET",
		Short: "Copy files to or from VMs, over scp",
		Long: "Copy files to or from VMs, over scp. A path on a VM is [USER@]NAME:PATH.\n" +
			"A target may be a glob, to copy to many VMs. Write ./ before a local name that has a colon.",
		Example: "  pvefleet cp app.conf 'web-*:/tmp/'\n  pvefleet cp -r db:backups .",
		Args:    argumentCount(2, -1),
		RunE:    a.online(func(ctx context.Context, args []string) error { return a.copyFiles(ctx, f, args) }),
	}
	command.Flags().BoolVarP(&f.client.Recursive, "recursive", "r", false, "copy folders too")
	f.add(command)
	return command
}

// copyPath is an argument of cp.
type copyPath struct {
	user, vm string // empty for a local path
	path     string
}

func (p copyPath) isRemote() bool { return p.vm != "" }

// parseCopyPath reads an argument as scp does: it is local if a slash comes before its first colon. The exception is
// HOST/NAME:PATH with a host of the config.
func parseCopyPath(text string, hosts []model.Host) copyPath {
	login, path, hasColon := strings.Cut(text, ":")
	at := strings.LastIndex(login, "@")
	user := login[:max(at, 0)]
	vm := login[at+1:]
	folder, rest, hasSlash := strings.Cut(vm, "/")
	isHost := slices.ContainsFunc(hosts, func(host model.Host) bool { return host.Name == folder })
	inFolder := strings.Contains(user+rest, "/") || hasSlash && !isHost
	if !hasColon || vm == "" || inFolder {
		return copyPath{path: text}
	}
	return copyPath{user: user, vm: vm, path: path}
}

func (a *app) copyFiles(ctx context.Context, f remoteFlags, args []string) error {
	all := sliceutil.Map(args, func(text string) copyPath { return parseCopyPath(text, a.engine.Config().Hosts) })
	sources, target := all[:len(all)-1], all[len(all)-1]
	paths := sliceutil.Map(sources, func(source copyPath) string { return source.path })
	remote, transfer := target, guestssh.Client.Upload
	err := checkUpload(sources, f.client.Recursive)
	if !target.isRemote() {
		remote, transfer = sources[0], guestssh.Client.Download
		err = checkDownload(sources)
	}
	if err != nil {
		return err
	}
	if !target.isRemote() && !namesOneVM(inventory.Selection{Names: []string{remote.vm}}) {
		// The files of several VMs would overwrite each other.
		vm, err := a.findVM(ctx, remote.vm)
		if err != nil {
			return err
		}
		remote.vm = vm.Selector()
	}
	f.user = remote.user
	f.selection.Names = []string{remote.vm}
	return a.runRemote(ctx, f, func(client guestssh.Client, vm inventory.VM) (*exec.Cmd, error) {
		return transfer(client, vm, paths, target.path)
	})
}

// checkUpload finds, before any VM is asked, what would fail on all of them.
func checkUpload(sources []copyPath, recursive bool) error {
	for _, source := range sources {
		if source.isRemote() {
			return usageErrorf("both sides are on VMs; copy to this machine first, and from here to the other VM")
		}
		info, err := os.Stat(source.path)
		if err != nil {
			return usageErrorf("%s cannot be copied: %v", source.path, errors.Unwrap(err))
		}
		if info.IsDir() && !recursive {
			return usageErrorf("%s is a folder; add -r to copy it", source.path)
		}
	}
	return nil
}

func checkDownload(sources []copyPath) error {
	if !slices.ContainsFunc(sources, copyPath.isRemote) {
		return usageErrorf("no path is on a VM; write NAME:PATH for the sources or for the target")
	}
	for _, source := range sources {
		if source.vm != sources[0].vm || source.user != sources[0].user {
			return usageErrorf("the sources must all be on one VM, or all on this machine")
		}
	}
	return nil
}
