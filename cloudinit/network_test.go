package cloudinit

import (
	"fmt"
	"net/netip"
	"testing"

	"pvefleet/model"
)

func TestNetworkConfig(t *testing.T) {
	dhcp, address := model.Addressing{Mode: model.AddressDHCP}, netip.MustParseAddr
	document := rendered(t, testGuest(func(vm *model.VM) {
		vm.CloudInit.DNSServers, vm.CloudInit.DNSDomain = []string{"192.0.2.53", "2001:db8::53"}, "lab.example"
		vm.Network.IPv4, vm.Network.Gateway4 = static("192.0.2.10/24"), address("192.0.2.1")
		vm.Network.IPv6, vm.Network.Gateway6 = static("2001:db8::10/64"), address("fe80::1")
		vm.ExtraNetworks = []model.Network{
			{Enabled: true, MAC: "BC:24:11:00:00:0A", IPv4: dhcp, IPv6: dhcp, MTU: 9000},
			{MAC: "BC:24:11:00:00:0B", IPv4: dhcp},
			{Enabled: true, MAC: "BC:24:11:00:00:0C", IPv4: static("198.51.100.7/32"), Gateway4: address("203.0.113.1"),
				IPv6: model.Addressing{Mode: model.AddressSLAAC}, MTU: 1},
			{Enabled: true, MAC: "BC:24:11:00:00:0D"},
		}
	}))[networkFile]
	contains(t, document, `macaddress: "52:54:00:12:34:56"`) // bare, YAML 1.1 reads a number
	equal(t, "network-config", decode[any](t, document), decode[any](t, `
version: 2
ethernets:
  eth0:
    {match: {macaddress: "52:54:00:12:34:56"}, dhcp4: false, dhcp6: false, accept-ra: false,
     addresses: [192.0.2.10/24, "2001:db8::10/64"], routes: [{to: 0.0.0.0/0, via: 192.0.2.1}, {to: "::/0", via: "fe80::1"}],
     nameservers: {addresses: [192.0.2.53, "2001:db8::53"], search: [lab.example]}}
  eth1:
    {match: {macaddress: "bc:24:11:00:00:0a"}, mtu: 9000, dhcp4: true, dhcp6: true, accept-ra: true, dhcp-identifier: mac,
     dhcp4-overrides: {use-dns: false, route-metric: 2001}, dhcp6-overrides: {use-dns: false, route-metric: 2001}}
  eth3:
    {match: {macaddress: "bc:24:11:00:00:0c"}, dhcp4: false, dhcp6: false, accept-ra: true,
     addresses: [198.51.100.7/32], routes: [{to: 0.0.0.0/0, via: 203.0.113.1, on-link: true, metric: 2003}]}
  eth4: {match: {macaddress: "bc:24:11:00:00:0d"}, optional: true, dhcp4: false, dhcp6: false, accept-ra: false}`))
}

func TestDNSGoesToTheFirstNICThatWorks(t *testing.T) {
	document := rendered(t, testGuest(func(vm *model.VM) {
		vm.CloudInit.DNSServers = []string{"192.0.2.53"}
		vm.Network.Disconnected = true
		vm.ExtraNetworks = []model.Network{{Enabled: true, MAC: "BC:24:11:00:00:0A", IPv4: static("192.0.2.10/24")}}
	}))[networkFile]
	type device struct {
		Optional    bool
		Nameservers struct{ Addresses []string }
	}
	nics := decode[struct{ Ethernets map[string]device }](t, document).Ethernets
	equal(t, "eth0", nics["eth0"], device{Optional: true})
	equal(t, "eth1", nics["eth1"].Nameservers.Addresses, []string{"192.0.2.53"})
}

func TestUnfinishedGuestIsRefused(t *testing.T) {
	for want, guest := range map[string]Guest{
		"no MAC":         testGuest(func(vm *model.VM) { vm.Network.MAC = "" }),
		"range":          testGuest(func(vm *model.VM) { vm.Network.IPv4.Mode = model.AddressRange }),
		"no instance id": {VM: testGuest(nil).VM},
	} {
		_, err := Render(guest)
		contains(t, fmt.Sprint(err), want)
	}
}
