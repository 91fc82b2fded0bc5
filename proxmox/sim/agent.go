package sim

import (
	"encoding/json"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

// GuestOS says how the system inside a VM behaves. Its first boot follows its seed: it fails on a package whose name
// begins with no-such or ngnix, and on the commands false, exit N and no-such-*.
// The command poweroff stops it.
type GuestOS struct {
	BootTime        time.Duration // until its agent answers; DHCP takes a fifth as long again, cloud-init half
	NoAgent         bool
	IgnoresShutdown bool
	Addresses       []string // of its first NIC, with prefix lengths, in place of ipconfig0 and DHCP
	CloudInitErrors []string
	Silent          bool // it prints nothing on its serial port
	NoMirror        bool // no package can be installed, and so no agent
	NoFileReads     bool // its agent refuses them, as on Rocky
	DeadGateway     bool
}

// SetGuestOS sets the behaviour of the VM with that VMID, now or later. VMID 0 stands for every other VM.
func (h *Host) SetGuestOS(vmid int, system GuestOS) {
	h.lock()
	defer h.unlock()
	h.systems[vmid] = system
}

func (h *Host) guestOS(g *guest) GuestOS {
	if system, own := h.systems[g.vmid]; own {
		return system
	}
	return h.systems[0]
}

// booted reports whether a VM has run for some percent of its boot time.
func (h *Host) booted(g *guest, percent time.Duration) bool {
	return time.Since(g.started) >= h.guestOS(g).BootTime*percent/100
}

func (h *Host) agentAnswers(g *guest) bool {
	system := h.guestOS(g)
	return !system.NoAgent && !system.NoMirror && !g.paused && h.booted(g, 100)
}

func agentRoutes() []*route {
	command := func(call string, privilege string, handle func(*call, *guest) (any, error)) *route {
		return newRoute(call, withGuest(withRunningAgent(handle))).inRootDaemon().withGuard(mayUseAgent(privilege))
	}
	return []*route{
		command("GET "+atVM+"/agent/network-get-interfaces", "VM.GuestAgent.Audit", (*call).listGuestInterfaces),
		command("POST "+atVM+"/agent/ping", "VM.GuestAgent.Audit", func(*call, *guest) (any, error) {
			return object{"result": object{}}, nil
		}),
		command("GET "+atVM+"/agent/file-read", "VM.GuestAgent.FileRead", (*call).readGuestFile).
			withParams(param.Rules{"file": param.Text.Mandatory()}),
	}
}

func mayUseAgent(privilege string) guard {
	return func(c *call) error {
		if c.host.version.major < 9 {
			return c.need(vmPath(c.vmid()), "VM.Monitor")
		}
		return c.need(vmPath(c.vmid()), privilege, "VM.GuestAgent.Unrestricted")
	}
}

func withRunningAgent(handle func(*call, *guest) (any, error)) func(*call, *guest) (any, error) {
	return func(c *call, g *guest) (any, error) {
		switch {
		case !g.hasAgent():
			return nil, refuse("No QEMU guest agent configured")
		case !g.running():
			return nil, refuse("VM %d is not running", g.vmid)
		case !c.host.agentAnswers(g):
			c.host.sleep(c.host.world.scaleDuration(3*time.Second), nil)
			return nil, refuse("QEMU guest agent is not running")
		}
		return handle(c, g)
	}
}

func guestInterface(name, mac string, prefixes ...string) object {
	addresses := []object{}
	for _, text := range prefixes {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			family := "ipv6"
			if prefix.Addr().Is4() {
				family = "ipv4"
			}
			addresses = append(addresses, object{
				"ip-address":      prefix.Addr(),
				"ip-address-type": family,
				"prefix":          prefix.Bits(),
			})
		}
	}
	return object{"name": name, "hardware-address": strings.ToLower(mac), "ip-addresses": addresses}
}

// listGuestInterfaces puts lo and docker0 first, as guests that run containers do.
func (c *call) listGuestInterfaces(g *guest) (any, error) {
	interfaces := []object{
		guestInterface("lo", "00:00:00:00:00:00", "127.0.0.1/8", "::1/128"),
		guestInterface("docker0", "02:42:5e:10:00:01", "172.17.0.1/16"),
	}
	for index, key := range g.config.keysOf("net") {
		addresses := c.host.addressesOf(g, key, index, c.host.booted(g, 120))
		linkLocal := "fe80::be24:11ff:fe00:" + strconv.FormatInt(int64(g.vmid%0xff00+index), 16) + "/64"
		addresses = append([]string{linkLocal}, addresses...)
		mac := param.NIC.Parse(g.config[key])["macaddr"]
		interfaces = append(interfaces, guestInterface("eth"+strconv.Itoa(index), mac, addresses...))
	}
	return object{"result": interfaces}, nil
}

// addressesOf gives a NIC what its seed or ipconfig says, and otherwise a lease from the documentation ranges.
func (h *Host) addressesOf(g *guest, key string, index int, leased bool) []string {
	if fixed := h.guestOS(g).Addresses; index == 0 && fixed != nil {
		return fixed
	}
	if g.seed != nil {
		if nic, found := g.seed.nic(param.NIC.Parse(g.config[key])["macaddr"]); found && !nic.DHCP4 && nic.Addresses != nil {
			return nic.Addresses
		}
	}
	wanted := param.IPConfig.Parse(g.config[strings.Replace(key, "net", "ipconfig", 1)])
	addresses := []string{wanted["ip"], wanted["ip6"]}
	if !leased {
		return addresses
	}
	if g.lease == 0 {
		g.lease = int(h.world.leases.Add(1))
	}
	if len(wanted) == 0 || wanted["ip"] == "dhcp" {
		if lease := (g.lease + 200*index) % 400; lease < 150 {
			addresses[0] = "198.51.100." + strconv.Itoa(100+lease) + "/24"
		} else {
			addresses[0] = "203.0.113." + strconv.Itoa(lease-149) + "/24"
		}
	}
	if wanted["ip6"] == "dhcp" || wanted["ip6"] == "auto" {
		addresses[1] = "2001:db8:" + strconv.Itoa(index) + "::" + strconv.Itoa(g.lease%10000) + "/64"
	}
	return addresses
}

// readGuestFile knows two files: the result that cloud-init writes when it has finished, and pvefleet's report.
func (c *call) readGuestFile(g *guest) (any, error) {
	if c.host.guestOS(g).NoFileReads {
		return nil, refuse("Agent error: Command guest-file-open has been disabled: the command is not allowed")
	}
	file := c.params["file"]
	b := c.host.newBoot(g)
	var content string
	switch {
	case file == "/run/cloud-init/result.json" && c.host.booted(g, endPercent):
		errors := append([]string{}, b.system.CloudInitErrors...)
		if b.first {
			errors = b.errors()
		}
		result, _ := json.Marshal(object{"v1": object{"datasource": "DataSourceNoCloud [seed=/dev/sdb]", "errors": errors}})
		content = string(result)
	case file == "/var/lib/cloud/instance/pvefleet-report" && b.ended:
		content = strings.Join(b.report(), "\n")
	}
	if content == "" {
		return nil, refuse("Agent error: failed to open file '%s' (mode: 'r'): No such file or directory", file)
	}
	return object{"content": content + "\n", "bytes-read": len(content) + 1}, nil
}
