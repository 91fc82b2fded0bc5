package live_test

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

// useCluster gives two of its nodes, and the setting that allows both.
func (s *scenarioEnv) useCluster() (first, second, both string) {
	s.useHost("a cluster with two nodes online", func(h *host) bool { return len(h.nodes) > 1 })
	first, second = s.host.nodes[0], s.host.nodes[1]
	return first, second, fmt.Sprintf("nodes = [%q, %q]", first, second)
}

func placement(s *scenarioEnv) {
	first, second, both := s.useCluster()
	s.applyAndCheck(s.fleet(s.spec("spread-{n}", both, "count = 2", `placement = "spread"`),
		s.spec("on-{node}", both, `placement = "each-node"`)))
	spread := []string{s.seen["spread-1"].Node, s.seen["spread-2"].Node}
	s.wantEqual("the nodes of the spread", slices.Sorted(slices.Values(spread)), []string{first, second})
	for _, node := range []string{first, second} {
		s.wantEqual("the node", s.seen["on-"+node].Node, node)
		s.wantStatus("on-"+node, "running")
	}
}

func sharedStorage(s *scenarioEnv) {
	first, second, both := s.useCluster()
	shared := s.host.storages(first, func(storage proxmox.Storage) bool {
		return storage.Shared && storage.Holds("images") && storage.Holds("import")
	})
	if len(shared) == 0 {
		s.Skip("needs a shared storage for images and import")
	}
	image := s.blankImage()
	onShared := fmt.Sprintf("disk = { storage = %q, size = '64M' }\nimage_storage = %[1]q\nagent = false", shared[0].ID)
	sources := s.spec("on-{node}", both, `placement = "each-node"`, image, onShared) +
		s.spec("gold", "template = true", image, onShared)
	s.applyAndCheck(s.fleet(sources))
	s.wantEqual("copies of the image", len(s.host.importFilesNamed(s.id)), 1)

	s.applyAndCheck(s.fleet(sources, s.spec("{each}", onShared,
		fmt.Sprintf("nodes = [%q]\nclone.name = %q", second, s.name("gold")),
		"each.full = { clone.full = true }", "each.linked = { clone.full = false }")))
	for _, name := range []string{"full", "linked"} {
		s.wantEqual("the node of "+name, s.seen[name].Node, second)
		s.wantStatus(name, "running")
	}
}

func migrate(s *scenarioEnv) {
	_, second, _ := s.useCluster()
	file := s.fleet(s.spec("web", s.blankImage(), `disk = "64M"`, "started = false"))
	s.applyAndCheck(file)
	s.runWithYes("migrate", s.name("web"), second)
	s.wantEqual("the node", s.seen["web"].Node, second)
	s.wantStored("web", map[string]string{"scsi0": "size=64M", "virtio15": "size=[14]M"})
	s.wantAllKept(1, "apply", file, "--yes")
	s.wantEqual("the node after an apply", s.seen["web"].Node, second)
}

// migrateLinked tries to move a linked clone away from its base.
func migrateLinked(s *scenarioEnv) {
	first, second, _ := s.useCluster()
	local := s.host.storages(first, func(storage proxmox.Storage) bool {
		return storage.ID == s.setting("disk.storage") && !storage.Shared && storage.Type != "lvmthin"
	})
	if len(local) == 0 {
		s.Skip("needs a local disk.storage other than LVM-thin, whose clones do not depend on their base")
	}
	s.applyAndCheck(s.fleet(s.spec("web", s.blankImage(), "linked_clone = true", `disk = "64M"`, "started = false")))
	s.expect(1, "migrate", s.name("web"), second, "--yes")
	if vm := s.seen["web"]; vm.Node != first || !strings.Contains(vm.Error, "it's a clone of") {
		s.Errorf("it should stay, and say why: %+v", vm)
	}
}

func deadNode(s *scenarioEnv) {
	first, second, both := s.useCluster()
	if s.switchNode == nil {
		s.Skip("needs PVEFLEET_LIVE_NODE_SWITCH, to turn a node off")
	}
	file := s.fleet(s.spec("on-{node}", both, `placement = "each-node"`, "started = false"))
	s.applyAndCheck(file)
	wantUnknown := func() {
		s.expectNoWrites(1, "apply", file, "--prune", "--yes")
		s.wantEqual("the actions", []string{s.seen["on-"+first].Action, s.seen["on-"+second].Action}, "[keep unknown]")
	}

	s.switchNode(second, false)
	defer func() {
		s.switchNode(second, true)
		s.awaitNode(second, true)
		s.wantAllKept(2, "plan", file)
	}()
	wantUnknown() // while the cluster may still list it as online
	s.awaitNode(second, false)
	wantUnknown()
}

func (s *scenarioEnv) awaitNode(node string, online bool) {
	s.eventually(fmt.Sprintf("%s is listed with online = %t", node, online), func() bool {
		return slices.Contains(s.host.onlineNodes(s), node) == online
	})
}
