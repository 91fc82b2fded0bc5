package setup_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/testenv"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

// live is a real host that was just set up. What set-up makes stays there, so use a throwaway host.
type live struct {
	defaults model.Layer
	*testing.T
	root, token *proxmox.Client
	node, disks string
	bridge      string
}

func setUpLive(t *testing.T) live {
	address, password := os.Getenv("PVEFLEET_SETUP_HOST"), os.Getenv("PVEFLEET_SETUP_ROOT_PASSWORD")
	if address == "" {
		t.Skip("PVEFLEET_SETUP_HOST and PVEFLEET_SETUP_ROOT_PASSWORD name no throwaway host")
	}
	testenv.DisableCache(t)
	draft := newDraft(t, address)
	pinned := draft.Host
	plan := planAsRoot(t, draft, password)
	host := apply(t, plan, draft)
	draft.Host = host
	if again := planAsRoot(t, draft, password); len(again.Changes) > 0 {
		t.Errorf("a second set-up proposes %+v", again.Changes)
	}
	pinned.Username = "root@pam"
	return live{
		T: t, node: plan.Nodes[0], disks: plan.Choices.Storage, bridge: plan.Choices.Bridge,
		defaults: plan.Choices.Fill(host).Defaults,
		root:     proxmox.New(pinned.Host, secrets.Fixed(password)),
		token:    proxmox.New(plan.Choices.Fill(host).Host, secrets.NewStore()),
	}
}

func (l live) ok(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l live) task(upid proxmox.UPID, err error) {
	l.Helper()
	l.ok(err)
	_, err = l.token.Follow(l.Context(), upid, nil)
	l.ok(err)
}

func errOf[T any](_ T, err error) error { return err }

func TestLiveTokenDoesWhatTheProductOffers(t *testing.T) {
	l := setUpLive(t)
	c, ctx := l.token, t.Context()
	for _, finding := range setup.Doctor(ctx, c, l.defaults) {
		if finding.Level != setup.OK {
			t.Errorf("doctor: %+v", finding)
		}
	}

	image := make([]byte, units.MiB)
	sum := catalogue.Checksum{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(image))}
	l.task(c.Upload(ctx, proxmox.Upload{Node: l.node, Storage: "pvefleet", Name: "proof.raw",
		Content: bytes.NewReader(image), Size: int64(len(image)), Checksum: sum}))
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(image) }))
	defer mirror.Close()
	upid, err := c.Download(ctx, proxmox.Download{Node: l.node, Storage: "pvefleet", Name: "fetched.raw",
		URL: mirror.URL + "/x.raw", Checksum: sum})
	l.ok(err)
	if _, err := c.Follow(ctx, upid, nil); err != nil {
		t.Logf("the download was allowed, but only a host on this machine can reach the mirror: %v", err)
	} else {
		l.task(c.DeleteVolume(ctx, l.node, "pvefleet:import/fetched.raw"))
	}

	for _, pool := range []string{"proof-a", "proof-b"} {
		l.ok(l.root.Call(ctx, http.MethodPost, "/pools", proxmox.Params{"poolid": pool}, nil))
	}
	l.ok(l.root.Call(ctx, http.MethodPost, "/cluster/mapping/usb",
		proxmox.Params{"id": "proof", "map": "node=" + l.node + ",id=1234:5678"}, nil))
	id, err := c.NextID(ctx)
	l.ok(err)
	vm, clone := proxmox.Ref{Node: l.node, VMID: id}, proxmox.Ref{Node: l.node, VMID: id + 1000}
	l.task(c.Create(ctx, vm, proxmox.Params{
		"name": "proof", "description": "größer, 100% = a+b", "tags": "proof", "pool": "proof-a", "cores": "1",
		"memory": "256", "onboot": "1",
		"scsi0": l.disks + ":0,import-from=pvefleet:import/proof.raw,format=qcow2", "scsi1": l.disks + ":cloudinit",
		"ciuser": "proof",
		"ide2":   "none,media=cdrom", "net0": "virtio,bridge=" + l.bridge, "serial0": "socket", "agent": "1",
		"boot": "order=scsi0",
	}))
	l.task(c.DeleteVolume(ctx, l.node, "pvefleet:import/proof.raw"))
	l.task(c.Resize(ctx, vm, "scsi0", 1536*units.KiB))
	l.ok(c.SetConfig(ctx, vm, proxmox.Params{"usb0": "mapping=proof", "rng0": "source=/dev/urandom"}))
	l.ok(c.SetConfig(ctx, vm, proxmox.Params{"delete": "usb0,rng0"}))
	l.task(c.SetConfigTask(ctx, vm, proxmox.Params{"scsi2": l.disks + ":0.01,format=qcow2"}))
	l.ok(c.MoveToPool(ctx, "proof-b", id))
	l.task(c.Snapshot(ctx, vm, "before"))
	l.task(c.Rollback(ctx, vm, "before"))
	l.task(c.DeleteSnapshot(ctx, vm, "before"))

	l.task(c.Power(ctx, vm, "start", nil))
	// The disk is blank, so on a host that boots it the agent is absent; but asking must be allowed.
	for _, err := range []error{errOf(c.AgentInterfaces(ctx, vm)),
		errOf(c.AgentReadFile(ctx, vm, "/run/cloud-init/result.json"))} {
		if err != nil && proxmox.KindOf(err) != proxmox.Refused {
			t.Error(err)
		}
	}
	l.task(c.Power(ctx, vm, "stop", nil))
	if len(l.nodes()) > 1 {
		away := proxmox.Ref{Node: l.nodes()[1], VMID: id}
		l.task(c.Migrate(ctx, vm, proxmox.Params{"target": away.Node}))
		vm, clone.Node = away, away.Node
	}
	l.task(c.MakeTemplate(ctx, vm))
	l.task(c.Clone(ctx, vm, proxmox.Params{"newid": strconv.Itoa(clone.VMID), "pool": "proof-a"}))
	l.reads(vm)
	l.task(c.Destroy(ctx, clone, true, false))
	l.task(c.Destroy(ctx, vm, true, true))
	l.ok(l.root.Call(ctx, http.MethodDelete, "/cluster/mapping/usb/proof", nil, nil))
	for _, pool := range []string{"proof-a", "proof-b"} {
		l.ok(l.root.Call(ctx, http.MethodDelete, "/pools", proxmox.Params{"poolid": pool}, nil))
	}
}

