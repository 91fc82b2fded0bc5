package provision

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
)

// possession is something of a VM that a run could delete. The test finds these by itself, without package inventory.
type possession struct {
	kind plan.LossKind
	vmid int // 0 for a volume, whose name says it all
	name string
}

// meddler changes a host's VMs behind the engine's back, and the fleet's file as a user would.
type meddler struct {
	*fixture
	random  *rand.Rand
	client  *proxmox.Client
	drafts  []draft
	history []string // for the message of a failure
	serial  int
}

func TestNothingDisappearsThatThePlanDidNotName(t *testing.T) {
	t.Parallel()
	var lost sync.Map // of the kinds that some run deleted
	var spared atomic.Int32
	t.Run("seeds", func(t *testing.T) {
		for seed := range uint64(24) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				m := newMeddler(t, seed)
				for range 8 {
					deleted, failed := m.step()
					for _, thing := range deleted {
						lost.Store(thing.kind, true)
					}
					if failed {
						spared.Add(1)
					}
				}
			})
		}
	})
	for _, kind := range []plan.LossKind{plan.LostVolume, plan.LostSnapshot, plan.LostFirewallRule,
		plan.LostPermission, plan.LostHAEntry, plan.LostBackupJob} {
		if _, seen := lost.Load(kind); !seen {
			t.Errorf("no run deleted anything of kind %d, so the seeds prove nothing about it", kind)
		}
	}
	if spared.Load() == 0 {
		t.Error("no run had to leave a VM alone")
	}
}

func newMeddler(t *testing.T, seed uint64) *meddler {
	b := newFixture(t)
	b.pve1.AddStorage(sim.Storage{ID: "files"})
	b.shared = b.engine()
	m := &meddler{fixture: b, random: rand.New(rand.NewPCG(seed, 2)), client: b.engine().Client("pve1")}
	m.drafts = []draft{{"a", 2, 1, 4, nil, []int{1}}, {"b", 1, 1, 4, nil, nil}}
	b.succeed(b.planRequest(m.request()))
	return m
}

func (m *meddler) request() plan.Request {
	file := "fleet = \"test\"\n[defaults]\ndisk.storage = \"local-lvm\"\n"
	for _, d := range m.drafts {
		d.hosts = []string{"pve1"}
		file += strings.Replace(d.String(), "\ndisk =", "\ndisk.size =", 1)
		if d.name == "b" {
			file += "on_destroy.unreferenced_disks = true\n"
		}
	}
	return plan.Request{Fleet: m.fleet(file)}
}

func (m *meddler) record(format string, values ...any) {
	m.history = append(m.history, fmt.Sprintf(format, values...))
}

// step plans one command and runs it, with changes before and in between. It returns what the run deleted, and
// whether it gave up work that deletes.
func (m *meddler) step() (deleted []possession, spared bool) {
	for range m.random.IntN(3) {
		m.drafts = edit(m.random, m.drafts)
	}
	m.meddle(m.random.IntN(6))
	p := m.planCommand()
	planned := m.owners()
	m.meddle(m.random.IntN(3))

	before, untouchable := m.possessions(), m.othersVMs(planned)
	vanished := m.watchVolumes(before)
	result := m.engine().Start(p, apply.Options{NoWait: true}).Wait()
	m.pve1.Intercept(nil)
	after := m.possessions()

	for thing := range before {
		if _, gone := vanished.Load(thing); !gone && after[thing] {
			continue
		}
		deleted = append(deleted, thing)
		if !names(p, thing) {
			m.fail(p, "%+v is gone, and the plan did not name it", thing)
		}
	}
	now := m.describeVMs()
	for vmid, was := range untouchable {
		if now[vmid] != was {
			m.fail(p, "VM %d was not the plan's to change:\n%s\n%s", vmid, was, now[vmid])
		}
	}
	for i, outcome := range result.Outcomes {
		spared = spared || p.Items[i].Deletes() && outcome.Err != nil
	}
	return deleted, spared
}

func (m *meddler) fail(p *plan.Plan, format string, values ...any) {
	m.Helper()
	m.Fatalf("%s\nafter:\n%s\nwith the plan:\n%s", fmt.Sprintf(format, values...), strings.Join(m.history, "\n"), planText(p))
}

// names reports whether the user was shown that the run deletes the thing.
func names(p *plan.Plan, thing possession) bool {
	return slices.ContainsFunc(p.Items, func(item plan.Item) bool {
		if !item.Acts() || item.Waits() || thing.vmid != 0 && thing.vmid != item.VMID {
			return false
		}
		return slices.ContainsFunc(item.Loses, func(loss plan.Loss) bool {
			return loss.Kind == thing.kind && slices.Contains(strings.Split(loss.Name, " "), thing.name)
		})
	})
}

