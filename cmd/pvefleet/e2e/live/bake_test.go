package live_test

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// bake needs a guest that tells of its first boot, as firstBoot does. A real host's blank image boots a stand-in.
func bake(s *scenarioEnv) {
	s.awaitsBoots = true
	image := s.blankImage()
	fleet := func(count int, lines ...string) string {
		lines = append(lines, image, fmt.Sprint("count = ", count), `disk.size = "1G"`, `bake.runcmd = ["true"]`)
		return s.fleet(s.spec("web-{n}", lines...))
	}
	bakes := func() int { return s.host.countWrites("/template$") }

	// By its fifth write, the run has made the VM that it bakes in.
	process := make(chan *os.Process, 1)
	s.host.dropReply(5, func() { _ = (<-process).Kill() }) // the exit code tells
	running := s.Start("apply", fleet(2), "--yes")
	process <- running.Process
	s.wantEqual("the exit code of a killed run", running.Wait().Code, -1)
	s.host.dropReply(0, nil)
	s.wantEqual("what it left", strings.Count(s.Succeed("images").String(), `"abandoned"`) > 0, true)

	actions := sliceutil.Map(s.runWithYes("apply", fleet(2)).VMs, func(vm e2e.VM) string { return vm.Action })
	slices.Sort(actions)
	s.wantEqual("what the next run did", strings.Join(actions, " "), "create create remove")
	s.wantAllKept(2, "plan", fleet(2))
	s.applyAndCheck(fleet(3))
	s.wantEqual("bakes", bakes(), 1)
	s.wantStored("web-3", map[string]string{"scsi0": "size=1G", "reboot": "^$", "description": `"state":"ready"`})

	s.runWithYes("images", "refresh", s.imageGlob())
	s.wantAllKept(3, "plan", fleet(3))
	s.runWithYes("apply", fleet(3, "linked_clone = false"), "--rebuild", s.name("web-1"))
	s.wantEqual("bakes after a refresh", bakes(), 2)
	s.wantEqual("a full copy names no base", strings.Contains(s.storedConfig("web-1")["scsi0"], "base-"), false)

	s.runWithYes("destroy", "--fleet", s.id)
	s.runWithYes("images", "remove", s.imageGlob())
	s.wantEqual("what is left", s.host.leftovers(s.id), "[]")
}

// bakeOnBorrowedAddress fails a rebuild's bake, for which the VM has been shut down.
func bakeOnBorrowedAddress(s *scenarioEnv) {
	image := s.blankImage()
	fleet := func(line string) string {
		return s.fleet(s.spec("web", image, `disk.size = "1G"`, `network.ipv4 = "198.51.100.242/24"`, line))
	}
	s.applyAndCheck(fleet(""))
	failed := s.expect(1, "apply", fleet(`bake.runcmd = ["false"]`), "--rebuild", s.name("web"), "--yes")
	s.wantEqual("its status after the failure", failed.VMs[0].Status, "running")

	s.runWithYes("apply", fleet("bake = true"), "--rebuild", s.name("web"))
	s.wantAllKept(1, "plan", fleet("bake = true"))
}

func bakeOnSharedStorage(s *scenarioEnv) {
	s.awaitsBoots = true
	first, _, both := s.useCluster()
	shared := s.host.storages(first, func(storage proxmox.Storage) bool { return storage.Shared && storage.Holds("images") })
	if len(shared) == 0 {
		s.Skip("needs a shared storage for images")
	}
	file := s.fleet(s.spec("on-{node}", both, `placement = "each-node"`, s.blankImage(), "bake = true",
		fmt.Sprintf("disk = { storage = %q, size = '64M' }", shared[0].ID)))
	s.runWithYes("images", "bake", file)
	s.applyAndCheck(file)
	s.runWithYes("apply", file, "--rebuild", "*")
	s.wantAllKept(2, "plan", file)
	s.wantEqual("bakes", s.host.countWrites("/template$"), 1)
}
