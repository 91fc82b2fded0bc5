package live_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// ctx outlives a test, whose own context ends before its clean-up.
var ctx = context.Background()

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scenarioEnv is one scenario's fleet, and the program with a config that leads through proxies.
type scenarioEnv struct {
	e2e.Program
	id       string // the fleet's name, and the start of its VMs' and images' names
	original *model.Config
	entries  []*host           // all that may be written to
	hosts    []*host           // those that the program is given: one for each cluster
	host     *host             // where the fleet goes
	seen     map[string]e2e.VM // as last printed, by name without the id

	// awaitsBoots is set by a scenario that needs its guests up: to replace a system, unplug or reboot.
	awaitsBoots bool

	simulated  bool
	hasImages  bool
	switchNode func(node string, on bool) // nil where nodes may not be turned off
}

func newScenarioEnv(t *testing.T, original *model.Config) *scenarioEnv {
	s := &scenarioEnv{Program: e2e.Program{TB: t}, id: "live-" + strings.ToLower(rand.Text()[:6]), original: original,
		seen: map[string]e2e.VM{}}
	store := secrets.NewStore()
	for _, entry := range original.Hosts {
		if !entry.ReadOnly {
			s.entries = append(s.entries, connect(t, entry, must(store.Secret(ctx, entry.Host))(t)))
		}
	}
	s.useHost("a host that is not read-only", func(*host) bool { return true })
	t.Cleanup(s.cleanUp)
	t.Log("fleet", s.id)
	return s
}

// programFor keeps the secrets out of the config file that it writes.
func (s *scenarioEnv) programFor(hosts ...model.Host) e2e.Program {
	program := e2e.Program{TB: s.TB, Config: s.File("config.toml", "")}
	for name, preset := range s.original.Presets {
		check(s, config.SavePreset(program.Config, name, model.Layer{}, preset))
	}
	check(s, config.SaveDefaults(program.Config, model.Layer{}, s.original.Defaults))
	for i, host := range hosts {
		variable := fmt.Sprint("PVEFLEET_LIVE_SECRET_", i)
		program.Env = append(program.Env, variable+"="+host.Secret.Value)
		host.Secret = hostconfig.Credential{Env: variable}
		check(s, config.AddHost(program.Config, host))
	}
	return program
}

// useHost moves to the first host that fits, or skips the scenario. It comes before any write.
// Other entries for its cluster are left out, since their proxies would not know the VMs made through it.
func (s *scenarioEnv) useHost(what string, fits func(*host) bool) {
	s.Helper()
	i := slices.IndexFunc(s.entries, fits)
	if i < 0 {
		s.Skip("needs " + what)
	}
	s.host = s.entries[i]
	s.hosts = nil
	var given []model.Host
	taken := map[string]bool{s.host.cluster: true}
	for _, h := range s.entries {
		if h == s.host || !taken[h.cluster] {
			taken[h.cluster] = true
			s.hosts = append(s.hosts, h)
			given = append(given, h.entry)
		}
	}
	s.Program = s.programFor(given...)
}

// setting is what the config's defaults give a key on the host in use.
func (s *scenarioEnv) setting(key string) string {
	if text, set := s.host.entry.Defaults.Text(key); set {
		return text
	}
	text, _ := s.original.Defaults.Text(key)
	return text
}

// name gives a VM a name that nobody else uses.
func (s *scenarioEnv) name(short string) string { return s.id + "-" + short }

// spec is one [[vm]] table.
func (s *scenarioEnv) spec(name string, lines ...string) string {
	return fmt.Sprintf("[[vm]]\nname = %q\n%s\n", s.name(name), strings.Join(lines, "\n"))
}

// fleet writes a fleet file whose VMs go to the host's first node, unless they say otherwise.
func (s *scenarioEnv) fleet(specs ...string) string {
	return s.File("fleet.toml", fmt.Sprintf("fleet = %q\n[defaults]\nhost = %q\nnodes = [%q]\non_boot = false\n%s",
		s.id, s.host.name, s.host.nodes[0], strings.Join(specs, "")))
}

// Start adds --no-wait unless the scenario awaits boots. A guest that stays silent would hold a run up for minutes.
func (s *scenarioEnv) Start(args ...string) *e2e.Running {
	s.Helper()
	takesNoWait := slices.Contains([]string{"apply", "create", "rebuild", "set"}, args[0]) &&
		!slices.Contains(args, "--finish") && !slices.Contains(args, "--undo")
	if takesNoWait && !s.awaitsBoots {
		args = append(slices.Clip(args), "--no-wait")
	}
	return s.Program.Start(args...)
}

// Run is Start, to the command's end.
func (s *scenarioEnv) Run(args ...string) e2e.Output {
	s.Helper()
	return s.Start(args...).Wait()
}

