package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/vmconfig"
)

func (c checker) checkBridge(ctx context.Context, number int, nic *model.Network) {
	bridges, err := c.lookup.Bridges(ctx, c.node)
	if nic.Bridge == "" || c.readFailed("the bridges", err) {
		return
	}
	key := c.spec.NICKey(number)
	bridge, found := sliceutil.Find(bridges, func(bridge proxmox.Bridge) bool { return bridge.Name == nic.Bridge })
	if !found {
		c.problem("%s.bridge: %s has no bridge %q that this login may use (SDN.Use); %s",
			key, c.location(), nic.Bridge, chooseFrom(bridgeNames(bridges)))
		return
	}
	path := "/sdn/zones/localnetwork/" + nic.Bridge
	mayUseVLAN := nic.VLAN != 0 && c.Can(fmt.Sprintf("%s/%d", path, nic.VLAN), "SDN.Use")
	if !bridge.VNet && !mayUseVLAN {
		c.require(path, "SDN.Use", key+".bridge")
	}
	if (nic.VLAN != 0 || len(nic.Trunks) > 0) && !bridge.TakesVLANs() {
		c.problem("%s: the vnet %s is not VLAN-aware; leave vlan and trunks out, or make the vnet VLAN-aware", key,
			bridge.Name)
	}
	if bridge.MTU > 0 && nic.MTU > bridge.MTU {
		c.problem("%s.mtu: %d is more than the %d of %s; lower it", key, nic.MTU, bridge.MTU, bridge.Name)
	}
}

// checkSize finds what Proxmox accepts and then cannot start.
func (c checker) checkSize() {
	node := c.Node(c.node)
	if vcpus := countCPUs(c.spec); node.CPUs > 0 && vcpus > node.CPUs {
		c.problem("cpu.cores: %d vCPUs cannot start on %s, which has %d; lower cpu.cores or cpu.sockets",
			vcpus, c.location(), node.CPUs)
	}
	if node.Memory > 0 && c.spec.Memory.Size > node.Memory {
		c.note("it has more memory than %s (%s), and may not start", c.location(), node.Memory.Rounded())
	}
}

func countCPUs(spec *model.VM) int { return max(spec.CPU.Sockets, 1) * spec.CPU.Cores }

// checkCPUType asks the node about a model other than the generic ones. A custom one is listed only to some logins.
func (c checker) checkCPUType(ctx context.Context) {
	wanted := c.spec.CPU.Type
	isGeneric := wanted == "host" || strings.HasPrefix(wanted, "x86-64-v")
	if isGeneric || strings.HasPrefix(wanted, "custom-") || c.spec.CPU.Arch == "aarch64" {
		return
	}
	models, err := c.lookup.CPUModels(ctx, c.node)
	if c.readFailed("the CPU types", err) || slices.Contains(models, wanted) {
		return
	}
	similar := sliceutil.Filter(models, func(name string) bool {
		return strings.Contains(strings.ToLower(name), strings.ToLower(wanted))
	})
	similar = sliceutil.AppendUnique(similar, cmp.Or(textutil.Nearest(wanted, models), "host"), "host")
	c.problem("cpu.type: %s has no type %q; %s", c.location(), wanted, chooseFrom(similar))
}

func (c checker) checkPool(ctx context.Context) {
	pool := c.spec.Pool
	if pool == "" {
		return
	}
	pools, err := c.lookup.Pools(ctx)
	// Without Pool.Audit a pool is not listed, although it may be used.
	if !c.readFailed("the pools", err) && !slices.Contains(pools, pool) && c.Can("/pool/"+pool, "Pool.Audit") {
		c.problem("pool: there is no pool %q; make it with: pveum pool add %s", pool, pool)
	}
}

// tagPolicy returns nil where the login may set any tag.
func (h *host) tagPolicy(ctx context.Context) *proxmox.TagPolicy {
	if h.Can("/", "Sys.Modify") {
		return nil
	}
	return new(h.options(ctx).Tags)
}

// options has no rules where they cannot be read.
func (h *host) options(ctx context.Context) proxmox.Options {
	options, _ := h.lookup.Options(ctx)
	return options
}

// canTagOnCreate is false where Proxmox would fail a create over its tags, even over those that it allows afterwards:
// for a login with rights on a pool only, and in a datacenter that restricts tags.
func (h *host) canTagOnCreate(ctx context.Context, vmid int) bool {
	policy := h.tagPolicy(ctx)
	return h.Can(inventory.VMPath(vmid), "VM.Config.Options") && (policy == nil || !policy.Restricted)
}

// checkTags checks each tag that is added or removed against the datacenter's rules.
func (c checker) checkTags(ctx context.Context, before, after []string) {
	policy := c.tagPolicy(ctx)
	before, after = vmconfig.TagSet(before...), vmconfig.TagSet(after...)
	for _, tag := range slices.Concat(before, after) {
		changes := slices.Contains(before, tag) != slices.Contains(after, tag)
		if changes && policy != nil && !policy.Allows(tag) {
			c.problem("tags: the datacenter does not let %s set or remove the tag %q; "+
				"allow it under Datacenter > Options > User Tag Access", c.Caller, tag)
		}
	}
}

// checkMappingsAndFiles looks for those that the spec expects to find on the node.
func (c checker) checkMappingsAndFiles(ctx context.Context) {
	spec := c.spec
	for _, device := range spec.HostPCI {
		c.checkMapping(ctx, "pci", device.Mapping)
	}
	for _, device := range spec.USB {
		c.checkMapping(ctx, "usb", device.Mapping)
	}
	for _, share := range spec.VirtioFS {
		c.checkMapping(ctx, "dir", share.Mapping)
	}
	for key, drive := range spec.CDROMs() {
		if proxmox.StorageOf(drive.File) != "" && !drive.IsFetched {
			c.requireVolume(ctx, key+".file", drive.File)
		}
	}
	if spec.HookScript != "" && c.Root { // Proxmox looks for it only at the start
		c.requireVolume(ctx, "hook_script", spec.HookScript)
	}
}

func (c checker) checkMapping(ctx context.Context, kind, id string) {
	if id == "" {
		return
	}
	mappings, err := c.lookup.Mappings(ctx, kind)
	var onNode []string
	for _, mapping := range mappings {
		if slices.Contains(mapping.Nodes, c.node) {
			onNode = append(onNode, mapping.ID)
		}
	}
	if !c.readFailed("the mappings", err) && !slices.Contains(onNode, id) {
		c.problem("%s has no %s mapping %q; %s", c.location(), kind, id, chooseFrom(onNode))
	}
}
