package fold

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
)

func layerOf(t *testing.T, settings ...string) model.Layer {
	t.Helper()
	layer, problems := model.ParseSettings(settings, model.Position{File: "test"})
	if problems != nil {
		t.Fatal(problems)
	}
	return layer
}

func configWith(t *testing.T, defaults ...string) *model.Config {
	return &model.Config{
		DefaultHost: "a", Hosts: []model.Host{{Host: hostconfig.Host{Name: "a"}}, {Host: hostconfig.Host{Name: "b"}}},
		Defaults: layerOf(t, defaults...),
	}
}

func TestWhatAPersonWouldWrite(t *testing.T) {
	for name, c := range map[string]struct {
		vms      []string
		defaults []string
		want     string
	}{
		"count with ids and addresses": {
			vms: []string{
				"name=web-02 vm_id=212 network.ipv4=192.0.2.52/24 memory=4G cpu=2",
				"name=web-01 vm_id=211 network.ipv4=192.0.2.51/24 memory=4G cpu=2",
				"name=db memory=4G cpu=8 disk.interface=scsi0 extra_disks[0].size=5G extra_disks[0].backup=true",
			},
			want: `[defaults] memory.size = "4G" [[vm]] name = "web-{n:02}" count = 2 vm_id = "21{n}" network.ipv4 = "192.0.2.5{n}/24"
				[[vm]] name = "db" cpu.cores = 8 extra_disks = [{ size = "5G" }]`,
		},
		"ids that {n} cannot give": {
			vms: []string{"name=w1 vm_id=200 cpu=4 memory=8G", "name=w2 vm_id=201 cpu=4 memory=8G", "name=other"},
			want: `[[vm]] name = "w{each}" cpu.cores = 4 memory.size = "8G" [vm.each.1] vm_id = 200 [vm.each.2] vm_id = 201
				[[vm]] name = "other"`,
		},
		"words": {
			vms:  []string{"name=db-fra hostname=db-fra.example", "name=db-ams hostname=db-ams.example"},
			want: `[[vm]] name = "db-{each}" hostname = "db-{each}.example" each = ["fra", "ams"]`,
		},
		"the usual value is shared": {
			vms:  []string{"name=a cpu=4", "name=b cpu=8", "name=c cpu=4"},
			want: `[defaults] cpu.cores = 4 [[vm]] name = "a" [[vm]] name = "b" cpu.cores = 8 [[vm]] name = "c"`,
		},
		"a clone would get its source's value, not our default": {
			vms:  []string{"name=a clone=9000 clone.full=true cpu=2 started=true"},
			want: `[[vm]] name = "a" clone.vm_id = 9000 cpu.cores = 2`,
		},
		"the config's defaults neither stand in for a value nor change one": {
			vms:      []string{"name=a cpu=2 memory=8G bios=seabios image=debian-13"},
			defaults: []string{"cpu=6", "memory=8G"},
			want:     `[[vm]] name = "a" image = "debian-13" cpu.cores = 2 memory.size = "8G"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var vms []model.Layer
			for _, vm := range c.vms {
				vms = append(vms, layerOf(t, strings.Fields(vm)...))
			}
			got := string(config.EncodeFleet(Fleet(configWith(t, c.defaults...), "f", vms)))
			if !reflect.DeepEqual(strings.Fields(got), strings.Fields(`fleet = "f" `+c.want)) {
				t.Errorf("got\n%s", got)
			}
		})
	}
}

// choices are settings that do not clash with each other. # stands for the VM's number, and @ for its family's.
var choices = [][]string{
	{"host=a", "host=b"},
	{"image=debian-13", "image=ubuntu-24.04", "clone=9000", "clone.name=base",
		"image=https://images.example/@.qcow2 image_checksum=sha256:" + strings.Repeat("a", 64)},
	{"cpu=2", "cpu=4", "cpu=1#"},
	{"memory=2G", "memory=8G"},
	{"vm_id=@0#", "vm_id=@5#0"},
	{"network.ipv4=dhcp", "network.ipv4=10.@.0.1#/16 network.gateway4=10.@.0.1", "network.ipv4=10.@.#.9/16"},
	{"disk.interface=scsi0 disk.ssd=true", "disk.interface=virtio0 disk.ssd=false", "disk.ssd=false"},
	{"extra_disks[0].size=5G extra_disks[0].discard=true", "extra_disks[0].size=1#G extra_disks[0].serial=d#"},
	{"tags=web", "tags=web tags=n#", "tags=[]"},
	{"description=copy#", "description={n}", "description=same"},
	{"cloud_init.runcmd=echo#", "cloud_init.runcmd=true", "cloud_init.mode=native"},
	{"preset=terraform-module", "preset=terraform-strict"},
	{"tpm.enabled=true", "tpm.version=v2.0", "tpm.enabled=false"},
	{"vars.role=r#", "vars.role=same"},
	{"on_boot=true", "on_boot=false"},
}

func randomVMs(t *testing.T, random *rand.Rand) (vms []model.Layer) {
	pick := func(row int) string {
		if random.IntN(2) == 0 {
			return ""
		}
		return choices[row][random.IntN(len(choices[row]))]
	}
	picked := make([]string, len(choices))
	for family := 1; family <= 1+random.IntN(4); family++ {
		for row := range picked {
			if family == 1 || random.IntN(4) == 0 {
				picked[row] = pick(row)
			}
		}
		pattern := []string{"f%d-%d", "f%d-%02d", "f%d-%d.lab", "f%d-x%dy"}[random.IntN(4)]
		first := random.IntN(4)/3 + 1
		for n := range []int{1, 2, 3, 11}[random.IntN(4)] {
			own := append([]string{"cloud_init.ssh_keys=[]", "name=" + fmt.Sprintf(pattern, family, first+n)}, picked...)
			if row := random.IntN(6 * len(choices)); row < len(choices) {
				own[2+row] = pick(row)
			}
			text := strings.NewReplacer("#", fmt.Sprint(first+n), "@", fmt.Sprint(family)).Replace(strings.Join(own, " "))
			vms = append(vms, layerOf(t, strings.Fields(text)...))
		}
	}
	random.Shuffle(len(vms), func(i, j int) { vms[i], vms[j] = vms[j], vms[i] })
	return vms
}

func expand(t *testing.T, settings *model.Config, fleet *model.Fleet) map[string]*model.VM {
	t.Helper()
	desiredVMs, problems := model.Expand(settings, fleet, model.Options{})
	if problems != nil {
		t.Fatalf("%v in\n%s", problems, config.EncodeFleet(fleet))
	}
	vms := map[string]*model.VM{}
	for _, desired := range desiredVMs {
		vms[desired.Name], _ = desired.Resolve(model.Location{Host: desired.Hosts[0]})
	}
	return vms
}

func TestFoldedFileGivesTheSameVMs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fleet.toml")
	used := map[string]int{}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		settings := configWith(t, []string{"cpu=6", "on_boot=false"}[:random.IntN(3)]...)
		vms := randomVMs(t, random)
		plain := &model.Fleet{Name: "f"}
		for _, vm := range vms {
			plain.Entries = append(plain.Entries, model.Entry{Layer: vm})
		}
		text := config.EncodeFleet(Fleet(settings, "f", vms))
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		folded, err := config.LoadFleet(path)
		if err != nil {
			t.Fatalf("seed %d: %v in\n%s", seed, err, text)
		}
		for _, reader := range []*model.Config{settings, configWith(t)} {
			got, want := expand(t, reader, folded), expand(t, reader, plain)
			if len(got) != len(want) {
				t.Fatalf("seed %d: %d VMs became %d in\n%s", seed, len(want), len(got), text)
			}
			for name, vm := range want {
				if !model.SameVM(got[name], vm) || vm.Clone.Wanted() && got[name].Written("cpu") != vm.Written("cpu") {
					t.Fatalf("seed %d: %s differs in\n%s\nfrom\n%s", seed, name, text, config.EncodeFleet(plain))
				}
			}
		}
		for _, form := range []string{"count = ", "{each}", "[defaults]"} {
			used[form] += min(1, strings.Count(string(text), form))
		}
	}
	for form, fleets := range used {
		if fleets < 8 {
			t.Errorf("only %d fleets have %s, too few to test it", fleets, form)
		}
	}
}
