package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

const (
	searchDomain = "lab.example"
	gateway      = "198.51.100.1"
	nameServer   = "198.51.100.2"
	repositoryID = "5f1c0de07e57ab1e"
	kernel       = "6.14.8-2-pve"
	rootDisk     = 94 * gib
)

type node struct {
	name    string
	address netip.Addr
	offline bool
	cpus    int
	memory  int64
	booted  time.Time
	phase   float64 // makes its load differ from that of the other nodes

	guestCPUs   int // of its running guests
	guestMemory int64
	workers     chan struct{}
	history     []*task // oldest first
	lastPID     int
}

// Bridge is something that a NIC can attach to, on every node.
type Bridge struct {
	Name, Comment string
	Zone          string // set for an SDN vnet
	VLANAware     bool
	MTU           int
}

func (b Bridge) aclPath() string {
	return "/sdn/zones/" + cmp.Or(b.Zone, "localnetwork") + "/" + b.Name
}

// bridge also describes one that does not exist, since privileges are checked on it all the same.
func (h *Host) bridge(name string) (bridge Bridge, exists bool) {
	for _, bridge := range h.bridges {
		if bridge.Name == name {
			return bridge, true
		}
	}
	return Bridge{Name: name}, false
}

// node finds a node by name; no name is the node that answers.
func (h *Host) node(name string) *node {
	if name == "" || name == "localhost" {
		return h.nodes[0]
	}
	for _, n := range h.nodes {
		if n.name == name {
			return n
		}
	}
	return nil
}

func (h *Host) quorate() bool {
	online := 0
	for _, n := range h.nodes {
		online += boolToInt(!n.offline)
	}
	return 2*online > len(h.nodes)
}

// wave gives a made-up load between 0 and 1 that changes slowly.
func wave(at time.Time, phase float64) float64 {
	seconds := float64(at.UnixMilli()) / 1000
	return 0.5 + 0.3*math.Sin(seconds/310+phase) + 0.2*math.Sin(seconds/13+3*phase)
}

func (n *node) load() float64 {
	busy := float64(n.guestCPUs) / float64(n.cpus)
	return min(0.01+busy/(busy+1.5)*(0.4+0.6*wave(time.Now(), n.phase))+0.02*wave(time.Now(), -n.phase), 1)
}

func (n *node) memoryUsed() int64 { return min(n.memory/32+n.guestMemory*3/4, n.memory*97/100) }

func (n *node) uptime() int64 { return int64(time.Since(n.booted).Seconds()) }

func nodeRoutes() []*route {
	return []*route{
		newRoute("GET /version", (*call).readVersion),
		newRoute("GET "+atNode+"/version", (*call).readVersion),
		newRoute("GET /nodes", (*call).listNodes),
		newRoute("GET "+atNode+"/status", (*call).readNodeStatus).requires(atNode, "Sys.Audit"),
		newRoute("GET "+atNode+"/dns", func(*call) (any, error) {
			return object{"search": searchDomain, "dns1": nameServer}, nil
		}).requires(atNode, "Sys.Audit"),
		newRoute("GET "+atNode+"/network", (*call).listInterfaces).withParams(param.Rules{"type": param.OneOf(
			"bridge bond eth alias vlan fabric OVSBridge OVSBond OVSPort OVSIntPort vnet " +
				"any_bridge any_local_bridge include_sdn")}),
		newRoute("GET "+atNode+"/certificates/info", (*call).listCertificates),
		newRoute("GET "+atNode+"/capabilities/qemu/cpu", listCPUModels).
			withParams(param.Rules{"arch": param.OneOf("x86_64 aarch64")}),
	}
}

func (c *call) readVersion() (any, error) {
	v := c.host.version
	return object{"version": v.String(), "release": fmt.Sprintf("%d.%d", v.major, v.minor), "repoid": repositoryID}, nil
}

// describeNode has figures only for a caller who may see them.
func (c *call) describeNode(n *node) object {
	row := object{"id": "node/" + n.name, "node": n.name, "type": "node", "status": "online", "level": ""}
	if n.offline {
		row["status"] = "offline"
	} else if c.can("/nodes/"+n.name, "Sys.Audit") {
		maps.Copy(row, object{
			"cpu":     n.load(),
			"maxcpu":  n.cpus,
			"mem":     n.memoryUsed(),
			"maxmem":  n.memory,
			"disk":    rootDisk / 12,
			"maxdisk": rootDisk,
			"uptime":  n.uptime(),
		})
	}
	return row
}

