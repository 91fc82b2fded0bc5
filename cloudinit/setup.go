package cloudinit

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
)

const (
	guestAgent = "qemu-guest-agent"
	// Lets the clock jump whenever it is over a second out, as after a pause.
	makeStep = "makestep 1.0 -1"
)

// setup is what mode builtin does in the guest before the user's own commands.
type setup struct {
	packages []string
	files    []model.GuestFile
	early    []string // for bootcmd
	commands []string
}

// service is a package that a key of its own asks for, and the commands that set it up.
type service struct {
	name        string // as the paths of its configuration have it
	packageName string
	commands    []string
}

func servicesOf(vm *model.VM) (services []service) {
	settings := &vm.CloudInit
	profile := profileOf(vm)
	if settings.InstallAgent {
		agent := service{name: "qemu", packageName: guestAgent}
		// The packaged service waits for the virtio port, and fails without it.
		if vm.Agent.Enabled && vm.Agent.Type != "isa" {
			// Where no mirror had the agent, the user's commands still run.
			agent.commands = []string{"systemctl start " + guestAgent + " || :"}
		}
		services = append(services, agent)
	}
	if settings.Firewall && profile.Firewall != "" {
		services = append(services, service{profile.Firewall, profile.Firewall, firewallCommands(profile.Firewall)})
	}
	if settings.Chrony {
		services = append(services, service{"chrony", "chrony", []string{chronyScript(profile)}})
	}
	if settings.Docker {
		start := enable("docker") + " && systemctl start docker"
		services = append(services, service{"docker", profile.Docker, []string{start}})
	}
	return services
}

func builtinSetup(vm *model.VM, passwordLogin bool) setup {
	var own setup
	for _, service := range servicesOf(vm) {
		own.packages = append(own.packages, service.packageName)
		// A base has had the commands, but a file of the user's may replace what they wrote.
		if !vm.Bake.Enabled || writesFileOf(vm, service) {
			own.commands = append(own.commands, service.commands...)
		}
	}
	own.useImageAgent(vm)
	own.deferManIndex(vm)
	if userOf(vm) == rootUser {
		own.addRootSetup(vm.CloudInit.Shell, profileOf(vm), passwordLogin)
	}
	return own
}

// useImageAgent spares the guest its package lists where it needs only an agent that its image should have.
func (own *setup) useImageAgent(vm *model.VM) {
	install := profileOf(vm).Install
	settings := &vm.CloudInit
	mayNeedMore := len(settings.Packages) > 0 || len(settings.Extra) > 0 || settings.Upgrade
	if install == "" || mayNeedMore || vm.Bake.Enabled || !slices.Equal(own.packages, []string{guestAgent}) {
		return
	}
	own.packages = nil
	own.commands = slices.Insert(own.commands, 0, "command -v qemu-ga >/dev/null || "+install+" "+guestAgent+" || :")
}

// deferManIndex has man-db index the new packages' manuals in the background, and not while apt waits for it.
// A mount hides the file that switches that on, so a boot that ends early leaves nothing changed.
func (own *setup) deferManIndex(vm *model.VM) {
	if !own.installs(vm) || vm.Bake.Enabled || !mayUseApt(vm) {
		return
	}
	const isLaterBoot = "[ -e /var/lib/cloud/instance/sem/config_scripts_user ]"
	own.early = append(own.early, isLaterBoot+" || mount -t tmpfs pvefleet-man-db /var/lib/man-db 2>/dev/null || :")
	own.commands = append(own.commands, "umount pvefleet-man-db 2>/dev/null && systemctl start --no-block man-db || :")
}

// installs reports whether cloud-init gets packages to install or to upgrade.
func (own *setup) installs(vm *model.VM) bool {
	return len(own.packages)+len(vm.CloudInit.Packages) > 0 || vm.CloudInit.Upgrade
}

func mayUseApt(vm *model.VM) bool { return profileOf(vm).AdminGroup == "sudo" }

// addRootSetup does what cloud-init leaves undone for an account that exists.
func (own *setup) addRootSetup(shell string, profile catalogue.Profile, passwordLogin bool) {
	if shell != "" && shell != profile.Shell {
		own.commands = append(own.commands, "usermod --shell "+textutil.ShellWord(shell)+" root")
	}
	if passwordLogin {
		own.files = append(own.files, model.GuestFile{
			Path: "/etc/ssh/sshd_config.d/10-pvefleet-root.conf", Content: "PermitRootLogin yes\n",
		})
	}
}

// enable asks first, since enabling makes systemd reload up to three times even where nothing changes.
func enable(unit string) string {
	return "systemctl is-enabled --quiet " + unit + " || systemctl enable " + unit
}

func firewallCommands(firewall string) []string {
	if firewall == catalogue.FirewallUFW {
		// This is what "ufw enable" does, without its slow tests of what iptables supports.
		const switchOn = "sed -i /^ENABLED=/d /etc/ufw/ufw.conf && echo ENABLED=yes >>/etc/ufw/ufw.conf"
		return []string{"ufw allow 22/tcp", switchOn + " && systemctl restart ufw", enable("ufw")}
	}
	return []string{
		enable("firewalld") + " && systemctl start firewalld",
		"firewall-cmd --permanent --add-service=ssh",
		"firewall-cmd --reload",
	}
}

func chronyScript(profile catalogue.Profile) string {
	if profile.ChronyService == "" {
		debian, _ := catalogue.FindProfile("debian")
		others, _ := catalogue.FindProfile("fedora")
		suse, _ := catalogue.FindProfile("opensuse")
		return fmt.Sprintf("if [ -f %s ]; then\n%s\nelif [ -f %s ]; then\n%s\nelse\n%s\nfi",
			debian.ChronyConfig, chronyScript(debian), others.ChronyConfig, chronyScript(others), chronyScript(suse))
	}
	// The last makestep that chrony reads is the one that counts.
	lines := []string{fmt.Sprintf("grep -qxF '%s' %[2]s || echo '%[1]s' >>%[2]s", makeStep, profile.ChronyConfig)}
	if profile.ChronyDropIns != "" {
		lines = []string{
			"mkdir -p " + profile.ChronyDropIns,
			fmt.Sprintf("echo '%s' >%s/makestep.conf", makeStep, profile.ChronyDropIns),
			// openSUSE has no such file until someone overrides the one in /usr/etc.
			fmt.Sprintf(`[ ! -f %[1]s ] || sed -Ei '/^(confdir|include) /,$ s/^makestep/#&/' %[1]s`, profile.ChronyConfig),
		}
	}
	lines = append(lines, enable(profile.ChronyService), "systemctl restart "+profile.ChronyService)
	return strings.Join(lines, "\n")
}
