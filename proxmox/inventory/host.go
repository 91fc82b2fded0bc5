package inventory

import (
	"fmt"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// Host is one entry of the config, a single node or a cluster, as it was read.
type Host struct {
	Name     string
	Cluster  string // the name of the first entry that reaches the same nodes; usually Name
	ReadOnly bool
	Needed   bool  // the caller cannot do without it
	Err      error // why it could not be read

	Caller      string // the user or token that we log in as
	Root        bool   // the caller is root@pam, with its password
	Permissions proxmox.Permissions

	Version     proxmox.Version
	Nodes       []*Node
	StorageUses []proxmox.StorageUse
	Guests      []*Guest
}

// Node is one machine of a host.
type Node struct {
	proxmox.Node
	Err   error          // why its guests could not be listed
	Tasks []proxmox.Task // those of our user that are still running
}

// Location names a node as briefly as is clear: "host/node", or "host" where there is only one.
func (h *Host) Location(node string) string {
	if len(h.Nodes) == 1 || node == h.Name || node == "" {
		return h.Name
	}
	return h.Name + "/" + node
}

// Node finds a node by name, or returns nil.
func (h *Host) Node(name string) *Node {
	node, _ := sliceutil.Find(h.Nodes, func(n *Node) bool { return n.Name == name })
	return node
}

// NodeErr says why a node cannot be read. It is nil for a node that the host does not list.
func (h *Host) NodeErr(name string) error {
	if node := h.Node(name); node != nil {
		return node.Err
	}
	return nil
}

// ReadableNodes returns the nodes that answered.
func (h *Host) ReadableNodes() []*Node {
	return sliceutil.Filter(h.Nodes, func(n *Node) bool { return n.Err == nil })
}

// NodeNames returns the names of the nodes.
func NodeNames(nodes []*Node) []string {
	return sliceutil.Map(nodes, func(n *Node) string { return n.Name })
}

// IsShared reports whether all nodes see the same content in a storage.
func (h *Host) IsShared(storage string) bool {
	return slices.ContainsFunc(h.StorageUses, func(use proxmox.StorageUse) bool {
		return use.ID == storage && use.Shared
	})
}

// incomplete is false for a silent node that has no VMs, since the cluster lists the VMs of every node.
func (h *Host) incomplete() bool {
	return h.Err != nil || slices.ContainsFunc(h.Guests, func(g *Guest) bool {
		return g.Err != nil || g.Config == nil && !g.Container && h.NodeErr(g.Node) != nil
	})
}

func (h *Host) unreadableParts() []string {
	var parts []string
	for _, n := range h.Nodes {
		if n.Err != nil {
			parts = append(parts, fmt.Sprintf("%s cannot be read, and its VMs are left alone: %v", h.Location(n.Name), n.Err))
		}
	}
	for _, g := range h.Guests {
		if g.Err != nil && h.NodeErr(g.Node) == nil {
			parts = append(parts, fmt.Sprintf("%s cannot be read, and is left alone: %v", g, g.Err))
		}
	}
	return parts
}
