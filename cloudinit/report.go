package cloudinit

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/cloudinit/bootlog"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// reportScript runs beside cloud-init, and prints the lines that package bootlog reads.
//
//go:embed report.sh
var reportScript string

const bootHookHeader = "#cloud-boothook\n#!/bin/sh\n"

// reportHook is the part of a boot hook that starts reportScript.
// config is the user-data of mode builtin, or nil. cloud-init waits for whatever holds a hook's output,
// so the script gives that up.
func reportHook(guest Guest, config *yaml.Node) string {
	var flags []string
	if config != nil && !upgrades(config) {
		flags = []string{"only_agent_may_fail"}
	}
	return startReport(guest.InstanceID, requiredPackages(guest.VM, config), flags...)
}

// startReport starts reportScript with the variables that flags name set.
func startReport(instanceID string, requiredPackages []string, flags ...string) string {
	var settings assignments
	settings.set("tag", bootlog.Tag(instanceID))
	for _, flag := range flags {
		settings.set(flag, "yes")
	}
	arguments := sliceutil.Map(requiredPackages, textutil.ShellWord)
	setArguments := strings.Join(append([]string{"set --"}, arguments...), " ") + "\n"
	return "(\n" + settings.String() + setArguments + reportScript + ") </dev/null >/dev/null 2>&1 &\n"
}

func upgrades(config *yaml.Node) bool {
	upgrade := child(config, "package_upgrade")
	return upgrade != nil && canonicalPlainScalar(upgrade.Value) == "true"
}

// requiredPackages are those without which a boot has failed: all but a guest agent that only pvefleet asked for.
func requiredPackages(vm *model.VM, config *yaml.Node) []string {
	names := packageNames(child(config, "packages"))
	ours := slices.Index(names, guestAgent)
	if ours >= 0 && vm.CloudInit.InstallAgent && !slices.Contains(vm.CloudInit.Packages, guestAgent) {
		return slices.Delete(names, ours, ours+1)
	}
	return names
}

// packageNames reads a list whose entries are a name, a name with a version, or a package manager's own list.
func packageNames(packages *yaml.Node) []string {
	if packages == nil {
		return nil
	}
	var names []string
	for _, entry := range packages.Content {
		switch {
		case entry.Kind == yaml.ScalarNode:
			names = append(names, entry.Value)
		case entry.Kind == yaml.SequenceNode && len(entry.Content) > 0:
			names = append(names, entry.Content[0].Value)
		case entry.Kind == yaml.MappingNode:
			for pair := range slices.Chunk(entry.Content, 2) {
				names = append(names, packageNames(pair[1])...)
			}
		}
	}
	return names
}

// stepPrelude makes the script of commands fail at the first one that does: cloud-init joins them, and reports only
// the last one's status. set -e alone would pass over `a && b` and `! a`. It also leaves reportScript the number
// and the status of that command.
const stepPrelude = `set -e
pvefleet_note() { { echo "$2" >"/run/pvefleet/$1"; } 2>/dev/null || :; }
pvefleet_step() { set -- $? "$1"; [ "$1" = 0 ] || exit "$1"; pvefleet_note step "$2"; echo "pvefleet: step $2"; }
trap 'pvefleet_note status $?' EXIT`

// numberSteps puts a step before each command. The first own commands are pvefleet's, and have no number.
func numberSteps(commands []*yaml.Node, own int) []*yaml.Node {
	var script []*yaml.Node
	prelude := stepPrelude + "\n"
	for i, command := range commands {
		step := bootlog.SetupStep
		if i >= own {
			step = strconv.Itoa(i - own + 1)
		}
		script = append(script, text(prelude+"pvefleet_step "+step), command)
		prelude = ""
	}
	return script
}

// Commands gives the user's commands in mode builtin, in the order in which a boot numbers them.
func Commands(vm *model.VM) []string {
	if cmp.Or(vm.CloudInit.Mode, model.ModeBuiltin) != model.ModeBuiltin {
		return nil
	}
	config := newMapping().add("runcmd", texts(vm.CloudInit.RunCmd)).Node
	_ = mergeExtras(vm, config) // Check has reported its problems
	return sliceutil.Map(child(config, "runcmd").Content, func(command *yaml.Node) string {
		words := sliceutil.Map(command.Content, func(word *yaml.Node) string { return textutil.ShellWord(word.Value) })
		return cmp.Or(command.Value, strings.Join(words, " "))
	})
}

// Expected reports whether cloud-init is what reads the VM's first-boot data. Talos, Ignition and Windows read it
// with tools of their own, of whose end nothing can be seen. A VM without an image runs an installer first.
func Expected(vm *model.VM) bool {
	settings := &vm.CloudInit
	if model.IsWindows(vm.OSType) || settings.Mode == model.ModeNone || vm.Image.IsEmptyDisk() {
		return false
	}
	if settings.Mode != model.ModeCustom || settings.UserData == "" {
		return true
	}
	const gzipMagic = "\x1f\x8b"
	document := settings.UserData
	return headerOf(document) != "" || looksLikeMIME(document) || strings.HasPrefix(document, gzipMagic)
}
