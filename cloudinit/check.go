package cloudinit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"pvefleet/model"
)

// Check finds, offline, what would keep the guest from being set up as written.
func Check(vm *model.VM) model.Problems {
	settings := &vm.CloudInit
	if size := writtenSize(settings); size > maxSize {
		return model.Problems{tooLarge(vm, size)}
	}
	var problems model.Problems
	if _, err := model.HashPassword(settings.Password); err != nil {
		problems = append(problems, problem(vm, "cloud_init.password", err.Error(), "choose another"))
	}
	switch settings.Mode {
	case model.ModeNative:
		return problems
	case model.ModeCustom:
		problems = append(problems, checkCustom(vm)...)
	default:
		problems = append(problems, checkBuiltin(vm)...)
	}
	for _, own := range [][2]string{{"cloud_init.meta_data", settings.MetaData}, {"cloud_init.network_data", settings.NetworkData}} {
		_, faults := readMapping(own[1])
		problems = append(problems, documentProblems(vm, own[0], faults)...)
	}
	return append(problems, checkVariables(vm)...)
}

func writtenSize(settings *model.CloudInit) model.Size {
	size := len(settings.UserData) + len(settings.MetaData) + len(settings.NetworkData) + len(settings.VendorData)
	for _, text := range slices.Concat(settings.RunCmd, settings.Extra, settings.Packages, settings.SSHKeys) {
		size += len(text)
	}
	for _, file := range settings.WriteFiles {
		if utf8.ValidString(file.Content) {
			size += len(file.Content)
		} else {
			size += len(file.Content) / 3 * 4 // base64
		}
	}
	return model.Size(size)
}

func tooLarge(vm *model.VM, size model.Size) model.Problem {
	return problem(vm, "cloud_init", fmt.Sprintf("%s has %s of cloud-init data, and the limit is %d MiB", vm.Name, size.Rounded(), maxSize/model.MiB),
		"let the guest download large files")
}

// systemAccounts come with the images, by admin group. cloud-init leaves them without a shell.
var systemAccounts = map[string][]string{
	"":      {"bin", "daemon", "mail", "nobody", "sshd"},
	"sudo":  {"backup", "games", "irc", "list", "lp", "man", "news", "proxy", "sync", "sys", "uucp", "www-data"},
	"wheel": {"ftp"},
}

func isSystemAccount(user string, profile model.Profile) bool {
	redHat := profile.Firewall == model.FirewallFirewalld && profile.Name != "opensuse"
	return slices.Contains(systemAccounts[""], user) || slices.Contains(systemAccounts[profile.AdminGroup], user) ||
		redHat && slices.Contains([]string{"adm", "games", "halt", "lp", "operator", "shutdown", "sync"}, user)
}

func checkBuiltin(vm *model.VM) model.Problems {
	settings, profile := &vm.CloudInit, profileOf(vm)
	var problems model.Problems
	if len(settings.Extra) > 0 {
		// The fleet's files are always there to merge into, whatever they hold.
		_, problems = builtinConfig(vm, "", []model.GuestFile{{Path: envPath}})
	}
	if settings.Firewall && profile.Firewall == "" {
		problems = append(problems, problem(vm, "cloud_init.firewall", "which firewall to install depends on the distribution, and this image's is not known",
			`set cloud_init.profile, such as "debian" or "rocky"`))
	}
	if user := userOf(vm); isSystemAccount(user, profile) {
		problems = append(problems, problem(vm, "cloud_init.user", user+" is a system account of the image, which cannot log in", "choose another name"))
	}
	for i, command := range settings.RunCmd {
		if !isShellText(command) {
			problems = append(problems, problem(vm, "cloud_init.runcmd", fmt.Sprintf("command %d %s", i+1, notShellText), "remove it"))
		}
	}
	return problems
}

const notShellText = "holds a NUL or a byte that is not UTF-8"

func isShellText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

func checkVariables(vm *model.VM) model.Problems {
	var problems model.Problems
	keys := slices.Sorted(maps.Keys(vm.Vars))
	if first, second := sameEnvName(keys); first != "" {
		problems = append(problems, problem(vm, "vars."+second,
			fmt.Sprintf("it and vars.%s would both be PVEFLEET_VAR_%s in the guest", first, envName(first)), "rename one"))
	}
	for _, key := range keys {
		if !isShellText(vm.Vars[key]) {
			problems = append(problems, problem(vm, "vars."+key, "the value "+notShellText, "remove it"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(vm.Secrets)) {
		if !isShellName(name) {
			problems = append(problems, badSecretName(vm, name))
		}
	}
	return problems
}

func badSecretName(vm *model.VM, name string) model.Problem {
	return problem(vm, "secrets."+model.Printable(name), "the name cannot be a shell variable's", "use letters, digits and _, and begin with a letter")
}

func problem(vm *model.VM, key, cause, fix string) model.Problem {
	return model.Problem{Key: key, Cause: cause, Fix: fix}
}

// documentProblems places faults at the key that gave the document, inline or as a file.
func documentProblems(vm *model.VM, key string, faults []fault) model.Problems {
	var problems model.Problems
	for _, fault := range faults {
		given, cause := key, fault.cause
		if vm.Written(key + "_file") {
			given += "_file"
		}
		if fault.line > 0 {
			cause = fmt.Sprintf("line %d of the document: %s", fault.line, cause)
		}
		problems = append(problems, problem(vm, given, cause, fault.fix))
	}
	return problems
}
