// Package sweep disturbs the real program at every request of its flows, runs it again, and checks
// that the hosts end as after an undisturbed run.
package sweep

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// flow is a command, and the fleet that was applied before it.
type flow struct {
	name, before, after string
	args                []string
	adopts              bool // after is adopted, not applied
	// then is the command that is disturbed, where that is not the apply of after. The apply then comes first.
	then []string
	// keepsData: the VM web, and the data disk in its scsi1 or one that replaces it, exist at every point.
	keepsData bool
}

const (
	web   = "[[vm]]\nname = \"web\"\nprotection = true\nnetwork.ipv4 = \"192.0.2.10-192.0.2.20/24\"\ncloud_init.runcmd = [\"true\"]\n"
	plain = "[[vm]]\nname = \"web\"\nextra_disks = [{ size = 1 }]\n"
	db    = "[[vm]]\nname = \"db\"\n"
	pair  = "[[vm]]\nname = \"db-{n}\"\ncount = 2\nstarted = false\ndisk = { storage = \"nas\" }\n"
	// attached is for a VM on the storage nas.
	attached = "backup_job = \"nightly\"\nha.nodes = [\"n1\", \"n2\"]\nfirewall.rules = [\"22/tcp\"]\n"
	shared   = db + "disk = { storage = \"nas\" }\n"
	gold     = "[[vm]]\nname = \"gold\"\nstarted = false\ndisk = 2\n"
)

const addedKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC bob"

var flows = []flow{
	{name: "create", after: web + "image = \"https://images.example/a.qcow2\"\nextra_disks = [{ size = 1 }]"},
	{name: "create native", after: plain + `cloud_init.mode = "native"`},
	{name: "create from an ISO", after: plain + "image = \"none\"\ncdrom = \"https://images.example/a.iso\""},
	{name: "create linked", after: plain + "linked_clone = true"},
	{name: "create baked", after: db + "bake = true\nnetwork.ipv4 = \"198.51.100.10-198.51.100.20/24\""},
	{name: "create clone", before: gold + "protection = true",
		after: gold + "protection = true\n" + plain + "clone.name = \"gold\"\ndisk = 4"},
	{name: "update", before: web + "extra_disks = [{ size = 1 }]",
		after: web + "extra_disks = [{ size = 3 }, { size = 1 }]\ndisk = 30\ncpu = 3\ntags = [\"new\"]\nextra_networks = [{}]\nreboot_after_update = true"},
	{name: "remove disk", before: db + `extra_disks = [{ name = "a", size = 1 }, { name = "b", size = 2 }]`,
		after: db + `extra_disks = [{ name = "a", remove = true }, { name = "b", size = 2 }]`},
	{name: "move disks", before: db + "extra_disks = [{ size = 1 }]\ndisk.storage = \"local-lvm\"",
		after: db + "extra_disks = [{ size = 2 }]\ndisk.storage = \"other\""},
	{name: "replace", before: plain, after: plain + "cpu = 3\ncloud_init.packages = [\"git\"]",
		args: []string{"--replace", "web"}, keepsData: true},
	{name: "rebuild", before: plain, after: plain + "cloud_init.mode = \"native\"\nlinked_clone = true\nagent.enabled = true",
		args: []string{"--rebuild", "web"}, keepsData: true},
	{name: "undo", before: plain, after: plain + "started = false\ncpu = 3\nhostname = \"other\"",
		args: []string{"--rebuild", "web"}, then: []string{"rebuild", "web", "--undo", "--yes"}, keepsData: true},
	{name: "reseed", before: plain, after: plain + "network.ipv4 = \"192.0.2.9/24\"\nnetwork.vlan = 4",
		args: []string{"--reboot"}, keepsData: true},
	{name: "recreate", before: plain, after: plain + "vm_id = 200", args: []string{"--replace", "web"}},
	{name: "rename by file", before: plain, args: []string{"--prune"}, keepsData: true,
		after: strings.Replace(plain, `"web"`, `"www"`, 1) + `renamed_from = "web"`},
	{name: "rename", before: plain, after: plain, then: []string{"rename", "web", "www", "--yes"}, keepsData: true},
	{name: "adopt", before: plain, after: plain + "cpu = 3\ndisk = 30", args: []string{"--fleet", "other"},
		adopts: true, keepsData: true},
	{name: "wait", after: plain, args: []string{"--no-wait"}, then: []string{"wait", "web"}},
	{name: "add key", after: plain, then: []string{"set", "web", "--add-key", addedKey, "--yes"}},
	{name: "attachments", before: pair + `firewall = { policy_in = "reject", rules = ["22/tcp", "25/tcp"] }`,
		after: pair + `firewall.rules = ["22/tcp", "80/tcp"]` + "\nbackup_job = \"nightly\"\n" +
			`ha = { apart = true, nodes = ["n1", "n2", "n3"] }`},
	{name: "create attached", after: shared + attached},
	{name: "attachments removed", before: shared + attached, after: shared},
	{name: "reseed attached", before: shared + attached, args: []string{"--reboot"},
		after: shared + strings.Replace(attached, "22/tcp", "80/tcp", 1) + `network.ipv4 = "198.51.100.9/24"`},
	{name: "destroy attached", before: shared + attached},
	{name: "prune", before: gold + plain, after: gold, args: []string{"--prune"}},
	{name: "destroy", before: plain},
}

