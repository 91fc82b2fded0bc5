package cloudinit

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// With bake, a VM's first boot is split in two. The base gets what installs packages, and the VM's own seed the rest.

// cleanUpScript is the last thing that a base runs.
//
//go:embed cleanup.sh
var cleanUpScript string

//go:embed zerofree.py
var zeroFreeSpaceScript string

const (
	// cloud-init runs this folder in the order of names. As a script of its own, the clean-up also follows a command
	// that says "exit 0".
	cleanUpPath = "/var/lib/cloud/instance/scripts/zz-pvefleet-clean-up"
	// originalsFolder has the image's own copies of the files that the bake's seed overwrites.
	originalsFolder = "/run/pvefleet-originals"

	// renewSnakeoil makes the key pair of Debian's ssl-cert again, before any server that needs it starts.
	renewSnakeoil = "if [ -x /usr/sbin/make-ssl-cert ] && [ ! -e /etc/ssl/private/ssl-cert-snakeoil.key ]; then\n" +
		"  /usr/sbin/make-ssl-cert generate-default-snakeoil\nfi"
)

var (
	// installKeys are the keys of cloud-config that only the base gets.
	installKeys = []string{
		"package_update", "package_upgrade", "packages", "apt_update", "apt_upgrade", "ca_certs", "ca-certs",
	}
	// rebootKeys go to neither: a clone boots the new kernel anyway.
	rebootKeys = []string{"package_reboot_if_required", "apt_reboot_if_required"}
	// sourceKeys go to both. They may hold a password, so the base does not keep what they write.
	sourceKeys = []string{
		"apt", "apt_proxy", "apt_http_proxy", "apt_https_proxy", "apt_ftp_proxy", "apt_mirror", "apt_sources",
		"apt_preserve_sources_list", "apt_pipelining", "yum_repos", "yum_repo_dir", "zypper", "apk_repos",
		"rh_subscription",
	}
	// sourcePaths begin the paths of files that a package manager reads. Such a file also goes to both.
	sourcePaths = []string{
		"/etc/apt/", "/etc/dpkg/", "/usr/share/keyrings/", "/usr/sbin/policy-rc.d", "/etc/yum", "/etc/dnf/",
		"/etc/pki/rpm-gpg/", "/etc/zypp/", "/etc/sysconfig/proxy", "/etc/pacman", "/etc/apk/",
	}
	urlWithLogin = textutil.LazyRegexp(`://[^/@\s]+@`)
)

// Recipe is what goes into the base of a VM that has bake on.
type Recipe struct {
	Packages []string
	Upgrade  bool

	config *yaml.Node
}

// RecipeOf works out a VM's recipe. Check has reported the problems of its extras.
func RecipeOf(vm *model.VM) Recipe {
	packages, commands := slices.Clone(vm.CloudInit.Packages), []string{}
	for _, service := range servicesOf(vm) {
		packages = append(packages, service.packageName)
		commands = append(commands, service.commands...)
	}
	slices.Sort(packages) // so that their order makes no second base
	written := newMapping().
		add("package_update", boolean(true)).
		add("package_upgrade", boolean(vm.CloudInit.Upgrade)).
		addNonEmpty("packages", texts(slices.Compact(packages))).
		add("write_files", writeFiles(vm.CloudInit.WriteFiles)).Node
	_ = mergeExtras(vm, written)

	config := newMapping().
		add("users", list()).
		add("preserve_hostname", boolean(true)).
		add("manage_etc_hosts", boolean(false)).
		add("ssh_genkeytypes", texts([]string{"ed25519"})). // the quickest; cloud-init's schema wants one
		// The run shuts the guest down. This is for one whose run was killed, and which may hold a VM's address.
		add("power_state", newMapping().add("mode", text("poweroff")).add("delay", integer(10)).Node)
	for _, key := range slices.Concat(installKeys, sourceKeys) {
		if value := child(written, key); value != nil {
			config.add(key, value)
		}
	}
	files := sliceutil.Filter(child(written, "write_files").Content, isSourceFile)
	temporary := slices.Concat(sliceutil.Map(files, pathOf), repositoryFiles(written))
	cleanUp := writeFiles([]model.GuestFile{{Path: cleanUpPath, Content: cleanUpFor(temporary), Permissions: "0700"}})
	steps := numberSteps(texts(slices.Concat(commands, vm.Bake.RunCmd)).Content, len(commands))
	config.add("write_files", list(append(files, cleanUp.Content...)...)).
		addNonEmpty("bootcmd", texts(sliceutil.Map(temporary, keepOriginal))).
		addNonEmpty("runcmd", list(steps...))
	return Recipe{Packages: packageNames(child(written, "packages")), Upgrade: upgrades(written), config: config.Node}
}

// Text is the same for two recipes that give the same base. It may hold a secret.
func (r Recipe) Text() string { return canonicalNode(r.config) }

// Render gives the seed of the VM in which the recipe is baked. Of the guest, it takes only the instance id and the
// network.
func (r Recipe) Render(guest Guest) ([]File, error) {
	userData, userErr := builtinUserData(r.config)
	meta, metaErr := encode(newMapping().add("instance-id", text(guest.InstanceID)).Node)
	network, networkErr := ownOrGenerated(guest.VM.CloudInit.NetworkData, guest, networkConfig)
	return []File{
		{userDataFile, []byte(userData)},
		{metaDataFile, []byte(meta)},
		{networkFile, []byte(strings.TrimPrefix(network, textutil.ByteOrderMark))},
		{vendorDataFile, []byte(bootHookHeader + startReport(guest.InstanceID, r.Packages, "is_bake"))},
	}, errors.Join(userErr, metaErr, networkErr)
}

