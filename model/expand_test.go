package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
)

func names(desiredVMs []*model.DesiredVM) string {
	var list []string
	for _, desired := range desiredVMs {
		list = append(list, desired.Name+"@"+strings.Join(desired.Hosts, "|"))
	}
	return strings.Join(list, " ")
}

var clusters = map[string][]string{"pve1": {"a1", "a2"}, "pve2": {"b1"}}

func entry(settings string) setup {
	return setup{fleet: "[[vm]]\n" + strings.ReplaceAll(settings, "; ", "\n"), options: model.Options{Nodes: clusters}}
}

func TestFanOut(t *testing.T) {
	for settings, want := range map[string]string{
		`name = "w-{host}-{n}"; hosts = ["pve*"]; count = 2`:                          "w-pve1-1@pve1 w-pve1-2@pve1 w-pve2-1@pve2 w-pve2-2@pve2",
		`name = "w-{host}"; hosts = ["lab", "@prod", "PVE1"]`:                         "w-lab@lab w-pve1@pve1 w-pve2@pve2",
		`name = "w-{vars.site}"; hosts = "pve1, pve2"`:                                "w-ams@pve1 w-ber@pve2",
		`name = "w"; hosts = "vars.site=ber"`:                                         "w@pve2",
		`name = "w{n:02}"; count = 2`:                                                 "w01@pve1 w02@pve1",
		`name = "w"; count = 0`:                                                       "",
		`name = "w-{each}"; each = []`:                                                "",
		`name = "db-{each}"; each = ["dev", 2]`:                                       "db-dev@pve1 db-2@pve1",
		`name = "db-{each}"; each.dev = { host = "lab" }; each.prod = {}`:             "db-dev@lab db-prod@pve1",
		`name = "db-{each}"; each = ["lab", "pve2"]; host = "{each}"`:                 "db-lab@lab db-pve2@pve2",
		`name = "w-{host}{n}"; hosts = "@prod"; on.pve1.count = 0; on."p*".count = 2`: "w-pve21@pve2 w-pve22@pve2",
		`name = "w-{node}"; hosts = "@prod"; placement = "each-node"`:                 "w-a1@pve1 w-a2@pve1 w-b1@pve2",
		`name = "w-{node}"; hosts = "@prod"; placement = "each-node"; nodes = "*1"`:   "w-a1@pve1 w-b1@pve2",
		`name = "w-{node}"; nodes = "a2"`:                                             "w-a2@pve1",
		`name = "w{n}"; hosts = "@prod"; placement = "spread"; count = 3`:             "w1@pve1|pve2 w2@pve1|pve2 w3@pve1|pve2",
		`name = "w-{host}"; placement = "random"`:                                     "w-pve1@pve1",
	} {
		t.Run(settings, func(t *testing.T) { same(t, "desired VMs", names(entry(settings).desiredVMs(t)), want) })
	}
}

func TestVarsChooseHostsAndFillValues(t *testing.T) {
	s := entry(`name = "w-{host}"; vars.where = "lab"; hosts = "{vars.where}"; count = "{vars.copies}"; vars.copies = 1; tags = ["{vars.site}"]`)
	s.options = model.Options{Vars: map[string]string{"where": "pve1,pve2"}, Fleet: "staging"}
	vms := s.vms(t)
	same(t, "vars", vms[1].Vars, map[string]string{"where": "pve1,pve2", "site": "ber", "copies": "1"})
	same(t, "filled", []string{vms[0].Tags[0], vms[1].Tags[0], vms[1].Fleet}, []string{"ams", "ber", "staging"})
}

func TestPlaceholdersLeaveScriptsAndOtherBracesAlone(t *testing.T) {
	vm := entry(`name = "w{n}"; count = 2; vm_id = "20{n}"; network.ipv4 = "192.0.2.1{n}/24"; disk.storage = "{node}-ssd"
description = '{host}: {"a": {n}} {{host}} ${host} {x} {'; cloud_init.runcmd = "echo {host} ${n}"; cloud_init.password = " {n} "`).vms(t)[1]
	same(t, "filled", fmt.Sprint(vm.VMID, " ", vm.Network.IPv4, " ", vm.Disk.Storage), "202 192.0.2.12/24 pve1-ssd")
	same(t, "description", vm.Description, `pve1: {"a": 2} {{host}} ${host} {x} {`)
	same(t, "kept", []string{vm.CloudInit.RunCmd[0], vm.CloudInit.Password}, []string{"echo {host} ${n}", " {n} "})
}

