package model

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
)

// The keys of a guest's login, which many packages treat specially.
const (
	SSHKeysKey  = "cloud_init.ssh_keys"
	PasswordKey = "cloud_init.password"
)

var password = checkedText(func(text string) (string, error) {
	if IsPasswordHash(text) {
		return strings.TrimSpace(text), nil
	}
	if strings.ContainsAny(text, "\r\n\x00") {
		return "", errors.New("a password cannot hold a line break")
	}
	return text, nil
}).withBraces(verbatim)

// sshKeys is the text of public keys, or else the path of a file of them.
type sshKeys struct {
	keys []string
	path string
}

var sshKeySource = kind[sshKeys]{braces: literal, parse: func(text string) (sshKeys, string, error) {
	keyType := func(prefix string) bool { return strings.HasPrefix(text, prefix) && strings.Contains(text, " ") }
	startsAsKey := slices.ContainsFunc([]string{"ssh-", "ecdsa-", "sk-"}, keyType)
	if !startsAsKey && !strings.Contains(text, "AAAA") && !strings.Contains(text, "\n") {
		return sshKeys{path: text}, text, nil
	}
	keys, err := ParseKeys(text)
	if err == nil && len(keys) == 0 {
		err = errors.New("this holds no key")
	}
	return sshKeys{keys: keys}, strings.Join(keys, "\n"), err
}}

// splitKeys leaves out comments.
func splitKeys(text string) []string {
	return slices.DeleteFunc(splitLines(text), func(line string) bool { return strings.TrimSpace(line)[0] == '#' })
}

func addSSHKeys(t *target, source sshKeys) (err error) {
	if source.path != "" {
		source.keys, err = t.readKeys(source.path)
	}
	t.CloudInit.SSHKeys = append(t.CloudInit.SSHKeys, source.keys...)
	return err
}

var (
	accountName = matching(`[A-Za-z_][A-Za-z0-9._-]{0,31}`,
		"a user or group name: up to 32 letters, digits, dots, - and _, starting with a letter")
	guestPath = matching(`/[^\x00-\x1f]*[^/\x00-\x1f]`, "the absolute path of a file in the guest")
)

func loginFields() []Field {
	return inTable("cloud_init", []Field{
		scalar("user", "User", "The account to log in as. In mode builtin it has sudo without a password.",
			accountName, func(t *target) *string { return &t.CloudInit.User }).
			describeDefault("the image's usual user").onlyIn(ModeBuiltin, ModeNative).onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return vm.CloudInit.User }),
		scalarFunc("ssh_keys", "SSH keys", "Public keys, or files of them. [] says that no key is wanted.", sshKeySource,
			addSSHKeys).
			asList(func(t *target) *[]string { return &t.CloudInit.SSHKeys }, splitKeys).multiline().from(SourceSSHKeys).
			onlyIn(ModeBuiltin, ModeNative).onChange(NoteOnly).reseeded().recorded(sshKeysInput),
		scalar("password", "Password", "In clear or as a crypt hash. It leaves this machine only hashed.",
			password, func(t *target) *string { return &t.CloudInit.Password }).
			secret().onlyIn(ModeBuiltin, ModeNative).onChange(NoteOnly).reseeded().recorded(passwordInput),
		scalar("lock_password", "Lock password", "Allow no login by password, not even on the console.",
			boolean, func(t *target) *bool { return &t.CloudInit.LockPassword }).
			describeDefault("true without a password").onlyIn(ModeBuiltin).onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return onOrEmpty(vm.CloudInit.LockPassword) }),
		scalar("shell", "Shell", "The user's login shell.",
			guestPath, func(t *target) *string { return &t.CloudInit.Shell }).
			describeDefault("/bin/bash").onlyIn(ModeBuiltin).onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return vm.CloudInit.Shell }),
		list("groups", "Groups", "The user's groups.",
			accountName, func(t *target) *[]string { return &t.CloudInit.Groups }).
			describeDefault("sudo or wheel").onlyIn(ModeBuiltin).onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return quotedList(vm.CloudInit.Groups...) }),
	})
}

// permissions are octal however they are written: 644, "0644", 0o644.
var permissions = checkedText(func(text string) (string, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err != nil {
		return "", fmt.Errorf(`%s is not an octal mode such as "0644"`, textutil.Quote(text))
	}
	return fmt.Sprintf("%04o", mode), nil
})

var errSecretSource = withFix(errors.New("a secret's value cannot stand here"),
	`say where it is: { env = "NAME" } or { file = "PATH" }`)

// secretSource is spelled "env:NAME" or "file:PATH" outside a file's tables.
var secretSource = kind[SecretSource]{parse: func(text string) (SecretSource, string, error) {
	where, name, _ := strings.Cut(text, ":")
	name = strings.TrimSpace(name)
	switch {
	case where == "env" && isEnvironmentName(name):
		return SecretSource{Env: name}, "env:" + name, nil
	case where == "file" && name != "":
		return SecretSource{File: name}, "file:" + name, nil
	}
	return SecretSource{}, "", errSecretSource
}}

var isEnvironmentName = pattern(`[A-Za-z_][A-Za-z0-9_]*`)

