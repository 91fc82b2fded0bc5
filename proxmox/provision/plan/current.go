package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// CurrentLayer has the values that one of our VMs has now, as far as they can be read back.
func CurrentLayer(g *inventory.Guest) model.Layer {
	config := maps.Clone(g.Config)
	delete(config, g.Marker.Seed)
	layer := vmconfig.Layer(config).Without("extra_disks").Without("extra_networks")
	known, _ := layerOf(g)
	known = withInheritedDisks(known, g)
	set := func(key, text string) {
		if with, problems := layer.With(key, text, positionOf(g)); text != "" && len(problems) == 0 {
			layer = with
		}
	}
	for _, field := range model.Fields() {
		for row := range known.Rows(field.Key) {
			layer = copyRow(layer, known, field.Key, row, positionOf(g))
		}
		if text, _ := known.Text(field.Key); field.Type != model.TypeTables {
			set(field.Key, text)
		}
	}
	set("pool", g.Pool)
	set("description", g.Description)
	set("tags", strings.Join(g.Marker.Tags, "\n"))
	set("protection", strconv.FormatBool(g.Facts.Protected))
	set("started", strconv.FormatBool(g.Running()))
	for number, key := range nicKeys(layer) {
		if nic := proxmox.ParseProperties(g.Config["net"+strconv.Itoa(number)], "model"); number > 0 {
			set(key+".bridge", nic.Get("bridge"))
			set(key+".vlan", nic.Get("tag"))
		}
	}
	return withAddresses(layer, g)
}

// withInheritedDisks adds a row for each disk that a clone has from its source.
func withInheritedDisks(layer model.Layer, g *inventory.Guest) model.Layer {
	for _, drive := range g.Disks() {
		slot := drive.Slot.String()
		isListed := slices.ContainsFunc(g.Marker.Disks, func(disk marker.Disk) bool { return disk.Slot == slot })
		if g.Marker.Made == marker.Cloned && !isListed && slot != g.Marker.Seed && drive.Size > 0 {
			key := fmt.Sprintf("extra_disks[%d]", layer.Rows("extra_disks"))
			layer, _ = layer.WithSettings([]string{key + ".interface=" + slot, key + ".size=" + drive.Size.String()},
				positionOf(g))
		}
	}
	return layer
}

// nicKeys gives the key of each NIC of a layer from layerOf, by its number.
func nicKeys(layer model.Layer) map[int]string {
	keys := map[int]string{0: "network"}
	for row := range layer.Rows("extra_networks") {
		key := fmt.Sprintf("extra_networks[%d]", row)
		device, _ := layer.Text(key + ".interface")
		number, _ := strconv.Atoi(strings.TrimPrefix(device, "net"))
		keys[number] = key
	}
	return keys
}

// withAddresses writes the addresses and gateways that the VM's NICs have.
func withAddresses(layer model.Layer, g *inventory.Guest) model.Layer {
	for number, key := range nicKeys(layer) {
		for cell, text := range diff.CurrentNetwork(g, number, key) {
			layer, _ = layer.With(key+"."+cell, text, positionOf(g)) // each is an address or a mode
		}
	}
	return layer
}

// withAgent writes whether the VM has a guest agent, which its mode would otherwise decide. A VM with neither an
// agent nor a seed is left open, so that it gets one if it changes to mode builtin.
func withAgent(layer model.Layer, g *inventory.Guest) model.Layer {
	if g.Marker.Seed != "" || g.Facts.Agent && len(g.CloudInitSlots()) > 0 {
		layer, _ = layer.With("agent.enabled", strconv.FormatBool(g.Facts.Agent), positionOf(g)) // it is a boolean
	}
	return layer
}

// layerOf writes what a VM's marker says in clear.
func layerOf(g *inventory.Guest) (layer model.Layer, problems model.Problems) {
	mark := g.Marker
	set := func(key, text string) {
		if text == "" {
			return
		}
		var found model.Problems
		layer, found = layer.With(key, text, positionOf(g))
		problems = append(problems, found...)
	}
	set("name", mark.Name)
	set("host", g.Host)
	source, isClone := strings.CutPrefix(mark.Source, "clone of ")
	if _, err := strconv.Atoi(source); isClone && err == nil {
		set("clone.vm_id", source)
	} else if isClone {
		set("clone.name", source)
	} else {
		set("image", source)
	}
	for key, text := range diff.RecoverChoices(mark) {
		set(key, text)
	}
	set("cloud_init.dns_servers", strings.ReplaceAll(mark.DNS.Servers, " ", "\n"))
	set("cloud_init.dns_domain", mark.DNS.Domains)
	if mark.Seed == "" && len(g.CloudInitSlots()) > 0 {
		set("cloud_init.mode", string(model.ModeNative))
	}
	if mode, _ := layer.Text("cloud_init.mode"); mode != string(model.ModeCustom) {
		set("cloud_init.user", mark.User)
	}
	addRow := func(list string) (key string) {
		layer = layer.WithRow(list)
		return fmt.Sprintf("%s[%d]", list, layer.Rows(list)-1)
	}
	for i, disk := range mark.Disks {
		drive, attached := g.Drive(disk.Slot)
		if i == 0 || disk.Loose || !attached {
			continue
		}
		key := addRow("extra_disks")
		set(key+".interface", disk.Slot)
		set(key+".size", drive.Size.String())
		set(key+".name", disk.Name)
		set(key+".mount", disk.Mount)
		set(key+".filesystem", disk.Filesystem)
	}
	for _, device := range mark.Devices {
		if device != "net0" && strings.HasPrefix(device, "net") && g.Config[device] != "" {
			set(addRow("extra_networks")+".interface", device)
		}
	}
	return layer, problems
}

func copyRow(to, from model.Layer, list string, row int, at model.Position) model.Layer {
	field, _ := model.Lookup(list)
	to = to.WithRow(list)
	for _, cell := range field.Fields {
		key := fmt.Sprintf("%s[%d].%s", list, row, cell.Key)
		if text, set := from.Text(key); set {
			to, _ = to.With(key, text, at) // it was valid in from
		}
	}
	return to
}

func positionOf(g *inventory.Guest) model.Position { return model.Position{File: g.String()} }
