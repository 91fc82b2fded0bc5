package terraform

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/model/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/terraform.md and the expected imports")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func wantFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	if got != read(t, path) {
		t.Errorf("%s differs; if that is right, run go test ./model/terraform -update. Got:\n%s", path, got)
	}
}

// inFolder writes pairs of name and text.
func inFolder(t testing.TB, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, files[i])), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o644))
	}
	return dir
}

// resolved gives a fleet's VMs under a config that has the hosts and an SSH key.
func resolved(t *testing.T, fleet *model.Fleet, hosts []model.Host) map[string]*model.VM {
	t.Helper()
	path := filepath.Join(inFolder(t, "c.toml", "[defaults]\ncloud_init.ssh_keys = '"+trialKey+"'\n"), "c.toml")
	for _, host := range append([]model.Host{
		{Host: hostconfig.Host{Name: "usual", Endpoint: "https://usual.example", Username: "root@pam"}},
		{Host: hostconfig.Host{Name: "home", Endpoint: "https://home.example", Username: "root@pam"}},
	}, hosts...) {
		check(t, config.AddHost(path, host))
	}
	settings, err := config.Load(path)
	check(t, err)
	desiredVMs, problems := model.Expand(settings, fleet, model.Options{})
	check(t, problems.Err())
	vms := map[string]*model.VM{}
	for _, desired := range desiredVMs {
		vms[desired.Name], problems = desired.Resolve(model.Location{Host: desired.Hosts[0]})
		check(t, problems.Err())
	}
	return vms
}

// imported saves the result in another folder and reads it back, as a user would.
func imported(t *testing.T, paths ...string) (*Result, map[string]*model.VM) {
	t.Helper()
	result, err := Import(paths, "", &model.Config{})
	check(t, err)
	path := filepath.Join(t.TempDir(), "fleet.toml")
	check(t, config.SaveFleet(path, result.Fleet))
	fleet, err := config.LoadFleet(path)
	check(t, err)
	if all := fmt.Sprint(read(t, path), result.Hosts, result.Skipped); strings.Contains(all, "hunter2") {
		t.Errorf("a secret was copied:\n%s", all)
	}
	return result, resolved(t, fleet, result.Hosts)
}

func hostLines(hosts []model.Host) (text string) {
	for _, h := range hosts {
		text += fmt.Sprintf("%s %s %s%s insecure=%v secret=%v\n", h.Name, h.Endpoint, h.TokenID, h.Username, h.Insecure,
			h.Secret != hostconfig.Credential{})
	}
	return text
}

