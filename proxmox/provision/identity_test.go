package provision

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

// setByHand changes a parameter of the one VM with a name, on whichever host it is. An empty value removes it.
func (b *fixture) setByHand(name, key, value string) {
	b.Helper()
	vmid := b.vm(name).VMID
	b.hostOf(name).EditVM(vmid, func(config map[string]string) {
		config[key] = value
		if value == "" {
			delete(config, key)
		}
	})
}

func (b *fixture) hostOf(name string) *sim.Host {
	host, _ := sliceutil.Find(b.world.Hosts(), func(host *sim.Host) bool {
		return slices.ContainsFunc(host.VMs(), func(vm sim.VM) bool { return vm.Config["name"] == name })
	})
	return host
}

func (b *fixture) planPrune(entries string) *plan.Plan {
	b.Helper()
	return b.planRequest(plan.Request{Fleet: b.fleet(entries), Prune: true})
}

func (b *fixture) planRename(from, to string) *plan.Plan {
	b.Helper()
	return b.must(b.engine().PlanRename(b.Context(), from, to))
}

func (b *fixture) listedNames(selection inventory.Selection) string {
	b.Helper()
	listing, err := b.engine().List(b.Context(), selection)
	if err != nil {
		b.Fatal(err)
	}
	return strings.Join(sliceutil.Map(listing.VMs, func(vm inventory.VM) string { return vm.Name }), " ")
}

func (b *fixture) wantSame(what string, got, want any) {
	b.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAVMWithoutItsTagIsFound(t *testing.T) {
	const both = "name = \"web\"\n[[vm]]\nname = \"db\""
	setUp := func(t *testing.T) *fixture {
		b := newFixture(t, sim.HostOptions{Name: "pve1", VMs: 40})
		b.apply(both)
		b.setByHand("db", "tags", "")
		return b
	}
	t.Run("list", func(t *testing.T) {
		b := setUp(t)
		b.wantSame("all of ours", b.listedNames(inventory.Selection{}), "web db")
		b.wantSame("the fleet", b.listedNames(inventory.Selection{Fleet: "test"}), "web db")
		b.wantSame("the tagged", b.listedNames(inventory.Selection{TaggedOnly: true}), "web")
	})
	t.Run("overview", func(t *testing.T) {
		b := setUp(t)
		e := b.engine()
		e.Overview(t.Context(), "pve1")
		b.wantSame("ours", e.Overview(t.Context(), "pve1").Totals().Ours, 2)
		reads := b.requests(http.MethodGet, "/pending")
		b.wantSame("ours later", e.Overview(t.Context(), "pve1").Totals().Ours, 2)
		b.wantSame("reads of configs", b.requests(http.MethodGet, "/pending"), reads)
	})
	t.Run("prune", func(t *testing.T) {
		b := setUp(t)
		b.succeed(b.planPrune(`name = "web"`))
		b.wantSame("VMs called db", len(b.named("db")), 0)
	})
	t.Run("destroy", func(t *testing.T) {
		b := setUp(t)
		b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Fleet: "test"})))
		b.wantSame("VMs", len(b.vms()), 40)
	})
	t.Run("apply, although it was renamed too", func(t *testing.T) {
		b := setUp(t)
		b.setByHand("db", "name", "other")
		b.wantActions(b.plan(both), "web:keep other:update")
		b.applyTwice(both)
		b.wantConfig("db", "tags", "pvefleet")
	})
}

