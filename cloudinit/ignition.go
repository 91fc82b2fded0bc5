package cloudinit

import (
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// afterburnVendorData says nothing. Afterburn fails unless vendor-data exists and is a YAML mapping.
const afterburnVendorData = "{}\n"

// isIgnition reports whether user-data is for Fedora CoreOS or Flatcar, where Afterburn reads the rest of the seed.
func isIgnition(userData string) bool {
	userData = strings.TrimLeft(userData, textutil.ByteOrderMark+" \t\r\n")
	if !strings.HasPrefix(userData, "{") {
		return false
	}
	var config struct{ Ignition *struct{} }
	return json.Unmarshal([]byte(userData), &config) == nil && config.Ignition != nil
}

// afterburnNetworkConfig is version 1, the only one that Afterburn reads.
func afterburnNetworkConfig(nics []guestNIC) *yaml.Node {
	// Afterburn gives the name servers to the first NIC that is listed.
	nics = slices.Clone(nics)
	slices.SortStableFunc(nics, func(a, b guestNIC) int { return a.metric - b.metric })
	entries := list()
	for _, nic := range nics {
		entry := newMapping().
			add("type", text("physical")).
			add("name", text(nic.name())).
			add("mac_address", text(strings.ToLower(nic.MAC))).
			addNonEmpty("subnets", subnets(nic))
		entries.Content = append(entries.Content, entry.Node)
	}
	if len(nics) > 0 && len(nics[0].dnsServers)+len(nics[0].searchDomains) > 0 {
		entry := newMapping().
			add("type", text("nameserver")).
			add("address", texts(nics[0].dnsServers)).
			addNonEmpty("search", texts(nics[0].searchDomains))
		entries.Content = append(entries.Content, entry.Node)
	}
	return newMapping().add("version", integer(1)).add("config", entries).Node
}

func subnets(nic guestNIC) *yaml.Node {
	all := list()
	for _, family := range nic.families() {
		subnet := newMapping()
		switch {
		case family.Mode == model.AddressNone:
			continue
		case family.Mode == model.AddressDHCP:
			subnet.add("type", text(family.dhcpKey))
		case family.Mode == model.AddressSLAAC:
			subnet.add("type", text("ipv6_slaac"))
		case family.Prefix.Addr().Is4():
			subnet.add("type", text("static")).add("address", text(family.Prefix.String()))
		default:
			subnet.add("type", text("static6")).add("address", text(family.Prefix.String()))
		}
		if family.gateway.IsValid() {
			subnet.add("gateway", text(family.gateway.String()))
		}
		all.Content = append(all.Content, subnet.Node)
	}
	return all
}
