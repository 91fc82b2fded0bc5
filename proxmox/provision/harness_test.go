package provision

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// fixture is simulated hosts and the means to plan and apply fleets on them.
type fixture struct {
	*testing.T
	world  *sim.World
	config *model.Config
	dir    string
	pve1   *sim.Host
	shared *Engine // set by a test of many small plans, to which new connections would add a third
}

func newFixture(t *testing.T, hosts ...sim.HostOptions) *fixture {
	t.Helper()
	world, loaded := simtest.Start(t, hosts...)
	return &fixture{T: t, world: world, config: loaded, dir: t.TempDir(), pve1: world.Hosts()[0]}
}

// engine is new each time, as for each run of the program.
func (b *fixture) engine() *Engine {
	if b.shared != nil {
		return b.shared
	}
	e := New(b.config, secrets.NewStore())
	e.Timeouts.FirstRetry, e.Timeouts.Busy = time.Millisecond, 10*time.Second
	e.ProbeSSH = func(context.Context, netip.Addr) error { return nil }
	b.Cleanup(e.Close)
	return e
}

func (b *fixture) file(name, content string) string {
	b.Helper()
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// fleet reads the [[vm]] entries of a fleet called "test".
func (b *fixture) fleet(entries string) *model.Fleet {
	b.Helper()
	if !strings.HasPrefix(entries, "fleet") {
		entries = "fleet = \"test\"\n[[vm]]\n" + entries
	}
	fleet, err := config.LoadFleet(b.file("fleet.toml", entries))
	if err != nil {
		b.Fatal(err)
	}
	return fleet
}

func (b *fixture) single(settings ...string) plan.Request {
	b.Helper()
	layer, problems := model.ParseSettings(settings, model.Position{File: "--set", Dir: b.dir})
	if len(problems) > 0 {
		b.Fatal(problems)
	}
	return plan.Request{Fleet: model.Single(b.config, layer)}
}

func (b *fixture) planRequest(request plan.Request) *plan.Plan {
	b.Helper()
	return b.must(b.engine().Plan(b.Context(), request))
}

func (b *fixture) must(p *plan.Plan, err error) *plan.Plan {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
	return p
}

func (b *fixture) plan(entries string) *plan.Plan {
	b.Helper()
	return b.planRequest(plan.Request{Fleet: b.fleet(entries)})
}

func (b *fixture) run(p *plan.Plan) apply.Result { return b.engine().Start(p, apply.Options{}).Wait() }

// succeed runs a plan that must work.
func (b *fixture) succeed(p *plan.Plan) apply.Result {
	b.Helper()
	result := b.run(p)
	if result.Failed() {
		b.Fatalf("the run failed:\n%s", failures(result))
	}
	return result
}

func (b *fixture) apply(entries string) apply.Result {
	b.Helper()
	return b.succeed(b.plan(entries))
}

// applyTwice applies a fleet, and checks that a second plan has nothing to do and that nothing is left lying about.
func (b *fixture) applyTwice(entries string) apply.Result {
	b.Helper()
	result := b.apply(entries)
	before := b.writes()
	p := b.plan(entries)
	for _, item := range p.Items {
		if item.Action != plan.Keep && item.Action != plan.Leftover {
			b.Fatalf("after applying, %s is %s: %s %v", item.Name, item.Action, item.Reason, item.Changes)
		}
	}
	if b.run(p); b.writes() != before {
		b.Fatal("the second apply wrote something")
	}
	b.wantNoStrays()
	return result
}

func failures(result apply.Result) string {
	var lines []string
	for _, host := range result.Hosts {
		if host.Failed() {
			lines = append(lines, fmt.Sprintf("%s: %v %s", host.Name, host.Err, strings.Join(host.Problems, "\n")))
		}
	}
	for _, outcome := range result.Outcomes {
		if outcome.Err != nil {
			lines = append(lines, fmt.Sprintf("%s: %v; %s", outcome.Name, outcome.Err, outcome.Fix))
		}
	}
	return strings.Join(lines, "\n")
}

func (b *fixture) requests(method, part string) (count int) {
	for _, host := range b.world.Hosts() {
		for _, request := range host.Requests() {
			if request.Method == method && strings.Contains(request.Path+"$", part) {
				count++
			}
		}
	}
	return count
}

func (b *fixture) writes() int {
	return b.requests(http.MethodPost, "") + b.requests(http.MethodPut, "") + b.requests(http.MethodDelete, "") - b.requests(http.MethodPost, "/access/ticket")
}

func (b *fixture) vms() (vms []sim.VM) {
	for _, host := range b.world.Hosts() {
		host.Idle()
		vms = append(vms, host.VMs()...)
	}
	return vms
}

func (b *fixture) vm(name string) sim.VM {
	b.Helper()
	found := b.named(name)
	if len(found) != 1 {
		b.Fatalf("%d VMs are called %s", len(found), name)
	}
	return found[0]
}

func (b *fixture) marker(name string) *marker.Marker {
	b.Helper()
	_, mark, err := marker.Parse(b.vm(name).Config["description"])
	if mark == nil {
		b.Fatalf("%s has no marker: %v", name, err)
	}
	return mark
}

// seed is what the guest finds on its cloud-init disk.
func (b *fixture) seed(name string) string {
	b.Helper()
	vm := b.vm(name)
	id, _, _ := strings.Cut(vm.Config[b.marker(name).Seed], ",")
	for _, host := range b.world.Hosts() {
		if slices.ContainsFunc(host.VMs(), func(other sim.VM) bool { return other.Config["name"] == name }) {
			if volume, found := sliceutil.Find(host.Volumes(), func(v sim.Volume) bool { return v.ID == id }); found {
				return string(volume.Content)
			}
		}
	}
	b.Fatalf("%s has no seed: %v", name, vm.Config)
	return ""
}

// wantNoStrays checks that no seed is left in storage, and no disk without its VM.
func (b *fixture) wantNoStrays() {
	b.Helper()
	for _, host := range b.world.Hosts() {
		host.Idle()
		configs := fmt.Sprint(host.VMs())
		for _, volume := range host.Volumes() {
			_, name, _ := strings.Cut(volume.ID, ":")
			if inventory.IsSeed(volume.ID) && len(volume.Content) > 0 || strings.Contains(name, "-disk-") && !strings.Contains(configs, filepath.Base(name)) {
				b.Errorf("%s is left on %s", volume.ID, host.Name)
			}
		}
		if strings.Contains(configs, "unused0") {
			b.Errorf("a VM on %s has an unused disk: %s", host.Name, configs)
		}
	}
}

func (b *fixture) wantActions(p *plan.Plan, want string) {
	b.Helper()
	got := strings.Join(sliceutil.Map(p.Items, func(item plan.Item) string { return item.Name + ":" + string(item.Action) }), " ")
	if got != want {
		b.Fatalf("the plan is %q, want %q\n%s", got, want, planText(p))
	}
}

func planText(p *plan.Plan) string {
	text := fmt.Sprintln(p.Warnings)
	for _, item := range p.Items {
		text += fmt.Sprintln(item.Name, item.Action, item.Why(), item.Skipped, item.Changes, item.Notes, item.Loses)
	}
	for _, host := range p.Hosts {
		if host.Err != nil {
			text += proxmox.Explain(host.Err) + "\n"
		}
		text += fmt.Sprintln(host.Name, host.Problems)
	}
	return text
}

func (b *fixture) wantText(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Errorf("%q is missing from:\n%s", part, strings.ReplaceAll(text, "\x00", ""))
		}
	}
}

