package cloudinit

import (
	"fmt"
	"net/netip"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
)

// extraNICMetric puts the default routes of later NICs behind the first one's, at most 1024.
const extraNICMetric = 2000

// networkConfig keeps to the part of version 2 that cloud-init translates for guests without netplan.
func networkConfig(guest Guest) (string, error) {
	settings := &guest.VM.CloudInit
	main := mainNIC(guest.VM)
	ethernets := newMapping()
	for i, nic := range guest.VM.NICs() {
		switch {
		case nic.MAC == "":
			return "", fmt.Errorf("net%d has no MAC address yet", i)
		case nic.IPv4.Mode == model.AddressRange || nic.IPv6.Mode == model.AddressRange:
			return "", fmt.Errorf("net%d has no address from its range yet", i)
		}
		name := fmt.Sprintf("eth%d", i)
		metric := extraNICMetric + i
		if i == main {
			metric = 0
		}
		device := ethernet(name, *nic, metric, len(settings.DNSServers) > 0)
		if i == main {
			device.addNonEmpty("nameservers", newMapping().
				addNonEmpty("addresses", texts(settings.DNSServers)).
				addNonEmpty("search", texts(strings.Fields(settings.DNSDomain))).Node)
		}
		ethernets.add(name, device.Node)
	}
	return encode(newMapping().add("version", integer(2)).add("ethernets", ethernets.Node).Node)
}

// mainNIC is the number of the NIC that gets the default route and the DNS settings.
func mainNIC(vm *model.VM) int {
	for number, nic := range vm.NICs() {
		if isUsable(*nic) {
			return number
		}
	}
	return 0
}

func isUsable(nic model.Network) bool {
	return nic.Enabled && !nic.Disconnected && (nic.IPv4.Mode != model.AddressNone || nic.IPv6.Mode != model.AddressNone)
}

func ethernet(name string, nic model.Network, metric int, ownDNS bool) mapping {
	device := newMapping().
		add("match", newMapping().add("macaddress", text(strings.ToLower(nic.MAC))).Node).
		add("set-name", text(name))
	if nic.MTU > 1 { // 1 is Proxmox's word for the bridge's MTU
		device.add("mtu", integer(nic.MTU))
	}
	if !isUsable(nic) {
		device.add("optional", boolean(true)) // or the boot waits for it
	}

	overrides := newMapping()
	if ownDNS {
		overrides.add("use-dns", boolean(false))
	}
	if metric > 0 {
		overrides.add("route-metric", integer(metric))
	}
	addresses, routes := list(), list()
	for _, family := range []struct {
		model.Addressing
		dhcp, everywhere string
		gateway          netip.Addr
	}{{nic.IPv4, "dhcp4", "0.0.0.0/0", nic.Gateway4}, {nic.IPv6, "dhcp6", "::/0", nic.Gateway6}} {
		device.add(family.dhcp, boolean(family.Mode == model.AddressDHCP))
		switch family.Mode {
		case model.AddressDHCP:
			device.addNonEmpty(family.dhcp+"-overrides", overrides.Node)
		case model.AddressStatic:
			addresses.Content = append(addresses.Content, text(family.Prefix.String()))
			if family.gateway.IsValid() {
				routes.Content = append(routes.Content, defaultRoute(family.everywhere, family.gateway, family.Prefix, metric))
			}
		}
	}
	switch {
	case nic.IPv6.Mode == model.AddressSLAAC, nic.IPv6.Mode == model.AddressDHCP:
		device.add("accept-ra", boolean(true))
	case nic.Gateway6.IsValid():
		device.add("accept-ra", boolean(false))
	}
	return device.addNonEmpty("addresses", addresses).addNonEmpty("routes", routes)
}

// defaultRoute spells out the prefix: "default" crashes every backend but netplan.
func defaultRoute(everywhere string, gateway netip.Addr, subnet netip.Prefix, metric int) *yaml.Node {
	route := newMapping().add("to", text(everywhere)).add("via", text(gateway.String()))
	if !subnet.Contains(gateway) && (gateway.Is4() || !gateway.IsLinkLocalUnicast()) {
		route.add("on-link", boolean(true))
	}
	if metric > 0 {
		route.add("metric", integer(metric))
	}
	return route.Node
}
