package plan

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
)

func (f *fixture) addTemplate(storage string) {
	f.Add(900, proxmox.Config{
		"name": "gold", "template": "1", "cores": "1", "memory": "384", "boot": "order=scsi0",
		"scsi0": storage + ":base-900-disk-0,size=3G", "net0": "virtio=02:00:00:00:00:01,bridge=vmbr0",
	})
}

// newRestrictedFixture has storages, a vnet and a tag rule that each refuse something.
func newRestrictedFixture(t *testing.T) *fixture {
	f := newFixture(t)
	for id, kind := range map[string]string{"thick": "lvm", "thin": "lvmthin", "tank": "zfspool"} {
		f.StorageList = append(f.StorageList, proxmox.Storage{
			ID: id, Type: kind, Content: []string{"images"}, Active: true, Size: 99 * units.GiB, Free: 99 * units.GiB,
		})
	}
	f.addTemplate("thick")
	f.BridgeList = append(f.BridgeList, proxmox.Bridge{Name: "vnet0", VNet: true})
	f.Tags = proxmox.TagPolicy{Restricted: true, Allowed: []string{"pvefleet", "web", "prod"}, Registered: []string{"prod"}}
	f.Permissions = proxmox.Permissions{"/": {}}
	for _, privilege := range strings.Fields(`VM.Allocate VM.Audit VM.Clone VM.PowerMgmt VM.Config.CPU VM.Config.Disk
		VM.Config.Memory VM.Config.Network VM.Config.Options VM.Config.HWType VM.Config.CDROM VM.Config.Cloudinit SDN.Use
		Sys.Audit Datastore.Audit Datastore.Allocate Datastore.AllocateSpace Datastore.AllocateTemplate`) {
		f.Permissions["/"][privilege] = true
	}
	return f
}

func TestWhatTheHostWouldRefuseIsRefusedInThePlan(t *testing.T) {
	f := newRestrictedFixture(t)
	f.addOurs(100, "old", marker.Destroy{}).Config["net0"] = "virtio=02:00:00:00:00:02,bridge=vnet0"
	for _, c := range []struct{ name, keys, problem string }{
		{"new", `tags = ["web"]`, ""},
		{"old", `tags = ["web"]`, ""},
		{"new", `network = { bridge = "vmbr0", vlan = 5 }`, ""},
		{"new", `clone = { name = "gold", full = false }`, "thick"},
		{"new", "linked_clone = true\ndisk.storage = \"thick\"", "thick"},
		{"new", `network = { bridge = "vnet0", vlan = 5 }`, "not VLAN-aware"},
		{"new", `extra_networks = [{ bridge = "vnet0", trunks = [5] }]`, "not VLAN-aware"},
		{"old", `network.vlan = 5`, "not VLAN-aware"},
		{"new", `tags = ["other"]`, "other"},
		{"old", `tags = ["other"]`, "other"},
		{"new", `tags = ["prod"]`, "prod"},
	} {
		p := f.plan(fmt.Sprintf("name = %q\n%s", c.name, c.keys))
		problems := strings.Join(p.Hosts[0].Problems, "\n")
		if p.Acts() != (c.problem == "") || !strings.Contains(problems, c.problem) {
			t.Errorf("%s with %s should have the problem %q:\n%s", c.name, c.keys, c.problem, planText(p))
		}
	}
}

func TestACloneIsShownWithTheSizeThatItWillHave(t *testing.T) {
	f := newFixture(t)
	f.addTemplate("vmdata")
	p := f.plan(`name = "copy"
clone.name = "gold"
[[vm]]
name = "larger"
clone.name = "gold"
cpu.sockets = 2
memory = "1G"
[[vm]]
name = "base"
template = true
cpu = 3
memory = "768M"
disk.size = "5G"
[[vm]]
name = "later"
clone.name = "base"
[[vm]]
name = "latest"
clone.name = "later"
cpu = 1`)
	for name, want := range map[string]string{
		"copy": "1 384M 3G", "larger": "2 1G 3G", "later": "3 768M 5G", "latest": "1 768M 5G",
	} {
		item := f.item(p, name)
		if got := fmt.Sprint(item.CPUs, item.Memory, item.Disk); got != want {
			t.Errorf("%s is shown with %s, want %s", name, got, want)
		}
	}
}
