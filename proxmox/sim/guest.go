package sim

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

// settings is a VM's config, or part of one.
type settings map[string]string

type guest struct {
	vmid       int
	node       *node
	container  bool
	config     settings
	pending    settings        // changes that wait for the next start; "" is a deletion
	forced     map[string]bool // the pending deletions that also free their disk
	generated  settings        // the config that its cloud-init drive was last made from
	snapshots  []*snapshot
	reported   *guestReport
	made       time.Time
	haState    string // "" without a high-availability entry
	haSettings settings

	started    time.Time // zero while it is stopped
	paused     bool
	heldCPUs   int // what it took from its node when it started
	heldMemory int64
	lease      int         // its DHCP address, once it has asked for one
	serial     *serialPort // nil while it is stopped

	seedImage *image // of its latest first boot
	seed      *seed  // nil until it has been started
	firstBoot bool   // its latest start was the first with that seed
	instances int    // first boots so far
}

func (h *Host) addGuest(n *node, vmid int, config settings) *guest {
	g := &guest{vmid: vmid, node: n, config: config, pending: settings{}, forced: map[string]bool{}, made: time.Now()}
	h.guests[vmid] = g
	return g
}

func (h *Host) removeGuest(g *guest) {
	g.powerOff()
	delete(h.guests, g.vmid)
	delete(h.directory.PoolOf, g.vmid)
	delete(h.firewallRules, g.vmid)
	delete(h.firewallOptions, g.vmid)
	h.purgeHA(g)
}

// guest returns the VM in the path. A VM on another node counts as missing.
func (c *call) guest() (*guest, error) {
	if g := c.host.guests[c.vmid()]; g != nil && g.node == c.node && !g.container {
		return g, nil
	}
	return nil, refuse("Configuration file 'nodes/%s/qemu-server/%d.conf' does not exist", c.node.name, c.vmid())
}

// knownGuest is like guest, but has the error text of the calls that first ask whether the VM runs.
func (c *call) knownGuest() (*guest, error) {
	g, err := c.guest()
	if err != nil {
		return nil, refuse("unable to find configuration file for VM %d on node '%s'", c.vmid(), c.node.name)
	}
	return g, nil
}

func withGuest(handle func(*call, *guest) (any, error)) handler {
	return func(c *call) (any, error) {
		g, err := c.guest()
		if err != nil {
			return nil, err
		}
		return handle(c, g)
	}
}

func (c *call) checkUnlocked(g *guest) error {
	if lock := g.config["lock"]; lock != "" && !c.flag("skiplock") {
		return refuse("VM is locked (%s)", lock)
	}
	return nil
}

func (g *guest) checkUnprotected(action string) error {
	if g.config["protection"] == "1" {
		return refuse("%s - protection mode enabled", action)
	}
	return nil
}

func (g *guest) running() bool    { return !g.started.IsZero() }
func (g *guest) isTemplate() bool { return g.config["template"] == "1" }
func (g *guest) hasAgent() bool   { return param.Agent.Parse(g.config["agent"])["enabled"] == "1" }

func (g *guest) state() string {
	if g.running() {
		return "running"
	}
	return "stopped"
}

func (g *guest) cpus() int {
	return numberOr(cmp.Or(g.config["cores"], "1"), 1) * numberOr(cmp.Or(g.config["sockets"], "1"), 1)
}

func (s settings) memory() int64 {
	return int64(numberOr(strings.TrimPrefix(cmp.Or(s["memory"], "512"), "current="), 512)) * mib
}

func (g *guest) powerOn(at time.Time) {
	g.powerOff()
	g.started = at
	g.serial = newSerialPort()
	g.heldCPUs = g.cpus()
	g.heldMemory = g.config.memory()
	g.node.guestCPUs += g.heldCPUs
	g.node.guestMemory += g.heldMemory
}

func (g *guest) powerOff() {
	g.node.guestCPUs -= g.heldCPUs
	g.node.guestMemory -= g.heldMemory
	if g.serial != nil {
		close(g.serial.closed)
		g.serial = nil
	}
	g.started = time.Time{}
	g.paused = false
	g.heldCPUs = 0
	g.heldMemory = 0
}

func (s settings) keys() []string { return slices.Sorted(maps.Keys(s)) }

// keysOf returns the numbered keys of a family, in order.
func (s settings) keysOf(family string) []string {
	var keys []string
	for index := range param.Slots[family] {
		if key := family + strconv.Itoa(index); s[key] != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s settings) bootOrder() []string { return param.List(param.Boot.Parse(s["boot"])["order"]) }

func (s settings) setBootOrder(devices []string) {
	s["boot"] = " "
	if len(devices) > 0 {
		s["boot"] = "order=" + strings.Join(devices, ";")
	}
}

func digestOf(sections ...settings) string {
	sum := sha1.New()
	for _, section := range sections {
		for _, key := range section.keys() {
			_, _ = sum.Write([]byte(key + ": " + section[key] + "\n"))
		}
		_, _ = sum.Write([]byte{0})
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func (g *guest) digest() string { return digestOf(g.config, g.pending) }

// configWithPending is the config with its pending changes applied.
func (g *guest) configWithPending() settings {
	config := maps.Clone(g.config)
	for key, value := range g.pending {
		config[key] = value
		if value == "" {
			delete(config, key)
		}
	}
	return config
}

// formatNIC gives a NIC a MAC address unless it has one.
func (h *Host) formatNIC(nic param.Properties) string {
	mac := nic["macaddr"]
	if mac == "" {
		mac = fmt.Sprintf("BC:24:11:%02X:%02X:%02X", h.random.IntN(256), h.random.IntN(256), h.random.IntN(256))
	}
	return nic.Print(nic["model"]+"="+mac, "model", "macaddr")
}

func uniqueTags(tags string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(param.List(strings.ToLower(tags))))), ";")
}
