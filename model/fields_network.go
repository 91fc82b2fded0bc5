package model

import (
	"errors"
	"math"
	"net/netip"
	"strings"
	"unicode"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

var (
	bridgeID     = matching(`[A-Za-z0-9._-]{1,15}`, "a bridge such as vmbr0")
	nicInterface = matching(`net([1-9]|[12][0-9]|3[01])`, "net1 to net31")
	nicModel     = oneOf("virtio", "e1000", "e1000e", "vmxnet3", "rtl8139", "e1000-82540em", "e1000-82544gc",
		"e1000-82545em", "i82551", "i82557b", "i82559er", "ne2k_isa", "ne2k_pci", "pcnet")
)

func mtu() kind[int] {
	k := integer(0, 65520)
	parse := k.parse
	k.parse = func(text string) (int, string, error) {
		value, spelling, err := parse(text)
		if err == nil && value > 1 && value < 576 {
			err = withFix(errors.New("an MTU is 576 at least"), "write 1 to copy the bridge's")
		}
		return value, spelling, err
	}
	return k
}

func networkSection() []Field {
	primary := nicFields(func(t *target) *Network { return &t.Network }, defaultFromHost, "virtio", "dhcp")
	extra := nicFields(func(t *target) *Network { return &t.ExtraNetworks[t.row] }, "the first NIC's", "the first NIC's",
		"none")
	extra = append(extra, scalar("interface", "Interface", "net1 to net31. It says which NIC of the VM the entry is.",
		nicInterface, func(t *target) *string { return &t.ExtraNetworks[t.row].Interface }).
		describeDefault("the next free").onChange(NeedsReboot).hotplug("network"))
	return append(inTable("network", primary),
		scalar("reuse_address", "Reuse address",
			"Make the VM even if another machine on its network is known to have one of its fixed addresses.",
			boolean, func(t *target) *bool { return &t.ReuseAddress }).
			describeDefault("false").onChange(NoteOnly),
		scalar("cloud_init.dns_domain", "DNS domain",
			"Search domains, with spaces between them. The first is the tail of the guest's full name.",
			searchDomains, func(t *target) *string { return &t.CloudInit.DNSDomain }).
			describeDefault("from DHCP or the host").onChange(NeedsRebuild).reseeded().
			recorded(func(vm *VM) string { return vm.CloudInit.DNSDomain }),
		list("cloud_init.dns_servers", "DNS servers", "Addresses of name servers.",
			checkedText(dnsServer), func(t *target) *[]string { return &t.CloudInit.DNSServers }).
			describeDefault("from DHCP or the host").onChange(NeedsRebuild).reseeded().
			recorded(func(vm *VM) string { return quotedList(vm.CloudInit.DNSServers...) }),
		tables("extra_networks", "Extra NICs", "More network cards, net1 and up. They get no address unless one is written.",
			31, func(t *target) *[]Network { return &t.ExtraNetworks }, extra...).
			onChange(NeedsReboot).hotplug("network"),
	)
}

// searchDomains are kept with single spaces between them, as Proxmox and resolv.conf have them.
var searchDomains = checkedText(func(text string) (string, error) {
	domains := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(domains) == 0 {
		return "", errors.New(textutil.Quote(text) + " names no domain")
	}
	for _, domain := range domains {
		if _, _, err := dnsName.parse(domain); err != nil {
			return "", err
		}
	}
	return strings.Join(sliceutil.Distinct(domains), " "), nil
})

func dnsServer(text string) (string, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		return "", errors.New(textutil.Quote(text) + " is not an IP address")
	}
	return address.String(), nil
}