func setSecret(t *target, source SecretSource) (err error) {
	if source.File != "" {
		source.File, err = catalogue.AbsolutePath(source.File, t.dir)
	}
	t.Secrets[t.name] = source
	return err
}

func cloudInitFields() []Field {
	var names []string
	for _, profile := range catalogue.Profiles() {
		names = append(names, profile.Name)
	}
	file := func(t *target) *GuestFile { return &t.CloudInit.WriteFiles[t.row] }
	commands := func(t *target) *[]string { return &t.CloudInit.RunCmd }
	builtin := []Field{
		list("packages", "Packages", "Packages to install at first boot.",
			matching(`[A-Za-z0-9@/][^,;'"$&|\x60\x00-\x1f]*`, "a package name"),
			func(t *target) *[]string { return &t.CloudInit.Packages }).
			appending().onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return quotedList(vm.CloudInit.Packages...) }).mayBeEmpty(),
		list("runcmd", "Commands", "Shell commands, run as root at the end of first boot.",
			verbatimText, commands).
			asList(commands, splitLines).appending().multiline().onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return quotedList(vm.CloudInit.RunCmd...) }).freeText(),
		tables("write_files", "Files", "Files to write in the guest.", 1000,
			func(t *target) *[]GuestFile { return &t.CloudInit.WriteFiles },
			scalar("path", "Path", "Where it goes in the guest.", guestPath.withBraces(expandKnown),
				func(t *target) *string { return &file(t).Path }).
				onChange(NeedsRebuild),
			scalar("content", "Content", "Its text, exactly.", verbatimText,
				func(t *target) *string { return &file(t).Content }).
				multiline().onChange(NeedsRebuild),
			scalarFunc("source", "Source", "A local file, in place of content.", singleLine, setFileSource).
				onChange(NeedsRebuild),
			scalar("owner", "Owner", "user or user:group.",
				matching(`[A-Za-z0-9_][A-Za-z0-9._-]*(:[A-Za-z0-9_][A-Za-z0-9._-]*)?`, "an owner such as root:root"),
				func(t *target) *string { return &file(t).Owner }).
				byDefault("root:root").onChange(NeedsRebuild),
			scalar("permissions", "Permissions", "An octal mode.",
				permissions, func(t *target) *string { return &file(t).Permissions }).
				byDefault("0644").onChange(NeedsRebuild),
		).appending().onChange(NeedsRebuild).recorded(guestFilesInput).freeText(),
		scalar("profile", "Distro profile", "Which distribution's groups, firewall and paths to use.",
			oneOf(names...), func(t *target) *string { return &t.CloudInit.Profile }).
			describeDefault("from the image").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return vm.CloudInit.Profile }),
		scalar("timezone", "Time zone", "Such as Europe/Amsterdam.",
			withKeywords(matching(`[A-Z][A-Za-z0-9_+-]*(/[A-Z][A-Za-z0-9_+-]*)*`,
				"a time zone, with its capitals, such as America/New_York"), "UTC", "Etc/UTC"),
			func(t *target) *string { return &t.CloudInit.Timezone }).
			describeDefault("the image's").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return vm.CloudInit.Timezone }),
		scalar("firewall", "Guest firewall", "Turn on ufw or firewalld in the guest, with SSH allowed.",
			boolean, func(t *target) *bool { return &t.CloudInit.Firewall }).
			describeDefault("false").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return onOrEmpty(vm.CloudInit.Firewall) }),
		scalar("install_agent", "Install the agent", "Install and start qemu-guest-agent.",
			boolean, func(t *target) *bool { return &t.CloudInit.InstallAgent }).
			describeDefault("as agent.enabled").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return onOrEmpty(vm.CloudInit.InstallAgent) }),
		scalar("chrony", "Chrony", "Keep time with chrony, and let it step the clock after a pause.",
			boolean, func(t *target) *bool { return &t.CloudInit.Chrony }).
			describeDefault("false").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return onOrEmpty(vm.CloudInit.Chrony) }),
		scalar("docker", "Docker", "Install the distribution's Docker Engine, and let the user run it without sudo.",
			boolean, func(t *target) *bool { return &t.CloudInit.Docker }).
			describeDefault("false").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return onOrEmpty(vm.CloudInit.Docker) }),
		scalarFunc("extra", "Extra cloud-config", "Any other cloud-config, as YAML text or a table, merged into ours.",
			verbatimText, func(t *target, yaml string) error {
				t.CloudInit.Extra = append(t.CloudInit.Extra, yaml)
				return nil
			}).
			appending().multiline().onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return quotedList(vm.CloudInit.Extra...) }).freeText(),
	}
	for i := range builtin {
		builtin[i] = builtin[i].onlyIn(ModeBuiltin)
	}
	keys := inTable("cloud_init", slices.Concat(
		[]Field{
			scalar("mode", "Mode",
				"builtin: made from these keys. custom: your own documents. native: Proxmox's own fields. none: no cloud-init.",
				oneOf(ModeBuiltin, ModeCustom, ModeNative, ModeNone).withBraces(literal),
				func(t *target) *CloudInitMode { return &t.CloudInit.Mode }).
				describeDefault("builtin; custom when user data is given; none without an image").onChange(NeedsRebuild).
				recorded(func(vm *VM) string { return string(vm.CloudInit.Mode) }),
			scalar("upgrade", "Upgrade packages", "Upgrade all packages at first boot.",
				boolean, func(t *target) *bool { return &t.CloudInit.Upgrade }).
				describeDefault("false").onlyIn(ModeBuiltin, ModeNative).onChange(NeedsRebuild).
				recorded(func(vm *VM) string { return onOrEmpty(vm.CloudInit.Upgrade) }),
		},
		builtin,
		ownDocument("user_data", "User data", func(c *CloudInit) *string { return &c.UserData }, ModeCustom),
		ownDocument("meta_data", "Meta data", func(c *CloudInit) *string { return &c.MetaData }, ModeCustom),
		ownDocument("network_data", "Network data", func(c *CloudInit) *string { return &c.NetworkData }, ModeBuiltin,
			ModeCustom),
		ownDocument("vendor_data", "Vendor data", func(c *CloudInit) *string { return &c.VendorData }, ModeCustom),
		[]Field{
			scalar("interface", "Drive interface", "The slot of the cloud-init drive. Not virtio in mode native.",
				diskInterface("a disk", SCSI, VirtIO, SATA, IDE), func(t *target) *string { return &t.CloudInit.Interface }).
				describeDefault("a slot that shifts no disk's name").onlyIn(ModeBuiltin, ModeCustom, ModeNative).
				onChange(NeedsRebuild),
			scalar("storage", "Drive storage", "Where the cloud-init drive goes.",
				storageID, func(t *target) *string { return &t.CloudInit.Storage }).
				from(SourceDiskStorages).describeDefault("the primary disk's").onlyIn(ModeBuiltin, ModeCustom, ModeNative).
				onChange(InPlace),
			scalar("format", "Drive format", "The format of the cloud-init drive.",
				diskFormat, func(t *target) *string { return &t.CloudInit.Format }).
				describeDefault("one that allows snapshots").onlyIn(ModeBuiltin, ModeCustom, ModeNative).onChange(InPlace),
		}))
	return append(slices.Concat(keys, bakeFields()),
		scalarFunc("secrets", "Secrets",
			`Read at creation from { env = "NAME" } or { file = "PATH" }, for root-only /etc/pvefleet.secrets.`,
			secretSource, setSecret).
			asMap().onlyIn(ModeBuiltin, ModeCustom).onChange(NoteOnly).recorded(secretsInput),
	)
}