// expect runs a command that must end with that exit code.
func (s *scenarioEnv) expect(code int, args ...string) e2e.Output {
	s.Helper()
	output := s.Run(args...)
	if output.Code != code {
		s.Fatalf("%v should exit with %d: %s", args, code, output)
	}
	for _, vm := range output.VMs {
		s.seen[strings.TrimPrefix(vm.Name, s.id+"-")] = vm
	}
	return output
}

// runWithYes runs a command that changes things.
func (s *scenarioEnv) runWithYes(args ...string) e2e.Output {
	s.Helper()
	return s.expect(0, append(args, "--yes")...)
}

// applyAndCheck applies a file, after which a plan must find nothing to do.
func (s *scenarioEnv) applyAndCheck(file string, flags ...string) e2e.Output {
	s.Helper()
	applied := s.runWithYes(append([]string{"apply", file}, flags...)...)
	s.wantAllKept(len(applied.VMs), append([]string{"plan", file}, flags...)...)
	return applied
}

// applyTwice applies a file, after which a second apply must write nothing.
func (s *scenarioEnv) applyTwice(file string, flags ...string) e2e.Output {
	s.Helper()
	args := append([]string{"apply", file, "--yes"}, flags...)
	applied := s.expect(0, args...)
	s.wantAllKept(len(applied.VMs), args...)
	return applied
}

func (s *scenarioEnv) wantAllKept(count int, args ...string) {
	s.Helper()
	output := s.expectNoWrites(0, args...)
	notKept := func(vm e2e.VM) bool { return vm.Action != "keep" }
	if len(output.VMs) != count || count == 0 || slices.ContainsFunc(output.VMs, notKept) {
		s.Errorf("%v should keep %d VMs: %s", args, count, output)
	}
}

// expectNoWrites is expect for a command that must change nothing.
func (s *scenarioEnv) expectNoWrites(code int, args ...string) e2e.Output {
	s.Helper()
	writes := func() (count int) {
		for _, h := range s.hosts {
			count += h.countWrites("")
		}
		return count
	}
	before := writes()
	output := s.expect(code, args...)
	if sent := writes() - before; sent > 0 {
		s.Errorf("%v sent %d writes: %s", args, sent, output)
	}
	return output
}

// locate gives the host and place of a VM that a command has printed.
func (s *scenarioEnv) locate(name string) (*host, proxmox.Ref) {
	s.Helper()
	vm, printed := s.seen[name]
	if !printed {
		s.Fatalf("no command printed %s, only %v", name, slices.Sorted(maps.Keys(s.seen)))
	}
	i := slices.IndexFunc(s.hosts, func(h *host) bool { return h.name == vm.Host })
	return s.hosts[i], proxmox.Ref{Node: vm.Node, VMID: vm.VMID}
}

// storedConfig is a VM's config, read from its host.
func (s *scenarioEnv) storedConfig(name string) proxmox.Config {
	s.Helper()
	h, ref := s.locate(name)
	return must(h.Config(ctx, ref))(s)
}

// wantStored takes a pattern for each parameter. An absent one is matched as empty.
func (s *scenarioEnv) wantStored(name string, patterns map[string]string) {
	s.Helper()
	stored := s.storedConfig(name)
	for key, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(stored[key]) {
			s.Errorf("%s of %s is %q, which does not match %s", key, name, stored[key], pattern)
		}
	}
}

func (s *scenarioEnv) wantStatus(name, status string) {
	s.Helper()
	h, ref := s.locate(name)
	s.wantEqual("the status of "+name, must(h.Status(ctx, ref))(s).Status, status)
}

func (s *scenarioEnv) wantEqual(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (s *scenarioEnv) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("timed out waiting until " + what)
		}
	}
}

// cleanUp removes all that the scenario made, however it ended, and fails it for what stays.
func (s *scenarioEnv) cleanUp() {
	if !slices.ContainsFunc(s.hosts, func(h *host) bool { return h.countWrites("") > 0 }) {
		return
	}
	if s.Failed() {
		for _, vm := range s.Run("list", "--fleet", s.id).VMs {
			s.seen[vm.Name] = vm
			h, ref := s.locate(vm.Name)
			_ = h.SetConfig(ctx, ref, proxmox.Params{"protection": "0"}) // If this fails, the destroy reports it.
		}
	}
	if output := s.Run("destroy", "--fleet", s.id, "--yes"); output.Code != 0 {
		s.Errorf("cleaning up: %s", output)
	}
	if s.hasImages {
		s.Run("images", "remove", s.imageGlob(), "--yes") // the scenario may have removed them
	}
	for _, h := range s.hosts {
		if left := h.leftovers(s.id); len(left) > 0 {
			s.Errorf("left on %s: %v", h.name, left)
		}
	}
}
