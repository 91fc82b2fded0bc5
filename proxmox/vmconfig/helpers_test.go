package vmconfig

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
)

// oneHost leaves storage and bridge unwritten, as when the engine takes them from the host.
var oneHost = &model.Config{DefaultHost: "pve1", Hosts: []model.Host{{Host: hostconfig.Host{Name: "pve1"}}}}

// fleetVMs reads a fleet file through the real layers.
func fleetVMs(t *testing.T, path string) map[string]*model.VM {
	t.Helper()
	fleet, err := config.LoadFleet(path)
	if err != nil {
		t.Fatal(err)
	}
	vms, problems := resolve(fleet)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return vms
}

func resolve(fleet *model.Fleet) (map[string]*model.VM, model.Problems) {
	wishes, problems := model.Expand(oneHost, fleet, model.Options{})
	if len(problems) > 0 {
		return nil, problems
	}
	vms := map[string]*model.VM{}
	for _, wish := range wishes {
		vm, problems := wish.Resolve(model.Location{Host: "pve1", Node: "pve1"})
		if len(problems) > 0 {
			return nil, problems
		}
		takeFromHost(vm)
		vms[vm.Name] = vm
	}
	return vms, nil
}

func takeFromHost(vm *model.VM) {
	vm.Disk.Storage = cmp.Or(vm.Disk.Storage, "tank")
	vm.Network.Bridge = cmp.Or(vm.Network.Bridge, "vmbr0")
	for i := range vm.ExtraDisks {
		vm.ExtraDisks[i].Storage = cmp.Or(vm.ExtraDisks[i].Storage, vm.Disk.Storage)
	}
	for i := range vm.ExtraNetworks {
		vm.ExtraNetworks[i].Bridge = cmp.Or(vm.ExtraNetworks[i].Bridge, vm.Network.Bridge)
	}
}

// everyOption is the VMs of all the fleet files in testdata.
func everyOption(t *testing.T) map[string]*model.VM {
	t.Helper()
	paths, err := filepath.Glob("testdata/every-option*.toml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fleet files: %v", err)
	}
	vms := map[string]*model.VM{}
	for _, path := range paths {
		maps.Copy(vms, fleetVMs(t, path))
	}
	return vms
}

// vmOf is the VM "web" with these lines in its [[vm]].
func vmOf(t *testing.T, lines string) *model.VM {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fleet.toml")
	text := "fleet = 'test'\ndefaults.cloud_init.ssh_keys = []\n[[vm]]\nname = 'web'\n" + lines
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return fleetVMs(t, path)["web"]
}

// created is all that a create call would carry.
func created(t *testing.T, vm *model.VM) proxmox.Params {
	t.Helper()
	params, err := Settings(vm)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(params, StateDrives(vm))
	params[vm.Disk.Slot.String()] = NewDrive(vm.Disk, "local:import/image.qcow2")
	for _, d := range vm.ExtraDisks {
		params[d.Slot.String()] = NewDrive(d, "")
	}
	return params
}

func mustDiff(t *testing.T, vm *model.VM, config proxmox.Config, scope Scope, made []string) Difference {
	t.Helper()
	difference, err := Diff(vm, config, scope, made)
	if err != nil {
		t.Fatal(err)
	}
	return difference
}

func applied(config proxmox.Config, difference Difference) proxmox.Config {
	next := maps.Clone(config)
	maps.Copy(next, difference.Set)
	for _, name := range difference.Delete {
		delete(next, name)
	}
	return next
}

// configOf reads "name: value" lines, as qm config prints them.
func configOf(lines string) proxmox.Config {
	config := proxmox.Config{}
	for line := range strings.Lines(lines) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ": "); found {
			config[name] = value
		}
	}
	return config
}

// calls shows a difference as sorted "name: value" and "delete name" lines.
func calls(difference Difference) string {
	var lines []string
	for name, value := range difference.Set {
		lines = append(lines, name+": "+value)
	}
	for _, name := range difference.Delete {
		lines = append(lines, "delete "+name)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
