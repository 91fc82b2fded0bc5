package diff

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
)

// InheritNetwork gives each NIC whose addressing nobody wrote the addressing and gateway that the VM has, so that a
// rebuilt VM stays where it was on the network. The spec must be the caller's own copy.
func InheritNetwork(spec *model.VM, g *inventory.Guest) {
	if NumberNICs(spec, g) != nil {
		return // Compare reports it
	}
	nics := map[int]*model.Network{}
	for number, nic := range spec.NICs() {
		nics[number] = nic
	}
	for _, a := range spec.Addressings() {
		address, gateway := ipconfigOf(g, a)
		gatewayKey, gatewayField := strings.TrimSuffix(a.Key, "ipv4")+"gateway4", &nics[a.NIC].Gateway4
		if !a.IPv4 {
			gatewayKey, gatewayField = strings.TrimSuffix(a.Key, "ipv6")+"gateway6", &nics[a.NIC].Gateway6
		}
		if spec.Written(a.Key) {
			continue
		}
		*a.Addressing = currentAddressing(g.Marker, a, address)
		if a.Mode == model.AddressStatic && !spec.Written(gatewayKey) {
			*gatewayField = currentGateway(g.Marker, model.Input{Key: gatewayKey, NIC: a.NIC}, a.Prefix, gateway)
		}
	}
}

func ipconfigOf(g *inventory.Guest, a model.NICAddressing) (address, gateway string) {
	ipconfig := proxmox.ParseProperties(g.Config["ipconfig"+strconv.Itoa(a.NIC)], "")
	if a.IPv4 {
		return ipconfig.Get("ip"), ipconfig.Get("gw")
	}
	return ipconfig.Get("ip6"), ipconfig.Get("gw6")
}

// CurrentNetwork returns the values of ipv4, ipv6, gateway4 and gateway6 that a NIC has. key is the NIC's in a spec.
func CurrentNetwork(g *inventory.Guest, number int, key string) map[string]string {
	values := map[string]string{}
	for _, family := range []string{"4", "6"} {
		a := model.NICAddressing{Addressing: &model.Addressing{}, NIC: number, IPv4: family == "4"}
		a.Key = key + ".ipv" + family
		address, gateway := ipconfigOf(g, a)
		addressing := currentAddressing(g.Marker, a, address)
		if addressing.Mode != model.AddressNone {
			values["ipv"+family] = addressing.String()
		}
		input := model.Input{Key: key + ".gateway" + family, NIC: number}
		if found := currentGateway(g.Marker, input, addressing.Prefix, gateway); found.IsValid() {
			values["gateway"+family] = found.String()
		}
	}
	return values
}

// currentAddressing goes by the VM's ipconfig, and then by its marker. Where neither tells, the spec's default stays.
func currentAddressing(mark *marker.Marker, a model.NICAddressing, ipconfig string) model.Addressing {
	if prefix, err := netip.ParsePrefix(ipconfig); err == nil {
		return model.Addressing{Mode: model.AddressStatic, Prefix: prefix}
	}
	if prefix, found := mark.AddressOf(a.NIC, a.IPv4); found {
		return model.Addressing{Mode: model.AddressStatic, Prefix: prefix}
	}
	for _, mode := range []model.AddressMode{model.AddressDHCP, model.AddressSLAAC} {
		if ipconfig == string(mode) || matchesDigest(mark, model.Input{Key: a.Key, NIC: a.NIC, Text: string(mode)}) {
			return model.Addressing{Mode: mode}
		}
	}
	if mark.Made == marker.Adopted {
		return *a.Addressing
	}
	return model.Addressing{}
}

// maxGatewayGuesses is the size of a /20. A marker has only a digest of a gateway, which nearly always lies at the
// start or the end of its network.
const maxGatewayGuesses = 4096