func (c *call) listNodes() (any, error) {
	var rows []object
	for _, n := range c.host.nodes {
		rows = append(rows, c.describeNode(n).with("ssl_fingerprint", fingerprint(c.host.server.certificate.Load())))
	}
	return rows, nil
}

func (c *call) readNodeStatus() (any, error) {
	n := c.node
	used := n.memoryUsed()
	average := fmt.Sprintf("%.2f", n.load()*float64(n.cpus))
	return object{
		"cpu":     n.load(),
		"idle":    0,
		"wait":    0,
		"uptime":  n.uptime(),
		"loadavg": []string{average, average, average},
		"memory":  object{"total": n.memory, "used": used, "free": n.memory - used, "available": n.memory - used},
		"rootfs": object{
			"total": rootDisk,
			"used":  rootDisk / 12,
			"free":  rootDisk - rootDisk/12,
			"avail": rootDisk - rootDisk/8,
		},
		"swap":      object{"total": 0, "used": 0, "free": 0},
		"ksm":       object{"shared": 0},
		"boot-info": object{"mode": "efi"},
		"cpuinfo": object{
			"cpus":    n.cpus,
			"cores":   max(n.cpus/2, 1),
			"sockets": 1,
			"user_hz": 100,
			"mhz":     "3000.000",
			"hvm":     "1",
			"vendor":  "AuthenticAMD",
			"family":  "25",
			"model":   "AMD EPYC Processor",
			"flags": "fpu cx8 cmov mmx fxsr sse sse2 syscall lm pni ssse3 fma cx16 sse4_1 sse4_2 " +
				"movbe popcnt aes xsave avx f16c lahf_lm svm abm bmi1 avx2 bmi2",
		},
		"pveversion": fmt.Sprintf("pve-manager/%s/%s", c.host.version, repositoryID),
		"kversion":   "Linux " + kernel,
		"current-kernel": object{
			"sysname": "Linux",
			"release": kernel,
			"machine": "x86_64",
			"version": "#1 SMP PREEMPT_DYNAMIC",
		},
	}, nil
}

func (c *call) listInterfaces() (any, error) {
	rows := []object{}
	kind := c.params["type"]
	for index, bridge := range c.host.bridges {
		port := "nic" + strconv.Itoa(index)
		if bridge.Zone == "" && (kind == "" || kind == "eth") {
			rows = append(rows, describeInterface(port, "eth", 2*index))
		}
		if !c.can(bridge.aclPath(), "SDN.Audit", "SDN.Use") {
			continue
		}
		if bridge.Zone != "" && slices.Contains([]string{"any_bridge", "vnet", "include_sdn"}, kind) {
			row := object{
				"iface":     bridge.Name,
				"type":      "vnet",
				"active":    "1",
				"ipam":      0,
				"vlanaware": boolToInt(bridge.VLANAware),
			}
			rows = append(rows, row.with("comments", bridge.Comment))
		}
		wantsBridges := slices.Contains([]string{"", "bridge", "any_bridge", "any_local_bridge", "include_sdn"}, kind)
		if bridge.Zone == "" && wantsBridges {
			rows = append(rows, c.node.describeBridge(bridge, index, port))
		}
	}
	return rows, nil
}

func describeInterface(name, kind string, order int) object {
	return object{
		"iface":    name,
		"type":     kind,
		"active":   1,
		"priority": 3 + order,
		"method":   "manual",
		"method6":  "manual",
		"families": []string{"inet"},
	}
}

func (n *node) describeBridge(bridge Bridge, index int, port string) object {
	row := describeInterface(bridge.Name, "bridge", 2*index+1)
	maps.Copy(row, object{"autostart": 1, "bridge_ports": port, "bridge_stp": "off", "bridge_fd": "0"})
	if index == 0 {
		maps.Copy(row, object{
			"method":  "static",
			"address": n.address,
			"netmask": "24",
			"cidr":    netip.PrefixFrom(n.address, 24),
			"gateway": gateway,
		})
	}
	if bridge.VLANAware {
		row["bridge_vlan_aware"] = 1
		row["bridge_vids"] = "2-4094"
	}
	if bridge.MTU != 0 {
		row["mtu"] = strconv.Itoa(bridge.MTU)
	}
	if bridge.Comment != "" {
		row["comments"] = bridge.Comment + "\n"
	}
	return row
}

func listCPUModels(*call) (any, error) {
	var rows []object
	for vendor, names := range param.CPUModels {
		for _, name := range names {
			row := object{"name": name, "vendor": vendor, "custom": 0}
			if strings.HasPrefix(name, "x86-64-") {
				row["abstract"] = 1
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