// nicFields are the keys of one NIC. Its arguments are the defaults that differ between the first and the others.
func nicFields(nic func(*target) *Network, bridge, model, ipv4 string) []Field {
	return []Field{
		scalar("bridge", "Bridge", "A bridge or SDN vnet of the node.",
			bridgeID, func(t *target) *string { return &nic(t).Bridge }).
			from(SourceBridges).describeDefault(bridge).onChange(InPlace),
		scalar("ipv4", "IPv4",
			`"dhcp", "none", an address ("192.0.2.3/24") or a range to take one from ("192.0.2.50-192.0.2.99/24").`,
			parsedBy(family(4).parseAddressing), func(t *target) *Addressing { return &nic(t).IPv4 }).
			byDefault(ipv4).onChange(NeedsRebuild).reseeded().
			recordedPerNIC(func(n *Network) string { return addressingInput(n.IPv4) }),
		scalar("gateway4", "IPv4 gateway", "The router, for a static address.",
			parsedBy(family(4).parseAddress), func(t *target) *netip.Addr { return &nic(t).Gateway4 }).
			onChange(NeedsRebuild).reseeded().
			recordedPerNIC(func(n *Network) string { return gatewayInput(n.Gateway4) }),
		scalar("ipv6", "IPv6", `"auto" (SLAAC), "dhcp", "none", an address ("2001:db8::3/64") or a range.`,
			parsedBy(family(6).parseAddressing), func(t *target) *Addressing { return &nic(t).IPv6 }).
			describeDefault("what a router offers").onChange(NeedsRebuild).reseeded().
			recordedPerNIC(func(n *Network) string { return addressingInput(n.IPv6) }),
		scalar("gateway6", "IPv6 gateway", "The router, for a static address.",
			parsedBy(family(6).parseAddress), func(t *target) *netip.Addr { return &nic(t).Gateway6 }).
			onChange(NeedsRebuild).reseeded().
			recordedPerNIC(func(n *Network) string { return gatewayInput(n.Gateway6) }),
		scalar("vlan", "VLAN", "The VLAN tag; 0 is untagged.",
			integer(0, 4094), func(t *target) *int { return &nic(t).VLAN }).
			describeDefault("untagged").onChange(InPlace),
		list("trunks", "VLAN trunks", `VLANs passed through tagged, such as 10 or "20-30". Needs a VLAN-aware bridge.`,
			numberSpans(";", 1, 4094), func(t *target) *[]string { return &nic(t).Trunks }).
			onChange(InPlace),
		scalar("model", "NIC model", "The card that the guest sees.",
			nicModel, func(t *target) *string { return &nic(t).Model }).
			describeDefault(model).onChange(NeedsReboot).hotplug("network"),
		scalar("mac", "MAC address", "A unicast address. No two NICs may share one.",
			macAddress, func(t *target) *string { return &nic(t).MAC }).
			describeDefault("a new one").onChange(NeedsReboot).hotplug("network"),
		scalar("mtu", "MTU", "From 576 up to the bridge's; 1 copies the bridge's. For virtio only.",
			mtu(), func(t *target) *int { return &nic(t).MTU }).
			onChange(NeedsReboot).hotplug("network"),
		scalar("queues", "Queues", "Packet queues, at best one for each vCPU.",
			integer(0, 64), func(t *target) *int { return &nic(t).Queues }).
			onChange(NeedsReboot).hotplug("network"),
		scalar("rate_limit", "Rate limit", "In megabytes a second, not megabits; 0 is no limit.",
			number(0, math.MaxInt32), func(t *target) *float64 { return &nic(t).RateLimit }).
			onChange(InPlace),
		scalar("firewall", "Proxmox firewall", "Put the NIC behind Proxmox's firewall.",
			boolean, func(t *target) *bool { return &nic(t).Firewall }).
			describeDefault("false").onChange(InPlace),
		scalar("disconnected", "Disconnected", "The NIC is there, with its cable out.",
			boolean, func(t *target) *bool { return &nic(t).Disconnected }).
			describeDefault("false").onChange(InPlace),
		scalar("enabled", "NIC enabled", "False leaves the NIC out; the others keep their numbers.",
			boolean, func(t *target) *bool { return &nic(t).Enabled }).
			byDefault("true").onChange(NeedsReboot).hotplug("network"),
	}
}
