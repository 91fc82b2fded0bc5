package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// RequestFor returns a request for VMs that exist and whose file is not at hand, and the config to plan it with.
// Their specs write only what the VMs' markers tell of their first boots, and overrides. So all else stays as it is.
func RequestFor(config *model.Config, guests []*inventory.Guest, overrides model.Layer) (*model.Config, Request, error) {
	fleet := &model.Fleet{}
	request := Request{Fleet: fleet, Options: model.Options{Overrides: overrides}, WithoutFile: true}
	for i, g := range guests {
		switch {
		case g.Err != nil:
			return nil, request, g.Err
		case !g.Ours():
			return nil, request, model.UsageError(g.String() + " is " + g.Owner() + "; adopt it first")
		case i > 0 && g.Marker.Fleet != fleet.Name:
			return nil, request, model.UsageError("these VMs are of different fleets; take one fleet at a time")
		}
		fleet.Name = g.Marker.Fleet
		layer, problems := layerOf(g)
		if len(problems) > 0 {
			return nil, request, problems
		}
		fleet.Entries = append(fleet.Entries, model.Entry{Layer: layer, At: model.Position{File: g.String()}})
		request.Only = append(request.Only, g.Marker.Name)
	}
	return withFirstBootDefaults(config), request, nil
}

// withFirstBootDefaults returns a config whose defaults hold no hardware, which would count as written and change
// the VMs.
func withFirstBootDefaults(config *model.Config) *model.Config {
	others := sliceutil.Filter(model.Fields(), func(field model.Field) bool {
		isDrive := slices.Contains([]string{"cloud_init.interface", "cloud_init.storage", "cloud_init.format"}, field.Key)
		isFirstBoot := strings.HasPrefix(field.Key, "cloud_init.") && !isDrive || field.Key == "vars"
		return !isFirstBoot && field.Key != "secrets" && field.Key != "image_storage"
	})
	filter := func(layer model.Layer) model.Layer {
		for i := 0; i < len(others) && !layer.Empty(); i++ {
			layer = layer.Without(others[i].Key)
		}
		return layer
	}
	reduced := *config
	reduced.Defaults = filter(config.Defaults)
	reduced.Hosts = sliceutil.Map(config.Hosts, func(h model.Host) model.Host {
		h.Defaults = filter(h.Defaults)
		return h
	})
	return &reduced
}

// layerOf writes what a VM's marker says in clear.
func layerOf(g *inventory.Guest) (layer model.Layer, problems model.Problems) {
	mark := g.Marker
	set := func(key, text string) {
		if text == "" {
			return
		}
		var found model.Problems
		layer, found = layer.With(key, text, model.Position{File: g.String()})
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
