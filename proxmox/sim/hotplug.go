package sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// alwaysHotpluggable names the settings, without their numbers, that a running VM takes at once.
var alwaysHotpluggable = strings.Fields(cloudInitSettings + ` description hookscript lock
	migrate_downtime migrate_speed name onboot protection shares startup tags vmstatestorage cpulimit cpuunits unused`)

// applyPending carries out every pending change that the VM can take now.
func (h *Host) applyPending(g *guest) {
	for _, key := range g.pending.keys() {
		old := g.config[key]
		value := g.pending[key]
		if old != value && g.running() && !g.appliesWhileRunning(key, old, value) {
			continue
		}
		free := g.forced[key]
		delete(g.pending, key)
		delete(g.forced, key)
		g.config[key] = value
		if value == "" {
			delete(g.config, key)
		}
		if !isDrive(key) || parseDrive(old)["file"] == parseDrive(value)["file"] {
			continue
		}
		if v := h.ownDisk(g, parseDrive(old)); free && v != nil && !g.snapshotHolds(v) {
			v.remove()
		} else {
			h.keepAsUnused(g, parseDrive(old))
		}
	}
	g.dropAttachedFromUnused()
}

// ownDisk gives a drive's volume if it exists and bears the VM's VMID, or else nil.
func (h *Host) ownDisk(g *guest, d drive) *volume {
	if v := h.existingVolume(g.node, d["file"]); v != nil && v.owner == g.vmid {
		return v
	}
	return nil
}

// keepAsUnused lists a disk that has left its slot as unusedN. A cloud-init drive is freed instead.
func (h *Host) keepAsUnused(g *guest, d drive) {
	v := h.ownDisk(g, d)
	if v == nil {
		return
	}
	if d.isCloudInit() {
		v.remove()
		return
	}
	g.listAsUnused(v)
}

func (g *guest) listAsUnused(v *volume) {
	if slices.ContainsFunc(g.config.keysOf("unused"), func(key string) bool { return g.config[key] == v.id() }) {
		return
	}
	index := 0
	for g.config["unused"+strconv.Itoa(index)] != "" {
		index++
	}
	g.config["unused"+strconv.Itoa(index)] = v.id()
}

// dropAttachedFromUnused removes the unusedN entries of disks that are attached or about to be.
func (g *guest) dropAttachedFromUnused() {
	maps.DeleteFunc(g.config, func(key, id string) bool {
		return param.Family(key) == "unused" && (g.config.attaches(id) || g.pending.attaches(id))
	})
}

func (g *guest) hotplugs(feature string) bool {
	features := cmp.Or(g.config["hotplug"], "1")
	if features == "1" {
		features = "network,disk,usb"
	}
	return slices.Contains(param.List(features), feature)
}

func (g *guest) appliesWhileRunning(key, old, value string) bool {
	family := param.Family(key)
	switch {
	case isDrive(key):
		return g.driveAppliesWhileRunning(family, parseDrive(old), parseDrive(value))
	case family == "net":
		return g.hotplugs("network")
	case family == "usb" || key == "tablet":
		return g.hotplugs("usb")
	case key == "vcpus":
		return g.hotplugs("cpu")
	case key == "memory":
		return g.hotplugs("memory")
	case key == "agent":
		before := param.Agent.Parse(old)
		after := param.Agent.Parse(value)
		return before["enabled"] == after["enabled"] && before["type"] == after["type"]
	case key == "balloon":
		return (old == "0") == (value == "0")
	case key == "hotplug":
		return !strings.Contains(old+value, "cpu") && !strings.Contains(old+value, "memory")
	default:
		return slices.Contains(alwaysHotpluggable, family)
	}
}

func (g *guest) driveAppliesWhileRunning(bus string, old, now drive) bool {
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
