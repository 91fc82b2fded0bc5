package provision

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/images"
)

// Choice is a value that a host offers for a key.
type Choice struct {
	Value, Detail string
	Default       bool // what a plan takes when the key is not set
}

// Choices are a host's offers, for the form and for completion.
type Choices map[model.ChoiceSource][]Choice

// Choices reads what a host has, going by its first node that is online. What cannot be read is left out.
func (e *Engine) Choices(ctx context.Context, host string) (Choices, error) {
	if err := e.checkHosts([]string{host}); err != nil {
		return nil, err
	}
	s := e.newSite(host)
	if err := s.readOutline(ctx); err != nil || len(s.readableNodes()) == 0 {
		return nil, cmp.Or(err, refusal("", "%s has no node online", host))
	}
	node := s.readableNodes()[0].Name
	choices := Choices{}
	var mu sync.Mutex
	offer := func(source model.ChoiceSource, list func() []Choice) func() {
		return func() {
			found := list()
			mu.Lock()
			defer mu.Unlock()
			choices[source] = found
		}
	}
	mappings := func(kind string) func() []Choice {
		return func() []Choice {
			found, _ := s.mappings(ctx, kind)
			return collect(found, func(m proxmox.Mapping) Choice { return Choice{Value: m.ID, Detail: few(m.Nodes)} })
		}
	}
	together(
		offer(model.SourceNodes, s.nodeChoices),
		offer(model.SourceTemplates, s.templateChoices),
		offer(model.SourceDiskStorages, func() []Choice {
			storages, _ := s.diskStorages(ctx, node)
			return storageChoices(storages, len(storages) == 1)
		}),
		offer(model.SourceImportStorages, func() []Choice {
			storages, _ := s.importStorages(ctx, node)
			return storageChoices(storages, len(storages) > 0)
		}),
		offer(model.SourceBridges, func() []Choice {
			bridges, _ := s.bridges(ctx, node)
			return collect(bridges, func(b proxmox.Bridge) Choice { return Choice{b.Name, b.Comment, b.Name == obviousBridge(bridges)} })
		}),
		offer(model.SourceImages, func() []Choice { return s.volumeChoices(ctx, node, "import") }),
		offer(model.SourceISOs, func() []Choice { return s.volumeChoices(ctx, node, "iso") }),
		offer(model.SourcePools, func() []Choice { return plainChoices(s.client.Pools(ctx)) }),
		offer(model.SourceCPUTypes, func() []Choice { return plainChoices(s.client.CPUModels(ctx, node)) }),
		offer(model.SourcePCIMappings, mappings("pci")),
		offer(model.SourceUSBMappings, mappings("usb")),
		offer(model.SourceDirMappings, mappings("dir")),
	)
	return choices, nil
}

func plainChoices(values []string, _ error) []Choice {
	return collect(values, func(value string) Choice { return Choice{Value: value} })
}

func storageChoices(storages []proxmox.Storage, firstIsDefault bool) []Choice {
	return collect(storages, func(storage proxmox.Storage) Choice {
		return Choice{storage.ID, fmt.Sprintf("%s, %s free", storage.Type, storage.Free.Rounded()), firstIsDefault && storage.ID == storages[0].ID}
	})
}

func (s *site) nodeChoices() []Choice {
	return collect(s.readableNodes(), func(n *node) Choice {
		return Choice{Value: n.Name, Detail: fmt.Sprintf("%d CPUs, %s free", n.CPUs, (n.Memory - n.MemoryUsed).Rounded())}
	})
}

func (s *site) templateChoices() []Choice {
	templates := only(s.guests, func(g *guest) bool { return g.Template && !g.Container && !isBaseName(g.Name) })
	return collect(templates, func(g *guest) Choice { return Choice{Value: g.Name, Detail: strconv.Itoa(g.VMID) + " on " + g.Node} })
}

// volumeChoices leaves out our own copies, which are chosen by the names that they were fetched under.
func (s *site) volumeChoices(ctx context.Context, node, content string) []Choice {
	storages, _ := s.storagesFor(ctx, node, content)
	var choices []Choice
	for _, storage := range storages {
		volumes, _ := s.client.Volumes(ctx, node, storage.ID, content)
		for _, volume := range volumes {
			if name := path.Base(volume.ID); !isSeed(name) && !images.IsOurs(name) && path.Ext(name) != ".ova" {
				choices = append(choices, Choice{Value: volume.ID, Detail: volume.Size.Rounded()})
			}
		}
	}
	slices.SortFunc(choices, func(a, b Choice) int { return cmp.Compare(a.Value, b.Value) })
	return choices
}
