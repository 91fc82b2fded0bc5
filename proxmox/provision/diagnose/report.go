package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/setup"
)

// The checks of a VM, in the order in which they are shown. The names appear in JSON output.
const (
	CheckPower     setup.Check = "power"
	CheckFirstBoot setup.Check = "first boot"
	CheckAddress   setup.Check = "address"
	CheckGateway   setup.Check = "gateway"
	CheckSSHServer setup.Check = "sshd"
	CheckKey       setup.Check = "key"
)

// Report is the outcome of an examination. All its text is printable.
type Report struct {
	VM       inventory.VM
	Findings []setup.Finding // a check that could not be made is a warning
	Output   []string        // the end of what failed in the first boot
}

// Cause returns the failure that most likely explains the others. It reports false if nothing failed.
func (r Report) Cause() (setup.Finding, bool) {
	// A broken network makes the first boot fail too, and a failed first boot can leave out the user and the keys.
	for _, check := range []setup.Check{CheckPower, CheckAddress, CheckGateway, CheckSSHServer, CheckKey, CheckFirstBoot} {
		failed := func(finding setup.Finding) bool { return finding.Check == check && finding.Level == setup.Failure }
		if finding, found := sliceutil.Find(r.Findings, failed); found {
			return finding, true
		}
	}
	return setup.Finding{}, false
}

// Verdict is the report's last line.
func (r Report) Verdict() string {
	if cause, found := r.Cause(); found {
		return "Likely cause: " + cause.Detail
	}
	if setup.Worst(r.Findings) == setup.Warning {
		return "Nothing that could be checked is wrong."
	}
	return "Nothing is wrong."
}

// Report judges the facts. It ends early at a failure that the later checks depend on.
func (f Facts) Report() Report {
	report := Report{VM: f.VM, Output: f.Output}
	add := func(check setup.Check, finding setup.Finding) (passed bool) {
		finding.Check = check
		report.Findings = append(report.Findings, finding)
		return finding.Level != setup.Failure
	}
	if !add(CheckPower, f.power()) {
		return report
	}
	if f.VM.Ours && !f.NoCloudInit {
		add(CheckFirstBoot, f.firstBoot())
	}
	add(CheckAddress, f.address())
	if _, known := f.VM.Address(); !known {
		return report
	}
	add(CheckGateway, f.gateway())
	add(CheckSSHServer, f.sshServer())
	if f.Dialled && f.DialError == nil {
		add(CheckKey, f.key())
	}
	return report
}

func good(format string, args ...any) setup.Finding {
	return setup.Finding{Detail: fmt.Sprintf(format, args...)}
}

func warning(detail string) setup.Finding { return setup.Finding{Level: setup.Warning, Detail: detail} }

func unchecked(detail string) setup.Finding { return warning("not checked: " + detail) }

func failure(fix, format string, args ...any) setup.Finding {
	return setup.Finding{Level: setup.Failure, Detail: fmt.Sprintf(format, args...), Fix: fix}
}

// command is a pvefleet command for this VM.
func (f Facts) command(name string, arguments ...string) string {
	target := f.VM.Name
	if !f.VM.Ours {
		target = f.VM.Selector()
	}
	return "`" + strings.Join(append([]string{"pvefleet", name, target}, arguments...), " ") + "`"
}

func (f Facts) power() setup.Finding {
	switch vm := f.VM; {
	case vm.Template:
		return failure("make a VM of it, with clone.name", "it is a template, which never runs")
	case vm.Status == "paused":
		return failure("resume it in Proxmox, and look for a full storage, which pauses VMs", "it is paused")
	case !vm.Running():
		return failure("start it with "+f.command("start"), "it is %s", vm.Status)
	default:
		return good("running")
	}
}

func (f Facts) firstBoot() setup.Finding {
	switch vm := f.VM; {
	case vm.Boot == inventory.BootReady:
		return good("cloud-init ended without an error")
	case vm.Boot == inventory.BootFailed:
		return failure("the whole output is in the guest's /var/log/cloud-init-output.log; "+plan.RemakeAdvice(vm),
			"its first boot failed: %s", vm.BootReason)
	case vm.BootPending:
		finding := unchecked("the guest has not said that cloud-init ended")
		finding.Fix = "if it is still booting, " + f.command("wait") + " follows it"
		return finding
	default:
		return unchecked("nobody watched it")
	}
}

// nic is the VM's first network device.
func (f Facts) nic() proxmox.Properties { return proxmox.ParseProperties(f.Config["net0"], "model") }

