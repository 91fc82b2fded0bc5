package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/imagename"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// Choice is a value that a host offers for a key.
type Choice struct {
	Value, Detail string
	Default       bool // what a plan takes when the key is not set
}

// Choices are a host's offers, for the form and for completion.
type Choices map[model.ChoiceSource][]Choice

// ChoicesOf reads what a host offers, going by its first node that is online. What cannot be read is left out.
func ChoicesOf(ctx context.Context, summary *inventory.Host, lookup *inventory.Lookup) (Choices, error) {
	h := newHost(summary, lookup)
	if len(h.ReadableNodes()) == 0 {
		return nil, proxmox.Decline("", "%s has no node online", h.Name)
	}
	node := h.ReadableNodes()[0].Name
	readers := map[model.ChoiceSource]func() []Choice{
		model.SourceNodes:     h.nodeChoices,
		model.SourceTemplates: h.templateChoices,
		model.SourceDiskStorages: func() []Choice {
			storages, _ := h.diskStorages(ctx, node)
			return storageChoices(storages, len(storages) == 1)
		},
		model.SourceImportStorages: func() []Choice {
			storages, _ := h.uploadStorages(ctx, node, "import")
			return storageChoices(storages, true)
		},
		model.SourceBridges:     func() []Choice { return h.bridgeChoices(ctx, node) },
		model.SourceImages:      func() []Choice { return h.volumeChoices(ctx, node, "import") },
		model.SourceISOs:        func() []Choice { return h.volumeChoices(ctx, node, "iso") },
		model.SourcePools:       func() []Choice { return plainChoices(lookup.Pools(ctx)) },
		model.SourceCPUTypes:    func() []Choice { return plainChoices(lookup.CPUModels(ctx, node)) },
		model.SourcePCIMappings: func() []Choice { return h.mappingChoices(ctx, "pci") },
		model.SourceUSBMappings: func() []Choice { return h.mappingChoices(ctx, "usb") },
		model.SourceDirMappings: func() []Choice { return h.mappingChoices(ctx, "dir") },
	}
	sources := slices.Collect(maps.Keys(readers))
	lists := parallel.Map(sources, func(source model.ChoiceSource) []Choice { return readers[source]() })
	choices := Choices{}
	for i, source := range sources {
		choices[source] = lists[i]
	}
	return choices, nil
}

func plainChoices(values []string, _ error) []Choice {
	return sliceutil.Map(values, func(value string) Choice { return Choice{Value: value} })
}

func storageChoices(storages []proxmox.Storage, firstIsDefault bool) []Choice {
	return sliceutil.Map(storages, func(storage proxmox.Storage) Choice {
		detail := fmt.Sprintf("%s, %s free", storage.Type, storage.Free.Rounded())
		return Choice{Value: storage.ID, Detail: detail, Default: firstIsDefault && storage.ID == storages[0].ID}
	})
}

func (h *host) nodeChoices() []Choice {
	return sliceutil.Map(h.ReadableNodes(), func(n *inventory.Node) Choice {
		return Choice{Value: n.Name, Detail: fmt.Sprintf("%d CPUs, %s free", n.CPUs, (n.Memory - n.MemoryUsed).Rounded())}
	})
}

// templates leaves out cached bases, which are chosen through linked_clone.
func (h *host) templates() []*inventory.Guest {
	return sliceutil.Filter(h.Guests, func(g *inventory.Guest) bool {
		return g.Template && !g.Container && !strings.HasPrefix(g.Name, inventory.BasePrefix)
	})
}

func (h *host) templateChoices() []Choice {
	return sliceutil.Map(h.templates(), func(g *inventory.Guest) Choice {
		return Choice{Value: g.Name, Detail: strconv.Itoa(g.VMID) + " on " + g.Node}
	})
}

func (h *host) bridgeChoices(ctx context.Context, node string) []Choice {
	bridges, _ := h.lookup.Bridges(ctx, node)
	return sliceutil.Map(bridges, func(bridge proxmox.Bridge) Choice {
		return Choice{Value: bridge.Name, Detail: bridge.Comment, Default: bridge.Name == defaultBridge(bridges)}
	})
}

func (h *host) mappingChoices(ctx context.Context, kind string) []Choice {
	mappings, _ := h.lookup.Mappings(ctx, kind)
	return sliceutil.Map(mappings, func(mapping proxmox.Mapping) Choice {
		return Choice{Value: mapping.ID, Detail: textutil.List(mapping.Nodes)}
	})
}

// volumeChoices leaves out our own copies, which are chosen by the names that they were fetched under.
func (h *host) volumeChoices(ctx context.Context, node, content string) []Choice {
	storages, _ := h.lookup.StoragesFor(ctx, node, content)
	var choices []Choice
	for _, storage := range storages {
		volumes, _ := h.lookup.Volumes(ctx, node, storage.ID, content)
		for _, volume := range volumes {
			if name := path.Base(volume.ID); !inventory.IsSeed(name) && !imagename.IsOurs(name) && path.Ext(name) != ".ova" {
				choices = append(choices, Choice{Value: volume.ID, Detail: volume.Size.Rounded()})
			}
		}
	}
	slices.SortFunc(choices, func(a, b Choice) int { return cmp.Compare(a.Value, b.Value) })
	return choices
}