func TestARenamedVMKeepsAllThatItHas(t *testing.T) {
	const rest = "\ncount = 2\nextra_disks = [{ size = 1 }]\nnetwork.ipv4 = \"192.0.2.10-192.0.2.20/24\""
	const renamed = `name = "www-{n}"` + rest
	for name, rename := range map[string]func(b *fixture){
		"renamed_from": func(b *fixture) {
			p := b.planPrune(renamed + "\nrenamed_from = \"web-{n}\"")
			b.wantActions(p, "web-1:update web-2:update")
			b.wantText(planText(p), "the guest keeps its host name")
			b.wantSame("a reboot is asked for", strings.Contains(planText(p), "reboot"), false)
			b.succeed(p)
			b.wantActions(b.plan(renamed+"\nrenamed_from = \"web-{n}\""), "www-1:keep www-2:keep")
		},
		"the command": func(b *fixture) {
			b.succeed(b.planRename("web-1", "www-1"))
			b.succeed(b.planRename("pve1/101", "www-2"))
			b.wantActions(b.planRename("web-1", "www-1"), "www-1:keep")
		},
		"in Proxmox and in the file": func(b *fixture) {
			b.setByHand("web-1", "name", "www-1")
			b.setByHand("web-2", "name", "www-2")
			b.succeed(b.planPrune(renamed))
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.apply(`name = "web-{n}"` + rest)
			describe := func(name string) string {
				vm, mark := b.vm(name), b.marker(name)
				return fmt.Sprint(vm.VMID, vm.Config["scsi0"], vm.Config["scsi1"], vm.Config["net0"], mark.Addresses, mark.Instance)
			}
			before := describe("web-2")
			rename(b)
			b.wantActions(b.planPrune(renamed), "www-1:keep www-2:keep")
			b.wantSame("the VM", describe("www-2"), before)
			b.wantSame("the name in its marker", b.marker("www-2").Name, "www-2")
		})
	}
}

func TestTheResultOfARenameHasTheNewName(t *testing.T) {
	const renamed = "name = \"www\"\nrenamed_from = \"web\"\n"
	t.Run("update", func(t *testing.T) {
		b := newFixture(t)
		b.apply(`name = "web"`)
		outcome := b.apply(renamed + "cpu = 3").Outcomes[0]
		b.wantSame("the name", outcome.Name, "www")
		b.wantText(fmt.Sprint(outcome.Warnings), "pvefleet reboot www")
	})
	t.Run("failed rebuild", func(t *testing.T) {
		b := newFixture(t)
		b.apply(`name = "web"`)
		outcome := b.run(b.planRebuild(renamed+`cloud_init.runcmd = ["false"]`, "www")).Outcomes[0]
		b.wantSame("the name", outcome.Name, "www")
		b.wantText(proxmox.FixOf(outcome.Err), "pvefleet rebuild www --undo")
	})
}

func TestRenamedFromOnARenamedHost(t *testing.T) {
	b := newFixture(t)
	b.apply(`name = "web-{host}"`)
	b.config.Hosts[0].Name, b.config.DefaultHost = "attic", "attic"
	b.applyTwice("name = \"www-{host}\"\nrenamed_from = \"web-{host}\"")
	b.wantSame("the VMs", b.brief(), "100 www-pve1 running@pve1")
	b.wantActions(b.plan(`name = "www-{host}"`), "www-pve1:keep")
}

func TestRenamingANativeVMSaysThatCloudInitRunsAgain(t *testing.T) {
	b := newFixture(t)
	const native = "\ncloud_init.mode = \"native\""
	b.apply(`name = "web"` + native)
	byFile, byCommand := b.plan("name = \"www\"\nrenamed_from = \"web\""+native), b.planRename("web", "www")
	for _, p := range []*plan.Plan{byFile, byCommand} {
		b.wantText(planText(p), "new SSH host keys")
		b.wantSame("harmless", plan.IsHarmless(p.Items[0].Op), false)
	}
}

func TestAVMInConflictIsNeverPruned(t *testing.T) {
	const db = "\n[[vm]]\nname = \"db\""
	for name, c := range map[string]struct {
		arrange    func(b *fixture)
		file, want string
	}{
		"renamed, but not in the file": {
			func(b *fixture) { b.succeed(b.planRename("web", "www")) },
			`name = "web"`, `it has been renamed to www; write name = "www"`,
		},
		"both names exist": {
			func(b *fixture) { b.apply(`name = "www"` + db) },
			"name = \"www\"\nrenamed_from = \"web\"", "but so does web",
		},
		"the new name is someone else's": {
			func(b *fixture) { b.pve1.AddVM(sim.VM{Config: map[string]string{"name": "www"}}) },
			"name = \"www\"\nrenamed_from = \"web\"", "its new name is taken by",
		},
		"its id is wanted": {func(*fixture) {}, "name = \"www\"\nvm_id = 100", `write renamed_from = "web"`},
		"its address is wanted": {
			func(*fixture) {}, "name = \"www\"\nnetwork.ipv4 = \"192.0.2.7/24\"", "it stays while www is in conflict",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.apply("name = \"web\"\nnetwork.ipv4 = \"192.0.2.7/24\"" + db)
			c.arrange(b)
			before := b.brief()
			p := b.planPrune(c.file + db)
			b.wantText(planText(p), " conflict ", c.want)
			b.wantSame("failed", b.run(p).Failed(), true)
			b.wantSame("the VMs", b.brief(), before)
		})
	}
}

