package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// alwaysLive names the settings, without their numbers, that a running VM takes at once.
var alwaysLive = strings.Fields(cloudInitSettings + ` description hookscript lock migrate_downtime migrate_speed name onboot
	protection shares startup tags vmstatestorage cpulimit cpuunits unused`)

// applyPending carries out every pending change that the VM can take now. With force, a removed disk is destroyed.
func (h *Host) applyPending(g *guest, force bool) {
	for _, key := range g.pending.keys() {
		old, value := g.config[key], g.pending[key]
		if old != value && g.running() && !g.takesLive(key, old, value) {
			continue
		}
		delete(g.pending, key)
		if g.config[key] = value; value == "" {
			delete(g.config, key)
		}
		if unused := param.Family(key) == "unused"; unused || isDrive(key) {
			h.exchangeVolume(g, parseDrive(old), parseDrive(value), force || unused)
		}
	}
}

// exchangeVolume looks after the volume that has left a slot, and the one that has entered it.
func (h *Host) exchangeVolume(g *guest, old, now drive, destroy bool) {
	if old["file"] == now["file"] {
		return
	}
	if old["file"] != "" || !destroy {
		maps.DeleteFunc(g.config, func(key, value string) bool { return param.Family(key) == "unused" && value == now["file"] })
	}
	v := h.existing(g.node, old["file"])
	switch {
	case v == nil || v.owner != g.vmid:
	case destroy || old.isCloudInit():
		v.remove()
	default:
		index := 0
		for g.config["unused"+strconv.Itoa(index)] != "" {
			index++
		}
		g.config["unused"+strconv.Itoa(index)] = v.id()
	}
}

func (g *guest) hotplugs(feature string) bool {
	features := cmp.Or(g.config["hotplug"], "1")
	if features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(param.List(features), feature)
}

func (g *guest) takesLive(key, old, value string) bool {
	switch family := param.Family(key); {
	case isDrive(key):
		return g.takesDriveLive(family, parseDrive(old), parseDrive(value))
	case family == "net":
		return g.hotplugs("network")
	case family == "usb" || key == "tablet":
		return g.hotplugs("usb")
	case key == "vcpus":
		return g.hotplugs("cpu")
	case key == "memory":
		return g.hotplugs("memory")
	case key == "agent":
		before, after := param.Agent.Parse(old), param.Agent.Parse(value)
		return before["enabled"] == after["enabled"] && before["type"] == after["type"]
	case key == "balloon":
		return (old == "0") == (value == "0")
	case key == "hotplug":
		return !strings.Contains(old+value, "cpu") && !strings.Contains(old+value, "memory")
	default:
		return slices.Contains(alwaysLive, family)
	}
}

func (g *guest) takesDriveLive(bus string, old, now drive) bool {
	switch {
	case now.isCloudInit():
		return false
	case old.isCDROM() && now.isCDROM():
		return true
	case old["file"] != now["file"]:
		return (bus == "scsi" || bus == "virtio") && g.hotplugs("disk")
	}
	needsRestart := []string{"aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor"}
	return !slices.ContainsFunc(needsRestart, func(option string) bool { return old[option] != now[option] })
}
