package proxmox_test

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

// simulated is a client and the simulated host that it talks to.
type simulated struct {
	*proxmox.Client
	t    *testing.T
	host *sim.Host
}

type fixedSecret string

func (s fixedSecret) Secret(context.Context, hostconfig.Host) (string, error) { return string(s), nil }

func simulate(t *testing.T, options ...sim.HostOptions) simulated {
	world, _ := simtest.Start(t, options...)
	host := world.Hosts()[0]
	return simulated{t: t, host: host}.withToken(host.TokenID, host.TokenSecret)
}

func (s simulated) withToken(id, secret string) simulated {
	host := hostconfig.Host{Name: s.host.Name, Endpoint: s.host.URL, Fingerprint: s.host.Fingerprint, TokenID: id}
	s.Client = proxmox.New(host, fixedSecret(secret))
	return s
}

func (s simulated) withACL(acl sim.ACL) simulated {
	const id = "ops@pve!limited"
	return s.withToken(id, s.host.AddToken(id, acl))
}

func (s simulated) addVM(status string, config map[string]string) proxmox.Ref {
	return proxmox.Ref{Node: "pve1", VMID: s.host.AddVM(sim.VM{Status: status, Config: config})}
}

// finish follows the task of a call.
func (s simulated) finish(upid proxmox.UPID, err error) error {
	if err == nil {
		_, err = s.Follow(s.t.Context(), upid, nil)
	}
	return err
}

func (s simulated) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s simulated) disksOf(vm proxmox.Ref) ([]string, error) {
	volumes, err := s.VolumesOf(s.t.Context(), vm.Node, "local-lvm", vm.VMID)
	var names []string
	for _, volume := range volumes {
		names = append(names, strings.TrimPrefix(volume.ID, "local-lvm:"))
	}
	return names, err
}

func want[T any](t *testing.T, wanted T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, wanted) {
			t.Errorf("got  %+v, %v\nwant %+v", got, err, wanted)
		}
	}
}

func wantReason(t *testing.T, err error, reason proxmox.Reason) {
	t.Helper()
	if !proxmox.Is(err, reason) {
		t.Errorf("got %v, want reason %d", err, reason)
	}
}

func TestPendingConfigEqualsConfig(t *testing.T) {
	s := simulate(t)
	ctx := t.Context()
	vm := s.addVM("running", map[string]string{
		"cores": "2", "sata0": "local-lvm:1", "description": "two\nlines", "cipassword": "secret",
	})
	s.must(s.SetConfig(ctx, vm, proxmox.Params{"cores": "4", "sockets": "2", "name": "web", "delete": "sata0"}))

	before := len(s.host.Requests())
	config, current, err := s.PendingConfig(ctx, vm)
	want(t, 1)(len(s.host.Requests())-before, err)
	want(t, config)(s.Config(ctx, vm))
	want(
		t,
		proxmox.Config{"boot": "order=sata0", "cores": "2", "sockets": "", "sata0": "local-lvm:vm-100-disk-0,size=1G"},
	)(
		current,
		nil,
	)
}

func TestDestroyFreesWhatTheConfigNames(t *testing.T) {
	s := simulate(t)
	ctx := t.Context()
	vm := s.addVM("running", map[string]string{"scsi0": "local-lvm:1", "scsi1": "local-lvm:1", "scsi2": "local-lvm:1"})
	s.host.AddSnapshot(vm.VMID, "before", true)
	snapshot, err := s.SnapshotConfig(ctx, vm, "before")
	want(t, "local-lvm:vm-100-state-before")(snapshot["vmstate"], err)

	s.must(s.SetConfig(ctx, vm, proxmox.Params{"delete": "scsi1", "sata0": "local-lvm:1"})) // one unused, one pending
	if err := s.SetConfig(ctx, vm, proxmox.Params{"delete": "unused0"}); err == nil {
		t.Error("a disk that a snapshot holds was freed")
	}
	s.host.EditVM(vm.VMID, func(config map[string]string) { delete(config, "scsi2") }) // now only in the snapshot
	s.host.AddVolume(sim.Volume{ID: "local-lvm:vm-100-disk-9", Size: 1 << 20})

	wantReason(t, s.finish(s.Destroy(ctx, vm, true, false)), proxmox.StillRunning)
	s.host.SetStatus(vm.VMID, "stopped")
	s.must(s.finish(s.Destroy(ctx, vm, true, false)))
	want(t, []string{"vm-100-disk-2", "vm-100-disk-9"})(s.disksOf(vm))

	// A new VM with the same VMID can take a disk over.
	s.must(s.finish(s.Create(ctx, vm, proxmox.Params{"unused0": "local-lvm:vm-100-disk-9"})))
	s.must(s.finish(s.Destroy(ctx, vm, true, false)))
	want(t, []string{"vm-100-disk-2"})(s.disksOf(vm))
}

