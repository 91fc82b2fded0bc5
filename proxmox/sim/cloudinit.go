package sim

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"pvefleet/proxmox/sim/param"
)

const cloudInitSettings = "cicustom cipassword citype ciupgrade ciuser ipconfig nameserver searchdomain sshkeys"

func cloudInitRoutes() []*route {
	return []*route{
		newRoute("GET "+atVM+"/cloudinit", withGuest(func(_ *call, g *guest) (any, error) {
			return pendingRows(g.generated.cloudInit(), g.config.cloudInit()), nil
		})).requires(onVM, "VM.Audit"),
		newRoute("PUT "+atVM+"/cloudinit", withGuest(func(c *call, g *guest) (any, error) {
			g.generated = maps.Clone(g.config)
			return nil, c.checkUnlocked(g)
		})).requires(onVM, "VM.Config.Cloudinit"),
		newRoute("GET "+atVM+"/cloudinit/dump", withGuest((*call).dumpCloudInit)).requires(onVM, "VM.Audit").
			withParams(param.Rules{"type": param.OneOf("user network meta").Mandatory()}),
	}
}

// cloudInit is the part of a config that Proxmox lists as the drive's.
func (s settings) cloudInit() settings {
	part := maps.Clone(s)
	maps.DeleteFunc(part, func(key, _ string) bool {
		return key == "ciupgrade" || !slices.Contains(strings.Fields(cloudInitSettings), key)
	})
	return part
}

func (c *call) dumpCloudInit(g *guest) (any, error) {
	config := maps.Clone(g.config)
	if config["cipassword"] != "" && !c.can(vmPath(g.vmid), "VM.Config.Cloudinit") {
		config["cipassword"] = maskedPassword
	}
	user := config.userData(g.vmid)
	network := config.networkData()
	switch c.params["type"] {
	case "user":
		return user, nil
	case "network":
		return network, nil
	}
	return fmt.Sprintf("instance-id: %x\n", sha1.Sum([]byte(user+network))), nil
}

// document collects lines, leaving out those whose value is empty.
type document struct{ strings.Builder }

func (d *document) add(format, value string) {
	if value != "" {
		fmt.Fprintf(d, format+"\n", value)
	}
}

func (s settings) userData(vmid int) string {
	name := cmp.Or(s["name"], fmt.Sprint("VM", vmid))
	hostname, _, qualified := strings.Cut(name, ".")
	if !qualified && s["searchdomain"] != "" {
		name += "." + s["searchdomain"]
	}
	var text document
	text.add("#cloud-config\nhostname: %s\nmanage_etc_hosts: true", hostname)
	text.add("fqdn: %s", name)
	text.add("user: %s", s["ciuser"])
	text.add("password: %s", s["cipassword"])
	keys, _ := url.PathUnescape(s["sshkeys"])
	text.add("ssh_authorized_keys:\n  - %s", strings.ReplaceAll(strings.TrimSpace(keys), "\n", "\n  - "))
	text.WriteString("chpasswd:\n  expire: False\nusers:\n  - default\n")
	if s["ciupgrade"] != "0" {
		text.WriteString("package_upgrade: true\n")
	}
	return text.String()
}

func (s settings) networkData() string {
	var text document
	text.WriteString("version: 1\nconfig:\n")
	for _, key := range s.keysOf("net") {
		index := strings.TrimPrefix(key, "net")
		if s["ipconfig"+index] == "" {
			continue
		}
		text.add("    - type: physical\n      name: eth%s", index)
		text.add("      mac_address: '%s'\n      subnets:", strings.ToLower(param.NIC.Parse(s[key])["macaddr"]))
		ip := param.IPConfig.Parse(s["ipconfig"+index])
		if address, subnet, err := net.ParseCIDR(ip["ip"]); err == nil {
			text.add("      - type: static\n        address: '%s'", address.String())
			text.add("        netmask: '%s'", net.IP(subnet.Mask).String())
			text.add("        gateway: '%s'", ip["gw"])
		} else if ip["ip"] == "dhcp" {
			text.add("      - type: %s", "dhcp4")
		}
		switch {
		case strings.Contains(ip["ip6"], "/"):
			text.add("      - type: static6\n        address: '%s'", ip["ip6"])
			text.add("        gateway: '%s'", ip["gw6"])
		case ip["ip6"] == "dhcp":
			text.add("      - type: %s", "dhcp6")
		case ip["ip6"] == "auto":
			text.add("      - type: %s", "ipv6_slaac")
		}
	}
	quoted := func(list string) string { return strings.Join(param.List(list), "'\n      - '") }
	text.add("    - type: nameserver\n      address:\n      - '%s'", quoted(cmp.Or(s["nameserver"], nameServer)))
	text.add("      search:\n      - '%s'", quoted(cmp.Or(s["searchdomain"], searchDomain)))
	return text.String()
}