func TestResolveFollowsThePlace(t *testing.T) {
	desired := entry(`name = "w-{host}"; description = "{host} {node}"; on.pve2.cpu = 6`).desiredVMs(t)[0]
	same(t, "identity", desired.Identity, model.Identity{Pattern: "w-{host}", Host: "pve1", N: 1})
	moved := resolve(t, desired, model.Location{Host: "pve2", Node: "b1"})
	same(t, "elsewhere", fmt.Sprint(moved.Name, " ", moved.Description, " ", moved.CPU.Cores), "w-pve1 pve2 b1 6")
	renamed := resolve(t, desired, model.Location{Host: "pve1", Node: "a1", HostLabel: "old"})
	same(t, "renamed", []string{renamed.Name, renamed.Description, renamed.Host, renamed.Identity.Host},
		[]string{"w-old", "old a1", "pve1", "old"})

	unread := entry(`name = "w-{node}"; host = "lab"; placement = "each-node"; nodes = "x*"`).desiredVMs(t)
	same(t, "unknown nodes", fmt.Sprint(names(unread), " ", unread[0].NodesUnknown), "w-lab@lab true")
	spread := entry(`name = "w"; hosts = "@prod"; placement = "spread"; on.pve1.nodes = "a2"; on.pve2.nodes = "b1"`).desiredVMs(t)[0]
	same(t, "nodes of all hosts", spread.Nodes, []string{"a2", "b1"})
}