func TestDestroyUnderAHeldStorageLockLeavesTheDisk(t *testing.T) {
	for version, wantWarnings := range map[string]int{"8.4.1": 0, "9.2.11": 1} {
		s := simulate(t, sim.HostOptions{Name: "pve1", Version: version})
		vm := s.addVM("stopped", map[string]string{"scsi0": "local-lvm:1"})
		release := s.host.HoldStorageLock("", "local-lvm")
		upid, err := s.Destroy(t.Context(), vm, true, false)
		s.must(err)
		var left []string
		warnings, err := s.Follow(t.Context(), upid, func(line string) {
			if volume, found := proxmox.UndeletedVolume(line); found {
				left = append(left, volume)
			}
		})
		want(t, wantWarnings)(len(warnings), err)
		want(t, []string{"local-lvm:vm-100-disk-0"})(left, nil)
		want(t, 0)(len(s.host.VMs()), nil)
		want(t, []string{"vm-100-disk-0"})(s.disksOf(vm))

		release()
		s.must(s.finish(s.DeleteVolume(t.Context(), vm.Node, left[0])))
		want(t, []string(nil))(s.disksOf(vm))
	}
}

func TestDetachWithoutHotplugWaitsForTheStop(t *testing.T) {
	s := simulate(t)
	ctx := t.Context()
	vm := s.addVM("running", map[string]string{"sata0": "local-lvm:1", "sata1": "local-lvm:1"})
	s.must(s.SetConfig(ctx, vm, proxmox.Params{"delete": "sata0"}))
	s.must(s.SetConfig(ctx, vm, proxmox.Params{"delete": "sata1", "force": "1"}))
	want(t, []string{"boot", "sata0", "sata1"})(s.host.VMs()[0].Pending, nil)
	want(t, []string{"vm-100-disk-0", "vm-100-disk-1"})(s.disksOf(vm))

	s.must(s.finish(s.Power(ctx, vm, "stop", nil)))
	want(t, "local-lvm:vm-100-disk-0")(s.host.VMs()[0].Config["unused0"], nil)
	want(t, []string{"vm-100-disk-0"})(s.disksOf(vm))
}

func TestReferencesGoWithTheVM(t *testing.T) {
	s := simulate(t)
	ctx := t.Context()
	vm := s.addVM("stopped", nil)
	s.must(s.Call(ctx, http.MethodPost, "/nodes/pve1/qemu/100/firewall/rules", proxmox.Params{
		"type": "in", "action": "ACCEPT", "proto": "tcp", "dport": "22", "source": "198.51.100.0/24", "enable": "1",
	}, nil))
	s.host.AddFirewallRule(vm.VMID, map[string]string{"type": "out", "action": "DROP", "macro": "SMTP", "enable": "0"})
	s.must(
		s.Call(
			ctx,
			http.MethodPost,
			"/cluster/backup",
			proxmox.Params{"id": "both", "schedule": "daily", "vmid": "1000,100"},
			nil,
		),
	)
	s.host.AddBackupJob("alone", vm.VMID)
	s.host.AddBackupJob("all")
	s.host.AddACL("/vms/100", "ann@pve", "PVEVMUser")
	s.host.AddReplicationJob(vm.VMID, "pve2")
	s.host.SetHA(vm.VMID, "stopped")

	rules, err := s.FirewallRules(ctx, vm)
	s.must(err)
	want(
		t,
		"in ACCEPT tcp 22 from 198.51.100.0/24; out DROP SMTP (disabled)",
	)(
		rules[0].String()+"; "+rules[1].String(),
		nil,
	)
	guestsByJob := func() (map[string][]int, error) {
		jobs, err := s.BackupJobs(ctx)
		guests := map[string][]int{}
		for _, job := range jobs {
			guests[job.ID] = job.VMIDs
		}
		return guests, err
	}
	want(t, map[string][]int{"both": {100, 1000}, "alone": {100}, "all": nil})(guestsByJob())
	resources, err := s.Resources(ctx)
	want(t, "stopped")(resources.Guests[0].HAState, err)
	limited := s.withACL(sim.ACL{"/vms": {"VM.Allocate", "VM.Audit"}})
	want(t, []proxmox.ACLEntry{{"/vms/100", "ann@pve", "PVEVMUser"}})(limited.ACLs(ctx))
	want(t, []proxmox.ReplicationJob{{"100-0", 100}})(limited.ReplicationJobs(ctx))
	_, err = limited.BackupJobs(ctx)
	want(t, proxmox.Forbidden)(proxmox.KindOf(err), nil)

	want(t, proxmox.Refused)(proxmox.KindOf(s.finish(s.Destroy(ctx, vm, false, false))), nil)
	s.must(s.finish(s.Destroy(ctx, vm, true, false)))
	s.addVM("stopped", nil)
	want(t, []proxmox.FirewallRule{})(s.FirewallRules(ctx, vm))
	want(t, []proxmox.ACLEntry{})(limited.ACLs(ctx))
	want(t, []proxmox.ReplicationJob{})(s.ReplicationJobs(ctx))
	want(t, map[string][]int{"both": {1000}, "all": nil})(guestsByJob())
}

