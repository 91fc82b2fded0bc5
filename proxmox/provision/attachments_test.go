package provision

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
)

const (
	idleDB    = "name = \"db\"\nstarted = false\ndisk.storage = \"nas\"\n"
	inNightly = "backup_job = \"nightly\"\n"
)

// newClusterFixture has shared storage, the job nightly with the guest 900, and a client that is not the engine's.
func newClusterFixture(t *testing.T) (*fixture, *proxmox.Client) {
	t.Parallel()
	b := newFixture(t, sim.HostOptions{Name: "dc", Nodes: []string{"n1", "n2"}})
	b.pve1.AddStorage(sim.Storage{ID: "nas", Type: "nfs", Content: []string{"images"}})
	b.pve1.AddBackupJob("nightly", 900)
	b.pve1.AddACL("/", strings.Split(b.pve1.TokenID, "!")[0], "Administrator")
	b.pve1.AddACL("/", b.pve1.TokenID, "Administrator")
	other := proxmox.New(b.config.Hosts[0].Host, secrets.NewStore())
	t.Cleanup(other.Close)
	return b, other
}

func (b *fixture) wantJobGuests(client *proxmox.Client, want string) {
	b.Helper()
	if jobs, err := client.BackupJobs(b.Context()); err != nil || fmt.Sprint(jobs[0].VMIDs) != want {
		b.Errorf("the jobs are %+v, %v; want the guests %s", jobs, err, want)
	}
}

// editJobAt has another client give the job these guests, at the first request that fits.
func (b *fixture) editJobAt(client *proxmox.Client, method, path string, vmids []int, when func(edit func()) sim.Fault) {
	var done atomic.Bool
	b.pve1.Intercept(func(request sim.Request) sim.Fault {
		if request.Method != method || !strings.HasSuffix(request.Path, path) || done.Swap(true) {
			return sim.Fault{}
		}
		return when(func() {
			if err := client.SetBackupJobGuests(b.Context(), "nightly", vmids); err != nil {
				b.Error(err)
			}
		})
	})
}

func TestAnotherClientsEditOfABackupJobIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		path  string
		fault func(edit func()) sim.Fault
	}{
		"while the marker is written": {"/config", func(edit func()) sim.Fault { return sim.Fault{After: edit} }},
		"over ours, from an old read": {"/nightly", func(edit func()) sim.Fault { return sim.Fault{After: edit} }},
		"before ours is sent again":   {"/nightly", func(edit func()) sim.Fault { return sim.Fault{Before: edit, Status: 595} }},
	} {
		t.Run(name, func(t *testing.T) {
			b, other := newClusterFixture(t)
			b.apply(idleDB)
			b.editJobAt(other, http.MethodPut, test.path, []int{900, 901}, test.fault)
			b.apply(idleDB + inNightly)
			b.wantJobGuests(other, "[100 900 901]")
		})
	}
}

// Without the lock, a run's write can land after the other run has checked its own, and nothing then repairs it.
func TestRunsOnOneMachineEditABackupJobInTurn(t *testing.T) {
	b, other := newClusterFixture(t)
	specs := idleDB + "count = 6\n"
	specs = strings.Replace(specs, `"db"`, `"db-{n}"`, 1)
	b.apply(specs)
	var plans []*plan.Plan
	for n := 1; n <= 6; n++ {
		plans = append(plans, b.planRequest(plan.Request{Fleet: b.fleet(specs + inNightly), Only: []string{fmt.Sprint("db-", n)}}))
	}
	var runs sync.WaitGroup
	for _, p := range plans {
		engine := b.engine()
		engine.StateDir = b.dir
		runs.Go(func() {
			if failed := failures(engine.Start(p, apply.Options{}).Wait()); failed != "" {
				t.Error(failed)
			}
		})
	}
	runs.Wait()
	b.wantJobGuests(other, "[100 101 102 103 104 105 900]")
	if writes := b.requests(http.MethodPut, "/nightly"); writes != len(plans) {
		t.Errorf("the job was written %d times, so the runs overwrote each other", writes)
	}
}

func TestCurrentValuesOfAttachmentsPlanNoChange(t *testing.T) {
	b, _ := newClusterFixture(t)
	b.pve1.AddSecurityGroup("office")
	b.apply(idleDB + inNightly + `ha = { state = "ignored", apart = true, nodes = ["n1", "n2"], max_relocate = 0 }
		firewall = { policy_out = "reject", dhcp = false, groups = ["office"], rules = ["SSH", "icmp",
		  { drop = "all", from = "+bad", enabled = false, log = "info", comment = "a=b, {c}" },
		  { reject = "80,8000-8100/tcp", direction = "out", to = "198.51.100.0/24", source_port = "1-9", interface = "net0" },
		] }`)
	vm := inventory.VM{Name: "db", Host: "dc", VMID: 100}
	current, err := b.engine().CurrentValues(t.Context(), vm)
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{
		"backup_job": "nightly", "ha.state": "ignored", "ha.apart": "true", "ha.nodes": "n1, n2", "ha.max_relocate": "0",
		"firewall.policy_out": "reject", "firewall.dhcp": "false", "firewall.groups": "office",
		"firewall.rules[3].reject": "80,8000-8100/tcp",
	} {
		if got, _ := current.Text(key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
	for _, field := range model.Fields() {
		if !strings.HasPrefix(field.Key, "firewall.rules") && !strings.HasPrefix(field.Key, "ha.") {
			current = current.Without(field.Key)
		}
	}
	edit := &plan.Edit{Selection: inventory.Selection{Names: []string{"db"}}}
	b.wantActions(b.planRequest(plan.Request{Edit: edit, Options: model.Options{Overrides: current}}), "db:keep")
}