func (l live) nodes() []string {
	resources, err := l.token.Resources(l.Context())
	l.ok(err)
	var names []string
	for _, node := range resources.Nodes {
		names = append(names, node.Name)
	}
	return names
}

func (l live) reads(vm proxmox.Ref) {
	c, ctx := l.token, l.Context()
	config, err := c.Config(ctx, vm)
	if err != nil || config["description"] != "größer, 100% = a+b" {
		l.Errorf("description = %q, %v", config["description"], err)
	}
	if pools, err := c.Pools(ctx); err != nil || !slices.Contains(pools, "proof-b") {
		l.Errorf("pools = %v, %v", pools, err)
	}
	if mappings, err := c.Mappings(ctx, "usb"); err != nil || len(mappings) == 0 ||
		!slices.Contains(mappings[0].Nodes, l.node) {
		l.Errorf("mappings = %v, %v", mappings, err)
	}
	tasks, err := c.Tasks(ctx, vm.Node, proxmox.TaskFilter{VMID: vm.VMID})
	if err != nil || len(tasks) == 0 || tasks[0].User != c.Caller() || time.Since(tasks[0].Start) > time.Hour {
		l.Errorf("tasks = %v, %v", tasks, err)
	}
	for _, err := range []error{
		errOf(c.Cluster(ctx)), errOf(c.Identity(ctx, vm.Node)), errOf(c.DNS(ctx, vm.Node)), errOf(c.CPUModels(ctx, vm.Node)),
		errOf(c.Status(ctx, vm)), errOf(c.FirewallRules(ctx, vm)), errOf(c.Snapshots(ctx, vm)), errOf(c.NodeGuests(ctx, vm.Node)),
		errOf(c.Volumes(ctx, vm.Node, "local", "iso")),
	} {
		l.ok(err)
	}
	// A VM has no history until the node has sampled it.
	if _, err := c.History(ctx, vm); err != nil && proxmox.KindOf(err) != proxmox.Refused {
		l.Error(err)
	}
}

func TestLiveTokenDoesNoMoreThanDocumented(t *testing.T) {
	l := setUpLive(t)
	node := "/nodes/" + l.node
	for _, call := range []struct {
		method, path string
		params       proxmox.Params
	}{
		{http.MethodPost, "/access/users", proxmox.Params{"userid": "proof@pve"}},
		{http.MethodPost, "/access/users/pvefleet@pve/token/proof", nil},
		{http.MethodPut, "/access/acl", proxmox.Params{"path": "/", "roles": "Administrator", "users": "pvefleet@pve"}},
		{http.MethodPut, "/access/roles/FleetVMs", proxmox.Params{"append": "1", "privs": "VM.Console"}},
		{http.MethodPut, "/storage/pvefleet", proxmox.Params{"content": "import,backup"}},
		{http.MethodDelete, node + "/storage/local/content/local:iso%2Fproof.iso", nil},
		{http.MethodPost, node + "/storage/local/download-url",
			proxmox.Params{"content": "iso", "filename": "proof.iso", "url": "http://127.0.0.1:1/"}},
		{http.MethodGet, node + "/syslog", nil},
		{http.MethodPost, node + "/qemu", proxmox.Params{"vmid": "999901", "startup": "order=1"}},
		{http.MethodPost, node + "/qemu/999901/vncproxy", nil},
		{http.MethodGet, node + "/qemu/999901/agent/exec-status", proxmox.Params{"pid": "1"}},
	} {
		if err := l.token.Call(t.Context(), call.method, call.path, call.params,
			nil); proxmox.KindOf(err) != proxmox.Forbidden {
			t.Errorf("%s %s: got %v, want a 403", call.method, call.path, err)
		}
	}
}
