package diagnose

import (
	"errors"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/setup"
)

var (
	own     = netip.MustParseAddr("198.51.100.20")
	gateway = netip.MustParseAddr("198.51.100.1")
)

func healthy() Facts {
	return Facts{
		VM: inventory.VM{
			Name: "web", Status: "running", Ours: true, User: "debian", Boot: inventory.BootReady,
			MACs: []string{"02:00:00:00:00:01"}, IPv4: []netip.Addr{own},
		},
		Config:     proxmox.Config{"net0": "virtio=02:00:00:00:00:01,bridge=vmbr0,tag=30"},
		GuestSpoke: true, GuestAddresses: []netip.Addr{own}, Gateway: Gateway{gateway, GatewayAnswers},
		Dialled: true, Login: Login{Tried: true, Accepted: true},
	}
}

func TestTheVerdictNamesTheFirstThingToFix(t *testing.T) {
	failBoot := func(f *Facts) { f.VM.Boot, f.VM.BootReason = inventory.BootFailed, "command 2 failed" }
	silence := func(f *Facts) { f.DialError = errors.New("i/o timeout") }
	for want, change := range map[string]func(*Facts){
		"Nothing is wrong":              func(*Facts) {},
		"Nothing that could be checked": func(f *Facts) { f.Gateway = Gateway{} },
		"it is stopped":                 func(f *Facts) { failBoot(f); f.VM.Status = "stopped" },
		"command 2 failed":              failBoot,
		"no address on VLAN 30 of vmbr0": func(f *Facts) {
			failBoot(f)
			f.VM.IPv4, f.GuestAddresses = nil, nil
		},
		"its address is unknown":               func(f *Facts) { f.VM.IPv4, f.GuestAddresses, f.GuestSpoke = nil, nil, false },
		"but the guest has 198.51.100.1":       func(f *Facts) { silence(f); f.GuestAddresses[0] = gateway },
		"is disconnected":                      func(f *Facts) { silence(f); f.Config["net0"] += ",link_down=1" },
		"gateway 198.51.100.1 does not answer": func(f *Facts) { failBoot(f); silence(f); f.Gateway.State = GatewaySilent },
		"nothing listens on port 22":           func(f *Facts) { f.DialError = syscall.ECONNREFUSED },
		"this machine has no route":            func(f *Facts) { f.DialError = syscall.ENETUNREACH },
		"its Proxmox firewall is on":           func(f *Facts) { silence(f); f.Config["net0"] += ",firewall=1" },
		"does not answer from this machine":    silence,
		"accepts none of your keys": func(f *Facts) {
			f.Login = Login{Tried: true, Words: "debian@198.51.100.20: Permission denied (publickey)."}
		},
		"no address on VLAN": func(f *Facts) { f.VM.IPv4, f.GuestAddresses, f.NoCloudInit = nil, nil, true },
		"another host key":   func(f *Facts) { f.Login = Login{Tried: true, Words: "Host key verification failed."} },
	} {
		facts := healthy()
		change(&facts)
		report := facts.Report()
		cause, failed := report.Cause()
		if !strings.Contains(report.Verdict(), want) || failed == strings.HasPrefix(want, "Nothing") || failed && cause.Fix == "" {
			t.Errorf("want %q, got %q with the fix %q", want, report.Verdict(), cause.Fix)
		}
	}
}

func TestAVMWithoutCloudInitNeedsNoKnownAddressSSHServerOrKey(t *testing.T) {
	for want, change := range map[string]func(*Facts){
		"no guest agent tells its address": func(f *Facts) { f.VM.IPv4, f.GuestAddresses, f.GuestSpoke = nil, nil, false },
		"may have no sshd":                 func(f *Facts) { f.DialError = syscall.ECONNREFUSED },
		"accepts none of your keys":        func(f *Facts) { f.Login = Login{Tried: true, Words: "Permission denied"} },
	} {
		facts := healthy()
		facts.NoCloudInit = true
		change(&facts)
		findings := facts.Report().Findings
		if last := findings[len(findings)-1]; setup.Worst(findings) != setup.Warning || !strings.Contains(last.Detail, want) {
			t.Errorf("want only the warning %q, got %+v", want, findings)
		}
	}
}

func TestTheGatewayIsReadFromTheGuestsTables(t *testing.T) {
	const (
		head      = "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
		local     = "eth0\t006433C6\t00000000\t0001\t0\t0\t0\t00FFFFFF\t0\t0\t0\n"
		byDefault = "eth0\t00000000\t016433C6\t0003\t0\t0\t0\t00000000\t0\t0\t0\n"
	)
	for _, c := range []struct {
		routes, neighbours string
		want               Gateway
	}{
		{"", "", Gateway{}},
		{head + local, "", Gateway{State: GatewayMissing}},
		{head + local + byDefault, "198.51.100.10 0x1 0x0 00:00:00:00:00:00 * eth0\n", Gateway{Address: gateway}},
		{head + byDefault, "198.51.100.1 0x1 0x2 02:00:00:00:00:09 * eth0\n", Gateway{gateway, GatewayAnswers}},
		{head + byDefault, "198.51.100.1 0x1 0x0 00:00:00:00:00:00 * eth0\n", Gateway{gateway, GatewaySilent}},
	} {
		if got := gatewayOf(c.routes, c.neighbours); got != c.want {
			t.Errorf("%q and %q give %v, not %v", c.routes, c.neighbours, got, c.want)
		}
	}
}
