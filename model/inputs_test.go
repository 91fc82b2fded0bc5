package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
)

func TestEveryKeyDeclaresItsEffect(t *testing.T) {
	features, _ := model.Lookup("hotplug")
	check := func(key string, field model.Field) {
		if field.OnChange < model.InPlace || field.OnChange > model.SelectsVMs {
			t.Errorf("%s does not say what a change to it means; add onChange to its row", key)
		}
		if field.Hotplug != "" && (field.OnChange != model.NeedsReboot || !slices.Contains(features.Choices, field.Hotplug)) {
			t.Errorf("%s cannot have the hotplug feature %q", key, field.Hotplug)
		}
	}
	for _, field := range model.Fields() {
		check(field.Key, field)
		for _, cell := range field.Fields {
			check(field.Key+"[]."+cell.Key, cell)
		}
	}
}

func inputOf(t *testing.T, vm *model.VM, key string) model.Input {
	t.Helper()
	for _, input := range vm.Inputs() {
		if input.Key == key {
			return input
		}
	}
	t.Fatalf("there is no input %s", key)
	return model.Input{}
}

// inputLines has one line for each input that is written or has a text.
func inputLines(vm *model.VM) string {
	lines := "\n"
	for _, input := range vm.Inputs() {
		if input.Text == "" && !input.Written {
			continue
		}
		kind := effectNames[input.Effect]
		if !input.Written {
			kind += ", default"
		}
		if input.FreeText {
			kind += ", free text"
		}
		lines += fmt.Sprintf("%s (%s) %s\n", input.Key, kind, strings.ReplaceAll(input.Text, "\n", "<LF>"))
	}
	return lines
}

// The markers of existing VMs hold digests of these texts. A change to one would ask users to rebuild their VMs.
func TestInputTextsNeverChange(t *testing.T) {
	builtin := web(`
hostname = "www.example"
vars = { role = "db", a = "1" }
placement = "spread"
nodes = ["pve*", "{host}"]
image = "https://images.example/debian-13.qcow2"
image_checksum = "` + strings.Repeat("AB", 16) + `"
linked_clone = true
network = { ipv4 = "192.0.2.50-99/24", gateway4 = "192.0.2.1", ipv6 = "auto" }
extra_networks = [{ enabled = false, ipv4 = "dhcp" }, { ipv6 = "2001:DB8::3/64", gateway6 = "2001:db8::1" }]
secrets = { B = { env = "B" }, A = { file = "token" } }
agent = { timeout = 90, wait_for_ipv4 = "yes" }
playbooks = ["site.yml"]
timeouts = { create = "60m", stop = "1m" }
[vm.cloud_init]
dns_domain = "example"
dns_servers = ["192.0.2.53", "192.0.2.54"]
user = "ops"
ssh_keys = ["` + bobKey + `", "` + aliceKey + `"]
password = "hunter2"
lock_password = true
shell = "/bin/sh"
groups = ["adm", "docker"]
upgrade = true
packages = ["git", "vim"]
runcmd = ['echo "é"', "a\nb"]
write_files = [{ path = "/etc/motd", content = "hi\r\n", permissions = "600" }]
timezone = "UTC"
firewall = true
chrony = false
extra = "ntp: {}\n"
`)
	builtin.files = map[string]string{"site.yml": "[]"}
	same(t, "mode builtin", inputLines(builtin.vm(t)), `
hostname (rebuild) www.example
vars.a (rebuild) 1
vars.role (rebuild) db
vars.site (note) ams
placement (note) spread
nodes (note) "pve*","{host}"
image_checksum (rebuild) md5:abababababababababababababababab
linked_clone (rebuild) on
network.ipv4 (rebuild) 192.0.2.50/24
network.gateway4 (rebuild) 192.0.2.1
network.ipv6 (rebuild) auto
cloud_init.dns_domain (rebuild) example
cloud_init.dns_servers (rebuild) "192.0.2.53","192.0.2.54"
extra_networks[1].ipv6 (rebuild) 2001:db8::3/64
extra_networks[1].gateway6 (rebuild) 2001:db8::1
cloud_init.user (rebuild) ops
cloud_init.ssh_keys (note) `+aliceKey+"<LF>"+bobKey+`
cloud_init.password (note) set
cloud_init.lock_password (rebuild) on
cloud_init.shell (rebuild) /bin/sh
cloud_init.groups (rebuild) "adm","docker"
cloud_init.mode (rebuild, default) builtin
cloud_init.upgrade (rebuild) on
cloud_init.packages (rebuild) "git","vim"
cloud_init.runcmd (rebuild, free text) "echo \"é\"","a\nb"
cloud_init.write_files (rebuild, free text) "\"/etc/motd\",\"hi\\n\",\"root:root\",\"0600\""
cloud_init.profile (rebuild, default) debian
cloud_init.timezone (rebuild) UTC
cloud_init.firewall (rebuild) on
cloud_init.install_agent (rebuild, default) on
cloud_init.chrony (rebuild) `+`
cloud_init.extra (rebuild, free text) "ntp: {}\n"
secrets (note) A<LF>B
agent.timeout (note) 1m30s
agent.wait_for_ipv4 (note) true
playbooks (note) "site.yml"
timeouts.create (note) 1h
`)

	custom := web(`
clone = { vm_id = 9000, storage = "fast", retries = 5 }
cloud_init = { user_data_file = "user.yaml", meta_data = "a: 1", network_data = "b: 2", vendor_data = "#!/bin/sh" }
`)
	custom.files = map[string]string{"user.yaml": "\uFEFF#cloud-config\r\n"}
	same(t, "mode custom", inputLines(custom.vm(t)), `
hostname (rebuild, default) web
vars.site (note) ams
clone.full (rebuild, default) true
clone.storage (rebuild) fast
clone.retries (note) 5
network.ipv4 (rebuild, default) dhcp
cloud_init.user (rebuild, default) cloud-user
cloud_init.mode (rebuild, default) custom
cloud_init.profile (rebuild, default) generic
cloud_init.user_data (rebuild, free text) #cloud-config<LF>
cloud_init.meta_data (rebuild, free text) a: 1
cloud_init.network_data (rebuild, free text) b: 2
cloud_init.vendor_data (rebuild, free text) #!/bin/sh
`)
}