func (b *fixture) wantConfig(name, key string, parts ...string) {
	b.Helper()
	b.wantText(key+": "+b.vm(name).Config[key], parts...)
}

func (b *fixture) wantUsageError(_ *plan.Plan, err error) string {
	b.Helper()
	usage, is := errors.AsType[model.UsageError](err)
	if !is {
		b.Fatalf("got %v, want a usage error", err)
	}
	return string(usage)
}

// failOnce gives the first request that matches a fault. A $ in part stands for the end of the path.
func failOnce(host *sim.Host, method, part string, fault sim.Fault) *atomic.Bool {
	var struck atomic.Bool
	host.Intercept(func(request sim.Request) sim.Fault {
		if request.Method == method && strings.Contains(request.Path+"$", part) && !struck.Swap(true) {
			return fault
		}
		return sim.Fault{}
	})
	return &struck
}

// useToken makes the first host's entry log in with exactly these rights.
func (b *fixture) useToken(acl sim.ACL) {
	host := &b.config.Hosts[0]
	host.TokenID = "limited@pve!test"
	host.Secret = hostconfig.Credential{Value: b.pve1.AddToken(host.TokenID, acl)}
}

var cluster = sim.HostOptions{Name: "dc", Nodes: []string{"n1", "n2", "n3"}}

func (b *fixture) named(name string) []sim.VM {
	return sliceutil.Filter(b.vms(), func(vm sim.VM) bool { return vm.Config["name"] == name })
}

func (b *fixture) brief() string {
	return strings.Join(sliceutil.Map(b.vms(), func(vm sim.VM) string {
		return fmt.Sprintf("%d %s %s@%s", vm.VMID, vm.Config["name"], vm.Status, vm.Node)
	}), "; ")
}