func currentGateway(mark *marker.Marker, input model.Input, network netip.Prefix, ipconfig string) netip.Addr {
	if gateway, err := netip.ParseAddr(ipconfig); err == nil || mark.FirstBoot[markerKey(input)] == "" {
		return gateway
	}
	candidates := []netip.Addr{netip.MustParseAddr("fe80::1")}
	next := network.Masked().Addr()
	for len(candidates) < maxGatewayGuesses && network.Contains(next) {
		candidates = append(candidates, next)
		next = next.Next()
	}
	for _, candidate := range candidates {
		input.Text = candidate.String()
		if matchesDigest(mark, input) {
			return candidate
		}
	}
	return netip.Addr{}
}

// followsImage lists the inputs whose defaults come from the image, and so change with it.
var followsImage = []string{"cloud_init.profile", "cloud_init.shell", "cloud_init.groups"}

// LostInputs lists the keys that the VM's first boot had and that a complete spec, made without the VM's file, has
// not got right. A key that given reports as set by the user is as it is meant to be.
func LostInputs(spec *model.VM, mark *marker.Marker, given func(key string) bool) (keys []string) {
	imageChanges := sourceName(spec) != mark.Source
	unmatched := maps.Clone(mark.FirstBoot)
	for _, input := range spec.Inputs() {
		_, recorded := unmatched[markerKey(input)]
		delete(unmatched, markerKey(input))
		switch {
		case !recorded || given(input.Key) || steersRun(input) || describesSource(input) && imageChanges:
		case input.Key == model.SSHKeysKey && input.Text != "": // each operator brings their own
		case input.Key == "cloud_init.dns_servers" && !mark.IsFormat1() && mark.DNS.Servers == "": // they were the node's
		case isOwnAddress(mark, input): // an adopted VM's digest may be that of a range
		case input.Key == "clone.storage": // the disk shows where it lies
		case input.Key == "hostname" && matchesDigest(mark, model.Input{Key: input.Key, Text: mark.FormerName}):
		case imageChanges && slices.Contains(followsImage, input.Key):
		case !matchesDigest(mark, input):
			keys = append(keys, input.Key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unmatched)) {
		if strings.HasPrefix(key, "vars.") && !given("vars") {
			keys = append(keys, key)
		}
	}
	return keys
}

func isOwnAddress(mark *marker.Marker, input model.Input) bool {
	return IsNetworkKey(input.Key) && slices.ContainsFunc(mark.Addresses, func(address marker.Address) bool {
		return address.NIC == input.NIC && address.Prefix.String() == input.Text
	})
}

// RecoverChoices returns, by key, the first-boot values that have so few choices that trying each against the
// marker's digests tells which one it was.
func RecoverChoices(mark *marker.Marker) map[string]string {
	values := map[string]string{}
	try := func(key, inputText, value string) {
		input := model.Input{Key: key, Text: inputText}
		if mark.FirstBoot[markerKey(input)] != "" && matchesDigest(mark, input) {
			values[key] = value
		}
	}
	if mark.Baked {
		values["bake.enabled"] = "true"
	}
	for _, field := range model.Fields() {
		if field.OnChange != model.NeedsRebuild || field.Key == "cloud_init.lock_password" {
			continue
		}
		if field.Type == model.TypeBool {
			try(field.Key, "on", "true")
			try(field.Key, "false", "false")
		}
		if field.Key == "cloud_init.mode" {
			for _, choice := range field.Choices {
				try(field.Key, choice, choice)
			}
		}
	}
	return values
}

// HadOtherSSHKeys reports whether the VM's first boot had other SSH keys than the spec has.
func HadOtherSSHKeys(spec *model.VM, mark *marker.Marker) bool {
	return slices.ContainsFunc(spec.Inputs(), func(input model.Input) bool {
		return input.Key == model.SSHKeysKey && HasInput(mark, input) && !matchesDigest(mark, input)
	})
}

// HasInput reports whether the VM's first boot had a value for an input.
func HasInput(mark *marker.Marker, input model.Input) bool {
	return mark.FirstBoot[markerKey(input)] != ""
}
