package provision

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func (b *fixture) addressOf(name string) string {
	b.Helper()
	return fmt.Sprint(b.marker(name).StaticAddresses())
}

func (b *fixture) planAdopt(entries string, names ...string) *plan.Plan {
	b.Helper()
	return b.planRequest(plan.Request{Fleet: b.fleet(entries), Adopt: names})
}

// addTheirs adds someone else's running guest, with one NIC.
func addTheirs(host *sim.Host, container bool, settings map[string]string) {
	config := map[string]string{"name": "theirs", "net0": "virtio,bridge=vmbr0"}
	maps.Copy(config, settings)
	host.AddVM(sim.VM{Status: "running", Container: container, Config: config})
}

func TestATakenAddressIsPassedOverOrRefused(t *testing.T) {
	withConfig := func(settings map[string]string) func(*fixture) {
		return func(b *fixture) { addTheirs(b.pve1, false, settings) }
	}
	copied := marker.Marker{Name: "x", Instance: "i", VMID: 999,
		Addresses: []marker.Address{{Prefix: netip.MustParsePrefix("192.0.2.10/24")}}}
	for name, c := range map[string]struct {
		arrange         func(*fixture)
		address, holder string
	}{
		"a copy's marker": {withConfig(map[string]string{"description": copied.Describe("")}), "192.0.2.10", "(theirs)"},
		"an ipconfig":     {withConfig(map[string]string{"ipconfig0": "ip=192.0.2.10/24"}), "192.0.2.10", "(theirs)"},
		"a VM's gateway": {
			withConfig(map[string]string{"ipconfig0": "ip=192.0.2.90/24,gw=192.0.2.10"}), "192.0.2.10", "the gateway of VM",
		},
		"a VM's resolver": {
			withConfig(map[string]string{"ipconfig0": "ip=192.0.2.90/24", "nameserver": "192.0.2.99 192.0.2.10"}),
			"192.0.2.10", "a resolver of VM",
		},
		"a container": {func(b *fixture) {
			addTheirs(b.pve1, true, map[string]string{"net0": "name=eth0,bridge=vmbr0,ip=192.0.2.10/24,type=veth"})
		}, "192.0.2.10", "container 100"},
		"a lease on the next host": {func(b *fixture) {
			next := b.world.Host("pve2")
			next.SetGuestOS(100, sim.GuestOS{Addresses: []string{"192.0.2.10/24"}})
			addTheirs(next, false, map[string]string{"agent": "1"})
		}, "192.0.2.10", "VM 100 on pve2"},
		"the node":            {func(*fixture) {}, "198.51.100.11", "node pve1"},
		"the next host":       {func(*fixture) {}, "198.51.100.12", "node pve2"},
		"the node's gateway":  {func(*fixture) {}, "198.51.100.1", "the gateway of node pve1"},
		"the node's resolver": {func(*fixture) {}, "198.51.100.2", "a resolver of node pve1"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, sim.Singles(2)...)
			c.arrange(b)
			fixed := fmt.Sprintf("name = \"web\"\nnetwork.ipv4 = \"%s/24\"", c.address)
			p := b.plan(fixed)
			b.wantActions(p, "web:conflict")
			b.wantText(planText(p), c.address+" is taken by", c.holder, "reuse_address = true")
			b.wantActions(b.plan(fixed+"\nreuse_address = true"), "web:create")

			p = b.plan(fmt.Sprintf("name = \"web\"\nnetwork.ipv4 = \"%s-50/24\"", c.address))
			b.wantActions(p, "web:create")
			b.wantSame("the range gives the taken address", p.Items[0].IPv4[0].String() == c.address, false)
		})
	}
}

func TestTheAddressOfANodeThatIsDownIsTaken(t *testing.T) {
	b := newFixture(t, cluster)
	b.pve1.SetOnline("n3", false)
	b.wantText(planText(b.plan("name = \"web\"\nnetwork.ipv4 = \"198.51.100.31/24\"")), "is taken by node dc/n3")
}