// network names where the first NIC is plugged in.
func (f Facts) network() string {
	if vlan := f.nic().Get("tag"); vlan != "" {
		return "VLAN " + vlan + " of " + f.nic().Get("bridge")
	}
	return "bridge " + f.nic().Get("bridge")
}

func (f Facts) address() setup.Finding {
	address, known := f.VM.Address()
	ofSameFamily := sliceutil.Filter(f.GuestAddresses, func(other netip.Addr) bool { return other.Is4() == address.Is4() })
	switch {
	case len(f.VM.MACs) == 0:
		return failure("give it one, with network.enabled = true", "it has no network device")
	case f.nic().Get("link_down") == "1":
		return failure("connect it, with network.disconnected = false", "its network device is disconnected")
	case !known && f.NoCloudInit && f.GuestSpoke:
		return failure("check that DHCP serves that network, or set an address in the guest",
			"it got no address on %s", f.network())
	case !known && f.NoCloudInit:
		finding := unchecked("it has no cloud-init, and no guest agent tells its address")
		finding.Fix = "look at its screen in Proxmox, or in your DHCP server's leases for " + f.VM.MACs[0]
		return finding
	case !known && f.GuestSpoke:
		return failure("check that DHCP serves that network, or give it a static address: "+
			f.command("set", "network.ipv4=ADDRESS/24", "network.gateway4=GATEWAY"), "it got no address on %s", f.network())
	case !known:
		return failure("see how far it got, with "+f.command("console"),
			"its address is unknown: neither a guest agent nor its console tells one")
	case len(ofSameFamily) > 0 && !slices.Contains(ofSameFamily, address):
		return failure("undo the change in the guest, or tell pvefleet with "+f.command("set", "network.ipv4=ADDRESS/24"),
			"it was given %s, but the guest has %s", address, ofSameFamily[0])
	default:
		return good("%s on %s", address, f.network())
	}
}

func (f Facts) gateway() setup.Finding {
	fix := "check that it is on " + f.network() + ", or correct it with " + f.command("set", "network.gateway4=ADDRESS")
	switch gateway := f.Gateway; gateway.State {
	case GatewayAnswers:
		return good("%s answers the guest", gateway.Address)
	case GatewaySilent:
		return failure(fix, "its gateway %s does not answer", gateway.Address)
	case GatewayWasSilent:
		return failure(fix, "its gateway %s did not answer when it booted", gateway.Address)
	case GatewayMissing:
		return warning("it has none for IPv4, and reaches only its own network")
	default:
		return unchecked("the guest does not tell")
	}
}

func (f Facts) sshServer() setup.Finding {
	address, _ := f.VM.Address()
	switch {
	case !f.Dialled:
		return unchecked("a simulated guest cannot be reached")
	case f.DialError == nil:
		return good("answers on port 22")
	case errors.Is(f.DialError, syscall.ECONNREFUSED) && f.NoCloudInit:
		return warning("nothing listens on port 22; a system without cloud-init may have no sshd")
	case errors.Is(f.DialError, syscall.ECONNREFUSED):
		return failure("wait if it is booting; else start sshd from "+f.command("console"),
			"%s is reached, but nothing listens on port 22", address)
	case errors.Is(f.DialError, syscall.ENETUNREACH):
		return failure("connect to its network, or give ssh a ProxyJump", "this machine has no route to %s", address)
	case f.nic().Get("firewall") == "1":
		return failure("allow port 22 in its Proxmox firewall, and check that this machine can reach "+f.network(),
			"%s does not answer, and its Proxmox firewall is on", address)
	default:
		return failure("check that this machine can reach "+f.network()+", and that the address belongs there",
			"%s does not answer from this machine", address)
	}
}

func (f Facts) key() setup.Finding {
	login := f.Login
	switch {
	case !login.Tried:
		return unchecked(login.Words)
	case login.Accepted:
		return good("accepted for %s", cmp.Or(f.VM.User, "your user"))
	case strings.Contains(login.Words, "Host key verification failed"):
		return failure("another machine may have its address; "+f.command("console")+" reaches the VM itself",
			"the machine at its address has another host key than this VM")
	case strings.Contains(login.Words, "Permission denied") && f.NoCloudInit:
		return warning("it accepts none of your keys; without cloud-init, only the guest itself can add one")
	case strings.Contains(login.Words, "Permission denied"):
		return failure("load the right key with ssh-add, or give the VM yours: "+
			f.command("set", "cloud_init.ssh_keys=~/.ssh/id_ed25519.pub"), "it accepts none of your keys: %s", login.Words)
	default:
		return failure(f.command("ssh", "--", "-v")+" shows more", "ssh failed: %s",
			cmp.Or(textutil.Printable(login.Words), "it did not end"))
	}
}