func TestFanOutRefusals(t *testing.T) {
	const next = "; [[vm]]; "
	for _, c := range [][3]string{
		{`name = "w"; hosts = ["pve*", "edge*"]; count = 0`, "hosts", `no host matches "edge*"`},
		{`name = "w"; host = "pve3"`, "host", `did you mean "pve1"?`},
		{`name = "w"; hosts = "@prd"`, "hosts", `did you mean "@prod"?`},
		{`name = "w"; hosts = []`, "hosts", "no host is chosen"},
		{`name = "w"; host = "lab"; hosts = ["lab"]`, "hosts", "both set"},
		{`name = "w"; on.pve9.cpu = 1`, "on.pve9", "no host matches"},
		{`name = "w"; on.pve1.host = "lab"`, "host", "cannot choose the hosts"},
		{`name = "w"; count = 2`, "name", `write name = "w-{n}"`},
		{`name = "w.example.com"; count = 2; hosts = "@prod"`, "name", `write name = "w-{host}-{n}.example.com"`},
		{`name = "w"; each.a.host = "lab"; each.b = {}`, "name", `write name = "w-{each}"`},
		{`name = "w-{host}"; placement = "each-node"`, "name", `write name = "w-{host}-{node}"`},
		{`name = "w"; hosts = "@prod"; placement = "spread"; count = 2`, "name", `write name = "w-{n}"`},
		{`name = "w-{host}"; hosts = "@prod"; placement = "spread"; count = 2`, "name", `write name = "w-{n}"`},
		{`name = "w-{node}-{n}"; placement = "random"; count = 2`, "name", `write name = "w-{n}"`},
		{`name = "w-{node}"`, "name", `placement = "each-node"`},
		{`name = "w-{vars.site}"; hosts = "@prod"; placement = "random"`, "name", "differs from host to host"},
		{`name = "w{n}"; hosts = "@prod"; placement = "spread"; on.pve2.count = 2`, "count", "differs from host to host"},
		{`name = "w"; hosts = "*"; placement = "spread"; tags = "{vars.site}"`, "tags", "no value on host lab"},
		{`name = "w"` + next + `name = "W"`, "name", "fleet.toml:2"},
		{`name = "w_{n}"; count = 50`, "name", `try "w-1"`},
		{`name = "w-{hots}"`, "name", "unknown placeholder"},
		{`name = "w-${host}"`, "name", "write {host}"},
		{`name = "w-{each}"`, "name", "{each} has no value"},
		{`name = "w-{vars.stie}"`, "name", "did you mean {vars.site}?"},
		{`name = "w"; host = "pve{n}"`, "host", "cannot stand here"},
		{`name = "w-{each}"; each = ["a", "a"]`, "each", "listed twice"},
		{`name = "w-{node}"; placement = "each-node"; nodes = ["a1", "z*"]`, "nodes", `matches "z*"`},
		{`cpu = 2`, "name", "no name"},
		{`name = "w{n}"; count = 2; vm_id = 200`, "vm_id", `two VMs, w1 and w2; write "200+"`},
		{`name = "w{n}"; count = 3; vm_id = "200-201"`, "vm_id", "2 to give, and 3 are needed"},
		{`name = "w-{host}"; hosts = "@prod"; network.ipv4 = "192.0.2.3/24"`, "network.ipv4", "two VMs"},
		{`name = "a"; network.ipv6 = "2001:db8::3/64"` + next + `name = "b"; network.ipv6 = "2001:DB8:0::3/48"`, "network.ipv6", "a and b"},
		{`name = "w{n}"; count = 2; network.mac = "02:00:00:00:00:01"`, "network.mac", "two VMs"},
		{`name = "w"; network.mac = "02:00:00:00:00:01"; extra_networks = [{ mac = "02-00-00-00-00-01" }]`, "extra_networks[0].mac", "also in network.mac"},
		{`name = "w{n}"; count = 2; extra_disks = [{ volume = "tank:vm-9-disk-0" }]`, "extra_disks[0].volume", "two VMs"},
		{`name = "w{n}"; count = 2; network = { ipv4 = "192.0.2.1-3/24", gateway4 = "192.0.2.1" }` + next + `name = "x"; network.ipv4 = "192.0.2.3/24"`,
			"network.ipv4", "1 to give, and 2 are needed"},
		{`name = "cp-{n}"` + next + `name = "w"; after = "cp"`, "after", `did you mean "cp*"?`},
		{`name = "cp-{n}"; after = "cp-*"`, "after", "wait for itself"},
		{`name = "a"; after = "b"` + next + `name = "b"; after = "c"` + next + `name = "c"; after = "a"`, "after", "for ever"},
		{`name = "w{n}"; count = 10001`, "count", "10,000 VMs"},
		{`name = "w{host}-{n}"; count = 4000; hosts = "*"`, "count", "10,000 VMs"},
	} {
		t.Run(c[0], func(t *testing.T) { entry(c[0]).refused(t, c[1], c[2]) })
	}
}

func TestWhatVMsMayShare(t *testing.T) {
	for _, settings := range []string{
		`name = "w-{host}"; hosts = "@prod"; vm_id = 200`,
		`name = "w{n}"; count = 2; network = { ipv4 = "192.0.2.3/24", vlan = "1{n}" }`,
		`name = "w{n}"; count = 2; hosts = "@prod"; placement = "spread"; network.ipv4 = "192.0.2.2-3/24"`,
		`name = "w"; hosts = "@prod"; placement = "spread"; network.ipv4 = "192.0.2.3/24"; [[vm]]; name = "x"; after = "w"`,
	} {
		same(t, settings, len(entry(settings).desiredVMs(t)), 2)
	}
}

func TestSingleAddsThePlaceholdersThatANameNeeds(t *testing.T) {
	hosts, _, _ := setup{}.load(t)
	for settings, want := range map[string]string{
		"name=web":                                      "web",
		"name=web count=3":                              "web-{n}",
		"name=web.example.com hosts=@prod":              "web-{host}.example.com",
		"name=web hosts=* count=2":                      "web-{host}-{n}",
		"name=web{n:02} hosts=* count=2":                "web{n:02}-{host}",
		"name={vars.site}.example hosts=@prod count=2":  "{vars.site}-{n}.example",
		"name=web hosts=* count=4 placement=spread":     "web-{n}",
		"name=web placement=each-node":                  "web-{node}",
		"name=web placement=each-node hosts=@prod":      "web-{host}-{node}",
		"name=web hosts=@prod count=2 vm_id=200+ cpu=4": "web-{host}-{n}",
	} {
		fleet := model.Single(hosts, flags(t, strings.Fields(settings)...))
		name, _ := fleet.Entries[0].Layer.Text("name")
		same(t, settings, name, want)
		_, problems := model.Expand(hosts, fleet, model.Options{Nodes: clusters})
		same(t, settings, problems, nil)
	}
}

