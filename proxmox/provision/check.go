package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// checker looks at one VM's work with its node at hand, and fills in what the host decides.
type checker struct {
	*site
	node     string
	vm       *model.VM
	vmid     int
	problems []string
	notes    []string
	uses     []spaceUse
}

func (k *checker) problem(format string, values ...any) {
	k.problems = append(k.problems, fmt.Sprintf(format, values...))
}

func (k *checker) note(format string, values ...any) {
	k.notes = append(k.notes, fmt.Sprintf(format, values...))
}

// failed reports a read that did not work, if it did not.
func (k *checker) failed(what string, err error) bool {
	if err != nil {
		k.problem("cannot read %s of %s: %s", what, k.place(k.node), withFix(err))
	}
	return err != nil
}

// check finds every reason why the cases' work would fail on this host.
func (s *site) check(ctx context.Context, p *planner, cases []*vmCase) {
	if len(cases) == 0 {
		return
	}
	checkers := collect(cases, func(c *vmCase) *checker { return &checker{site: s, node: c.vm.Node, vm: c.vm} })
	builds := only(cases, func(c *vmCase) bool { return c.build != nil })
	for _, c := range builds {
		s.prefetch(ctx, c.vm)
	}
	general := begin(func() error { return s.checkWritable(ctx) })
	problems := s.assignVMIDs(ctx, builds)
	eachAt(cases, func(i int, c *vmCase) {
		if c.build != nil {
			c.build.check(ctx, checkers[i], p)
		} else {
			c.update.check(ctx, checkers[i], p)
		}
	})
	if err := general(); err != nil {
		problems = slices.Insert(problems, 0, withFix(err))
	}
	for i, k := range checkers {
		cases[i].item.Notes = append(cases[i].item.Notes, k.notes...)
	}
	s.problems = collect(slices.Concat(problems, attribute(checkers), s.checkSpace(ctx, checkers)), textutil.Printable)
}

// attribute gives each problem once, with the VMs that have it.
func attribute(checkers []*checker) []string {
	var order []string
	names := map[string][]string{}
	for _, k := range checkers {
		for _, problem := range appendNew(nil, k.problems...) {
			if names[problem] == nil {
				order = append(order, problem)
			}
			names[problem] = append(names[problem], k.vm.Name)
		}
	}
	return collect(order, func(problem string) string { return few(names[problem]) + ": " + problem })
}

// prefetch starts the reads that checking a new VM needs, so that they cost one round trip together.
func (s *site) prefetch(ctx context.Context, vm *model.VM) {
	node, image := vm.Node, vm.Image
	go s.storages(ctx, node) //nolint:errcheck // the check that asks again gets the error
	go s.bridges(ctx, node)  //nolint:errcheck // likewise
	if image.Kind == catalogue.Volume {
		go s.volume(ctx, node, image.Location) //nolint:errcheck // likewise
	}
}

// checkWritable finds what stands in the way of any change on the host.
func (s *site) checkWritable(ctx context.Context) error {
	switch {
	case s.client.Host().ReadOnly:
		return refusal("remove read_only from its entry in config.toml", "the host is marked read-only")
	case !s.version.AtLeast(8, 4):
		return refusal("upgrade it to 8.4 or later", "Proxmox VE %s is too old", s.version.Text)
	case len(s.nodes) < 2 || !s.permissions.Has("/", "Sys.Audit"):
		return nil
	}
	cluster, err := s.client.Cluster(ctx)
	if err == nil && !cluster.Quorate {
		return refusal("bring more of its nodes online", "the cluster has no quorum, so it takes no changes")
	}
	return nil
}

// assignVMIDs gives fixed ids first, so that no other VM of the plan takes one.
func (s *site) assignVMIDs(ctx context.Context, cases []*vmCase) (problems []string) {
	cases = only(cases, func(c *vmCase) bool { return c.build.vmid == 0 })
	if slices.ContainsFunc(cases, func(c *vmCase) bool { return c.vm.VMID.First == 0 || c.vm.LinkedClone }) {
		next, err := s.client.NextID(ctx)
		if err != nil {
			return []string{"cannot get a free VMID: " + withFix(err)}
		}
		s.cluster.vmids.skipTo(next)
	}
	rank := func(c *vmCase) int { return map[bool]int{true: 0, false: 1}[c.vm.VMID.Fixed()] }
	slices.SortStableFunc(cases, func(a, b *vmCase) int { return cmp.Compare(rank(a), rank(b)) })
	for _, c := range cases {
		id, err := s.cluster.vmids.take(c.vm.VMID)
		if c.build.vmid = id; err != nil {
			problems = append(problems, c.vm.Name+": "+withFix(err))
		}
	}
	return problems
}

