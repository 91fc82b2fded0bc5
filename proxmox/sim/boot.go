package sim

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"pvefleet/proxmox/sim/param"
)

// When things happen, in percent of GuestOS.BootTime.
const (
	networkPercent  = 35
	loginPercent    = 55
	packagesPercent = 60
	commandsPercent = 100
	endPercent      = 150
)

const cloudInitName = "Cloud-init v. 25.1.4"

// boot is one start of a guest, modelled on Debian 13.
type boot struct {
	system     GuestOS
	seed       *seed
	first      bool
	ended      bool
	isCutShort bool // one of its commands switches it off
	hostname   string
	hostKey    string
	nics       []bootNIC

	packageOutput, commandOutput []string
	missing                      []string
	failedOutput                 []string // of the command that failed
	failedStep, failedStatus     string
}

type bootNIC struct {
	mac       string
	addresses []netip.Addr
}

// bootLine is text that a guest prints at some percent of its boot time.
type bootLine struct {
	percent time.Duration
	text    string
}

// noteStart tells a first boot from a later one: a new seed makes a new instance, unless it is an update.
func (h *Host) noteStart(g *guest) {
	disk := h.seedImage(g)
	g.firstBoot = false
	if g.seed != nil && disk == g.seedImage {
		return
	}
	next := readSeed(disk)
	g.firstBoot = g.seed == nil || next.updateTag == ""
	if g.firstBoot {
		g.instances++
	} else {
		next.userData = g.seed.userData // how the first boot went stays as it was
	}
	g.seedImage, g.seed = disk, next
}

func (h *Host) newBoot(g *guest) *boot {
	b := &boot{
		system:   h.guestOS(g),
		seed:     cmp.Or(g.seed, &seed{}),
		first:    g.firstBoot,
		ended:    !g.firstBoot || h.booted(g, endPercent),
		hostname: cmp.Or(g.config["name"], "localhost"),
	}
	keySeed := sha256.Sum256(fmt.Append(nil, h.Name, g.vmid, g.made.UnixNano(), g.instances))
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(keySeed[:]).Public())
	b.hostKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	for index, name := range g.config.keysOf("net") {
		nic := bootNIC{mac: strings.ToLower(param.NIC.Parse(g.config[name])["macaddr"])}
		for _, text := range h.addressesOf(g, name, index, true) {
			if prefix, err := netip.ParsePrefix(text); err == nil {
				nic.addresses = append(nic.addresses, prefix.Addr())
			}
		}
		b.nics = append(b.nics, nic)
	}
	b.isCutShort = slices.ContainsFunc(words(b.seed.userData.RunCmd), g.endsQEMU)
	b.installPackages()
	b.runCommands()
	return b
}

// unknownPackage matches the names that no simulated mirror has.
var unknownPackage = regexp.MustCompile(`^(no-such|ngnix)`)

func (b *boot) installPackages() {
	packages := words(b.seed.userData.Packages)
	if len(packages) == 0 {
		return
	}
	out := []string{"Get:1 http://deb.debian.org/debian trixie InRelease [140 kB]", "Reading package lists..."}
	if b.system.NoMirror {
		out = []string{
			"Err:1 http://deb.debian.org/debian trixie InRelease", "  Temporary failure resolving 'deb.debian.org'",
		}
	}
	for _, name := range packages {
		if b.system.NoMirror || unknownPackage.MatchString(name) {
			b.missing = append(b.missing, name)
			out = append(out, "E: Unable to locate package "+name)
		} else {
			out = append(out, "Unpacking "+name+" (1.0-1) ...", "Setting up "+name+" (1.0-1) ...")
		}
	}
	if len(b.missing) > 0 {
		out = append(out, warning("util.py", "Running module package_update_upgrade_install (<module>) failed"))
	}
	b.packageOutput = out
}

var (
	exitCommand = regexp.MustCompile(`^exit (\d+)$`)
	separators  = regexp.MustCompile(`\s*(?:;|&&|\n)\s*`)
)

