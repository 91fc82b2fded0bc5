package plan

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
)

// Copy is a spec for another VM like one that exists. It has no name, MAC or static address.
type Copy struct {
	Layer   model.Layer
	Missing []string // keys that the VM was made with, and whose values cannot be read back from it
}

// CopyOf adds what a VM's marker tells of its first boot to what its config tells of its hardware. A marker has only
// digests of packages and commands, so the config's presets are tried against those. It reads the files that they name.
func CopyOf(config *model.Config, g *inventory.Guest) Copy {
	layer := g.CopyLayer()
	if !g.Ours() {
		return Copy{Layer: layer, Missing: []string{"image"}}
	}
	best := checkCopy(config, g, withFirstBoot(config, g, layer))
	var presets []string
	for _, preset := range slices.Sorted(maps.Keys(config.Presets)) {
		with, _ := best.Layer.With("preset", strings.Join(append(presets, preset), ", "), model.Position{File: g.Name})
		tried := checkCopy(config, g, with)
		if len(tried.Missing) < len(best.Missing) && !addsInputs(config, g, best.Layer, with) {
			best = tried
			presets = append(presets, preset)
		}
	}
	return best
}

// withFirstBoot adds to a layer what the marker says in clear.
func withFirstBoot(config *model.Config, g *inventory.Guest, layer model.Layer) model.Layer {
	told, _ := layerOf(g) // What it cannot tell is named as missing later.
	take := func(from, to string) {
		if text, isSet := told.Text(from); isSet {
			layer, _ = layer.With(to, text, model.Position{File: g.Name})
		}
	}
	for _, key := range []string{"clone.vm_id", "clone.name", "cloud_init.mode"} {
		take(key, key)
	}
	for _, key := range slices.Sorted(maps.Keys(diff.RecoverChoices(g.Marker))) {
		take(key, key)
	}
	for from := range told.Rows("extra_disks") {
		for to := range layer.Rows("extra_disks") {
			slot, _ := layer.Text(diskKey(to, "interface"))
			if toldSlot, _ := told.Text(diskKey(from, "interface")); toldSlot != slot {
				continue
			}
			for _, key := range []string{"name", "mount", "filesystem"} {
				take(diskKey(from, key), diskKey(to, key))
			}
		}
	}
	// The image's own user stays unwritten, so that it follows a change of the image.
	if without := layer.Without("cloud_init.user"); draftOf(config, g, without).CloudInit.User == g.Marker.User {
		return without
	}
	return layer
}

func diskKey(row int, key string) string { return fmt.Sprintf("extra_disks[%d].%s", row, key) }

// draftOf resolves a layer as it would have been for the VM itself.
func draftOf(config *model.Config, g *inventory.Guest, layer model.Layer) *model.VM {
	layer, _ = layer.With("name", g.Marker.Name, model.Position{})
	layer, _ = layer.With("host", g.Host, model.Position{})
	spec, _ := model.Draft(config, &model.Fleet{Entries: []model.Entry{{Layer: layer}}}, 0, os.ReadFile)
	return spec
}

func checkCopy(config *model.Config, g *inventory.Guest, layer model.Layer) Copy {
	isAddress := func(key string) bool {
		return strings.HasPrefix(key, "network.") || strings.HasPrefix(key, "extra_networks")
	}
	return Copy{Layer: layer, Missing: diff.LostInputs(draftOf(config, g, layer), g.Marker, isAddress)}
}

// addsInputs reports whether a layer changes a first-boot value to one that the VM did not have.
func addsInputs(config *model.Config, g *inventory.Guest, before, after model.Layer) bool {
	inputs := draftOf(config, g, before).Inputs()
	missing := checkCopy(config, g, after).Missing
	return slices.ContainsFunc(draftOf(config, g, after).Inputs(), func(input model.Input) bool {
		return !slices.Contains(inputs, input) && (!diff.HasInput(g.Marker, input) || slices.Contains(missing, input.Key))
	})
}
