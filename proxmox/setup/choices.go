package setup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// The keys of the two defaults that set-up chooses for a host.
const (
	StorageKey = "disk.storage"
	BridgeKey  = "network.bridge"
)

// Choices are the storages and bridges that every online node of a host has, best first.
type Choices struct {
	Storages []proxmox.Storage // active, and for VM disks
	Bridges  []proxmox.Bridge
	// Storage and Bridge are the host's own defaults if it has usable ones, else the best, else "".
	// Change them to what the user picks.
	Storage, Bridge string
}

// nodeInfo is what one node has for VMs.
type nodeInfo struct {
	name     string
	storages []proxmox.Storage
	bridges  []proxmox.Bridge
	err      error
}

// readNodes reads all nodes at once, leaving out those that are offline.
func readNodes(ctx context.Context, client *proxmox.Client, nodes []proxmox.Node) []nodeInfo {
	var infos []nodeInfo
	for _, node := range nodes {
		if node.Status != "offline" {
			infos = append(infos, nodeInfo{name: node.Name})
		}
	}
	var group sync.WaitGroup
	for i := range infos {
		info := &infos[i]
		group.Go(func() {
			info.storages, info.err = client.Storages(ctx, info.name)
			if info.err == nil {
				info.bridges, info.err = client.Bridges(ctx, info.name)
			}
		})
	}
	group.Wait()
	return infos
}

// storagesFor returns the node's active storages that hold a kind of content.
func (n nodeInfo) storagesFor(content string) []proxmox.Storage {
	return slices.DeleteFunc(slices.Clone(n.storages), func(s proxmox.Storage) bool {
		return !s.Active || !s.Holds(content)
	})
}

func (n nodeInfo) hasDiskStorage(id string) bool {
	return slices.ContainsFunc(n.storagesFor("images"), func(s proxmox.Storage) bool { return s.ID == id })
}

func (n nodeInfo) hasBridge(name string) bool {
	return slices.ContainsFunc(n.bridges, func(b proxmox.Bridge) bool { return b.Name == name })
}

// readChoices skips a node that is down.
func readChoices(ctx context.Context, client *proxmox.Client, defaults model.Layer) (Choices, error) {
	resources, err := client.Resources(ctx)
	if err != nil {
		return Choices{}, err
	}
	var nodes []nodeInfo
	for _, node := range readNodes(ctx, client, resources.Nodes) {
		switch {
		case node.err == nil:
			nodes = append(nodes, node)
		case proxmox.KindOf(node.err) != proxmox.NodeDown:
			return Choices{}, node.err
		}
	}
	return commonChoices(nodes, defaults), nil
}

func commonChoices(nodes []nodeInfo, defaults model.Layer) Choices {
	if len(nodes) == 0 {
		return Choices{}
	}
	c := Choices{Storages: nodes[0].storagesFor("images"), Bridges: slices.Clone(nodes[0].bridges)}
	for _, node := range nodes[1:] {
		c.Storages = slices.DeleteFunc(c.Storages, func(s proxmox.Storage) bool { return !node.hasDiskStorage(s.ID) })
		c.Bridges = slices.DeleteFunc(c.Bridges, func(b proxmox.Bridge) bool { return !node.hasBridge(b.Name) })
	}
	slices.SortStableFunc(c.Storages, func(a, b proxmox.Storage) int {
		// `local` is the node's root file system, which VM disks must not fill.
		return cmp.Or(trueFirst(a.ID != "local", b.ID != "local"), cmp.Compare(b.Free, a.Free))
	})
	slices.SortStableFunc(c.Bridges, func(a, b proxmox.Bridge) int {
		return cmp.Or(
			trueFirst(a.HasGateway, b.HasGateway),
			trueFirst(a.Name == "vmbr0", b.Name == "vmbr0"),
			trueFirst(!a.VNet, !b.VNet),
		)
	})
	c.Storage = defaultOrBest(defaults, StorageKey, c.Storages, func(s proxmox.Storage) string { return s.ID })
	c.Bridge = defaultOrBest(defaults, BridgeKey, c.Bridges, func(b proxmox.Bridge) string { return b.Name })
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

// defaultOrBest returns the host's default for key, unless the choices show that it cannot be used.
func defaultOrBest[T any](defaults model.Layer, key string, choices []T, name func(T) string) string {
	saved, _ := defaults.Text(key)
	offered := slices.ContainsFunc(choices, func(choice T) bool { return name(choice) == saved })
	if offered || hasPlaceholder(saved) || len(choices) == 0 {
		return saved
	}
	return name(choices[0])
}

func hasPlaceholder(text string) bool { return strings.Contains(text, "{") }

// Require returns an error if the user's settings name a storage or a bridge that was not chosen, because some node
// lacks it. A saved default that cannot be used is replaced, but one that the user has just asked for is not.
func (c Choices) Require(settings model.Layer) error {
	var problems model.Problems
	require := func(key, what, chosen string) {
		wanted, _ := settings.Text(key)
		if wanted == "" || wanted == chosen || chosen == "" {
			return
		}
		problems = append(problems, model.Problem{
			Key:   key,
			Cause: fmt.Sprintf("the host has no %s named %q on every node", what, wanted),
			Fix:   chosen + " would do",
		})
	}
	require(StorageKey, "storage for VM disks", c.Storage)
	require(BridgeKey, "bridge", c.Bridge)
	return problems.Err()
}

// Fill writes Storage and Bridge into the host's defaults.
func (c Choices) Fill(host model.Host) model.Host {
	host.Defaults = withDefault(host.Defaults, StorageKey, c.Storage)
	host.Defaults = withDefault(host.Defaults, BridgeKey, c.Bridge)
	return host
}

// withDefault leaves the key as it is for an empty value, and for a name that a spec cannot hold.
func withDefault(defaults model.Layer, key, value string) model.Layer {
	changed, problems := defaults.With(key, value, model.Position{File: "set-up"})
	if value == "" || len(problems) > 0 {
		return defaults
	}
	return changed
}