// runCommands knows echo, false, exit and commands named no-such-*. All others succeed in silence.
func (b *boot) runCommands() {
	step := ""
	for _, entry := range words(b.seed.userData.RunCmd) {
		lastLine := entry[strings.LastIndex(entry, "\n")+1:]
		if number, isStep := strings.CutPrefix(lastLine, "pvefleet_step "); isStep {
			step = number
			b.commandOutput = append(b.commandOutput, "pvefleet: step "+step)
			continue
		}
		if step == "setup" { // pvefleet's own commands are more than this shell knows
			continue
		}
		output, status := runCommand(entry)
		b.commandOutput = append(b.commandOutput, output...)
		if status != "0" {
			b.failedStep, b.failedStatus, b.failedOutput = step, status, output
			b.commandOutput = append(b.commandOutput,
				warning("cc_scripts_user.py", "Failed to run module scripts_user (scripts in /var/lib/cloud/instance/scripts)"),
				warning("util.py", "Running module scripts_user (<module>) failed"))
			return
		}
	}
}

func runCommand(script string) (output []string, status string) {
	for _, command := range separators.Split(script, -1) {
		name, arguments, _ := strings.Cut(command, " ")
		switch {
		case name == "echo" && !strings.ContainsAny(strings.TrimSuffix(arguments, ">&2"), ">|"):
			output = append(output, strings.Trim(strings.TrimSuffix(arguments, ">&2"), `'" `))
		case name == "false":
			return output, "1"
		case exitCommand.MatchString(command):
			return output, arguments
		case strings.HasPrefix(name, "no-such"):
			return append(output, "/var/lib/cloud/instance/scripts/runcmd: "+name+": not found"), "127"
		}
	}
	return output, "0"
}

func warning(source, text string) string {
	return "2026-01-01 00:00:00,000 - " + source + "[WARNING]: " + text
}

// errors are those of cloud-init's result.json.
func (b *boot) errors() []string {
	errors := append([]string{}, b.system.CloudInitErrors...)
	if len(b.missing) > 0 {
		errors = append(errors, fmt.Sprintf(
			`('package_update_upgrade_install', PackageInstallerError("Failed to install the following packages: {'%s'}."))`,
			strings.Join(b.missing, "', '")))
	}
	if b.failedStatus != "" {
		errors = append(errors, "('scripts_user', RuntimeError('Runparts: 1 failures (runcmd) in 1 attempted commands'))")
	}
	return errors
}

// lines is all that the guest prints by itself.
func (b *boot) lines() []bootLine {
	var lines []bootLine
	// spread shares the time between two points among texts.
	spread := func(from, to time.Duration, prefix string, texts ...string) {
		for i, text := range texts {
			percent := from + (to-from)*time.Duration(i)/time.Duration(len(texts))
			stamp := fmt.Sprintf("[%12.6f] ", (b.system.BootTime * percent / 100).Seconds())
			lines = append(lines, bootLine{percent, strings.ReplaceAll(prefix, "TIME ", stamp) + text + "\r\n"})
		}
	}
	const kernel, cloudInit = "TIME ", "TIME cloud-init[512]: "
	stage := func(percent time.Duration, name string) {
		spread(percent, percent, cloudInit, cloudInitName+" running '"+name+"' at Thu, 01 Jan 2026 00:00:00 +0000.")
	}
	spread(10, 20, kernel, "Linux version 6.12.0-cloud-amd64 (debian-kernel@lists.debian.org) #1 SMP",
		"Command line: BOOT_IMAGE=/vmlinuz root=LABEL=root ro console=ttyS0", "Hypervisor detected: KVM",
		"EXT4-fs (sda1): mounted filesystem with ordered data mode.")
	spread(20, 30, "", "Welcome to \x1b[1mDebian GNU/Linux 13 (trixie)\x1b[0m!",
		"[\x1b[0;32m  OK  \x1b[0m] Reached target \x1b[0;1;39mlocal-fs.target\x1b[0m - Local File Systems.")
	stage(30, "init-local")
	stage(networkPercent, "init")
	spread(networkPercent, networkPercent, cloudInit, b.networkTable()...)
	if b.seed.updateTag != "" {
		spread(40, 40, "", b.seed.updateTag+" end .")
	}
	if b.first {
		spread(40, 50, "", b.earlyReport()...)
	}
	stage(50, "modules:config")
	prompt := bootLine{loginPercent, "\r\nDebian GNU/Linux 13 " + b.hostname + " ttyS0\r\n\r\n" + b.hostname + " login: "}
	lines = append(lines, prompt)
	stage(packagesPercent, "modules:final")
	if b.first {
		spread(packagesPercent, commandsPercent, cloudInit, b.packageOutput...)
		if b.isCutShort {
			return lines
		}
		spread(commandsPercent, endPercent, cloudInit, b.commandOutput...)
		for _, text := range b.system.CloudInitErrors {
			spread(endPercent, endPercent, cloudInit,
				warning("util.py", text), warning("util.py", "Running module other failed"))
		}
		spread(endPercent, endPercent, "",
			"-----BEGIN SSH HOST KEY KEYS-----", b.hostKey+" root@"+b.hostname, "-----END SSH HOST KEY KEYS-----")
	}
	spread(endPercent, endPercent, cloudInit,
		cloudInitName+" finished at Thu, 01 Jan 2026 00:00:00 +0000. Datasource DataSourceNoCloud.  Up 7.50 seconds")
	if b.first {
		spread(endPercent, endPercent, "", b.report()...)
	}
	return lines
}

