package marker

import (
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"pvefleet/model/units"
)

// released is format 1 as VMs carry it. It must open whole in every later release.
const released = "Notes\n\n" + `<!-- pvefleet:1 {"fleet":"k3s","name":"w-a-dev-1","pattern":"w-{host}-{each}-{n}","host":"a","node":"n1","each":"dev","n":1,` +
	`"vmid":101,"instance":"pvefleet-x","made":"linked","source":"debian-13","first_boot":{"user":"0a1b2c3d"},` +
	`"disks":[{"slot":"scsi0","size":21474836480,"storage":"fast"},{"slot":"scsi1","size":1073741824,"image":"data.qcow2","loose":true}],"seed":"scsi30","inherited":["ide2"],` +
	`"addresses":[{"nic":0,"ip":"192.0.2.5/24"}],"tags":["web"],"devices":["net0"],"pool":"lab","user":"ops",` +
	`"destroy":{"stop":true,"purge":true,"unreferenced":true,"seconds":300},"migrate_seconds":60,"base_vmid":100,"base":"local:import/x.qcow2","base_stamp":"1@2","done":true} -->`

func TestFormatOneOpensWhole(t *testing.T) {
	want := &Marker{
		Fleet: "k3s", Name: "w-a-dev-1", Pattern: "w-{host}-{each}-{n}", Host: "a", Node: "n1", Each: "dev", N: 1,
		VMID: 101, Instance: "pvefleet-x", Made: Linked, Source: "debian-13", FirstBoot: map[string]string{"user": "0a1b2c3d"},
		Disks: []Disk{{Slot: "scsi0", Size: 20 * units.GiB, Storage: "fast"}, {Slot: "scsi1", Size: units.GiB, Image: "data.qcow2", Loose: true}}, Seed: "scsi30", Inherited: []string{"ide2"},
		Addresses: []Address{{0, netip.MustParsePrefix("192.0.2.5/24")}}, Tags: []string{"web"}, Devices: []string{"net0"}, Pool: "lab", User: "ops",
		Destroy: Destroy{Stop: true, Purge: true, Unreferenced: true, Seconds: 300}, MigrateSeconds: 60, BaseVMID: 100, Base: "local:import/x.qcow2", BaseStamp: "1@2", Done: true,
	}
	text, got, err := Parse(released)
	migrated := strings.Replace(released, "pvefleet:1", "pvefleet:2", 1)
	if text != "Notes" || err != nil || !reflect.DeepEqual(got, want) || want.Describe(text) != migrated {
		t.Errorf("%q, %+v, %v", text, got, err)
	}
}

func TestEditedDescriptions(t *testing.T) {
	if text, found, _ := Parse(released + "\nadded later\n"); found == nil || text != "Notes\n\nadded later" {
		t.Errorf("text after the marker: %q, %v", text, found)
	}
	for description, want := range map[string]error{
		strings.Replace(released, "pvefleet:1", "pvefleet:3", 1): ErrNewer,
		strings.Replace(released, `"vmid":`, `vmid:`, 1):         ErrDamaged,
		"no marker": nil,
		`<!-- pvefleet:2 {"name":"a","instance":"i","disks":[{}],"previous":{"marker":{"disks":[{}],"previous":{}}}} -->`: ErrDamaged,
	} {
		if _, found, err := Parse(description); found != nil || !errors.Is(err, want) {
			t.Errorf("%q gave %v, %v", description, found, err)
		}
	}
}

func FuzzMarker(f *testing.F) {
	f.Add("plain", "web")
	f.Add(released, "a --> b")
	f.Add("<!-- pvefleet:1 {", "<!--")
	f.Fuzz(func(t *testing.T, text, name string) {
		_, _, _ = Parse(text) // must not panic
		written := Marker{Name: "x" + strings.ToValidUTF8(name, ""), Instance: "i"}
		gotText, got, err := Parse(written.Describe(text))
		if err != nil || got.Name != written.Name || gotText != strings.TrimRight(text, " \t\r\n") {
			t.Errorf("%q, %+v, %v", gotText, got, err)
		}
	})
}
