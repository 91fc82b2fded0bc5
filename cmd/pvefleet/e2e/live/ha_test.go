package live_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// useClusterWith moves to a cluster on which the login has a privilege, and returns the key for its shared storage.
func (s *scenarioEnv) useClusterWith(privilege string) (onShared string) {
	s.useHost("a cluster, and "+privilege, func(h *host) bool {
		return len(h.nodes) > 1 && (h.IsRoot() || must(h.Permissions(ctx))(s).Has("/", privilege))
	})
	return s.onSharedStorage()
}

func (s *scenarioEnv) onSharedStorage() (setting string) {
	shared := s.host.storages(s.host.nodes[0], func(storage proxmox.Storage) bool {
		return storage.Shared && storage.Holds("images")
	})
	if len(shared) == 0 {
		s.Skip("needs a shared storage")
	}
	return fmt.Sprintf("disk.storage = %q", shared[0].ID)
}

// wantHA takes the state, max_restart and allowed nodes of a VM, and whether it is kept apart; or "none".
func (s *scenarioEnv) wantHA(name, want string) {
	s.Helper()
	s.wantEqual("HA of "+name, s.haWords(name), strings.Fields(want))
}

func (s *scenarioEnv) haWords(name string) []string {
	h, ref := s.locate(name)
	id := proxmox.HAID(ref.VMID)
	entry, found := sliceutil.Find(must(h.HAEntries(ctx))(s), func(e proxmox.HAEntry) bool { return e.ID == id })
	words := []string{"none"}
	if found {
		words = []string{entry.State, strings.TrimPrefix(entry.MaxRestart, "1")} // 1 is the default
	}
	kind := proxmox.HAGroups
	if must(h.Version(ctx))(s).AtLeast(9, 0) {
		kind = proxmox.HARules
	}
	for _, placement := range must(h.HAPlacements(ctx, kind))(s) {
		if placement.Name == entry.Group || slices.Contains(placement.Guests, id) {
			words = append(words, placement.Nodes...)
			if placement.Apart {
				words = append(words, "apart")
			}
		}
	}
	return strings.Fields(strings.Join(words, " "))
}

func highAvailability(s *scenarioEnv) {
	s.awaitsBoots = true
	onShared := s.useClusterWith("Sys.Console")
	first, second := s.host.nodes[0], s.host.nodes[1]
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", s.fleet(s.spec("db", "ha = true"))), "cannot fail over")

	// Only a running HA manager stops a VM that it looks after, so the VM is ignored by it for the rebuild.
	s.applyTwice(s.fleet(s.spec("db", onShared, "ha = true")))
	s.wantHA("db", "started")
	changed := s.fleet(s.spec("db", onShared,
		fmt.Sprintf(`ha = { state = "ignored", max_restart = 3, nodes = [%q, %q] }`, second, first)))
	s.applyTwice(changed)
	wanted := "ignored 3 " + first + " " + second
	s.wantHA("db", wanted)
	s.wantPrinted(s.expect(0, "show", s.name("db")), `"ha"`, "ignored")

	h, ref := s.locate("db")
	check(s, h.SetHA(ctx, proxmox.HAResources, proxmox.HAID(ref.VMID), proxmox.Params{"max_restart": "9"}))
	s.applyTwice(changed)
	s.wantHA("db", wanted)
	check(s, h.DeleteHA(ctx, proxmox.HAResources, proxmox.HAID(ref.VMID)))
	s.applyTwice(changed)
	s.runWithYes("rebuild", s.name("db"))
	s.wantHA("db", wanted)

	plain := s.fleet(s.spec("db", onShared))
	s.wantPrinted(s.applyTwice(plain), "its HA entry")
	s.wantHA("db", "none")

	// An entry that someone else made stays, and gets its settings back.
	check(s, h.AddHA(ctx, proxmox.HAResources, proxmox.Params{"sid": proxmox.HAID(ref.VMID), "state": "ignored", "max_restart": "5"}))
	s.applyTwice(s.fleet(s.spec("db", onShared, "ha.max_restart = 2")))
	s.wantHA("db", "ignored 2")
	s.applyTwice(plain)
	s.wantHA("db", "ignored 5")
	s.wantPrinted(s.runWithYes("set", s.name("db"), "ha=false"), "pvefleet did not make it")
	s.wantPrinted(s.runWithYes("destroy", s.name("db")), "its HA entry")
	s.wantHA("db", "none")
}

// needHAManager is for rules that Proxmox checks against the nodes that its HA manager has seen.
func (s *scenarioEnv) needHAManager() {
	if s.simulated {
		return
	}
	var service struct{ State string }
	err := s.host.Call(ctx, http.MethodGet, proxmox.Path("nodes", s.host.nodes[0], "services", "pve-ha-crm", "state"), nil, &service)
	if service.State != "running" {
		s.Skipf("needs a running HA manager; its state is %q (%v)", service.State, err)
	}
}

func haApart(s *scenarioEnv) {
	onShared := s.useClusterWith("Sys.Console")
	s.needHAManager()
	copies := func(count int, ha string) string {
		return s.fleet(s.spec("db-{n}", onShared, "started = false", fmt.Sprint("count = ", count), ha))
	}
	s.wantPrinted(s.expectNoWrites(1, "apply", "--yes", copies(len(s.host.nodes)+1, "ha.apart = true")), "cannot be kept apart")
	s.applyTwice(copies(2, "ha.apart = true"))
	s.wantHA("db-1", "stopped apart")
	s.wantHA("db-2", "stopped apart")
	s.exportAndRemake()
	s.applyTwice(copies(2, "ha = true"))
	s.wantHA("db-1", "stopped")
	s.wantHA("db-2", "stopped")
}

func TestHAOnVersion8UsesGroups(t *testing.T) {
	t.Parallel()
	forbidSkip(t)
	world, hosts := simtest.Start(t, sim.HostOptions{Name: "old", Version: "8.4.1", Nodes: []string{"n1", "n2", "n3"}})
	cluster := world.Host("old")
	cluster.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"images"}})
	hosts.Hosts[0] = withRootLogin(hosts.Hosts[0], cluster)
	hosts.Defaults, _ = hosts.Defaults.With("disk.storage", "local-lvm", model.Position{})
	s := newScenarioEnv(t, hosts)
	highAvailability(s)
	wantGroups := func(count int) {
		s.Helper()
		s.wantEqual("the number of groups", len(must(s.host.HAPlacements(ctx, proxmox.HAGroups))(s)), count)
	}
	wantGroups(0)

	const note = "the HA group pvefleet-nodes-n1_n2 is removed once no VM is in it"
	s.applyTwice(s.fleet(s.spec("db-{n}", "count = 3", `disk.storage = "nas"`, "started = false", `ha.nodes = ["n1", "n2"]`)))
	s.wantPrinted(s.runWithYes("set", s.name("db-1"), "ha=false"), note)
	s.wantPrinted(s.runWithYes("destroy", s.name("db-2")), note)
	wantGroups(1)
	s.runWithYes("destroy", s.name("db-3"))
	wantGroups(0)
}
