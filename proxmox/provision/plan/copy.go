package plan

import (
	"fmt"
	"maps"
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
// digests of packages and commands, so the config's presets are tried against those.
// read gives the files that they name.
func CopyOf(config *model.Config, g *inventory.Guest, read func(path string) ([]byte, error)) Copy {
	c := copier{config, g, read}
	layer := g.CopyLayer()
	if !g.Ours() {
		return Copy{Layer: layer, Missing: []string{"image"}}
	}
	best := c.checkCopy(c.withFirstBoot(layer))
	var presets []string
	for _, preset := range slices.Sorted(maps.Keys(config.Presets)) {
		with, _ := best.Layer.With("preset", strings.Join(append(presets, preset), ", "), model.Position{File: g.Name})
		tried := c.checkCopy(with)
		if len(tried.Missing) < len(best.Missing) && !c.addsInputs(best.Layer, with) {
			best = tried
			presets = append(presets, preset)
		}
	}
	return best
}

type copier struct {
	config *model.Config
	guest  *inventory.Guest
	read   func(path string) ([]byte, error)
}

// withFirstBoot adds to a layer what the marker says in clear.
func (c copier) withFirstBoot(layer model.Layer) model.Layer {
	told, _ := layerOf(c.guest) // What it cannot tell is named as missing later.
	take := func(from, to string) {
		if text, isSet := told.Text(from); isSet {
			layer, _ = layer.With(to, text, model.Position{File: c.guest.Name})
		}
	}
	for _, key := range []string{"clone.vm_id", "clone.name", "cloud_init.mode"} {
		take(key, key)
	}
	for _, key := range slices.Sorted(maps.Keys(diff.RecoverChoices(c.guest.Marker))) {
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
	if without := layer.Without("cloud_init.user"); c.draftOf(without).CloudInit.User == c.guest.Marker.User {
		return without
	}
	return layer
}

func diskKey(row int, key string) string { return fmt.Sprintf("extra_disks[%d].%s", row, key) }

// draftOf resolves a layer as it would have been for the VM itself.
func (c copier) draftOf(layer model.Layer) *model.VM {
	layer, _ = layer.With("name", c.guest.Marker.Name, model.Position{})
	layer, _ = layer.With("host", c.guest.Host, model.Position{})
	spec, _ := model.Draft(c.config, &model.Fleet{Entries: []model.Entry{{Layer: layer}}}, 0, c.read)
	return spec
}

func (c copier) checkCopy(layer model.Layer) Copy {
	isAddress := func(key string) bool {
		return strings.HasPrefix(key, "network.") || strings.HasPrefix(key, "extra_networks")
	}
	return Copy{Layer: layer, Missing: diff.LostInputs(c.draftOf(layer), c.guest.Marker, isAddress)}
}

// addsInputs reports whether a layer changes a first-boot value to one that the VM did not have.
func (c copier) addsInputs(before, after model.Layer) bool {
	inputs := c.draftOf(before).Inputs()
	missing := c.checkCopy(after).Missing
	return slices.ContainsFunc(c.draftOf(after).Inputs(), func(input model.Input) bool {
		isWrong := !diff.HasInput(c.guest.Marker, input) || slices.Contains(missing, input.Key)
		return isWrong && !slices.Contains(inputs, input)
	})
}
