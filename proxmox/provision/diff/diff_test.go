package diff

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/inventory/inventorytest"
	"pvefleet/proxmox/marker"
)

// specOf resolves settings as for --set.
func specOf(t *testing.T, settings ...string) *model.VM {
	t.Helper()
	common := []string{"name=web", "host=lab", "image=" + inventorytest.Image, "disk.storage=vmdata", "network.bridge=vmbr0"}
	if !strings.Contains(fmt.Sprint(settings), "user_data") {
		common = append(common, "cloud_init.ssh_keys=[]")
	}
	layer, problems := model.ParseSettings(append(common, settings...), model.Position{File: "--set"})
	config := &model.Config{Hosts: []model.Host{{Host: hostconfig.Host{Name: "lab"}}}}
	desired, more := model.Expand(config, model.Single(config, layer), model.Options{})
	if err := append(problems, more...).Err(); err != nil {
		t.Fatal(err)
	}
	spec, problems := desired[0].Resolve(model.Location{Host: "lab", Node: "pve1"})
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return spec
}

// guestOf is a finished VM with 1 GiB of memory, whose marker says that it was made from the spec.
func guestOf(spec *model.VM, more proxmox.Config) *inventory.Guest {
	mark := NewMarker(spec, nil, "salt-of-the-fleet", "")
	mark.VMID, mark.Done = 100, true
	config := proxmox.Config{
		"name": "web", "tags": "pvefleet", "memory": "1024", "description": mark.Describe(""),
		"scsi0": "vmdata:100/vm-100-disk-0.qcow2,size=20G", mark.Seed: "vmdata:100/vm-100-disk-1.qcow2,size=1M",
		"net0": "virtio=02:00:00:00:00:01,bridge=vmbr0",
	}
	maps.Copy(config, more)
	host := inventorytest.New()
	host.Add(100, config)
	return host.Snapshot().Guests()[0]
}

func mustCompare(t *testing.T, spec *model.VM, g *inventory.Guest) Diff {
	t.Helper()
	difference, err := Compare(spec, g)
	if err != nil {
		t.Fatal(err)
	}
	return difference
}

func keysOf(changes []Change) string {
	return strings.Join(sliceutil.Map(changes, func(change Change) string { return change.Key }), " ")
}

func TestTextDiffersOnlyWhereTheGuestWouldSeeIt(t *testing.T) {
	const document = "#cloud-config\npackages: [git]\nruncmd:\n  - |\n    # one\n    true\n"
	for _, c := range []struct {
		key, from, to string
		differs       bool
	}{
		{"user_data", "#cloud-config\npackages: [git]", "#cloud-config\npackages: [git]\n", false},
		{"user_data", document, document + "# A comment.\n", false},
		{"user_data", document, strings.Replace(document, "[git]", "\n  - git # why", 1), false},
		{"user_data", document, strings.ReplaceAll(document, "\n", "\r\n"), false},
		{"user_data", document, strings.Replace(document, "# one", "# two", 1), true},
		{"user_data", document, strings.Replace(document, "git", "jq", 1), true},
		{"user_data", "#cloud-config\nhostname: a\n", "## template: jinja\n#cloud-config\nhostname: a\n", true},
		{"user_data", "#cloud-config\nssh_pwauth: no\n", "#cloud-config\nssh_pwauth: 'no'\n", true},
		{"user_data", "#!/bin/sh\ncat <<E\n# one\nE\n", "#!/bin/sh\ncat <<E\n# two\nE\n", true},
		{"user_data", "#!/bin/sh\ntrue", "#!/bin/sh\ntrue\n", false},
		{"network_data", "version: 2", "# A comment.\nversion: 2\n", false},
		{"extra", "locale: C", "# A comment.\nlocale: C\n", false},
		{"extra", "locale: C", "locale: POSIX", true},
	} {
		key := "cloud_init." + c.key
		difference := mustCompare(t, specOf(t, key+"="+c.to), guestOf(specOf(t, key+"="+c.from), nil))
		if differs := keysOf(difference.Rebuild) == key; differs != c.differs || len(difference.Changes) > 0 {
			t.Errorf("%s from %q to %q gives %v %v", key, c.from, c.to, difference.Rebuild, difference.Changes)
		}
	}
}

