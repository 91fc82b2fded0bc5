package cloudinit

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/model/userdir"
)

// Check finds, offline, what would keep the guest from being set up as written.
func Check(vm *model.VM) model.Problems {
	settings := &vm.CloudInit
	if size := writtenSize(vm); size > maxSize {
		return model.Problems{tooLarge(vm, size)}
	}
	var problems model.Problems
	if _, err := model.HashPassword(settings.Password); err != nil {
		problems = append(problems, problem(vm, "cloud_init.password", err.Error(), "choose another"))
	}
	switch settings.Mode {
	case model.ModeNative, model.ModeNone:
		return problems
	case model.ModeCustom:
		problems = append(problems, checkCustom(vm)...)
	default:
		problems = append(problems, checkBuiltin(vm)...)
	}
	for _, document := range []struct{ key, text string }{
		{"cloud_init.meta_data", settings.MetaData},
		{"cloud_init.network_data", settings.NetworkData},
	} {
		_, yamlErrors := readAsWritten(document.text, readMapping)
		problems = append(problems, documentProblems(vm, document.key, 0, yamlErrors)...)
	}
	return append(problems, checkVariables(vm)...)
}

func writtenSize(vm *model.VM) units.Size {
	settings := &vm.CloudInit
	size := len(settings.UserData) + len(settings.MetaData) + len(settings.NetworkData) + len(settings.VendorData)
	commands := slices.Concat(settings.RunCmd, vm.Bake.RunCmd)
	for _, text := range slices.Concat(commands, settings.Extra, settings.Packages, settings.SSHKeys) {
		size += len(text)
	}
	for _, file := range settings.WriteFiles {
		if utf8.ValidString(file.Content) {
			size += len(file.Content)
		} else {
			size += len(file.Content) / 3 * 4 // base64
		}
	}
	return units.Size(size)
}

func tooLarge(vm *model.VM, size units.Size) model.Problem {
	return problem(vm, "cloud_init",
		fmt.Sprintf("%s has %s of cloud-init data, and the limit is %d MiB", vm.Name, size.Rounded(), maxSize/units.MiB),
		"let the guest download large files")
}

// systemAccounts come with the images, by admin group. cloud-init leaves them without a shell.
var systemAccounts = map[string][]string{
	"":      {"bin", "daemon", "mail", "nobody", "sshd"},
	"sudo":  {"backup", "games", "irc", "list", "lp", "man", "news", "proxy", "sync", "sys", "uucp", "www-data"},
	"wheel": {"ftp"},
}

func isSystemAccount(user string, profile catalogue.Profile) bool {
	redHat := profile.Firewall == catalogue.FirewallFirewalld && profile.Name != "opensuse"
	return slices.Contains(systemAccounts[""], user) || slices.Contains(systemAccounts[profile.AdminGroup], user) ||
		redHat && slices.Contains([]string{"adm", "games", "halt", "lp", "operator", "shutdown", "sync"}, user)
}

func checkBuiltin(vm *model.VM) model.Problems {
	settings := &vm.CloudInit
	profile := profileOf(vm)
	var problems model.Problems
	if len(settings.Extra) > 0 {
		// The fleet's files are always there to merge into, whatever they hold.
		_, problems = builtinConfig(vm, "", []model.GuestFile{{Path: envPath}})
	}
	if settings.Firewall && profile.Firewall == "" {
		problems = append(problems,
			problem(vm, "cloud_init.firewall",
				"which firewall to install depends on the distribution, and this image's is not known",
				`set cloud_init.profile, such as "debian" or "rocky"`))
	}
	if user := userOf(vm); isSystemAccount(user, profile) {
		problems = append(problems,
			problem(vm, "cloud_init.user", user+" is a system account of the image, which cannot log in", "choose another name"))
	}
	return slices.Concat(problems, checkCommands(vm, "cloud_init.runcmd", settings.RunCmd), checkBake(vm))
}

func checkCommands(vm *model.VM, key string, commands []string) (problems model.Problems) {
	for i, command := range commands {
		if !isShellText(command) {
			problems = append(problems, problem(vm, key, fmt.Sprintf("command %d %s", i+1, notShellText), "remove it"))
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
	return problem(vm, "secrets."+textutil.Printable(name), "the name cannot be a shell variable's",
		"use letters, digits and _, and begin with a letter")
}

func problem(vm *model.VM, key, cause, fix string) model.Problem {
	origin, _ := vm.Origin(key)
	return model.Problem{At: origin.At, Key: key, Cause: cause, Fix: fix}
}

// documentProblems places faults in the document's own file, or else at the key that holds it.
// Where layers append documents, later counts those that follow this one.
func documentProblems(vm *model.VM, key string, later int, yamlErrors []yamlError) model.Problems {
	if len(yamlErrors) == 0 {
		return nil
	}
	source := model.Setting{Key: key}
	settings := slices.DeleteFunc(vm.Explain(), func(setting model.Setting) bool {
		return setting.Text == "" || setting.Key != key && setting.Key != key+"_file"
	})
	if later < len(settings) {
		source = settings[len(settings)-1-later]
	}
	var problems model.Problems
	for _, found := range yamlErrors {
		problem := model.Problem{At: source.Origin.At, Key: source.Key, Cause: found.cause, Fix: found.fix}
		if source.Key != key {
			problem.At.File = source.Text
			problem.At.Line = found.line
			if !filepath.IsAbs(source.Text) && !userdir.StartsAtHome(source.Text) {
				problem.At.File = filepath.Join(problem.At.Dir, source.Text)
			}
		} else if found.line > 0 {
			problem.Cause = fmt.Sprintf("line %d of the document: %s", found.line, found.cause)
		}
		problems = append(problems, problem)
	}
	return problems
}