func cleanUpFor(temporaryFiles []string) string {
	var settings assignments
	settings.set("originals", originalsFolder)
	settings.set("temporary_files", strings.Join(temporaryFiles, "\n"))
	settings.set("zero_free_space", zeroFreeSpaceScript)
	return "#!/bin/sh\n" + settings.String() + cleanUpScript
}

func keepOriginal(file string) string {
	return fmt.Sprintf("mkdir -p %[1]s; [ ! -e %[2]s ] || cp -a --parents %[2]s %[1]s",
		originalsFolder, textutil.ShellWord(file))
}

func valueOf(node *yaml.Node, key string) string {
	if value := child(node, key); value != nil {
		return value.Value
	}
	return ""
}

func pathOf(file *yaml.Node) string { return path.Join("/", valueOf(file, "path")) }

// isSourceFile leaves out a deferred file, which cloud-init writes only after the packages.
func isSourceFile(file *yaml.Node) bool {
	isUnder := func(prefix string) bool { return strings.HasPrefix(pathOf(file), prefix) }
	return slices.ContainsFunc(sourcePaths, isUnder) && canonicalPlainScalar(valueOf(file, "defer")) != "true"
}

// pairsOf lists the keys and values of a mapping. Anything else has none.
func pairsOf(node *yaml.Node) [][]*yaml.Node {
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(slices.Clone(node.Content), 2))
}

// hasLogin is true of an entry of apt.sources that the base must not keep.
func hasLogin(source *yaml.Node) bool { return urlWithLogin().MatchString(valueOf(source, "source")) }

// repositoryFiles are the files that cloud-init makes of sourceKeys, and would not simply overwrite in a clone.
func repositoryFiles(config *yaml.Node) (files []string) {
	inFolder := func(folder, name, ending string) string {
		if !path.IsAbs(name) {
			name = path.Join(folder, name)
		}
		return strings.TrimSuffix(name, ending) + ending
	}
	for _, pair := range pairsOf(child(child(config, "apt"), "sources")) {
		if name, source := pair[0].Value, pair[1]; hasLogin(source) {
			files = append(files, inFolder("/etc/apt/sources.list.d", cmp.Or(valueOf(source, "filename"), name), ".list"))
		}
	}
	for _, pair := range pairsOf(child(config, "yum_repos")) {
		name := strings.ReplaceAll(pair[0].Value, " ", "_")
		files = append(files, inFolder(cmp.Or(valueOf(config, "yum_repo_dir"), "/etc/yum.repos.d"), name, ".repo"))
	}
	if repositories := child(child(config, "zypper"), "repos"); repositories != nil {
		for _, repository := range repositories.Content {
			files = append(files, inFolder("/etc/zypp/repos.d", valueOf(repository, "id"), ".repo"))
		}
	}
	return files
}

// leaveOutBaked takes out of a VM's own user-data all that its base has done.
func leaveOutBaked(config *yaml.Node) {
	for _, key := range slices.Concat(installKeys, rebootKeys) {
		remove(config, key)
	}
	// These override an image that would update by default.
	mapping{config}.add("package_update", boolean(false)).add("package_upgrade", boolean(false))

	// cloud-init updates the package lists after it adds any source, so only those that the base lacks stay.
	apt := child(config, "apt")
	sources := child(apt, "sources")
	for _, pair := range pairsOf(sources) {
		if !hasLogin(pair[1]) {
			remove(sources, pair[0].Value)
		}
	}
	if sources != nil && len(sources.Content) == 0 {
		remove(apt, "sources")
	}
	if apt != nil && len(apt.Content) == 0 {
		remove(config, "apt")
	}
}

// writesFileOf reports whether the user writes a file that seems to configure the service.
func writesFileOf(vm *model.VM, service service) bool {
	config := newMapping().add("write_files", writeFiles(vm.CloudInit.WriteFiles)).Node
	_ = mergeExtras(vm, config) // Check has reported its problems
	return slices.ContainsFunc(child(config, "write_files").Content, func(file *yaml.Node) bool {
		return strings.HasPrefix(pathOf(file), "/etc/") && strings.Contains(pathOf(file), service.name)
	})
}

func checkBake(vm *model.VM) model.Problems {
	problems := checkCommands(vm, "bake.runcmd", vm.Bake.RunCmd)
	for i, command := range vm.Bake.RunCmd {
		for _, file := range []string{envPath, secretsPath} {
			if strings.Contains(command, file) {
				problems = append(problems, problem(vm, "bake.runcmd",
					fmt.Sprintf("command %d reads %s, which a base does not have, since many VMs share it", i+1, file),
					"move the command to cloud_init.runcmd"))
			}
		}
	}
	if vm.Bake.Enabled && !slices.ContainsFunc(guestNICs(vm), guestNIC.isUsable) && vm.CloudInit.NetworkData == "" {
		problems = append(problems, problem(vm, "bake", "the base is baked on the VM's network, and it has none",
			"give it a connected NIC with an address, or remove this"))
	}
	return problems
}