func want(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func TestSamples(t *testing.T) {
	for path, expected := range map[string]string{"testdata/module": "testdata/module.txt", "testdata/every-input.tf": "testdata/every-input.txt"} {
		result, _ := imported(t, path)
		text := fmt.Sprintf("%s\n--- hosts\n%s--- skipped\n%v\n", config.EncodeFleet(result.Fleet), hostLines(result.Hosts),
			result.Skipped)
		wantFile(t, expected, regexp.MustCompile(`\$6\$[^"]+`).ReplaceAllString(text, "HASH"))
	}
}

func TestBothSetsOfDefaults(t *testing.T) {
	_, vms := imported(t, "testdata/module")
	describe := func(vm *model.VM) string {
		return fmt.Sprintln(vm.Host, vm.CPU.Cores, vm.CPU.Type, vm.Memory.Size, vm.BIOS, vm.Disk.Slot, vm.Disk.Discard,
			vm.OnBoot, vm.Agent.Enabled, vm.OnDestroy.Stop)
	}
	want(t, describe(vms["k3s-worker-02"]), "main 2 host 4G ovmf virtio0 true false true true\n")
	want(t, describe(vms["db-ams"]), "lab 8 qemu64 512M seabios scsi0 false true false false\n")
}

func TestListsOfHostsAndMachines(t *testing.T) {
	result, vms := imported(t, testenv.SharedFile(t, "cases/machines.tfvars"))
	want(t, hostLines(result.Hosts), `pve3 https://pve3.example:8006 root@pam insecure=false secret=false
pve1 https://192.0.2.11:8006 ops@pve!tf insecure=false secret=false
pve2 https://192.0.2.12:8006 ops@pve!tf insecure=false secret=false
`)
	vm := vms["build"]
	want(t, []any{result.Fleet.Name, vm.Host, vm.Hostname, vm.Image.Written, vm.CPU.Cores, vm.Memory.Size, vm.Disk.Slot,
		vm.Disk.Size, vm.Disk.Storage,
		vm.Network.Bridge, vm.Network.IPv4, vm.Network.Gateway4, vm.CloudInit.DNSServers, vm.CloudInit.User, vm.BIOS,
		vm.Machine},
		"[machines pve1 build.lab.example ubuntu-24.04 8 16G virtio0 64G local-lvm vmbr1 198.51.100.20/24 198.51.100.1 [198.51.100.2] ops ovmf q35]")
	want(t, []any{vms["cache"].Host, vms["cache"].Image.Written, vms["cache"].Network.IPv4}, "[pve2 ubuntu-24.04 dhcp]")
	for _, name := range []string{"base-init.yml", "playbooks/base.yml"} {
		if !strings.Contains(result.Skipped.Error(), name) {
			t.Errorf("%s is not named in\n%v", name, result.Skipped)
		}
	}
}

func TestMachinesInAMapKeepWhatIsValid(t *testing.T) {
	result, vms := imported(t, inFolder(t, "own.yml", "#cloud-config\n", "terraform.tfvars", "\uFEFF"+strings.ReplaceAll(`vms = {
  a = { cores = "2", memory = 1024, node = "n1", tags = ["x", "not ok!", "y"], colour = "red", description = <<-END
    one
    END
  }
  b = { cores = 2, memory = 2048, cloudinit_file_name = "own.yml" }
  c = { vm_name = "b" }
}
`, "\n", "\r\n")))
	want(t, []any{
		len(vms), vms["a"].CPU.Cores, vms["a"].Nodes, vms["a"].Tags, vms["a"].Description, vms["b"].Memory.Size,
		vms["b"].CloudInit.UserData,
	}, "[2 2 [n1] [x y] one 2G #cloud-config\n]")
	for _, text := range []string{"an item of tags is left out", "vms.a.colour: left out", `a second VM named "b"`} {
		if !strings.Contains(result.Skipped.Error(), text) {
			t.Errorf("%q is not in\n%v", text, result.Skipped)
		}
	}
}

func TestNamedValuesWinAndAreImportedOnce(t *testing.T) {
	dir := inFolder(t, "main.tf", `
variable "vms" {}
locals {
  a = local.b
  b = local.a
}
provider "proxmox" {
  alias    = "by"
  for_each = toset(["p1", "p2"])
  endpoint = "${each.key}.example"
}
module "vm" {
  source         = "./vm"
  for_each       = { for vm in var.vms : vm.vm_name => vm }
  providers      = { proxmox = proxmox.by[each.value.on] }
  vm_name        = each.key
  disk_datastore = "tank"
  description    = local.a
  clone          = { vm_id = 9000, full = true, retries = 1 + "x" }
}`, "terraform.tfvars", `vms = [{ vm_name = "dev", on = "p1" }]`, "prod.tfvars", `vms = [{ vm_name = "a", on = "p2" }, { vm_name = "b", on = "p1" }]`)
	result, vms := imported(t, dir, filepath.Join(dir, "prod.tfvars"))
	storage, _ := result.Fleet.Defaults.Text("disk.storage")
	want(t, []any{len(vms), vms["a"].Host, vms["b"].Host, vms["b"].Clone.VMID, vms["b"].Disk.Storage, storage},
		"[2 p2 p1 9000 tank tank]")
	for _, text := range []string{"description: left out, because it depends on local.a", "clone.retries: left out, because it depends on an expression that fails (main.tf:19: invalid operand)"} {
		if !strings.Contains(result.Skipped.Error(), text) {
			t.Errorf("%q is not in\n%v", text, result.Skipped)
		}
	}
}

// refusal is why an import gave neither a VM nor a host, or nil.
func refusal(paths ...string) error {
	result, err := Import(paths, "", &model.Config{})
	if err == nil && len(result.VMs)+len(result.Hosts) == 0 {
		return result.Skipped.Err()
	}
	return err
}

func TestRefusals(t *testing.T) {
	for text, message := range map[string]string{
		"a = \"x\" hunter2\n":                                                     "main.tf:1: not valid Terraform",
		"a = “hunter2”\n":                                                         "curly",
		"a = " + strings.Repeat("(", 10_000):                                      "32 levels",
		"a = " + strings.Repeat("!", 10_000):                                      "32 levels",
		"a = " + strings.Repeat("true ? 1 : ", 10_001):                            "10,000 operators",
		"a = " + strings.Repeat("f(1, 2) + ", 10_001):                             "10,000 operators",
		strings.Repeat("1,", 1_000_001):                                           "2,000,000",
		strings.Repeat(" ", 8<<20+1):                                              "8 MiB",
		`resource "proxmox_vm_qemu" "hunter" {}`:                                  "the VM is left out",
		`module "m" { source = "./" }`:                                            "modules nested deeper than the limit of 32",
		"module \"m\" {\nvm_name = \"a\"\ndisk_datastore = \"a\"\ncount = 1e9\n}": "at most 10000",
	} {
		err := refusal(inFolder(t, "main.tf", text))
		if err == nil || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q gives %v; want %q", text, err, message)
		}
	}
	for row, message := range map[string]string{`{ vm_name = "a" },`: "limit of 10,000 VMs", `{ ip = "192.0.2.1", api_token = "a@pve!b=c" },`: "limit of 1,000 hosts"} {
		err := refusal(inFolder(t, "terraform.tfvars", "all = ["+strings.Repeat(row, model.MaxVMs+1)+"]"))
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("a long list of %s gives %v; want %q", row, err, message)
		}
	}
	for path, message := range map[string]string{"testdata/none": "cannot be read", "testdata/module/web.yml": "not a Terraform source file", "testdata/module": "--fleet"} {
		if _, err := Import([]string{path}, "a b", &model.Config{}); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s gives %v; want %q", path, err, message)
		}
	}
}

