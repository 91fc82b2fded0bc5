package plan

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// candidateNode is a node that a new VM could go to.
type candidateNode struct {
	host *host
	node *inventory.Node
}

// placer spreads new VMs over nodes. The zero value is ready to use.
type placer struct {
	copies   map[specOnNode]int
	memory   map[*inventory.Node]units.Size // of the new VMs placed so far
	suitable map[variant][]candidateNode
}

// specOnNode counts the VMs that one [[vm]] has on one node.
type specOnNode struct {
	entry int
	node  *inventory.Node
}

func (pl *placer) count(d *model.DesiredVM, h *host, node string) {
	if pl.copies == nil {
		pl.copies = map[specOnNode]int{}
	}
	pl.copies[specOnNode{d.Entry, h.Node(node)}]++
}

func (pl *placer) addMemory(node *inventory.Node, size units.Size) {
	if pl.memory == nil {
		pl.memory = map[*inventory.Node]units.Size{}
	}
	pl.memory[node] += size
}

// choose prefers a node without a VM of the same spec, and then the one with most free memory.
func (pl *placer) choose(d *model.DesiredVM, candidates []candidateNode) candidateNode {
	if d.Placement == model.PlaceRandom {
		// The choice is drawn from the name, so that a plan and the apply after it agree.
		hash := fnv.New32a()
		hash.Write([]byte(d.Fleet + "/" + d.Name))
		return candidates[int(hash.Sum32()>>8)%len(candidates)]
	}
	free := func(n *inventory.Node) units.Size { return n.Memory - n.MemoryUsed - pl.memory[n] }
	return slices.MinFunc(candidates, func(a, b candidateNode) int {
		return cmp.Or(
			cmp.Compare(pl.copies[specOnNode{d.Entry, a.node}], pl.copies[specOnNode{d.Entry, b.node}]),
			cmp.Compare(free(b.node), free(a.node)))
	})
}

// preferSuitable leaves out the nodes that cannot take the VM, unless none can: the checks then say what is wrong.
func (pl *placer) preferSuitable(ctx context.Context, d *model.DesiredVM, candidates []candidateNode) []candidateNode {
	if len(candidates) < 2 {
		return candidates
	}
	key := variant{d.Entry, d.Identity.Each, strings.Join(d.Hosts, " ")} // its VMs suit the same nodes
	if known := pl.suitable[key]; known != nil {
		return known
	}
	var suitable []candidateNode
	for i, suits := range parallel.Map(candidates, func(c candidateNode) bool { return c.suits(ctx, d) }) {
		if suits {
			suitable = append(suitable, candidates[i])
		}
	}
	if len(suitable) == 0 {
		suitable = candidates
	}
	if pl.suitable == nil {
		pl.suitable = map[variant][]candidateNode{}
	}
	pl.suitable[key] = suitable
	return suitable
}

func (c candidateNode) suits(ctx context.Context, d *model.DesiredVM) bool {
	spec, _ := d.Resolve(model.Location{Host: c.host.Name, Node: c.node.Name})
	if spec == nil || c.host.ReadOnly || len(spec.Nodes) > 0 && !textutil.MatchAny(spec.Nodes, c.node.Name) {
		return false
	}
	var err error
	switch {
	case spec.Clone.Wanted():
		_, err = c.host.findCloneSource(ctx, spec.Clone, c.node.Name)
	case spec.Image.Kind == catalogue.Volume:
		_, err = c.host.lookup.Volume(ctx, c.node.Name, spec.Image.Location)
	}
	return err == nil
}

func allowsNode(d *model.DesiredVM, node string) bool {
	if d.Node != "" {
		return d.Node == node
	}
	return len(d.Nodes) == 0 || textutil.MatchAny(d.Nodes, node)
}

// placeNew chooses a node for a VM that is to be made, and resolves its spec there.
func (p *planner) placeNew(ctx context.Context, d *decision) model.Problems {
	allowedHosts := sliceutil.Filter(d.desired.Hosts, func(name string) bool { return p.hosts[name].Err == nil })
	var online []string
	var candidates []candidateNode
	for _, name := range allowedHosts {
		for _, node := range p.hosts[name].ReadableNodes() {
			online = append(online, node.Name)
			if allowsNode(d.desired, node.Name) {
				candidates = append(candidates, candidateNode{p.hosts[name], node})
			}
		}
	}
	if len(candidates) == 0 {
		d.item.Skipped = fmt.Sprintf("no node that is online matches nodes = [%s]; %s",
			textutil.List(d.desired.Nodes), chooseFrom(online))
		return nil
	}
	chosen := p.placer.choose(d.desired, p.placer.preferSuitable(ctx, d.desired, candidates))
	spec, problems := d.desired.Resolve(model.Location{Host: chosen.host.Name, Node: chosen.node.Name})
	if len(problems) > 0 {
		return problems
	}
	d.spec, d.host = spec, chosen.host
	d.item.Host, d.item.Node = spec.Host, spec.Node
	if spec.VMID.Fixed() && !p.reserveFixedID(d) {
		return nil
	}
	p.placer.count(d.desired, chosen.host, chosen.node.Name)
	p.placer.addMemory(chosen.node, spec.Memory.Size)
	d.work = &CreateOp{AllowedHosts: allowedHosts}
	return nil
}

// reserveFixedID reports false, and makes the item a conflict, if another guest has the id.
func (p *planner) reserveFixedID(d *decision) bool {
	key := inventory.GuestKey{Cluster: d.host.Cluster, VMID: d.spec.VMID.First}
	holder := p.guests.byID[key]
	if holder != nil && (d.existing == nil || d.existing.Key() != key) {
		d.item.Action = Conflict
		d.item.Reason = fmt.Sprintf("its vm_id is taken by %s (%s), %s; choose another",
			holder, cmp.Or(holder.Name, "no name"), holder.Owner())
		return false
	}
	if !d.selected {
		p.vmids[key.Cluster].Reserve(key.VMID) // for the run that will make it
	}
	return true
}