func TestAFixedAddressThatMayBeUsedAgain(t *testing.T) {
	const web = "name = \"web\"\nnetwork.ipv4 = \"192.0.2.10/24\""
	for name, settings := range map[string]map[string]string{
		"another VLAN":   {"net0": "virtio,bridge=vmbr0,tag=20"},
		"another bridge": {"net0": "virtio,bridge=vmbr1"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			settings["ipconfig0"] = "ip=192.0.2.10/24"
			addTheirs(b.pve1, false, settings)
			b.wantText(fmt.Sprint(b.apply(web).Warnings), "seems to be another network")
		})
	}
	t.Run("a host that is not known to share the bridge", func(t *testing.T) {
		b := newFixture(t, sim.Singles(2)...)
		b.pve1.AddBridge(sim.Bridge{Name: "vmbr1"})
		addTheirs(b.world.Host("pve2"), false,
			map[string]string{"net0": "virtio,bridge=vmbr1", "ipconfig0": "ip=192.0.2.10/24"})
		b.wantActions(b.plan(web+"\nnetwork.bridge = \"vmbr1\""), "web:create")
	})
	t.Run("the fleet's own resolver", func(t *testing.T) {
		b := newFixture(t)
		b.wantActions(b.plan("name = \"dns\"\nnetwork.ipv4 = \"198.51.100.2/24\"\n"+
			"[[vm]]\nname = \"web\"\ncloud_init.dns_servers = [\"198.51.100.2\"]"), "dns:create web:create")
	})
	t.Run("a VM that has it already", func(t *testing.T) {
		b := newFixture(t)
		b.apply(web)
		addTheirs(b.pve1, false, map[string]string{"ipconfig0": "ip=192.0.2.10/24"})
		b.wantActions(b.plan(web), "web:keep")
		b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(web), Replace: []string{"web"}}))
	})
}

func TestOnlyAgentsThatCanTellSomethingNewAreAsked(t *testing.T) {
	b := newFixture(t)
	addTheirs(b.pve1, false, map[string]string{"agent": "1"})
	addTheirs(b.pve1, false, map[string]string{"agent": "1", "ipconfig0": "ip=192.0.2.90/24"})
	addTheirs(b.pve1, false, map[string]string{"agent": "1", "net0": "virtio,bridge=vmbr0,tag=20"})
	addTheirs(b.pve1, false, nil)
	b.plan(`name = "web"`)
	b.wantSame("agents asked for DHCP", b.requests(http.MethodGet, "/agent/"), 0)
	b.plan("name = \"w-{n}\"\ncount = 3\nnetwork.ipv4 = \"192.0.2.10-50/24\"")
	b.wantSame("agents asked for a range", b.requests(http.MethodGet, "/agent/"), 1)
}

func TestTwoFleetsWithOneRangeOnTwoHosts(t *testing.T) {
	file := func(fleet, host string) string {
		return fmt.Sprintf("fleet = %q\n[[vm]]\nname = \"%[1]s-{n}\"\nhost = %q\ncount = 2\n"+
			"network.ipv4 = \"192.0.2.10-50/24\"", fleet, host)
	}
	for _, atOnce := range []bool{false, true} {
		b := newFixture(t, sim.Singles(2)...)
		one, other := b.plan(file("a", "pve1")), b.plan(file("b", "pve2"))
		first := b.engine().Start(one, apply.Options{})
		if !atOnce {
			first.Wait()
		}
		outcomes := slices.Concat(b.succeed(other).Outcomes, first.Wait().Outcomes)
		var addresses []string
		for _, outcome := range outcomes {
			b.wantSame("the error of "+outcome.Name, outcome.Err, nil)
			b.wantSame("the reported address", outcome.IPv4, b.addressOf(outcome.Name))
			b.wantText(b.seed(outcome.Name), outcome.IPv4[0].String()+"/24")
			addresses = sliceutil.AppendUnique(addresses, b.addressOf(outcome.Name))
		}
		b.wantSame("distinct addresses", len(addresses), 4)
		b.wantActions(b.plan(file("a", "pve1")), "a-1:keep a-2:keep")
		b.wantActions(b.plan(file("b", "pve2")), "b-1:keep b-2:keep")
		b.wantNoStrays()
	}
}

// restore puts a VM under the id 500 and removes the original, as a restore of its backup would.
func (b *fixture) restore(name string) {
	vm := b.vm(name)
	config := maps.Clone(vm.Config)
	delete(config, "digest")
	for slot, value := range config {
		if _, err := model.ParseSlot(slot); err == nil {
			volume, options, _ := strings.Cut(value, ",")
			old, _ := sliceutil.Find(b.pve1.Volumes(), func(v sim.Volume) bool { return v.ID == volume })
			old.ID = strings.Replace(volume, fmt.Sprint("-", vm.VMID, "-"), "-500-", 1)
			b.pve1.AddVolume(sim.Volume{ID: old.ID, Size: old.Size, Content: old.Content})
			config[slot] = old.ID + "," + options
		}
	}
	b.pve1.RemoveVM(vm.VMID)
	b.pve1.AddVM(sim.VM{VMID: 500, Status: vm.Status, Config: config})
}

