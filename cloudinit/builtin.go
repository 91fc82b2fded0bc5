package cloudinit

import (
	"cmp"
	"encoding/base64"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
)

const rootUser = "root"

func builtinUserData(config *yaml.Node) (string, error) {
	body, err := encode(config)
	if looksLikeMIME(body) {
		// cloud-init would read it as a message, and garble all that is not ASCII.
		body = "#" + strings.Repeat("-", mimeWindow) + "\n" + body
	}
	return cloudConfigHeader + "\n" + body, err
}

func builtinConfig(vm *model.VM, passwordHash string, extraFiles []model.GuestFile) (*yaml.Node, model.Problems) {
	settings := &vm.CloudInit
	user := userOf(vm)
	passwordLogin := passwordHash != "" && !settings.LockPassword && len(settings.SSHKeys) == 0
	own := builtinSetup(vm, passwordLogin)
	packages := sliceutil.Distinct(slices.Concat(settings.Packages, own.packages))
	ownCommands := slices.Concat(mountGuard(vm), own.commands)
	host, fqdn := hostNames(vm)

	config := newMapping().
		add("hostname", text(host)).
		addText("fqdn", fqdn).
		add("prefer_fqdn_over_hostname", boolean(false)).
		// Unlike true, this keeps the lines that the user's commands add to /etc/hosts.
		add("manage_etc_hosts", text("localhost")).
		addText("timezone", settings.Timezone).
		add("users", list(account(vm, passwordHash))).
		add("disable_root", boolean(user != rootUser)).
		add("ssh_pwauth", boolean(passwordLogin)).
		add("package_update", boolean(own.installs(vm))).
		add("package_upgrade", boolean(settings.Upgrade)).
		addNonEmpty("packages", texts(packages)).
		addNonEmpty("write_files", writeFiles(slices.Concat(extraFiles, own.files, settings.WriteFiles))).
		addNonEmpty("runcmd", texts(slices.Concat(ownCommands, settings.RunCmd)))

	early := own.early
	if script := networkScript(vm); script != "" {
		early = append(early, oncePerInstance(script))
	}
	if vm.Bake.Enabled && mayUseApt(vm) {
		early = append(early, renewSnakeoil)
	}
	config.addNonEmpty("bootcmd", texts(append(early, mountCommands(vm)...)))

	problems := mergeExtras(vm, config.Node)
	problems = append(problems, settleLogins(vm, config.Node)...)
	settleSSHD(config.Node, passwordLogin)
	if vm.Bake.Enabled {
		leaveOutBaked(config.Node)
	}
	if commands := child(config.Node, "runcmd"); commands != nil {
		commands.Content = numberSteps(commands.Content, len(ownCommands))
	}
	return config.Node, problems
}

func profileOf(vm *model.VM) catalogue.Profile {
	profile, _ := catalogue.FindProfile(cmp.Or(vm.CloudInit.Profile, vm.Image.Profile, catalogue.GenericProfile))
	return profile
}

func userOf(vm *model.VM) string { return cmp.Or(vm.CloudInit.User, vm.Image.User, profileOf(vm).User) }

// hostNames gives the short name and, if a domain is known, the full one.
func hostNames(vm *model.VM) (host, fqdn string) {
	name := cmp.Or(vm.Hostname, vm.Name)
	if host, _, dotted := strings.Cut(name, "."); dotted {
		return host, name
	}
	if domains := strings.Fields(vm.CloudInit.DNSDomain); len(domains) > 0 {
		return name, name + "." + domains[0]
	}
	return name, ""
}

func account(vm *model.VM, passwordHash string) *yaml.Node {
	settings := &vm.CloudInit
	profile := profileOf(vm)
	name := userOf(vm)
	user := newMapping().add("name", text(name))
	if name != rootUser {
		groups := settings.Groups
		if len(groups) == 0 {
			groups = []string{profile.AdminGroup}
		}
		if settings.Docker {
			// Joining now, before the package is there, also serves a login during the first boot. cloud-init makes
			// missing groups in this order, so the user's own comes first to keep its usual id.
			groups = slices.Concat([]string{name}, groups, []string{"docker"})
		}
		// Left to make the user's group, useradd fails if one of that name exists. cloud-init
		// makes a named one only where it is missing.
		user.add("primary_group", text(name)).
			add("groups", texts(sliceutil.Distinct(groups))).
			add("shell", text(cmp.Or(settings.Shell, profile.Shell))).
			add("sudo", text("ALL=(ALL) NOPASSWD:ALL"))
	}
	return user.addText("hashed_passwd", passwordHash).
		add("lock_passwd", boolean(passwordHash == "" || settings.LockPassword)).
		addNonEmpty("ssh_authorized_keys", texts(settings.SSHKeys)).Node
}

func writeFiles(files []model.GuestFile) *yaml.Node {
	entries := list()
	for _, file := range files {
		owner := cmp.Or(file.Owner, "root:root")
		entry := newMapping().
			add("path", text(file.Path)).
			add("owner", text(owner)).
			add("permissions", text(cmp.Or(file.Permissions, "0644")))
		// Files are written before users are made. That is too early for another owner, and would
		// leave a home folder that belongs to root.
		if owner != "root:root" && owner != rootUser || strings.HasPrefix(path.Clean(file.Path), "/home/") {
			entry.add("defer", boolean(true))
		}
		content := file.Content
		if !utf8.ValidString(content) {
			entry.add("encoding", text("b64"))
			content = base64.StdEncoding.EncodeToString([]byte(content))
		}
		entries.Content = append(entries.Content, entry.add("content", text(content)).Node)
	}
	return entries
}
