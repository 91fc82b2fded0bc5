package cloudinit

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// Warnings finds, offline, what is valid but unlikely to do what its author meant.
func Warnings(vm *model.VM) []string {
	settings := &vm.CloudInit
	var found model.Problems
	for i, command := range settings.RunCmd {
		for _, letter := range diskLetters(vm, command) {
			cause := fmt.Sprintf("command %d: %s", i+1, letter.cause)
			found = append(found, problem(vm, "cloud_init.runcmd", cause, letter.fix))
		}
	}
	for i, extra := range settings.Extra {
		found = append(found, documentProblems(vm, "cloud_init.extra", len(settings.Extra)-1-i, doubts(vm, extra))...)
	}
	for _, document := range []struct{ key, text string }{
		{"cloud_init.user_data", settings.UserData},
		{"cloud_init.vendor_data", settings.VendorData},
		{"cloud_init.meta_data", settings.MetaData},
		{"cloud_init.network_data", settings.NetworkData},
	} {
		found = append(found, documentProblems(vm, document.key, 0, doubts(vm, document.text))...)
	}
	for _, nic := range guestNICs(vm) {
		key := vm.NICKey(nic.number) + ".ipv6"
		if settings.Mode == model.ModeNative && nic.noSLAAC && vm.Written(key) {
			found = append(found, problem(vm, key,
				"mode native cannot keep the guest from taking an address from a router", "use mode builtin"))
		}
	}
	if len(vm.Secrets) > 0 && isIgnition(settings.UserData) {
		found = append(found, problem(vm, "secrets", "they travel in a script for cloud-init, which Ignition does not run",
			"put them in the Ignition config"))
	}
	return sliceutil.Map(found, model.Problem.Error)
}

// doubts are the warnings about one document.
func doubts(vm *model.VM, document string) []yamlError {
	found := diskLetters(vm, document)
	header := headerOf(document)
	if !strings.Contains(document, "${") || header != "" && header != cloudConfigHeader {
		return found
	}
	if config, _ := readMapping(document); config != nil && !isIgnition(document) {
		found = append(found, unfilledVariables("", config)...)
	}
	return found[:min(len(found), maxWarnings)]
}

// maxWarnings is for each document.
const maxWarnings = 10

// keysWithVariables hold commands, files or templates, in which something in the guest fills in ${name}.
var keysWithVariables = []string{
	"bootcmd", "runcmd", "write_files", "apt", "yum_repos", "zypper", "snap", "final_message", "phone_home",
	"power_state", "rsyslog", "ntp", "fs_setup", "ansible", "puppet", "chef", "wireguard", "autoinstall",
}

var (
	templateVariable = textutil.LazyRegexp(`\$\{[A-Za-z_][\w.]{0,60}\}`)
	sdDevice         = textutil.LazyRegexp(`/dev/sd([a-z])\d*\b`)
)

// unfilledVariables finds what Terraform's templatefile or envsubst would have filled in, in the value of a key.
func unfilledVariables(key string, node *yaml.Node) (found []yamlError) {
	variable := templateVariable().FindString(node.Value)
	isPartOfPassword := strings.Contains(key, "passw") && variable != node.Value
	if variable != "" && !isPartOfPassword {
		found = append(found, yamlError{
			node.Line, "nothing fills in " + variable + ", so the guest gets it as it is",
			`write the value, or begin with "## template: jinja" and use {{ ds.meta_data.pvefleet.name }} and the like`,
		})
	}
	for i, item := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = node.Content[i-1].Value
		}
		if node.Kind != yaml.MappingNode || i%2 == 1 && !slices.Contains(keysWithVariables, key) {
			found = append(found, unfilledVariables(key, item)...)
		}
	}
	return found
}

// diskLetters finds each /dev/sdX in a text, for a VM with several disks that Linux names so.
func diskLetters(vm *model.VM, text string) (found []yamlError) {
	disks := sliceutil.Filter(vm.Disks(), func(disk *model.Disk) bool { return disk.Slot.Bus != model.VirtIO })
	if len(disks) < 2 || !strings.Contains(text, "/dev/sd") {
		return nil
	}
	seen := map[string]bool{}
	for number, line := range strings.Split(text, "\n") {
		for _, match := range sdDevice().FindAllStringSubmatch(line, -1) {
			letter := match[1]
			if seen[letter] || strings.HasPrefix(strings.TrimSpace(line), "#") {
				continue
			}
			seen[letter] = true
			meant := disks[min(int(letter[0]-'a'), len(disks)-1)]
			found = append(found, yamlError{
				number + 1, "/dev/sd" + letter + " can be another disk on each boot", stablePathAdvice(meant),
			})
		}
	}
	return found
}

func stablePathAdvice(disk *model.Disk) string {
	switch {
	case disk.Slot.Bus == model.SCSI && disk.Serial == "":
		return fmt.Sprintf("%[1]s is always /dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-%[1]s", disk.Slot)
	case disk.Slot.Bus == model.SCSI: // whether the link bears the serial depends on the version of Proxmox
		return fmt.Sprintf("find %s by its serial, %s, in lsblk -o PATH,SERIAL or /dev/disk/by-id", disk.Slot, disk.Serial)
	case disk.Serial != "":
		return fmt.Sprintf("%s is always /dev/disk/by-id/ata-QEMU_HARDDISK_%s", disk.Slot, disk.Serial)
	default:
		return fmt.Sprintf("give %s a serial, and use /dev/disk/by-id/ata-QEMU_HARDDISK_SERIAL", disk.Slot)
	}
}
