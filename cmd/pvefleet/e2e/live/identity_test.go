package live_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox"
)

// unusedRange is in the block that is set aside for benchmarks, so that no real machine has one of its addresses.
const unusedRange = `network.ipv4 = "198.19.7.10-99/24"`

func lostTag(s *scenarioEnv) {
	file := s.fleet(s.spec("web", "started = false"))
	s.applyAndCheck(file)
	h, ref := s.locate("web")
	byHand := proxmox.Params{"delete": "tags", "name": s.name("other")}
	check(s, h.SetConfig(ctx, ref, byHand))
	s.wantEqual("the listed VMs", len(s.expect(0, "list", "--fleet", s.id).VMs), 1)
	s.applyAndCheck(file)
	s.wantEqual("the VMID", s.seen["web"].VMID, ref.VMID)
	s.wantStored("web", map[string]string{"tags": "pvefleet", "name": "-web$"})

	check(s, h.SetConfig(ctx, ref, byHand))
	s.runWithYes("destroy", "--fleet", s.id)
	s.wantEqual("deletions", h.countWrites(fmt.Sprintf("^DELETE .*/qemu/%d$", ref.VMID)), 1)
}

func rename(s *scenarioEnv) {
	specs := func(name string, lines ...string) string {
		lines = append(lines, unusedRange, "agent = false", "extra_disks = [{ size = 1 }]",
			`each.builtin = {}`, `each.native = { cloud_init.mode = "native" }`)
		return s.fleet(s.spec(name+"-{each}", lines...))
	}
	s.applyAndCheck(specs("old"))
	before, config := s.seen["old-builtin"], s.storedConfig("old-builtin")

	file := specs("new", fmt.Sprintf("renamed_from = %q", s.name("old-{each}")))
	s.applyAndCheck(file, "--prune")
	s.runWithYes("rename", s.name("new-builtin"), s.name("last"))
	after := s.seen["last"]
	s.wantEqual("the id and address", []any{after.VMID, after.IPv4}, []any{before.VMID, before.IPv4})
	s.wantStored("last", map[string]string{"name": "-last$", "scsi0": config["scsi0"], "scsi1": config["scsi1"]})

	s.expectNoWrites(1, "apply", specs("new"), "--prune", "--yes")
	s.wantEqual("the action", s.seen["new-builtin"].Action, "conflict")
}

// adoptCopy takes in a VM that has another's marker and seed, as a restored backup has.
func adoptCopy(s *scenarioEnv) {
	image := s.blankImage()
	spec := func(lines ...string) string {
		return s.spec("db-{n}", append(lines, unusedRange, "started = false", image, `disk = "64M"`)...)
	}
	s.applyAndCheck(s.fleet(spec()))
	address := s.seen["db-1"].IPv4
	h, original := s.locate("db-1")
	copied := proxmox.Ref{Node: original.Node, VMID: must(h.NextID(ctx))(s)}
	h.await(h.Clone(ctx, original, proxmox.Params{"newid": strconv.Itoa(copied.VMID), "name": s.name("db-1")}))
	h.await(h.Destroy(ctx, original, true, false))

	const dataDisk = "extra_disks = [{ size = 1 }]"
	s.runWithYes("adopt", s.fleet(spec(dataDisk)))
	s.wantEqual("the id and address", []any{s.seen["db-1"].VMID, s.seen["db-1"].IPv4}, []any{copied.VMID, address})
	s.wantStored("db-1", map[string]string{"scsi1": "size=1G", "virtio15": "serial=pvefleet-seed,size=[14]M"})

	s.applyAndCheck(s.fleet(spec(dataDisk, "count = 2"),
		s.spec("clone", "started = false", fmt.Sprintf("clone.name = %q", s.name("db-1")))))
	s.wantEqual("db-2 has the same address", slices.Equal(s.seen["db-2"].IPv4, address), false)
	s.wantEqual("the clone's seeds", strings.Count(fmt.Sprint(s.storedConfig("clone")), "serial=pvefleet-seed"), 1)
}

func takenAddresses(s *scenarioEnv) {
	s.awaitsBoots = true
	interfaces := must(s.host.NodeInterfaces(ctx, s.host.nodes[0]))(s)
	i := slices.IndexFunc(interfaces, func(found proxmox.NodeInterface) bool {
		return strings.HasPrefix(found.Name, "vmbr") && len(found.Addresses) > 0
	})
	if i < 0 {
		s.Skip("needs a node with an address on a bridge")
	}
	onBridge := fmt.Sprintf("network.bridge = %q", interfaces[i].Name)
	subnet := interfaces[i].Addresses[0]
	s.wantRefusal(s.spec("web", onBridge, fmt.Sprintf(`network.ipv4 = "%s"`, subnet)), "is taken by node")

	leased := s.spec("leased", onBridge)
	s.runWithYes("apply", s.fleet(leased))
	fixed := fmt.Sprintf(`network.ipv4 = "%s/%d"`, s.seen["leased"].IPv4[0], subnet.Bits())
	s.wantRefusal(leased+s.spec("web", onBridge, fixed), "is taken by VM")
}

func unseenHost(s *scenarioEnv) {
	if len(s.hosts) < 2 {
		s.Skip("needs two hosts")
	}
	first, second := s.hosts[0], s.hosts[1]
	spec := func(name string, h *host) string {
		return s.spec(name, "started = false", unusedRange, fmt.Sprintf("host = %q\nnodes = [%q]", h.name, h.nodes[0]))
	}
	s.applyAndCheck(s.fleet(spec("a", first)))
	s.applyAndCheck(s.fleet(spec("a", first), spec("b", second)))

	everywhere := s.Program
	defer func() { s.Program = everywhere }()
	s.Program = s.programFor(first.entry)
	moved := s.fleet(spec("a", first), spec("b", first))
	s.expectNoWrites(1, "apply", moved, "--yes")
	s.wantEqual("the action", s.seen["b"].Action, "unknown")
	s.runWithYes("apply", moved, "--forget-host", second.name)
	s.wantEqual("the host of b", s.seen["b"].Host, first.name)
	s.wantAllKept(2, "plan", moved)
}