func TestALeftoverBesideACreateAdvisesRenamedFrom(t *testing.T) {
	b := newFixture(t)
	b.apply("name = \"web-{n}\"\ncount = 2")
	b.wantText(planText(b.plan("name = \"www-{n}\"\ncount = 2")),
		`if www-2 is this VM under a new name, write renamed_from = "web-{n}"`)
	shrunk := planText(b.plan("name = \"web-{n}\"\n[[vm]]\nname = \"db-{n}\"\ncount = 2"))
	b.wantSame("advice for a smaller count", strings.Contains(shrunk, "renamed_from"), false)
}

func TestRenamesThatAreRefused(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.apply("name = \"web\"\n[[vm]]\nname = \"db\"\nhost = \"pve2\"")
	b.pve1.AddVM(sim.VM{VMID: 300, Config: map[string]string{"name": "theirs"}})
	b.wantActions(b.planRename("pve1/web", "db"), "web:conflict")
	b.wantActions(b.planRename("web", "theirs"), "web:conflict")
	b.wantActions(b.planRename("pve1/300", "mine"), "theirs:conflict")
	b.wantText(b.wantUsageError(b.engine().PlanRename(t.Context(), "web", "a_b")), "not a DNS name")
	b.wantText(b.wantUsageError(b.engine().PlanRename(t.Context(), "wbe", "db")), "no VM is called")
	for file, want := range map[string]string{
		"name = \"w-{n}\"\ncount = 2\nrenamed_from = \"web\"":            `both w-1 and w-2 would be renamed from "web"`,
		"name = \"www\"\nrenamed_from = \"web\"\n[[vm]]\nname = \"web\"": `"web" is still the name of a VM in the file`,
	} {
		_, err := b.engine().Plan(t.Context(), plan.Request{Fleet: b.fleet(file)})
		b.wantText(fmt.Sprint(err), want, "fleet.toml:")
	}
}

func TestSwappedHostNamesReplaceTheVMThatWasNamed(t *testing.T) {
	b := newFixture(t, sim.Singles(3)...)
	const spec = "name = \"web-{host}\"\nhosts = [\"*\"]\ntags = [\"{host}\"]"
	b.apply(spec)
	b.config.Hosts[1].Name, b.config.Hosts[2].Name = "pve3", "pve2"
	named, other := b.marker("web-pve2").Instance, b.vm("web-pve3").Config
	b.wantActions(b.planRequest(plan.Request{Fleet: b.fleet(spec), Only: []string{"web-pve2"}}), "web-pve2:keep")
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec), Replace: []string{"web-pve2"}}))
	b.wantSame("web-pve2 is new", b.marker("web-pve2").Instance != named, true)
	b.wantSame("its host", b.hostOf("web-pve2").Name, "pve2")
	b.wantSame("web-pve3", b.vm("web-pve3").Config, other)
	b.wantActions(b.plan(spec), "web-pve1:keep web-pve2:keep web-pve3:keep")
}

func spreadOver(count int) string {
	return fmt.Sprintf("name = \"w-{n}\"\nhosts = [\"pve*\"]\nplacement = \"spread\"\ncount = %d", count)
}

// planWithout plans with a config that lacks some hosts.
func (b *fixture) planWithout(request plan.Request, hosts ...string) *plan.Plan {
	b.Helper()
	all, defaultHost := b.config.Hosts, b.config.DefaultHost
	defer func() { b.config.Hosts, b.config.DefaultHost = all, defaultHost }()
	b.config.Hosts, b.config.DefaultHost = nil, ""
	for _, host := range all {
		if !slices.Contains(hosts, host.Name) {
			b.config.Hosts = append(b.config.Hosts, host)
		}
	}
	return b.planRequest(request)
}