func (b *boot) networkTable() []string {
	rows := []string{"ci-info: | Device |  Up  | Address | Mask | Scope | Hw-Address |"}
	for index, nic := range b.nics {
		for _, address := range nic.addresses {
			rows = append(rows, fmt.Sprintf("ci-info: |  eth%d  | True | %s | . | global | %s |", index, address, nic.mac))
		}
	}
	return rows
}

// tagged gives lines as pvefleet's report script prints them, and none for a guest that does not run it.
func (b *boot) tagged(lines ...string) []string {
	if b.seed.reportTag == "" {
		return nil
	}
	for i, line := range lines {
		lines[i] = b.seed.reportTag + " " + line
	}
	return lines
}

func (b *boot) identity() []string {
	var lines []string
	for _, nic := range b.nics {
		for _, address := range nic.addresses {
			lines = append(lines, fmt.Sprintf("address %s %s .", nic.mac, address))
		}
	}
	return append(lines, "key "+b.hostKey+" .")
}

func (b *boot) deadGateway() string {
	if !b.system.DeadGateway || len(b.nics) == 0 {
		return ""
	}
	if nic, _ := b.seed.nic(b.nics[0].mac); len(nic.Routes) > 0 {
		return nic.Routes[0].Via
	}
	return "198.51.100.1"
}

func (b *boot) earlyReport() []string {
	lines := append([]string{"begin"}, b.identity()...)
	if gateway := b.deadGateway(); gateway != "" {
		lines = append(lines, "gateway "+gateway+" .")
	}
	return b.tagged(lines...)
}

// summary gives the report's last line, and the output of what failed.
func (b *boot) summary() (line string, output []string) {
	var modules, fields string
	for _, text := range b.system.CloudInitErrors {
		modules += "other,"
		output = append(output, warning("util.py", text))
	}
	if b.failedStatus != "" {
		modules += "scripts_user,"
		fields = " step=" + b.failedStep + " status=" + b.failedStatus
		output = b.failedOutput
	}
	required := slices.DeleteFunc(slices.Clone(b.missing), func(name string) bool {
		return !slices.Contains(b.seed.requiredPackages, name)
	})
	switch {
	case len(b.missing) == 0:
	case len(required) == 0 && b.seed.onlyAgentMayFail:
		modules = "agent_install," + modules
	default:
		modules = "package_update_upgrade_install," + modules
		fields = " missing=" + strings.Join(required, ",") + fields
		output = b.packageOutput
	}
	if gateway := b.deadGateway(); gateway != "" {
		fields += " gateway=" + gateway
	}
	if modules != "" {
		fields = " errors=" + modules + fields
	}
	return "end" + fields + " .", output
}

func (b *boot) report() []string {
	summary, output := b.summary()
	lines := b.identity()
	for _, line := range output {
		lines = append(lines, "output "+line)
	}
	return b.tagged(append(lines, summary)...)
}

// loginPrompt repeats the outcome of the first boot, as the report script arranges.
func (b *boot) loginPrompt() string {
	lines := []string{"", "Debian GNU/Linux 13 " + b.hostname + " ttyS0", ""}
	if b.ended {
		summary, _ := b.summary()
		lines = append(lines, b.tagged(append(b.identity(), summary)...)...)
	}
	return strings.Join(append(lines, b.hostname+" login: "), "\n")
}