func TestEachEnabledNICHasFourInputs(t *testing.T) {
	var keys []string
	for _, input := range web("network.enabled = false\nextra_networks = [{ enabled = false }, {}]").vm(t).Inputs() {
		if strings.HasPrefix(input.Key, "network") || strings.HasPrefix(input.Key, "extra_networks") {
			keys = append(keys, input.Key)
		}
	}
	same(t, "keys", keys, []string{
		"extra_networks[1].ipv4", "extra_networks[1].gateway4", "extra_networks[1].ipv6", "extra_networks[1].gateway6",
	})
}

func withVar(s setup, name, value string) setup {
	s.options.Vars = map[string]string{name: value}
	return s
}

func TestOnlyAVariableForTheGuestNeedsARebuild(t *testing.T) {
	const role = "vars.role = \"db\"\n"
	const ownDocuments = `cloud_init = { user_data = "#!/bin/sh", vendor_data = "#!/bin/sh"`
	for want, setups := range map[model.Effect]map[string]setup{
		model.NeedsRebuild: {
			"in the file":         web(role),
			"--var over config":   withVar(web("").over(withKey+role), "role", "web"),
			"in a fleet's preset": web("preset = \"p\"\n[presets.p]\n" + role),
			"in our meta-data":    web(role + ownDocuments + " }"),
			"an unused preset":    web(role).over(withKey + "[presets.p]\npool = \"{vars.role}\""),
			"in a command":        web(role + `cloud_init.runcmd = ["echo {vars.role}"]`),
		},
		model.NoteOnly: {
			"in the config":          web("").over(withKey + role),
			"in a config's preset":   web(`preset = "p"`).over(withKey + "[presets.p]\n" + role),
			"of the host":            web("").over(withKey + "[hosts.pve1.defaults]\n" + role),
			"mode native":            web(role + `cloud_init.mode = "native"`),
			"a template":             web(role + "template = true"),
			"no room in the seed":    web(role + ownDocuments + `, meta_data = "a: 1" }`),
			"used by another VM":     web(role + "[[vm]]\nname = \"x-{vars.role}\"\n" + role),
			"used in a row":          web(role + `extra_disks = [{ size = 1, serial = "{vars.role}" }]`),
			"used on another host":   web(role + `on.lab.pool = "{vars.role}"`),
			"used by a named preset": web(role + `preset = "p"`).over(withKey + "[presets.p]\npool = \"{vars.role}\""),
		},
	} {
		for name, s := range setups {
			same(t, name, inputOf(t, s.vm(t), "vars.role").Effect, want)
		}
	}
	same(t, "a host's variable", inputOf(t, web("").vm(t), "vars.site").Effect, model.NoteOnly)
}

func TestAnEmptyVariableIsNoDefault(t *testing.T) {
	for _, key := range []string{
		"count", "hosts", "host", "nodes", "after", "placement", "image", "image_checksum", "vm_id", "clone.name",
		"memory.size", "disk.storage", "network.vlan", "network.ipv4", "cloud_init.groups", "cloud_init.user_data_file",
	} {
		for _, value := range []string{"", " ", ","} {
			withVar(web(key+` = "{vars.x}"`), "x", value).refused(t, key, "{vars.x} is empty")
		}
	}
	withVar(web(`hosts = "{vars.x}*"`), "x", "").refused(t, "hosts", "{vars.x} is empty")
	withVar(web(`extra_disks = ["{vars.x}"]`), "x", "").refused(t, "extra_disks[0].size", "{vars.x} is empty")

	const optional = `
tags = ["a", "{vars.x}"]
description = "{vars.x}"
pool = "{vars.x}"
cloud_init.packages = "{vars.x}"
hostname = "www{vars.x}"`
	vm := withVar(web(optional), "x", "").vm(t)
	same(t, "where empty means none", []string{strings.Join(vm.Tags, ","), vm.Pool, vm.Hostname}, []string{"a", "", "www"})
	same(t, "a glob as the value", len(withVar(web(`nodes = "{vars.x}"`), "x", "*").vm(t).Nodes), 1)
}

func TestAnUnknownFlagVariableIsRefused(t *testing.T) {
	workers := web("vars.workers = 1\ncount = \"{vars.workers}\"")
	withVar(workers, "wrokers", "4").refused(t, "vars.wrokers", `did you mean "workers"?`)
	withVar(workers, "role", "db").refused(t, "vars.role", "--set vars.role=VALUE")
	same(t, "declared by a host", withVar(workers, "site", "x").vm(t).Vars["site"], "x")
	same(t, "only used", withVar(web(`pool = "{vars.p}"`), "p", "x").vm(t).Pool, "x")
}