func (k *checker) checkBridge(ctx context.Context, number int, nic *model.Network) {
	bridges, err := k.bridges(ctx, k.node)
	if nic.Bridge == "" || k.failed("the bridges", err) {
		return
	}
	key := nicKey(number)
	bridge, found := find(bridges, func(bridge proxmox.Bridge) bool { return bridge.Name == nic.Bridge })
	if !found {
		k.problem("%s.bridge: %s has no bridge %q that this login may use (SDN.Use); %s", key, k.place(k.node), nic.Bridge, oneOf(bridgeNames(bridges)))
		return
	}
	if path := "/sdn/zones/localnetwork/" + nic.Bridge; !bridge.VNet && (nic.VLAN == 0 || !k.may(fmt.Sprintf("%s/%d", path, nic.VLAN), "SDN.Use")) {
		k.need(path, "SDN.Use", key+".bridge")
	}
	if bridge.MTU > 0 && nic.MTU > bridge.MTU {
		k.problem("%s.mtu: %d is more than the %d of %s; lower it", key, nic.MTU, bridge.MTU, bridge.Name)
	}
}

func bridgeNames(bridges []proxmox.Bridge) []string {
	return collect(bridges, func(bridge proxmox.Bridge) string { return bridge.Name })
}

// checkSize finds what Proxmox accepts and then cannot start.
func (k *checker) checkSize() {
	n := k.site.node(k.node)
	if vcpus := max(k.vm.CPU.Sockets, 1) * k.vm.CPU.Cores; n.CPUs > 0 && vcpus > n.CPUs {
		k.problem("cpu.cores: %d vCPUs cannot start on %s, which has %d; lower cpu.cores or cpu.sockets", vcpus, k.place(k.node), n.CPUs)
	}
	if n.Memory > 0 && k.vm.Memory.Size > n.Memory {
		k.note("it has more memory than %s (%s), and may not start", k.place(k.node), n.Memory.Rounded())
	}
}

// checkCPUType asks the node about a model other than the generic ones. A custom one is listed only to some logins.
func (k *checker) checkCPUType(ctx context.Context) {
	wanted := k.vm.CPU.Type
	if wanted == "host" || strings.HasPrefix(wanted, "x86-64-v") || strings.HasPrefix(wanted, "custom-") || k.vm.CPU.Arch == "aarch64" {
		return
	}
	models, err := k.cpuModels.get(k.node, func() ([]string, error) { return k.client.CPUModels(ctx, k.node) })
	if !k.failed("the CPU types", err) && !slices.Contains(models, wanted) {
		alike := only(models, func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(wanted)) })
		k.problem("cpu.type: %s has no type %q; %s", k.place(k.node), wanted, oneOf(appendNew(alike, cmp.Or(textutil.Nearest(wanted, models), "host"), "host")))
	}
}

func (k *checker) checkPool(ctx context.Context) {
	pool := k.vm.Pool
	if pool == "" {
		return
	}
	pools, err := k.poolLists.get(struct{}{}, func() ([]string, error) { return k.client.Pools(ctx) })
	// Without Pool.Audit a pool is not listed, although it may be used.
	if !k.failed("the pools", err) && !slices.Contains(pools, pool) && k.may("/pool/"+pool, "Pool.Audit") {
		k.problem("pool: there is no pool %q; make it with: pveum pool add %s", pool, pool)
	}
}

// checkAttachments looks for what the spec expects to find on the node.
func (k *checker) checkAttachments(ctx context.Context) {
	vm := k.vm
	mappings := map[string][]string{
		"pci": collect(vm.HostPCI, func(device model.PCIDevice) string { return device.Mapping }),
		"usb": collect(vm.USB, func(device model.USBDevice) string { return device.Mapping }),
		"dir": collect(vm.VirtioFS, func(share model.VirtioFS) string { return share.Mapping }),
	}
	for _, kind := range []string{"pci", "usb", "dir"} {
		for _, id := range only(mappings[kind], func(id string) bool { return id != "" }) {
			known, err := k.mappings(ctx, kind)
			here := only(known, func(mapping proxmox.Mapping) bool { return slices.Contains(mapping.Nodes, k.node) })
			ids := collect(here, func(mapping proxmox.Mapping) string { return mapping.ID })
			if !k.failed("the mappings", err) && !slices.Contains(ids, id) {
				k.problem("%s has no %s mapping %q; %s", k.place(k.node), kind, id, oneOf(ids))
			}
		}
	}
	if vm.CDROM != nil && storageOf(vm.CDROM.File) != "" {
		k.checkVolume(ctx, "cdrom.file", vm.CDROM.File)
	}
	if vm.HookScript != "" && k.client.IsRoot() { // Proxmox looks for it only at the start
		k.checkVolume(ctx, "hook_script", vm.HookScript)
	}
}

func (s *site) mappings(ctx context.Context, kind string) ([]proxmox.Mapping, error) {
	return s.mappingLists.get(kind, func() ([]proxmox.Mapping, error) { return s.client.Mappings(ctx, kind) })
}