func TestAHostsNameIsMadeFitForAVMs(t *testing.T) {
	s := entry(`name = "w-{host}"; host = "my_pve"; description = "{host}"`)
	vm := s.over("[hosts.my_pve]\nendpoint = \"my.example\"\nusername = \"root@pam\"\n" + withKey).vm(t)
	same(t, "name and description", []string{vm.Name, vm.Description}, []string{"w-my-pve", "my_pve"})
}

func TestSelect(t *testing.T) {
	hosts, _, _ := setup{}.load(t)
	chosen, err := hosts.Select([]string{" lab", "*"})
	same(t, "chosen", fmt.Sprint(chosen, err), "[lab pve1 pve2] <nil>")
	_, err = hosts.Select([]string{"nowhere"})
	same(t, "error", fmt.Sprint(err), `no host matches "nowhere"; the config has pve1, @prod, pve2, lab`)
}

func TestDraftResolvesAsFarAsItCan(t *testing.T) {
	layer, _ := model.ParseSettings([]string{
		"name=a_b", "cpu=many", "count=5", "network.ipv4=192.0.2.2-4/24", "disk.interface=virtio",
		"extra_disks[0].interface=virtio", "extra_disks[1].interface=nvme", "extra_disks[2].size=1",
	}, model.Position{File: "form"})
	vm, problems := draft(layer)
	same(t, "keys", slices.Sorted(slices.Values(keysOf(problems))), []string{
		"cloud_init.ssh_keys", "cpu.cores", "disk.interface", "extra_disks[0].interface", "extra_disks[0].size",
		"extra_disks[1].interface", "extra_disks[1].size", "name", "network.ipv4",
	})
	same(t, "slots", slotsOf(vm), "virtio0 virtio0 - virtio1 scsi30")

	vm, problems = model.Draft(nil, model.Single(nil, model.Layer{}), 0, noFiles)
	same(t, "an empty form", keysOf(problems), []string{"hosts", "name", "cloud_init.ssh_keys"})
	same(t, "its defaults", vm.CPU.Cores, 2)
}

const benchmarkSpec = `hosts = "@prod"
tags = ["k3s", "{vars.site}"]
cpu = 4
memory = "8G"
disk = { interface = "virtio", size = "40G" }
extra_disks = [{ size = "50G" }, { interface = "virtio3", size = "100G" }, { size = "200G" }]
network = { bridge = "vmbr0", ipv4 = "198.18.0.10-198.18.255.0/16", gateway4 = "198.18.0.1" }
cloud_init.packages = ["curl"]
`

func BenchmarkExpand(b *testing.B) {
	var entries strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&entries, "[[vm]]\nname = \"w%d-{host}\"\n", i)
	}
	for _, c := range [][2]string{
		{"1000 by count", "[[vm]]\nname = \"w-{host}-{n}\"\ncount = 500"},
		{"10000 by count", "[[vm]]\nname = \"w-{host}-{n}\"\ncount = 5000"},
		{"10000 from 5000 entries", entries.String()},
	} {
		b.Run(c[0], func(b *testing.B) {
			hosts, fleet, _ := setup{fleet: "[defaults]\n" + benchmarkSpec + c[1]}.load(b)
			b.ReportAllocs()
			for b.Loop() {
				if _, problems := model.Expand(hosts, fleet, model.Options{}); problems != nil {
					b.Fatal(problems)
				}
			}
		})
	}
}

func BenchmarkDraft(b *testing.B) {
	hosts, fleet, _ := setup{fleet: "[[vm]]\nname = \"w-{host}-{n}\"\ncount = 50\n" + benchmarkSpec}.load(b)
	b.ReportAllocs()
	for b.Loop() {
		if _, problems := model.Draft(hosts, fleet, 0, noFiles); problems != nil {
			b.Fatal(problems)
		}
	}
}