func (m *meddler) planCommand() *plan.Plan {
	request := m.request()
	switch m.random.IntN(6) {
	case 0:
		m.record("plan destroy")
		return m.must(m.engine().PlanDestroy(m.Context(), inventory.Selection{Fleet: "test"}))
	case 1, 2:
		request.Prune = true
	case 3:
		request.Replace = []string{m.drafts[0].name + "-*"}
	case 4:
		request.Rebuild = []string{m.drafts[0].name + "-*"}
	}
	m.record("plan %v, prune: %t, replace: %v, rebuild: %v", m.drafts, request.Prune, request.Replace, request.Rebuild)
	return m.planRequest(request)
}

// watchVolumes notes the volumes that are missing at any write of a run, since a new volume may get an old one's name.
func (m *meddler) watchVolumes(before map[possession]bool) *sync.Map {
	var vanished sync.Map
	look := func() {
		now := m.volumes()
		for thing := range before {
			if thing.kind == plan.LostVolume && !now[thing] {
				vanished.Store(thing, true)
			}
		}
	}
	m.pve1.Intercept(func(request sim.Request) sim.Fault {
		if request.Method == http.MethodGet {
			return sim.Fault{}
		}
		return sim.Fault{Before: look}
	})
	return &vanished
}

func (m *meddler) volumes() map[possession]bool {
	things := map[possession]bool{}
	for _, volume := range m.pve1.Volumes() {
		things[possession{plan.LostVolume, 0, volume.ID}] = true
	}
	return things
}

func (m *meddler) possessions() map[possession]bool {
	vms, ctx := m.vms(), m.Context()
	things := m.volumes()
	acls, err := m.client.ACLs(ctx)
	m.check(err)
	jobs, err := m.client.BackupJobs(ctx)
	m.check(err)
	resources, err := m.client.Resources(ctx)
	m.check(err)
	for _, vm := range vms {
		for _, name := range vm.Snapshots {
			things[possession{plan.LostSnapshot, vm.VMID, name}] = true
		}
		rules, err := m.client.FirewallRules(ctx, refOf(vm))
		m.check(err)
		for _, rule := range rules {
			things[possession{plan.LostFirewallRule, vm.VMID, rule.Source}] = true
		}
		for _, entry := range acls {
			if entry.Path == fmt.Sprint("/vms/", vm.VMID) {
				things[possession{plan.LostPermission, vm.VMID, entry.Subject}] = true
			}
		}
	}
	for _, job := range jobs {
		for _, vmid := range job.VMIDs {
			things[possession{plan.LostBackupJob, vmid, job.ID}] = true
		}
	}
	for _, guest := range resources.Guests {
		if guest.HAState != "" {
			things[possession{plan.LostHAEntry, guest.VMID, ""}] = true
		}
	}
	return things
}

func (b *fixture) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func refOf(vm sim.VM) proxmox.Ref { return proxmox.Ref{Node: vm.Node, VMID: vm.VMID} }

// owners gives the instance of each VM of the fleet, by VMID.
func (m *meddler) owners() map[int]string {
	instances := map[int]string{}
	for _, vm := range m.vms() {
		if _, mark, _ := marker.Parse(vm.Config["description"]); mark != nil && mark.Fleet == "test" {
			instances[vm.VMID] = mark.Instance
		}
	}
	return instances
}

// othersVMs describes the VMs that are not the fleet's, or not those that the plan saw.
func (m *meddler) othersVMs(planned map[int]string) map[int]string {
	owners, vms := m.owners(), m.describeVMs()
	maps.DeleteFunc(vms, func(vmid int, _ string) bool { return owners[vmid] != "" && owners[vmid] == planned[vmid] })
	return vms
}

func (m *meddler) describeVMs() map[int]string {
	texts := map[int]string{}
	for _, vm := range m.vms() {
		texts[vm.VMID] = fmt.Sprint(vm)
	}
	return texts
}

// meddle makes changes to VMs of the fleet. One that the host refuses is simply not made.
func (m *meddler) meddle(count int) {
	for range count {
		owners := m.owners()
		vms := sliceutil.Filter(m.vms(), func(vm sim.VM) bool { return owners[vm.VMID] != "" })
		if len(vms) == 0 {
			return
		}
		m.serial++
		vm := vms[m.random.IntN(len(vms))]
		change := meddlings[m.random.IntN(len(meddlings))]
		m.record("%s: VM %d", change.name, vm.VMID)
		change.do(m, vm)
		m.pve1.Idle()
	}
}

func (m *meddler) set(vm sim.VM, params proxmox.Params) {
	_, _ = m.client.SetConfigTask(m.Context(), refOf(vm), params)
	m.pve1.Idle()
}

