package proxmox

import (
	"encoding/json"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pvefleet/model/testenv"
	"pvefleet/model/units"
)

func same[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
		}
	}
}

func TestRepliesInAnySpelling(t *testing.T) {
	ctx := t.Context()
	replying := func(json string) *Client { return serve(t, data(json)).client() }

	same(t, Config{"memory": "16384", "cores": "1000000", "onboot": "1", "description": "a\nb"})(
		replying(`{"memory":16384,"cores":1000000,"onboot":true,"description":"a\nb"}`).Config(ctx, vm100))
	same(t, Resources{
		Nodes: []Node{{Name: "a", Status: "offline"}, {Name: "b", CPUs: 4}},
		Guests: []Guest{
			{Ref: Ref{"a", 100}, Container: true, Tags: []string{}},
			{Ref: Ref{"b", 101}, Name: "web", Tags: []string{"x", "y"}, Template: true, Memory: 16 * units.GiB},
		},
	})(replying(`[{"type":"qemu","node":"b","vmid":"101","name":"w\u001b[2Jeb","tags":"y;x","template":true,"maxmem":"17179869184","cpu":"NaN","new":{"a":[1]}},
		{"type":"lxc","node":"a","vmid":100},{"type":"node","node":"b","maxcpu":"4"},{"type":"node","node":"a","status":"offline"},{"type":"sdn"}]`).Resources(ctx))
	same(
		t,
		Guest{Ref: vm100, Name: "2024", Status: "paused", Tags: []string{}},
	)(
		replying(`{"name":2024,"status":"running","qmpstatus":"paused"}`).Status(ctx, vm100),
	)
	same(t, Version{8, 4, "8.4.14"})(replying(`{"version":"8.4.14"}`).Version(ctx))
	same(t, Cluster{Name: "c", Online: map[string]bool{"a": true, "b": false}, Addresses: map[string]netip.Addr{}})(
		replying(
			`[{"type":"cluster","name":"c","quorate":0},{"type":"node","name":"a","online":1},{"type":"node","name":"b"}]`,
		).Cluster(ctx),
	)
	config, current, err := replying(
		`[{"key":"cipassword","value":"***","pending":"*** "},{"key":"net1","delete":2},{"key":"cores","pending":0}]`,
	).PendingConfig(ctx, vm100)
	same(t, []Config{{"cipassword": "***", "cores": "0"}, {"cipassword": "***", "net1": "", "cores": ""}})([]Config{config, current}, err)
	withNewHAEntry, err := replying(`[{"type":"qemu","vmid":100,"hastate":null}]`).Resources(ctx)
	same(t, "started")(withNewHAEntry.Guests[0].HAState, err)
	newlyManaged, err := replying(`{"ha":{"managed":1,"state":null}}`).Status(ctx, vm100)
	same(t, "started")(newlyManaged.HAState, err)
	same(
		t,
		[]Snapshot{{Name: "a", Time: time.Unix(5, 0)}},
	)(
		replying(`[{"name":"current"},{"name":"a","description":"\n","snaptime":5}]`).Snapshots(ctx, vm100),
	)
	same(
		t,
		[]Interface{
			{MAC: "BC:24:11:00:00:0A", Addresses: []netip.Addr{netip.MustParseAddr("fe80::1")}},
			{},
		},
	)(
		replying(
			`{"result":[{"name":"eth0","hardware-address":"bc:24:11:00:00:0a","ip-addresses":[{"ip-address":"-oProxyCommand=x"},{"ip-address":"fe80::1%$(x)"}]},{"name":"tun0"}]}`,
		).AgentInterfaces(ctx, vm100),
	)
	same(t, "a\nb")(replying(`{"content":"a\u001b[2J\nb"}`).AgentReadFile(ctx, vm100, "/x"))
	wantKind(t, errOf(replying(`"UPID:short"`).Create(ctx, vm100, nil)), Lost)
}

func TestRecordedReplies(t *testing.T) {
	file, err := os.ReadFile(testenv.SharedFile(t, "proxmox/recorded/inventory.json"))
	if err != nil {
		t.Fatal(err)
	}
	var recordings []struct {
		Name     string
		Response struct{ Body json.RawMessage }
	}
	if err := json.Unmarshal(file, &recordings); err != nil {
		t.Fatal(err)
	}
	bodies := map[string]string{}
	for _, recording := range recordings {
		bodies[recording.Name] = string(recording.Response.Body)
	}
	ctx := t.Context()
	replying := func(name string) *Client { return serve(t, status("200 OK", bodies[name])).client() }

	same(t, 100)(replying("nextid").NextID(ctx))
	same(t, false)(serve(t, status("400 Bad", bodies["nextid-vmid-taken"])).client().IDFree(ctx, 100))
	same(t, []string{"lab"})(replying("pools").Pools(ctx))
	same(t, []Bridge{{Name: "vmbr0"}, {Name: "vmbr1", VLANAware: true}})(replying("network-bridges").Bridges(ctx, "pve5"))
	same(
		t,
		Volume{ID: "local:import/tiny.qcow2", Size: 64 * units.MiB, Used: 1284 * units.KiB},
	)(
		replying("content-one-volume").Volume(ctx, "pve5", "local:import/tiny.qcow2"),
	)
	same(t, []Storage{
		{
			ID:      "vmdata",
			Type:    "dir",
			Content: []string{"images"},
			Formats: []string{"qcow2", "raw", "subvol", "vmdk"},
			Active:  true,
			Size:    270553174016,
			Free:    78806859776,
		},
	})(replying("node-storage-formats").Storages(ctx, "pve5"))
	all, err := replying("resources-all").Resources(ctx)
	if err != nil || !slices.Equal(all.Pools, []string{"lab"}) || all.Guests[0].Pool != "lab" ||
		all.Storages[0].Type != "dir" ||
		!all.Storages[0].Available {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestPermissionsInherit(t *testing.T) {
	permissions := Permissions{
		"/":        {"VM.Audit": true, "Sys.Audit": false},
		"/storage": {"Datastore.Audit": true},
		"/sdn":     {"SDN.Audit": false},
		"/vms/100": {"VM.PowerMgmt": false},
	}
	for _, c := range []struct {
		path, privilege string
		want            bool
	}{
		{"/", "Sys.Audit", true},
		{"/nodes/a", "Sys.Audit", false},
		{"/vms/101", "VM.Audit", true},
		{"/vms/100", "VM.Audit", false},
		{"/vms/100", "VM.PowerMgmt", true},
		{"/vms/1000", "VM.PowerMgmt", false},
		{"/storage/local", "Datastore.Audit", true},
		{"/storage/local", "VM.Audit", false},
		{"/sdn/zones", "SDN.Audit", false},
		{"/sdn/zones", "VM.Audit", true},
		{"", "VM.Audit", false},
	} {
		if permissions.Has(c.path, c.privilege) != c.want {
			t.Errorf("Has(%q, %s) is not %v", c.path, c.privilege, c.want)
		}
	}
	if permissions.Empty() || !(Permissions{"/vms/200": {}}).Empty() {
		t.Error("Empty is wrong")
	}
}