func TestARebuildHoldsNoOtherChangeBack(t *testing.T) {
	g := guestOf(specOf(t, "cloud_init.packages=git"), nil)
	spec := specOf(t, "cloud_init.packages=jq", "memory=2G", "disk.size=30G")
	difference := mustCompare(t, spec, g)
	if keysOf(difference.Rebuild) != "cloud_init.packages" || keysOf(difference.Changes) != "disk.size memory.size" {
		t.Errorf("%v %v", difference.Rebuild, difference.Changes)
	}
	if !maps.Equal(difference.Marker.FirstBoot, g.Marker.FirstBoot) {
		t.Error("the new marker records packages that the guest never got")
	}
}

func TestOnlyWrittenKeysAreCompared(t *testing.T) {
	g := guestOf(specOf(t, "cloud_init.packages=git", "memory=1G"), proxmox.Config{"cores": "7"})
	if difference := mustCompare(t, specOf(t), g); len(difference.Changes)+len(difference.Rebuild)+len(difference.Set) > 0 {
		t.Errorf("%v %v %v", difference.Rebuild, difference.Changes, difference.Set)
	}
}

func TestCompareChangesNeitherArgument(t *testing.T) {
	settings := []string{"extra_disks=1G", "extra_networks[0].vlan=5", "tags=new", "memory=2G", "timeouts.start=1m"}
	spec, g := specOf(t, settings...), guestOf(specOf(t), nil)
	mark, config := g.Marker.Describe(""), maps.Clone(g.Config)
	if len(mustCompare(t, spec, g).Changes) != 4 {
		t.Error("the spec should differ in four keys")
	}
	fresh := specOf(t, settings...)
	if !reflect.DeepEqual(spec.Spec, fresh.Spec) || g.Marker.Describe("") != mark || !maps.Equal(g.Config, config) {
		t.Error("an argument has changed")
	}
}

func TestADiffIsHeldToThePlannedOne(t *testing.T) {
	made, spec := specOf(t), specOf(t, "memory=2G", "cpu.cores=1")
	planned := mustCompare(t, spec, guestOf(made, nil))
	for want, meanwhile := range map[string]proxmox.Config{"": {"memory": "2048"}, "cpu.cores": {"cores": "4"}} {
		now := mustCompare(t, spec, guestOf(made, meanwhile))
		if got := now.Beyond(&planned); got != want {
			t.Errorf("after %v, the unplanned change is %q, want %q", meanwhile, got, want)
		}
	}
}

func TestAMarkerRevealsNoTextAndNoPassword(t *testing.T) {
	markerOf := func(salt, password string) *marker.Marker {
		mark := NewMarker(specOf(t, "cloud_init.runcmd=echo 1234", "cloud_init.password="+password), nil, salt, "")
		for _, input := range specOf(t, "cloud_init.runcmd=echo 1234", "cloud_init.password="+password).Inputs() {
			mark.Instance = "the same"
			setDigest(mark, input)
		}
		return mark
	}
	one, otherPassword, otherFleet := markerOf("first salt", "one"), markerOf("first salt", "two"), markerOf("other salt", "one")
	if strings.Contains(one.Describe(""), "echo") || one.FirstBoot["password"] != otherPassword.FirstBoot["password"] {
		t.Error(one.Describe(""))
	}
	if one.FirstBoot["runcmd"] == otherFleet.FirstBoot["runcmd"] {
		t.Error("the fleet's salt does not enter the hash of a command")
	}
}

func TestAnAddressFromARangeIsNotLostAfterAdoption(t *testing.T) {
	ranged := specOf(t, "network.ipv4=198.51.100.10-198.51.100.20/24")
	g := guestOf(specOf(t), proxmox.Config{"description": "", "ipconfig0": "ip=198.51.100.12/24"})
	mark := AdoptedMarker(ranged, g, "salt-of-the-fleet", nil)
	for address, want := range map[string]string{"198.51.100.12/24": "", "198.51.100.13/24": "network.ipv4"} {
		lost := LostInputs(specOf(t, "network.ipv4="+address), mark, func(string) bool { return false })
		if got := strings.Join(lost, " "); got != want {
			t.Errorf("with %s, lost %q, want %q", address, got, want)
		}
	}
}
