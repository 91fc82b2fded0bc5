package provision

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

func TestALostCreateReplyAndAFailingReadMakeOneVM(t *testing.T) {
	for _, broken := range []string{"/tasks$", "/100/pending$"} {
		t.Run(broken, func(t *testing.T) {
			b := newFixture(t)
			p := b.plan("name = \"web\"\nagent.enabled = false")
			hold := make(chan struct{})
			release := sync.OnceFunc(func() { close(hold) })
			if broken != "/tasks$" {
				release()
			}
			var creates atomic.Int32
			b.pve1.Intercept(func(r sim.Request) sim.Fault {
				switch path := r.Path + "$"; {
				case r.Method == http.MethodPost && strings.Contains(path, "/qemu$"):
					if creates.Add(1) == 1 {
						return sim.Fault{Act: true, Reset: true, HoldTask: hold}
					}
					release()
				case r.Method == http.MethodGet && strings.Contains(path, broken) && creates.Load() == 1:
					return sim.Fault{Status: 500, Message: "ipcc_send_rec[1] failed"}
				}
				return sim.Fault{}
			})
			result := b.run(p)
			if release(); len(b.named("web")) != 1 {
				t.Errorf("failed=%v; %s", result.Failed(), b.brief())
			}
		})
	}
}

func TestATwinUnderAReusedIDIsSeen(t *testing.T) {
	b := newFixture(t)
	b.pve1.AddVM(sim.VM{VMID: 100, Config: map[string]string{"name": "scratch"}})
	mine := b.plan(`name = "web"`)
	b.pve1.RemoveVM(100)
	b.apply(`name = "web"`)
	if result := b.run(mine); len(b.named("web")) != 1 || result.Failed() {
		t.Errorf("failed=%v; %s", result.Failed(), b.brief())
	}
}

func TestAReusedHostNameMakesNoNamesake(t *testing.T) {
	b := newFixture(t, sim.Singles(2)...)
	spec := "name = \"w-{host}\"\nhosts = [\"*\"]"
	all := b.config.Hosts
	b.config.Hosts = all[:1]
	b.apply(spec)
	all[0].Name, all[1].Name = "old", "pve1" // new hardware takes over the name
	b.config.Hosts = all
	if b.run(b.plan(spec)); len(b.named("w-pve1")) > 1 {
		t.Errorf("%s\n%s", b.brief(), planText(b.plan(spec)))
	}
}

func TestOnlyOneTwinGivesWay(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"web\"\ncloud_init.mode = \"native\""
	low, high := b.plan(spec), b.plan(spec)
	lowMade, highLooked, lowEnded := make(chan struct{}), make(chan struct{}), make(chan struct{})
	hold := make(chan struct{})
	b.pve1.Intercept(func(r sim.Request) sim.Fault {
		switch {
		case r.Method == http.MethodPost && strings.HasSuffix(r.Path, "/qemu") && r.Params.Get("vmid") == "100":
			select {
			case <-lowMade:
			default:
				return sim.Fault{After: func() { b.pve1.Idle(); close(lowMade); <-hold }}
			}
		case strings.HasSuffix(r.Path, "/101/resize"): // a slow step between its look and its giving way
			return sim.Fault{Before: func() { time.Sleep(300 * time.Millisecond); close(highLooked); <-lowEnded }}
		}
		return sim.Fault{}
	})
	e := b.engine()
	e.Timeouts.OtherRun = 100 * time.Millisecond
	first := e.Start(low, apply.Options{})
	<-lowMade
	second := b.engine().Start(high, apply.Options{})
	<-highLooked
	close(hold)
	one := first.Wait()
	close(lowEnded)
	if two := second.Wait(); len(b.vms()) == 0 {
		t.Errorf("no VM is left. first: %s\nsecond: failed=%v %v", failures(one), two.Failed(), two.Outcomes[0].Warnings)
	}
}

