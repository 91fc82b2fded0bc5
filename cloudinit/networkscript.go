package cloudinit

import (
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
)

// runsOurScript reports whether the seed has room for a script of ours. In mode custom that is whichever of user-data
// and vendor-data the user left out.
func runsOurScript(vm *model.VM) bool {
	settings := &vm.CloudInit
	hasRoom := settings.UserData == "" || settings.VendorData == ""
	return settings.Mode != model.ModeCustom || hasRoom && !isIgnition(settings.UserData)
}

// networkScript makes, early in the first boot, the settings that cloud-init drops when it translates network-config
// for a guest without netplan. It is empty where there are none.
func networkScript(vm *model.VM) string {
	if vm.CloudInit.NetworkData != "" {
		return ""
	}
	switch profileOf(vm).Network {
	case catalogue.Netplan:
		return ""
	case catalogue.Networkd:
		return networkdScript(guestNICs(vm))
	default:
		return networkManagerScript(guestNICs(vm))
	}
}

// networkManagerScript does nothing in a guest where NetworkManager is not running.
func networkManagerScript(nics []guestNIC) string {
	var cases strings.Builder
	for _, nic := range nics {
		if properties := networkManagerProperties(nic); len(properties) > 0 {
			fmt.Fprintf(&cases, "  %s) nmcli connection modify \"$uuid\" %s ;;\n",
				strings.ToUpper(nic.MAC), strings.Join(properties, " "))
		}
	}
	if cases.Len() == 0 {
		return ""
	}
	return `for uuid in $(nmcli -g UUID connection show 2>/dev/null); do
  case $(nmcli -e no -g 802-3-ethernet.mac-address connection show "$uuid") in
` + cases.String() + `  *) continue ;;
  esac
  nmcli --wait 30 connection up "$uuid" || true
done
`
}

func networkManagerProperties(nic guestNIC) (properties []string) {
	// A family that cloud-init says nothing of is automatic.
	searchIn := "ipv4"
	if nic.IPv4.Mode == model.AddressNone {
		properties = append(properties, "ipv4.method disabled")
		searchIn = "ipv6"
	}
	switch {
	case nic.noSLAAC:
		properties = append(properties, "ipv6.method disabled")
	case nic.IPv6.Mode == model.AddressSLAAC:
		properties = append(properties, "ipv6.method auto")
	}
	for _, family := range nic.families() {
		if family.Mode == model.AddressDHCP && nic.ignoreDHCPDNS {
			properties = append(properties, family.name+".ignore-auto-dns yes")
		}
		if family.Mode == model.AddressDHCP && nic.metric > 0 {
			properties = append(properties, fmt.Sprintf("%s.route-metric %d", family.name, nic.metric))
		}
	}
	if nic.hasOnlySearchDomains() && nic.isUsable() {
		properties = append(properties, searchIn+".dns-search "+textutil.ShellWord(strings.Join(nic.searchDomains, ",")))
	}
	return properties
}

// networkdScript adds to the files that cloud-init has written. It restarts networkd, since networkctl needs D-Bus,
// which starts later.
func networkdScript(nics []guestNIC) string {
	var script strings.Builder
	for _, nic := range nics {
		var lines []string
		if nic.IPv4.Mode == model.AddressDHCP {
			lines = append(lines, "'[DHCPv4]'", "ClientIdentifier=mac")
		}
		if nic.hasOnlySearchDomains() {
			lines = append(lines, "'[Network]'", textutil.ShellWord("Domains="+strings.Join(nic.searchDomains, " ")))
		}
		if len(lines) > 0 {
			folder := "/etc/systemd/network/10-cloud-init-" + nic.name() + ".network.d"
			fmt.Fprintf(&script, "mkdir -p %[1]s\nprintf '%%s\\n' %[2]s >%[1]s/pvefleet.conf\n",
				folder, strings.Join(lines, " "))
		}
	}
	if script.Len() == 0 {
		return ""
	}
	return "umask 022\n" + script.String() + "systemctl try-restart systemd-networkd\n"
}

// oncePerInstance wraps a script for bootcmd, which runs on every boot and would undo the user's later changes.
func oncePerInstance(script string) string {
	const mark = "/var/lib/cloud/instance/pvefleet-network-set"
	return fmt.Sprintf("if [ ! -e %[1]s ]; then\n%[2]s: >%[1]s\nfi", mark, script)
}