// ownDocument declares a ready-made document, inline or from a file.
func ownDocument(key, label string, at func(*CloudInit) *string, modes ...CloudInitMode) []Field {
	text := func(t *target) *string { return at(&t.CloudInit) }
	return []Field{
		scalar(key, label, "Your own "+strings.ToLower(label)+", delivered byte for byte.", verbatimText, text).
			multiline().onlyIn(modes...).insteadOf("cloud_init." + key + "_file").onChange(NeedsRebuild).
			recorded(func(vm *VM) string { return textutil.PlainText(*at(&vm.CloudInit)) }).freeText(),
		fromFile(key+"_file", label+" file", "The same, from a local file.", text).
			onlyIn(modes...).insteadOf("cloud_init." + key).onChange(NeedsRebuild),
	}
}

func agentFields() []Field {
	return inTable("agent", []Field{
		scalar("enabled", "Guest agent",
			"The channel through which Proxmox learns addresses. The guest must run qemu-guest-agent.",
			boolean, func(t *target) *bool { return &t.Agent.Enabled }).
			describeDefault("true in mode builtin").shorthand().onChange(NeedsReboot),
		scalar("type", "Agent channel", "How the agent is attached.",
			oneOf("virtio", "isa"), func(t *target) *string { return &t.Agent.Type }).
			byDefault("virtio").onChange(NeedsReboot),
		scalar("trim", "Trim after a move", "Trim the disks after a disk move or a migration.",
			boolean, func(t *target) *bool { return &t.Agent.Trim }).
			describeDefault("false").onChange(InPlace),
		scalar("timeout", "Agent timeout", "How long to wait for the guest. Running out never undoes the VM.",
			duration, func(t *target) *time.Duration { return &t.Agent.Timeout }).
			byDefault("5m").onChange(NoteOnly),
		scalar("wait_for_ipv4", "Wait for IPv4", "The VM is ready only once it has an IPv4 address.",
			boolean, func(t *target) *bool { return &t.Agent.WaitForIPv4 }).
			describeDefault("false").onChange(NoteOnly),
		scalar("wait_for_ipv6", "Wait for IPv6", "The VM is ready only once it has an IPv6 address.",
			boolean, func(t *target) *bool { return &t.Agent.WaitForIPv6 }).
			describeDefault("false").onChange(NoteOnly),
		scalar("wait_for_cloud_init", "Wait for cloud-init", "The VM is ready only once its first boot has ended well.",
			boolean, func(t *target) *bool { return &t.Agent.WaitForCloudInit }).
			describeDefault("false").onChange(NoteOnly),
	})
}