// flowEnv is a host on which a flow is about to run.
type flowEnv struct {
	e2e.Program
	host *sim.Host
	args []string

	before       sim.VM // for a flow that keeps data
	firstRequest int
}

// wantDataKept checks that a disturbed run has left the VM, and the data that it had. Only a replacement that has got
// as far as starting the new system may have deleted that.
func (s flowEnv) wantDataKept(f flow) {
	s.Helper()
	if !f.keepsData {
		return
	}
	data, _, _ := strings.Cut(s.before.Config["scsi1"], ",")
	mayBeGone := false
	for _, request := range s.host.Requests()[s.firstRequest:] {
		mayBeGone = mayBeGone || f.name == "replace" && strings.HasSuffix(request.Path, "/status/start")
	}
	hasVM := slices.ContainsFunc(s.host.VMs(), func(vm sim.VM) bool {
		return vm.Config["smbios1"] == s.before.Config["smbios1"] && (mayBeGone || strings.Contains(fmt.Sprint(vm), data))
	})
	hasData := slices.ContainsFunc(s.host.Volumes(), func(volume sim.Volume) bool { return volume.ID == data })
	if !hasVM || !hasData && !mayBeGone {
		s.Errorf("the VM or its data disk %s is gone:\n%s", data, s.state())
	}
}

// header gives deadlines that a task which never ends can reach within a test.
const header = "fleet = \"%s\"\n[defaults]\ntimeouts = { create = \"%[2]s\", clone = \"%[2]s\", start = \"%[2]s\", stop = \"%[2]s\", reboot = \"%[2]s\" }\n"

func (f flow) prepare(p e2e.Program, fleet, timeout string) (args []string) {
	p.Helper()
	file := func(entries string) string { return p.File("fleet.toml", fmt.Sprintf(header, fleet, timeout)+entries) }
	if f.before != "" {
		p.Succeed("apply", file(f.before), "--yes")
	}
	if f.after == "" {
		return []string{"destroy", "--fleet", fleet, "--yes"}
	}
	args = append([]string{"apply", file(f.after), "--yes"}, f.args...)
	if f.adopts {
		args[0] = "adopt"
	}
	if f.then == nil {
		return args
	}
	p.Succeed(args...)
	return f.then
}

// setUp uses a cluster, so that a node can go offline, and a password, so that a ticket can expire.
func (f flow) setUp(t *testing.T, timeout string) flowEnv {
	t.Helper()
	world, _ := simtest.Start(t, sim.HostOptions{Name: "dc", Nodes: []string{"n1", "n2", "n3"}})
	s := flowEnv{Program: e2e.Program{TB: t}, host: world.Hosts()[0]}
	if strings.Contains(f.after, "disk.storage") { // other flows leave it to the host, which needs there to be one
		s.host.AddStorage(sim.Storage{ID: "other"})
	}
	if strings.Contains(f.before+f.after, "backup_job") {
		s.host.AddBackupJob("nightly", 999)
		s.host.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"images"}})
	}
	s.Config = s.File("config.toml", fmt.Sprintf(`
		[defaults]
		image = "local:import/demo.qcow2"
		cloud_init.ssh_keys = []
		nodes = ["n2"]
		[hosts.dc]
		endpoint = %q
		fingerprint = %q
		username = "root@pam"
		password = %q`, s.host.URL, s.host.Fingerprint, s.host.RootPassword))
	s.args = f.prepare(s.Program, "sweep", timeout)
	if f.keepsData {
		s.before = s.host.VMs()[0]
		s.firstRequest = len(s.host.Requests())
	}
	return s
}

// volatileText matches what differs from run to run.
var volatileText = regexp.MustCompile(`pvefleet-[a-z2-7]{16}(-\w+)?"|"first_boot":\{.*?\}|"salt":"\w+"|"key":"ssh-[^"]+"|"address":"[^"]+"|"(migrate_)?seconds":\d+|(?i:[0-9a-f]{2}(:[0-9a-f]{2}){5})|[0-9a-f]{8}-[0-9a-f-]{27}|(ctime=|@)\d+|-disk-\d+|pvefleet-base-\w+|"time":"[^"]+"`)

