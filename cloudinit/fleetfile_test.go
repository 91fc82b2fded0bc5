package cloudinit

import (
	"os"
	"path/filepath"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
)

// resolved is the first VM of a fleet file that has web.yaml beside it.
func resolved(t *testing.T, fleetFile, webYAML string) (vm *model.VM, dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, content := range map[string]string{"fleet.toml": fleetFile, "web.yaml": webYAML} {
		equal(t, name, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600), nil)
	}
	fleet, err := config.LoadFleet(filepath.Join(dir, "fleet.toml"))
	equal(t, "loading", err, nil)
	desiredVMs, problems := model.Expand(&model.Config{
		DefaultHost: "pve1", Hosts: []model.Host{{Host: hostconfig.Host{Name: "pve1"}}},
	}, fleet, model.Options{})
	equal(t, "expanding", problems.Err(), nil)
	vm, problems = desiredVMs[0].Resolve(model.Location{Host: "pve1"})
	equal(t, "resolving", problems.Err(), nil)
	return vm, dir
}

func TestAFaultIsPlacedInTheDocumentsOwnFile(t *testing.T) {
	vm, dir := resolved(t, `fleet = "f"
[[vm]]
name = "web"
cloud_init.user_data_file = "web.yaml"`, "#cloud-config\na: 1\nb: c: d\n")
	contains(t, Check(vm).Error(), filepath.Join(dir, "web.yaml")+":3: cloud_init.user_data_file: not valid YAML")
}

func TestAFaultIsPlacedInTheLayerThatHasIt(t *testing.T) {
	vm, _ := resolved(t, `fleet = "f"
defaults.cloud_init.extra = "packages: [a"
[[vm]]
name = "web"
cloud_init = { password = "x", extra = "timezone: UTC" }`, "")
	contains(t, Check(vm).Error(), "fleet.toml:2: cloud_init.extra: line ")
}

func TestAFleetFileReachesTheGuest(t *testing.T) {
	vm, _ := resolved(t, `fleet = "f"
[[vm]]
name = "web"
image = "rocky-9"
network.mac = "BC:24:11:00:00:0A"
[vm.cloud_init]
password = "x"
write_files = [{ path = "/etc/web.yaml", source = "web.yaml", permissions = 600 }]
extra = { timezone = "UTC", packages = ["no"], runcmd = ["echo a: b"] }`, "a: {host}\r\n")
	config := configOf(t, Guest{VM: vm, InstanceID: "id"})
	equal(t, "user", []string{config.Users[0].Name, config.Users[0].Groups[0], config.Timezone},
		[]string{"rocky", "wheel", "UTC"})
	equal(t, "packages", config.Packages, []string{"qemu-guest-agent", "no"})
	equal(t, "command", config.RunCmd[len(config.RunCmd)-1], "echo a: b")
	equal(t, "file", config.Files[1],
		writtenFile{Path: "/etc/web.yaml", Owner: "root:root", Permissions: "0600", Content: "a: {host}\r\n"})
}