func TestAHalfMadeTwinIsNoSuccess(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"cp\"\n[[vm]]\nname = \"worker\"\nafter = [\"cp\"]"
	first, second := b.plan(spec), b.plan(spec)
	failOnce(b.pve1, http.MethodPost, "/status/start", sim.Fault{FailTask: "Cannot allocate memory"})
	b.run(first)
	e := b.engine()
	e.Timeouts.OtherRun, second.Items[0].Spec.Agent.Timeout = 100*time.Millisecond, 0
	b.wantText(failures(e.Start(second, apply.Options{}).Wait()), "has not finished it", "worker: held back")
}

func TestNodesThatAreDownInTurnShareNoAddress(t *testing.T) {
	b := newFixture(t, cluster)
	spec := func(a, c int) string {
		return fmt.Sprintf("fleet = \"test\"\n[defaults]\nnetwork.ipv4 = \"192.0.2.10-192.0.2.99/24\"\n"+
			"[[vm]]\nname = \"a-{n}\"\nnodes = [\"n2\"]\ncount = %d\n[[vm]]\nname = \"c-{n}\"\nnodes = [\"n3\"]\ncount = %d", a, c)
	}
	b.apply(spec(1, 1))
	b.pve1.SetOnline("n3", false)
	b.run(b.plan(spec(2, 1)))
	b.pve1.SetOnline("n3", true)
	b.pve1.SetOnline("n2", false)
	b.run(b.plan(spec(2, 2)))
	b.pve1.SetOnline("n2", true)
	if a, c := b.marker("a-2").Addresses[0], b.marker("c-2").Addresses[0]; a == c {
		t.Errorf("a-2 and c-2 both have %v; the next plan:\n%s", a.Prefix, planText(b.plan(spec(2, 2))))
	}
}

func TestAnOfflineNodeMovesAddressesOnlyIfItHasVMs(t *testing.T) {
	b := newFixture(t, cluster)
	create := func(name string) string {
		b.succeed(b.planRequest(b.single("name="+name, "nodes=n1", "network.ipv4=192.0.2.10-192.0.2.99/24")))
		return b.marker(name).Addresses[0].Prefix.String()
	}
	b.pve1.AddVM(sim.VM{Node: "n2", Config: map[string]string{"name": "theirs", "ipconfig0": "ip=192.0.2.11/24"}})
	b.pve1.SetOnline("n3", false)
	b.wantText(create("a"), "192.0.2.10/24")
	b.pve1.SetOnline("n3", true)
	b.pve1.SetOnline("n2", false)
	b.wantText(create("b"), "192.0.2.99/24")
}

func TestNoAddressIsGivenTwice(t *testing.T) {
	const ipv4 = "network.ipv4=192.0.2.10-192.0.2.99/24"
	check := func(b *fixture, result apply.Result) {
		if result.Failed() {
			b.wantText(failures(result), "has taken 192.0.2.10")
			result = b.succeed(b.planRequest(b.single("name=b", ipv4)))
		}
		if b.marker("a").Addresses[0] == b.marker("b").Addresses[0] {
			b.Errorf("both have %v; failed=%v warnings=%v", b.marker("a").Addresses[0].Prefix, result.Failed(), result.Warnings)
		}
	}
	t.Run("holder's host is down", func(t *testing.T) {
		b := newFixture(t, sim.Singles(2)...)
		b.succeed(b.planRequest(b.single("name=a", "host=pve2", ipv4)))
		b.world.Host("pve2").Refuse()
		check(b, b.run(b.planRequest(b.single("name=b", "host=pve1", ipv4))))
	})
	t.Run("taken while the plan was on screen", func(t *testing.T) {
		b := newFixture(t)
		p := b.planRequest(b.single("name=b", ipv4))
		b.succeed(b.planRequest(b.single("name=a", ipv4)))
		check(b, b.run(p))
	})
}

func TestOnlyKeepsTheFixedIDsThatItLeavesOut(t *testing.T) {
	b := newFixture(t)
	spec := "name = \"web\"\n[[vm]]\nname = \"db\"\nvm_id = 100"
	b.succeed(b.planRequest(plan.Request{Fleet: b.fleet(spec), Only: []string{"web"}}))
	b.wantActions(b.plan(spec), "web:keep db:create")
}