func TestModuleExamples(t *testing.T) {
	var got []any
	for _, name := range []string{"minimal", "baseline"} {
		fleet, err := config.LoadFleet("../../examples/module-" + name + ".toml")
		check(t, err)
		for _, vm := range resolved(t, fleet, nil) {
			got = append(got, vm.Name, vm.BIOS, vm.Disk.Slot, vm.Disk.Size, vm.Disk.SSD)
			for _, disk := range vm.ExtraDisks {
				got = append(got, disk.Slot, disk.Size)
			}
		}
	}
	want(t, got, "[app-01 ovmf scsi0 20G true app-02 ovmf virtio0 40G false virtio1 100G virtio2 200G]")
}

// Whatever is imported can be saved and read back.
func FuzzImport(f *testing.F) {
	f.Add(read(f, "testdata/module/main.tf"), read(f, "testdata/module/terraform.tfvars"))
	f.Add(read(f, "testdata/telmate.tf"), "")
	f.Add(read(f, "testdata/every-input.tf"), `vms = [{ vm_name = "a", ip = "192.0.2.1", cidr = 24 }]`)
	f.Fuzz(func(t *testing.T, source, values string) {
		dir := inFolder(t, "main.tf", source, "terraform.tfvars", values)
		if result, err := Import([]string{dir}, "f", &model.Config{}); err == nil {
			check(t, config.SaveFleet(filepath.Join(dir, "f.toml"), result.Fleet))
		}
	})
}
