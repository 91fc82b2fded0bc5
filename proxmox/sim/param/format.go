package param

import (
	"net/netip"
	"slices"
	"strings"
)

// textFormat is a named format; "%s" in its complaint stands for the value.
type textFormat struct {
	accepts   func(string) bool
	complaint string
}

const (
	dnsLabel  = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	storageID = `[a-zA-Z][a-zA-Z0-9_.-]*[a-zA-Z0-9]`
	volumeID  = storageID + `:.+`
	userID    = `[^\s:/]+@[A-Za-z][A-Za-z0-9._-]+`
	simpleID  = `[A-Za-z0-9._-]+`
	idRanges  = `\d+(-\d+)?(;\d+(-\d+)?)*`
)

var isDNSName = matcher(`(` + dnsLabel + `\.)*` + dnsLabel)

var textFormats = map[string]textFormat{
	"dns-name": {isDNSName, "value does not look like a valid DNS name"},
	"address": {
		func(s string) bool { return isAddress(4)(s) || isAddress(6)(s) || isDNSName(s) },
		"value does not look like a valid address: %s",
	},
	"ipv4": {isAddress(4), "value does not look like a valid IPv4 address"},
	"ipv6": {isAddress(6), "value does not look like a valid IPv6 address"},
	"mac-addr": {
		matcher(`(?i)[0-9a-f][02468ace](:[0-9a-f]{2}){5}`),
		"value does not look like a valid unicast MAC address",
	},
	"disk-size":  {matcher(`\d+(\.\d+)?([KMGT](iB)?)?`), "value does not look like a valid disk size: %s"},
	"urlencoded": {matcher(`[-%a-zA-Z0-9_.!~*'()]*`), "invalid urlencoded string: %s"},

	"pve-ipv4-config": {isNetwork(4, "dhcp", "manual"), "value does not look like a valid ipv4 network configuration"},
	"pve-ipv6-config": {
		isNetwork(6, "dhcp", "manual", "auto"),
		"value does not look like a valid ipv6 network configuration",
	},
	"pve-vmid":      {matcher(`[1-9][0-9]{2,8}`), "value does not look like a valid VM ID"},
	"pve-node":      {matcher(dnsLabel), "value does not look like a valid node name"},
	"pve-tag":       {matcher(`(?i)[a-z0-9_][a-z0-9_+.-]*`), "invalid characters in tag"},
	"pve-configid":  {matcher(`(?i)[a-z][a-z0-9_-]+`), "invalid configuration ID '%s'"},
	"pve-bridge-id": {matcher(`[-_.\w]+`), "invalid bridge id '%s'"},
	"pve-poolid":    {matcher(simpleID + `(/` + simpleID + `){0,2}`), "pool name '%s' contains invalid characters"},
	"pve-roleid":    {matcher(simpleID), "role name '%s' contains invalid characters"},
	"pve-userid":    {matcher(userID), "value '%s' does not look like a valid user name"},
	"pve-tokenid":   {matcher(userID + `![A-Za-z][A-Za-z0-9._-]+`), "value '%s' does not look like a valid token ID"},
	"pve-cpuset":    {matcher(`\d+(-\d+)?(,\d+(-\d+)?)*`), "invalid range: %s"},

	"pve-storage-id":      {matcher(storageID), "storage ID '%s' contains illegal characters"},
	"pve-storage-path":    {matcher(`/[-/a-zA-Z0-9_.@]*`), "value does not look like a valid absolute path"},
	"pve-storage-content": {matcher(`images|rootdir|vztmpl|iso|backup|snippets|import|none`), "invalid content type '%s'"},
	"pve-volume-id":       {matcher(volumeID), "unable to parse volume ID '%s'"},

	"pve-volume-id-or-absolute-path": {matcher(`/.*|` + volumeID), "unable to parse volume ID '%s'"},
	"pve-volume-id-or-qm-path":       {matcher(`none|cdrom|/.*|` + volumeID), "unable to parse volume ID '%s'"},

	"pve-startup-order": {matcher(`((order=|up=|down=)?\d+(,|$))+`), "unable to parse startup options"},
	"pve-hotplug-features": {
		matcher(`[01]|((network|disk|cpu|memory|usb|cloudinit)([,; ]+|$))*`),
		"invalid hotplug feature '%s'",
	},
	"pve-qm-bootdev": {matcher(`(ide|sata|scsi|virtio|net|usb|hostpci)\d+`), "invalid boot device '%s'"},
}

func isAddress(family int) func(string) bool {
	return func(text string) bool {
		address, err := netip.ParseAddr(text)
		return err == nil && address.Zone() == "" && address.Is4() == (family == 4)
	}
}

func isNetwork(family int, words ...string) func(string) bool {
	return func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Addr().Is4() == (family == 4) || slices.Contains(words, text)
	}
}

// checkFormat lets a format that it does not know pass.
func (r Rule) checkFormat(path, value string) string {
	if r.Properties != nil {
		return r.Properties.checkProperties(path, value)
	}
	if rules, found := propertyFormats[r.Format]; found {
		if problem := rules.checkProperties(path, value); problem != "" || r.Format != cpuFormat {
			return problem
		}
		return checkCPUType(rules.Parse(value)["cputype"])
	}
	name, isList := strings.CutSuffix(r.Format, "-list")
	format, known := textFormats[name]
	if !known {
		return ""
	}
	items := []string{value}
	if isList {
		items = List(value)
	}
	for _, item := range items {
		if !format.accepts(item) {
			return strings.Replace(format.complaint, "%s", item, 1)
		}
	}
	return ""
}