func TestPowerUnderHAOnlyFilesARequest(t *testing.T) {
	s := simulate(t)
	vm := s.addVM("stopped", nil)
	upid, err := s.Power(t.Context(), vm, "stop", nil)
	want(t, false)(upid.IsHARequest(), err)
	s.host.SetHA(vm.VMID, "stopped")
	upid, err = s.Power(t.Context(), vm, "start", nil)
	want(t, true)(upid.IsHARequest(), err)
	s.host.Idle()
	want(t, "running")(s.host.VMs()[0].Status, nil)
	_, err = s.Power(t.Context(), vm, "stop", proxmox.Params{"overrule-shutdown": "1"})
	wantReason(t, err, proxmox.NoOverrule)
}

func TestTagPolicyAgreesWithTheHost(t *testing.T) {
	for mode, allowed := range map[string][]string{
		"":         {"listed", "used", "new"},
		"free":     {"listed", "used", "new"},
		"existing": {"listed", "used"},
		"list":     {"listed"},
		"none":     nil,
	} {
		s := simulate(t)
		s.addVM("stopped", map[string]string{"tags": "used"})
		s.host.SetTagAccess(sim.TagAccess{UserAllow: mode, AllowList: []string{"listed"}, Registered: []string{"prod"}})
		blind, err := s.withACL(sim.ACL{"/vms": {"PVEVMAdmin"}}).Options(t.Context())
		s.must(err)
		limited := s.withACL(sim.ACL{"/": {"Sys.Audit", "PVEVMAdmin"}})
		policy, err := limited.Options(t.Context())
		s.must(err)
		for _, tag := range []string{"listed", "used", "new", "prod"} {
			err := limited.SetConfig(t.Context(), s.addVM("stopped", nil), proxmox.Params{"tags": tag})
			wanted := slices.Contains(allowed, tag)
			if policy.Tags.Allows(tag) != wanted || proxmox.Is(err, proxmox.TagForbidden) == wanted || !blind.Tags.Allows(tag) {
				t.Errorf("mode %q, tag %s: policy %+v, without Sys.Audit %+v, host %v", mode, tag, policy, blind, err)
			}
		}
		err = limited.finish(
			limited.Create(t.Context(), proxmox.Ref{Node: "pve1", VMID: 200}, proxmox.Params{"tags": "listed"}),
		)
		want(t, policy.Tags.Restricted)(proxmox.Is(err, proxmox.TagForbidden), nil)
	}
}

func TestAVLANTagStartsOnlyWhereTheBridgeTakesIt(t *testing.T) {
	s := simulate(t)
	s.host.AddBridge(sim.Bridge{Name: "aware", Zone: "lab", VLANAware: true})
	s.host.AddBridge(sim.Bridge{Name: "plain", Zone: "lab"})
	bridges, err := s.Bridges(t.Context(), "pve1")
	want(t, 3)(len(bridges), err)
	for _, bridge := range bridges {
		vm := s.addVM("stopped", map[string]string{"net0": "virtio,tag=5,bridge=" + bridge.Name})
		started := s.finish(s.Power(t.Context(), vm, "start", nil)) == nil
		if wanted := bridge.Name != "plain"; started != wanted || bridge.TakesVLANs() != wanted {
			t.Errorf("%+v: started %t, takes VLANs %t", bridge, started, bridge.TakesVLANs())
		}
	}
}

func TestFormatsOfBlockStorageOnAnOldHost(t *testing.T) {
	s := simulate(t, sim.HostOptions{Name: "pve1", Version: "8.4.1"})
	s.host.AddStorage(sim.Storage{ID: "san", Type: "lvm"})
	storages, err := s.Storages(t.Context(), "pve1")
	want(t, 3)(len(storages), err)
	for _, storage := range storages[1:] {
		want(t, []string{"raw"})(storage.Formats, nil)
		want(t, storage.ID == "san")(storage.Thick(), nil)
		want(t, storage.ID != "san")(storage.HasLinkedClones(), nil)
	}
}

func TestAFailedMigrationNamesItsCause(t *testing.T) {
	s := simulate(t, sim.HostOptions{Name: "lab", Nodes: []string{"pve1", "pve2"}})
	vm := s.addVM("stopped", map[string]string{"scsi0": "local-lvm:1"})
	s.host.AddSnapshot(vm.VMID, "before", false)
	err := s.finish(s.Migrate(t.Context(), vm, proxmox.Params{"target": "pve2"}))
	if err == nil || !strings.Contains(err.Error(), "non-migratable snapshot exists") {
		t.Errorf("got %v", err)
	}
}