// state is all that is on the host.
func (s flowEnv) state() string {
	s.host.Idle()
	var lines []string
	for _, vm := range s.host.VMs() {
		lines = append(lines, fmt.Sprintln(vm.VMID, vm.Node, vm.Status, "pending:", vm.Pending, vm.Attachments))
		for _, key := range slices.Sorted(maps.Keys(vm.Config)) {
			if key != "digest" {
				lines = append(lines, fmt.Sprintln(vm.VMID, key, vm.Config[key]))
			}
		}
	}
	for _, volume := range s.host.Volumes() {
		lines = append(lines, fmt.Sprintln(volume.Node, volume.ID, volume.Size))
	}
	for _, vm := range s.host.VMs() {
		if strings.Contains(vm.Config["description"], `"bake":`) { // a second bake takes the next id
			id := regexp.MustCompile(`\b` + strconv.Itoa(vm.VMID) + `\b`)
			lines = sliceutil.Map(lines, func(line string) string { return id.ReplaceAllString(line, "BASE") })
		}
	}
	for i := range lines {
		// A second --replace finds the VM under its new id, and gives it a new system in place.
		lines[i] = strings.Replace(lines[i], `,"rebuilt":true`, "", 1)
		lines[i] = volatileText.ReplaceAllString(lines[i], "*")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// requestPoint is the nth request of a kind.
type requestPoint struct {
	kind string
	nth  int
}

func (p requestPoint) writes() bool {
	return !strings.HasPrefix(p.kind, http.MethodGet) && p.kind != "POST /access/ticket"
}

var pathIDs = regexp.MustCompile(`UPID:[^/]*|/content/.*|/\d+`)

func kindOf(method, path string) string {
	return method + " " + pathIDs.ReplaceAllString(strings.TrimPrefix(path, "/api2/json"), "/*")
}

// counter tells when a point is reached.
type counter struct {
	mu   sync.Mutex
	seen map[string]int
}

func (c *counter) next(method, path string) requestPoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[string]int{}
	}
	kind := kindOf(method, path)
	c.seen[kind]++
	return requestPoint{kind, c.seen[kind]}
}

// reference is an undisturbed run: each of its writes, each kind of read, and its result.
type reference struct {
	flow
	points []requestPoint
	state  string
}

func recordReferences(t *testing.T) []reference {
	t.Helper()
	var all []reference
	read := map[string]bool{} // the kinds of create share most of their reads
	for _, f := range flows {
		s := f.setUp(t, "5m")
		before := s.state()
		from := len(s.host.Requests())
		s.Succeed(s.args...)
		r := reference{flow: f, state: s.state()}
		var count counter
		for _, request := range s.host.Requests()[from:] {
			p := count.next(request.Method, request.Path)
			key := strings.Fields(f.name)[0] + p.kind
			if strings.HasSuffix(p.kind, "/sendkey") {
				continue // a quick guest is ready before the key is sent
			}
			if p.writes() || !read[key] {
				r.points = append(r.points, p)
				read[key] = true
			}
		}
		if r.state == before {
			t.Fatalf("%s changes nothing", f.name)
		}
		slices.SortFunc(r.points, func(a, b requestPoint) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		all = append(all, r)
	}
	return all
}

// compare holds the result of a disturbed run and the next one to the reference.
func (s flowEnv) compare(r reference, first, again e2e.Output) {
	s.Helper()
	if got := s.state(); again.Code != 0 || got != r.state {
		s.Errorf("%s\nthe disturbed run: %s\nthe next run: %s", difference(r.state, got), first, again)
	}
}

func difference(want, got string) string {
	return linesOnlyIn(want, got, "missing: ") + linesOnlyIn(got, want, "surplus: ")
}

func linesOnlyIn(text, other, prefix string) (lines string) {
	for line := range strings.Lines(text) {
		if strings.Count(text, line) > strings.Count(other, line) {
			lines += prefix + line
		}
	}
	return lines
}

// trial is one disturbance at one point.
type trial struct {
	name string
	slow bool // it mostly waits for a deadline
	run  func(*testing.T)
}

// runTrials runs all with PVEFLEET_SWEEP=all, and otherwise a seeded sample of the quick ones: that many, or 25.
func runTrials(t *testing.T, trials []trial) {
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
	if wanted := cmp.Or(os.Getenv("PVEFLEET_SWEEP"), "25"); wanted != "all" {
		count, err := strconv.Atoi(wanted)
		if err != nil {
			t.Fatal("PVEFLEET_SWEEP is neither all nor a number")
		}
		total := len(trials)
		trials = slices.DeleteFunc(trials, func(trial trial) bool { return trial.slow })
		trials = trials[:min(count, len(trials))]
		t.Logf("%d of %d trials; PVEFLEET_SWEEP=all runs every one", len(trials), total)
	}
	var group sync.WaitGroup
	quickSlots := make(chan struct{}, 4)
	slowSlots := make(chan struct{}, 24)
	for _, trial := range trials {
		group.Go(func() {
			slots := quickSlots
			if trial.slow {
				slots = slowSlots
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(trial.name, trial.run)
		})
	}
	group.Wait()
}