func TestAVMThatLostItsMarker(t *testing.T) {
	const spec = "name = \"db-{n}\"\nnetwork.ipv4 = \"192.0.2.10-20/24\"\n"
	overwriteNotes := func(b *fixture) {
		b.setByHand("db-1", "description", "my notes")
		b.pve1.SetGuestOS(100, sim.GuestOS{Addresses: []string{"192.0.2.10/24"}})
	}
	for name, lose := range map[string]func(*fixture){
		"restored":          func(b *fixture) { b.restore("db-1") },
		"notes overwritten": overwriteNotes,
		"notes overwritten, and the seed of an earlier release": func(b *fixture) {
			overwriteNotes(b)
			slot := b.seedSlots("db-1")[0]
			b.setByHand("db-1", "scsi30", strings.Replace(b.vm("db-1").Config[slot], ",serial=pvefleet-seed", "", 1))
			b.setByHand("db-1", slot, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.apply(spec + "cloud_init.runcmd = [\"echo source-secret\"]")
			user := b.marker("db-1").User
			lose(b)
			seedSlot := b.seedSlots("db-1")[0]
			seed := b.vm("db-1").Config[seedSlot]
			b.wantSame("the next address before adopt", b.plan(spec + "count = 2").Items[1].IPv4, "[192.0.2.11]")

			b.apply("fleet = \"copies\"\n[[vm]]\nname = \"copy\"\nclone.name = \"db-1\"")
			b.wantSame("the clone's seeds", len(b.seedSlots("copy")), 1)
			b.wantSame("the clone has its source's secret", strings.Contains(b.seed("copy"), "source-secret"), false)

			b.succeed(b.planAdopt(spec+"extra_disks = [{ size = \"5G\" }]", "db-1"))
			b.wantSame("its address", b.addressOf("db-1"), "[192.0.2.10]")
			b.wantSame("its user", b.marker("db-1").User, user)
			b.wantSame("its seed", b.vm("db-1").Config[seedSlot], seed)
			b.wantConfig("db-1", "scsi1", "size=5G")

			b.apply(spec + "count = 2\nextra_disks = [{ size = \"5G\" }]")
			b.wantSame("the next address", b.addressOf("db-2"), "[192.0.2.11]")
		})
	}
}

// seedSlots finds the seeds of a VM on the first host by their content.
func (b *fixture) seedSlots(name string) (slots []string) {
	for slot, value := range b.vm(name).Config {
		id, _, _ := strings.Cut(value, ",")
		volume, _ := sliceutil.Find(b.pve1.Volumes(), func(v sim.Volume) bool { return v.ID == id })
		if strings.Contains(string(volume.Content), "instance-id") {
			slots = append(slots, slot)
		}
	}
	return slots
}

func TestARangeHandsOutNothingThatMayBeAnAdoptedVMsAddress(t *testing.T) {
	b := newFixture(t)
	const spec = "name = \"db-{n}\"\nnetwork.ipv4 = \"192.0.2.10-20/24\"\n"
	b.apply(spec)
	b.setByHand("db-1", "description", "my notes")
	b.pve1.SetStatus(100, "stopped")
	b.succeed(b.planAdopt(spec, "db-1"))
	p := b.plan(spec + "count = 2")
	b.wantText(planText(p), "may be that of VM 100", "qm set 100 --ipconfig0 ip=ADDRESS/24")
	b.wantSame("it acts", p.Acts(), false)

	b.setByHand("db-1", "ipconfig0", "ip=192.0.2.10/24")
	b.applyTwice(spec + "count = 2")
	b.wantSame("the next address", b.addressOf("db-2"), "[192.0.2.11]")
}

func TestAdoptingAllOfAFile(t *testing.T) {
	b := newFixture(t)
	for n := 1; n <= 2; n++ {
		addTheirs(b.pve1, false, map[string]string{
			"name": fmt.Sprint("app-", n), "scsi0": "local-lvm:8", "ciuser": "deploy",
			"ipconfig0": fmt.Sprintf("ip=192.0.2.%d/24", 13-n),
		})
	}
	const spec = "name = \"app-{n}\"\ncount = 3\ncpu = 3\nnetwork.ipv4 = \"192.0.2.10-20/24\""
	b.wantActions(b.planAdopt(spec, "app-3"), "app-3:unknown")
	p := b.planAdopt(spec, "*")
	b.wantActions(p, "app-1:update app-2:update")
	b.wantText(planText(p), "app-3 does not exist")
	b.succeed(p)
	b.wantActions(b.plan(spec), "app-1:keep app-2:keep app-3:create")
	b.wantSame("the address and user", fmt.Sprint(b.addressOf("app-1"), b.marker("app-1").User), "[192.0.2.12]deploy")
}
