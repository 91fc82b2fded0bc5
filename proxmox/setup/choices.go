package setup

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"pvefleet/model"
	"pvefleet/proxmox"
)

const (
	storageKey = "disk.storage"
	bridgeKey  = "network.bridge"
)

// Choices are the storages and bridges that every online node of a host has, best first.
type Choices struct {
	Storages []proxmox.Storage // active, and for VM disks
	Bridges  []proxmox.Bridge
	// Storage and Bridge are the host's own defaults if it has usable ones, else the best, else "".
	// Change them to what the user picks.
	Storage, Bridge string
}

// nodeOffer is what one node has for VMs.
type nodeOffer struct {
	name     string
	storages []proxmox.Storage
	bridges  []proxmox.Bridge
	err      error
}

func readOffers(ctx context.Context, client *proxmox.Client, nodes []proxmox.Node) []nodeOffer {
	var offers []nodeOffer
	for _, node := range nodes {
		if node.Status != "offline" {
			offers = append(offers, nodeOffer{name: node.Name})
		}
	}
	var group sync.WaitGroup
	for i := range offers {
		offer := &offers[i]
		group.Go(func() {
			if offer.storages, offer.err = client.Storages(ctx, offer.name); offer.err == nil {
				offer.bridges, offer.err = client.Bridges(ctx, offer.name)
			}
		})
	}
	group.Wait()
	return offers
}

func (o nodeOffer) holding(content string) []proxmox.Storage {
	return slices.DeleteFunc(slices.Clone(o.storages), func(s proxmox.Storage) bool { return !s.Active || !s.Holds(content) })
}

func (o nodeOffer) takesDisksOn(id string) bool {
	return slices.ContainsFunc(o.holding("images"), func(s proxmox.Storage) bool { return s.ID == id })
}

func (o nodeOffer) hasBridge(name string) bool {
	return slices.ContainsFunc(o.bridges, func(b proxmox.Bridge) bool { return b.Name == name })
}

// ReadChoices passes over a node that is down.
func ReadChoices(ctx context.Context, client *proxmox.Client, defaults model.Layer) (Choices, error) {
	resources, err := client.Resources(ctx)
	if err != nil {
		return Choices{}, err
	}
	offers := slices.DeleteFunc(readOffers(ctx, client, resources.Nodes), func(o nodeOffer) bool { return proxmox.KindOf(o.err) == proxmox.NodeDown })
	for _, offer := range offers {
		if offer.err != nil {
			return Choices{}, offer.err
		}
	}
	return choose(offers, defaults), nil
}

func choose(offers []nodeOffer, defaults model.Layer) Choices {
	if len(offers) == 0 {
		return Choices{}
	}
	c := Choices{Storages: offers[0].holding("images"), Bridges: slices.Clone(offers[0].bridges)}
	for _, offer := range offers[1:] {
		c.Storages = slices.DeleteFunc(c.Storages, func(s proxmox.Storage) bool { return !offer.takesDisksOn(s.ID) })
		c.Bridges = slices.DeleteFunc(c.Bridges, func(b proxmox.Bridge) bool { return !offer.hasBridge(b.Name) })
	}
	slices.SortStableFunc(c.Storages, func(a, b proxmox.Storage) int {
		// `local` is the node's root file system, which VM disks must not fill.
		return cmp.Or(trueFirst(a.ID != "local", b.ID != "local"), cmp.Compare(b.Free, a.Free))
	})
	slices.SortStableFunc(c.Bridges, func(a, b proxmox.Bridge) int {
		return cmp.Or(trueFirst(a.HasGateway, b.HasGateway), trueFirst(a.Name == "vmbr0", b.Name == "vmbr0"), trueFirst(!a.VNet, !b.VNet))
	})
	c.Storage = pick(defaults, storageKey, c.Storages, func(s proxmox.Storage) string { return s.ID })
	c.Bridge = pick(defaults, bridgeKey, c.Bridges, func(b proxmox.Bridge) string { return b.Name })
	return c
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func pick[T any](defaults model.Layer, key string, choices []T, name func(T) string) string {
	own, _ := defaults.Text(key)
	if hasPlaceholder(own) || len(choices) == 0 || slices.ContainsFunc(choices, func(choice T) bool { return name(choice) == own }) {
		return own
	}
	return name(choices[0])
}

func hasPlaceholder(text string) bool { return strings.Contains(text, "{") }

// Fill writes Storage and Bridge into the host's defaults.
func (c Choices) Fill(host model.Host) model.Host {
	for _, setting := range [][2]string{{storageKey, c.Storage}, {bridgeKey, c.Bridge}} {
		if layer, problems := host.Defaults.With(setting[0], setting[1], model.Position{File: "set-up"}); setting[1] != "" && len(problems) == 0 {
			host.Defaults = layer
		}
	}
	return host
}
