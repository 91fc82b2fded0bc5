package cloudinit

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/catalogue"
)

// extraNICMetric puts the default routes of later NICs behind the first one's, at most 1024.
const extraNICMetric = 2000

// guestNIC is an enabled NIC, and how the guest is to set it up.
type guestNIC struct {
	model.Network
	number        int // of its netN parameter
	metric        int // of its default routes; 0 for the main NIC
	dnsServers    []string
	searchDomains []string
	ignoreDHCPDNS bool
	noSLAAC       bool
}

func (nic guestNIC) name() string { return fmt.Sprintf("eth%d", nic.number) }

// hasOnlySearchDomains is true where the name servers are left to DHCP.
func (nic guestNIC) hasOnlySearchDomains() bool {
	return len(nic.searchDomains) > 0 && len(nic.dnsServers) == 0
}

// guestNICs gives the DNS settings and the preferred route to the first NIC that works.
func guestNICs(vm *model.VM) []guestNIC {
	settings := &vm.CloudInit
	var nics []guestNIC
	for number, network := range vm.NICs() {
		// Unless it is written, the first NIC keeps the guest's own default, which is to take a router's prefix.
		meansNone := vm.Written(vm.NICKey(number)+".ipv6") || number > 0 && network.IPv4.Mode == model.AddressNone
		nics = append(nics, guestNIC{
			Network:       *network,
			number:        number,
			metric:        extraNICMetric + number,
			ignoreDHCPDNS: len(settings.DNSServers) > 0,
			noSLAAC:       network.IPv6.Mode == model.AddressNone && meansNone,
		})
	}
	if len(nics) > 0 {
		main := &nics[max(0, slices.IndexFunc(nics, guestNIC.isUsable))]
		main.metric = 0
		main.dnsServers = settings.DNSServers
		main.searchDomains = strings.Fields(settings.DNSDomain)
	}
	return nics
}

func (nic guestNIC) isUsable() bool {
	return !nic.Disconnected && (nic.IPv4.Mode != model.AddressNone || nic.IPv6.Mode != model.AddressNone)
}

// addressFamily is a NIC's IPv4 or IPv6 settings.
type addressFamily struct {
	model.Addressing
	name, dhcpKey string
	unspecified   netip.Addr
	gateway       netip.Addr
}

func (nic guestNIC) families() []addressFamily {
	return []addressFamily{
		{nic.IPv4, "ipv4", "dhcp4", netip.IPv4Unspecified(), nic.Gateway4},
		{nic.IPv6, "ipv6", "dhcp6", netip.IPv6Unspecified(), nic.Gateway6},
	}
}

// networkConfig keeps to the part of version 2 that cloud-init translates for guests without netplan.
// What that part cannot say is left to networkScript.
func networkConfig(guest Guest) (string, error) {
	nics := guestNICs(guest.VM)
	for _, nic := range nics {
		switch {
		case nic.MAC == "":
			return "", fmt.Errorf("net%d has no MAC address yet", nic.number)
		case nic.IPv4.Mode == model.AddressRange || nic.IPv6.Mode == model.AddressRange:
			return "", fmt.Errorf("net%d has no address from its range yet", nic.number)
		}
	}
	if isIgnition(guest.VM.CloudInit.UserData) {
		return encode(afterburnNetworkConfig(nics))
	}
	ethernets := newMapping()
	for _, nic := range nics {
		ethernets.add(nic.name(), ethernet(guest.VM, nic).Node)
	}
	return encode(newMapping().add("version", integer(2)).add("ethernets", ethernets.Node).Node)
}

func ethernet(vm *model.VM, nic guestNIC) mapping {
	backend := profileOf(vm).Network
	device := newMapping().add("match", newMapping().add("macaddress", text(strings.ToLower(nic.MAC))).Node)
	// A NIC that the initramfs has brought up cannot be renamed, and then gets no settings at all. Only the networkd
	// renderer needs the name: it finds a NIC's DHCP options by it.
	if backend == catalogue.Networkd {
		device.add("set-name", text(nic.name()))
	}
	if nic.MTU > 1 { // 1 is Proxmox's word for the bridge's MTU
		device.add("mtu", integer(nic.MTU))
	}
	if !nic.isUsable() {
		device.add("optional", boolean(true)) // or the boot waits for it
	}

	overrides := newMapping()
	if nic.ignoreDHCPDNS {
		overrides.add("use-dns", boolean(false))
	}
	if nic.metric > 0 {
		overrides.add("route-metric", integer(nic.metric))
	}
	addresses, routes := list(), list()
	for _, family := range nic.families() {
		device.add(family.dhcpKey, boolean(family.Mode == model.AddressDHCP))
		switch family.Mode {
		case model.AddressDHCP:
			device.addNonEmpty(family.dhcpKey+"-overrides", overrides.Node)
		case model.AddressStatic:
			addresses.Content = append(addresses.Content, text(family.Prefix.String()))
			routes.Content = append(routes.Content, defaultRoutes(family, nic.metric, backend)...)
		}
	}
	if nic.IPv4.Mode == model.AddressDHCP {
		// By default the lease follows the machine id, which a rebuilt VM does not keep.
		device.add("dhcp-identifier", text("mac"))
	}
	switch {
	case nic.IPv6.Mode == model.AddressSLAAC, nic.IPv6.Mode == model.AddressDHCP:
		device.add("accept-ra", boolean(true))
	case nic.Gateway6.IsValid(), nic.noSLAAC:
		device.add("accept-ra", boolean(false))
	}
	device.addNonEmpty("addresses", addresses).addNonEmpty("routes", routes)

	// Outside netplan, cloud-init warns of search domains without servers, and skips them.
	if nic.hasOnlySearchDomains() && backend != catalogue.Netplan && backend != "" && runsOurScript(vm) {
		return device
	}
	return device.addNonEmpty("nameservers", newMapping().
		addNonEmpty("addresses", texts(nic.dnsServers)).
		addNonEmpty("search", texts(nic.searchDomains)).Node)
}

// defaultRoutes spells out the prefix: "default" crashes every backend but netplan.
func defaultRoutes(family addressFamily, metric int, backend catalogue.NetworkBackend) []*yaml.Node {
	gateway := family.gateway
	if !gateway.IsValid() {
		return nil
	}
	route := newMapping().add("to", text(family.unspecified.String()+"/0")).add("via", text(gateway.String()))
	if metric > 0 {
		route.add("metric", integer(metric))
	}
	switch {
	case family.Prefix.Contains(gateway), gateway.Is6() && gateway.IsLinkLocalUnicast():
		return []*yaml.Node{route.Node}
	case backend == catalogue.Netplan:
		return []*yaml.Node{route.add("on-link", boolean(true)).Node}
	default:
		// Only netplan knows on-link. The others reach such a gateway by a route of its own.
		toGateway := newMapping().
			add("to", text(netip.PrefixFrom(gateway, gateway.BitLen()).String())).
			add("via", text(family.unspecified.String()))
		return []*yaml.Node{toGateway.Node, route.Node}
	}
}
