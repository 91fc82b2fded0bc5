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
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// bench is simulated hosts and the means to plan and apply fleets on them.
type bench struct {
	*testing.T
	world  *sim.World
	config *model.Config
	dir    string
	pve1   *sim.Host
}

func newBench(t *testing.T, hosts ...sim.HostOptions) *bench {
	t.Helper()
	world, loaded := simtest.Start(t, hosts...)
	return &bench{T: t, world: world, config: loaded, dir: t.TempDir(), pve1: world.Hosts()[0]}
}

// engine is new each time, as for each run of the program.
func (b *bench) engine() *Engine {
	e := New(b.config, secrets.NewStore())
	e.patience.firstStep, e.patience.busy = time.Millisecond, 10*time.Second
	e.Greeting = func(context.Context, netip.Addr) error { return nil }
	b.Cleanup(e.Close)
	return e
}

func (b *bench) file(name, content string) string {
	b.Helper()
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// fleet reads the [[vm]] entries of a fleet called "test".
func (b *bench) fleet(entries string) *model.Fleet {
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

func (b *bench) single(settings ...string) Request {
	b.Helper()
	layer, problems := model.ParseSettings(settings, model.Position{File: "--set", Dir: b.dir})
	if len(problems) > 0 {
		b.Fatal(problems)
	}
	return Request{Fleet: model.Single(b.config, layer)}
}

func (b *bench) planRequest(request Request) *Plan {
	b.Helper()
	return b.must(b.engine().Plan(b.Context(), request))
}

func (b *bench) must(plan *Plan, err error) *Plan {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
	return plan
}

func (b *bench) plan(entries string) *Plan {
	b.Helper()
	return b.planRequest(Request{Fleet: b.fleet(entries)})
}

func (b *bench) run(plan *Plan) Result { return b.engine().Start(plan, RunOptions{}).Wait() }

// succeed runs a plan that must work.
func (b *bench) succeed(plan *Plan) Result {
	b.Helper()
	result := b.run(plan)
	if result.Failed() {
		b.Fatalf("the run failed:\n%s", failures(result))
	}
	return result
}

func (b *bench) apply(entries string) Result {
	b.Helper()
	return b.succeed(b.plan(entries))
}

// converge applies a fleet, and checks that a second plan has nothing to do and that nothing is left lying about.
func (b *bench) converge(entries string) Result {
	b.Helper()
	result := b.apply(entries)
	before := b.writes()
	plan := b.plan(entries)
	for _, item := range plan.Items {
		if item.Action != Keep && item.Action != Leftover {
			b.Fatalf("after applying, %s is %s: %s %v", item.Name, item.Action, item.Reason, item.Changes)
		}
	}
	if b.run(plan); b.writes() != before {
		b.Fatal("the second apply wrote something")
	}
	b.wantNoStrays()
	return result
}

func failures(result Result) string {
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

func (b *bench) requests(method, part string) (count int) {
	for _, host := range b.world.Hosts() {
		for _, request := range host.Requests() {
			if request.Method == method && strings.Contains(request.Path+"$", part) {
				count++
			}
		}
	}
	return count
}

func (b *bench) writes() int {
	return b.requests(http.MethodPost, "") + b.requests(http.MethodPut, "") + b.requests(http.MethodDelete, "") - b.requests(http.MethodPost, "/access/ticket")
}

func (b *bench) vms() (vms []sim.VM) {
	for _, host := range b.world.Hosts() {
		host.Idle()
		vms = append(vms, host.VMs()...)
	}
	return vms
}

func (b *bench) vm(name string) sim.VM {
	b.Helper()
	found := b.named(name)
	if len(found) != 1 {
		b.Fatalf("%d VMs are called %s", len(found), name)
	}
	return found[0]
}

func (b *bench) marker(name string) *marker.Marker {
	b.Helper()
	_, mark, err := marker.Parse(b.vm(name).Config["description"])
	if mark == nil {
		b.Fatalf("%s has no marker: %v", name, err)
	}
	return mark
}

// seed is what the guest finds on its cloud-init disk.
func (b *bench) seed(name string) string {
	b.Helper()
	vm := b.vm(name)
	id, _, _ := strings.Cut(vm.Config[b.marker(name).Seed], ",")
	for _, host := range b.world.Hosts() {
		if slices.ContainsFunc(host.VMs(), func(other sim.VM) bool { return other.Config["name"] == name }) {
			if volume, found := find(host.Volumes(), func(v sim.Volume) bool { return v.ID == id }); found {
				return string(volume.Content)
			}
		}
	}
	b.Fatalf("%s has no seed: %v", name, vm.Config)
	return ""
}

// wantNoStrays checks that no seed is left in storage, and no disk without its VM.
func (b *bench) wantNoStrays() {
	b.Helper()
	for _, host := range b.world.Hosts() {
		host.Idle()
		configs := fmt.Sprint(host.VMs())
		for _, volume := range host.Volumes() {
			_, name, _ := strings.Cut(volume.ID, ":")
			if isSeed(volume.ID) && len(volume.Content) > 0 || strings.Contains(name, "-disk-") && !strings.Contains(configs, filepath.Base(name)) {
				b.Errorf("%s is left on %s", volume.ID, host.Name)
			}
		}
		if strings.Contains(configs, "unused0") {
			b.Errorf("a VM on %s has an unused disk: %s", host.Name, configs)
		}
	}
}

func (b *bench) wantActions(plan *Plan, want string) {
	b.Helper()
	got := strings.Join(collect(plan.Items, func(item Item) string { return item.Name + ":" + string(item.Action) }), " ")
	if got != want {
		b.Fatalf("the plan is %q, want %q\n%s", got, want, planText(plan))
	}
}

func planText(plan *Plan) string {
	text := fmt.Sprintln(plan.Warnings)
	for _, item := range plan.Items {
		text += fmt.Sprintln(item.Name, item.Action, item.Why(), item.Skipped, item.Changes, item.Notes, item.Loses)
	}
	for _, host := range plan.Hosts {
		if host.Err != nil {
			text += withFix(host.Err) + "\n"
		}
		text += fmt.Sprintln(host.Name, host.Problems)
	}
	return text
}

func (b *bench) wantText(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Errorf("%q is missing from:\n%s", part, strings.ReplaceAll(text, "\x00", ""))
		}
	}
}

func (b *bench) wantConfig(name, key string, parts ...string) {
	b.Helper()
	b.wantText(key+": "+b.vm(name).Config[key], parts...)
}

func (b *bench) wantUsageError(_ *Plan, err error) string {
	b.Helper()
	usage, is := errors.AsType[UsageError](err)
	if !is {
		b.Fatalf("got %v, want a usage error", err)
	}
	return string(usage)
}

// strike gives the first request that matches a fault. A $ in part stands for the end of the path.
func strike(host *sim.Host, method, part string, fault sim.Fault) *atomic.Bool {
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
func (b *bench) useToken(acl sim.ACL) {
	host := &b.config.Hosts[0]
	host.TokenID = "limited@pve!test"
	host.Secret = hostconfig.Credential{Value: b.pve1.AddToken(host.TokenID, acl)}
}

var cluster = sim.HostOptions{Name: "dc", Nodes: []string{"n1", "n2", "n3"}}

func (b *bench) named(name string) []sim.VM {
	return only(b.vms(), func(vm sim.VM) bool { return vm.Config["name"] == name })
}

func (b *bench) brief() string {
	return strings.Join(collect(b.vms(), func(vm sim.VM) string {
		return fmt.Sprintf("%d %s %s@%s", vm.VMID, vm.Config["name"], vm.Status, vm.Node)
	}), "; ")
}