func (m *meddler) freeSlot(vm sim.VM, bus string) string {
	for index := 1; ; index++ {
		if slot := fmt.Sprint(bus, index); vm.Config[slot] == "" && !slices.Contains(vm.Pending, slot) {
			return slot
		}
	}
}

var meddlings = []struct {
	name string
	do   func(m *meddler, vm sim.VM)
}{
	{"add a disk", func(m *meddler, vm sim.VM) { m.set(vm, proxmox.Params{m.freeSlot(vm, "scsi"): "local-lvm:1"}) }},
	{"add a disk that stays pending", func(m *meddler, vm sim.VM) {
		m.set(vm, proxmox.Params{m.freeSlot(vm, "sata"): "local-lvm:1"})
	}},
	{"detach a disk", func(m *meddler, vm sim.VM) { m.set(vm, proxmox.Params{"delete": "scsi1"}) }},
	{"detach a disk, which stays pending", func(m *meddler, vm sim.VM) {
		slot := m.freeSlot(vm, "sata")
		m.pve1.SetStatus(vm.VMID, "stopped")
		m.set(vm, proxmox.Params{slot: "local-lvm:1"})
		m.pve1.SetStatus(vm.VMID, "running")
		m.set(vm, proxmox.Params{"delete": slot})
	}},
	{"move a disk to another storage", func(m *meddler, vm sim.VM) {
		slot := []string{"scsi0", "scsi1"}[m.random.IntN(2)]
		_, _ = m.client.MoveDisk(m.Context(), refOf(vm), proxmox.Params{"disk": slot, "storage": "files"})
	}},
	{"move a disk to another slot", func(m *meddler, vm sim.VM) {
		slot := m.freeSlot(vm, "virtio")
		m.pve1.EditVM(vm.VMID, func(config map[string]string) {
			if volume, _, _ := strings.Cut(config["scsi1"], ","); volume != "" {
				config[slot] = volume
				delete(config, "scsi1")
			}
		})
	}},
	{"leave a volume that bears its id", func(m *meddler, vm sim.VM) {
		m.pve1.AddVolume(sim.Volume{ID: fmt.Sprintf("local-lvm:vm-%d-stray%d", vm.VMID, m.serial), Size: 1 << 30})
	}},
	{"take a snapshot", func(m *meddler, vm sim.VM) {
		m.pve1.AddSnapshot(vm.VMID, fmt.Sprint("snap", m.serial), vm.Status == "running" && m.random.IntN(2) == 0)
	}},
	{"add a firewall rule", func(m *meddler, vm sim.VM) {
		m.pve1.AddFirewallRule(vm.VMID, map[string]string{
			"type": "in", "action": "ACCEPT", "source": fmt.Sprint("192.0.2.", m.serial),
		})
	}},
	{"grant a permission", func(m *meddler, vm sim.VM) {
		m.pve1.AddACL(fmt.Sprint("/vms/", vm.VMID), fmt.Sprintf("user%d@pve", m.serial), "PVEVMUser")
	}},
	{"add a backup job", func(m *meddler, vm sim.VM) { m.pve1.AddBackupJob(fmt.Sprint("job", m.serial), vm.VMID) }},
	{"add an HA entry", func(m *meddler, vm sim.VM) { m.pve1.SetHA(vm.VMID, "ignored") }},
	{"stop or start", func(m *meddler, vm sim.VM) {
		m.pve1.SetStatus(vm.VMID, []string{"stopped", "running"}[m.random.IntN(2)])
	}},
	{"adopt into another fleet", func(m *meddler, vm sim.VM) {
		name := vm.Config["name"]
		fleet := m.fleet(fmt.Sprintf("fleet = \"other%d\"\n[[vm]]\nname = %q", m.serial, name))
		m.run(m.planRequest(plan.Request{Fleet: fleet, Adopt: []string{name}}))
		// Under its old name, it would keep the rest of the fleet from being pruned.
		m.set(vm, proxmox.Params{"name": fmt.Sprint("theirs", m.serial)})
	}},
	{"delete it, and reuse its id", func(m *meddler, vm sim.VM) {
		m.pve1.RemoveVM(vm.VMID)
		m.pve1.AddVM(sim.VM{VMID: vm.VMID, Status: vm.Status, Config: map[string]string{
			"name": fmt.Sprint("theirs", m.serial), "scsi0": "local-lvm:4",
		}})
	}},
	{"delete it, and apply the file", func(m *meddler, vm sim.VM) {
		m.pve1.RemoveVM(vm.VMID)
		m.engine().Start(m.planRequest(m.request()), apply.Options{NoWait: true}).Wait()
	}},
}