func TestAHostThatTheConfigLacksIsNoticedAsAFleetGrowsAndShrinks(t *testing.T) {
	b := newFixture(t, sim.Singles(7)...)
	for _, count := range []int{1, 2, 7, 3} {
		b.succeed(b.planPrune(spreadOver(count)))
		for _, host := range b.world.Hosts() {
			p := b.planWithout(plan.Request{Fleet: b.fleet(spreadOver(count + 1))}, host.Name)
			isNoticed := strings.Contains(planText(p), "--forget-host "+host.Name)
			b.wantSame(fmt.Sprintf("of %d VMs, %s is noticed", count, host.Name), isNoticed, count > 1 && len(host.VMs()) > 0)
			b.wantSame("it acts", p.Acts(), !isNoticed)
		}
		b.wantSame("the hosts in a marker", len(b.marker("w-1").FleetHosts), min(count-1, 4))
	}
	b.succeed(b.must(b.engine().PlanDestroy(t.Context(), inventory.Selection{Names: []string{"w-2", "w-3"}})))
	b.wantSame("the hosts in the last marker", len(b.marker("w-1").FleetHosts), 0)
}

func TestForgetHost(t *testing.T) {
	b := newFixture(t, sim.Singles(3)...)
	b.apply(spreadOver(3))
	lost := b.hostOf("w-3")
	request := plan.Request{Fleet: b.fleet(spreadOver(3))}
	b.wantActions(b.planWithout(request, lost.Name), "w-1:keep w-2:keep w-3:unknown")

	request.ForgetHosts = []string{"other"}
	b.wantText(planText(b.planWithout(request, lost.Name)), "nothing to forget", "w-3 unknown")

	lost.RemoveVM(b.vm("w-3").VMID)
	request.ForgetHosts = []string{lost.Name}
	b.succeed(b.planWithout(request, lost.Name))
	b.wantActions(b.planWithout(plan.Request{Fleet: b.fleet(spreadOver(4))}, lost.Name),
		"w-1:keep w-2:keep w-3:keep w-4:create")
}

func TestAVMIsNotMovedOffAHostThatIsDown(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.apply("name = \"web\"\n[[vm]]\nname = \"db\"\nhost = \"pve2\"")
	b.world.Host("pve2").Refuse()
	b.wantActions(b.plan("name = \"web\"\n[[vm]]\nname = \"db\""), "web:keep db:unknown")
}

func TestMarkersThatNameNoHostsPlanKeepAndLearnThemLater(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	b.apply(spreadOver(2))
	for _, name := range []string{"w-1", "w-2"} {
		description := regexp.MustCompile(`"fleet_hosts":\[.*?\],`).ReplaceAllString(b.vm(name).Config["description"], "")
		b.setByHand(name, "description", strings.Replace(description, "pvefleet:2", "pvefleet:1", 1))
	}
	p := b.planPrune(spreadOver(2))
	b.wantActions(p, "w-1:keep w-2:keep")
	b.wantSame("it acts", p.Acts(), false)
	b.apply(spreadOver(3))
	names := sliceutil.Map(b.marker("w-1").FleetHosts, func(host marker.FleetHost) string { return host.Name })
	b.wantSame("the hosts that w-1 names", names, []string{b.hostOf("w-2").Name})
}

func TestAMigratedVMOnANodeThatIsDownIsUnknown(t *testing.T) {
	for name, c := range map[string]struct{ before, vm, after string }{
		"nodes":     {"name = \"web\"\nnodes = [\"n1\"]", "web", ""},
		"each-node": {"name = \"on-{node}\"\nplacement = \"each-node\"", "on-n1", ""},
		"beside a new VM for that node": {
			"name = \"web\"\nnodes = [\"n1\"]", "web", "\n[[vm]]\nname = \"db\"\nnodes = [\"n3\"]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t, cluster)
			b.apply(c.before)
			migration := plan.ActionRequest{Action: plan.Migrate, Target: "n3"}
			b.succeed(b.must(b.engine().PlanAction(t.Context(), inventory.Selection{Names: []string{c.vm}}, migration)))
			b.pve1.SetOnline("n3", false)
			p := b.plan(c.before + c.after)
			b.wantText(planText(p), c.vm+" unknown it may have been migrated")
			b.wantSame("it acts", p.Acts(), false)
		})
	}
}
