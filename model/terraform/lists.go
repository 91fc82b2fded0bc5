package terraform

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/terraform/block"
	"pvefleet/model/terraform/source"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

func anyOf(in input, names ...string) (inputs []input) {
	for _, in.name = range names {
		inputs = append(inputs, in)
	}
	return inputs
}

var (
	nameNames   = []string{"vm_name", "name"}
	nodeNames   = []string{"node_name", "target_node", "node", "pve"}
	imageNames  = []string{"cloud_img_name", "cloud_image", "image"}
	ipNames     = []string{"ip_address", "ipv4_address", "ip"}
	coreNames   = []string{"core_count", "cpu_cores", "cores", "cpu"}
	memoryNames = []string{"memory", "memory_mb", "ram"}
	prefixNames = []string{"cidr", "prefix_length", "netmask"}

	// machineFields are what people call a machine's settings in their own lists.
	machineFields = slices.Concat(
		anyOf(input{key: "name", byHand: true}, nameNames...),
		anyOf(input{key: "host", byHand: true}, nodeNames...),
		anyOf(input{key: "image", byHand: true}, imageNames...),
		anyOf(input{key: "network.ipv4", byHand: true}, slices.Concat(ipNames, prefixNames)...),
		anyOf(to("", "hostname"), "hostname", "fqdn"),
		anyOf(to("", "vm_id"), "vm_id", "vmid"),
		anyOf(to("", "description"), "description"),
		anyOf(to("", "tags").as(unlessEmpty), "tags"),
		anyOf(to("", "cpu.cores"), coreNames...),
		anyOf(to("", "cpu.sockets"), "sockets"),
		anyOf(to("", "memory.size").as(mebibytes), memoryNames...),
		anyOf(to("", "disk.interface"), "disk_interface"),
		anyOf(to("", "disk.size").as(gibibytes), "disk_size", "disk_size_gb", "disk"),
		anyOf(to("", "disk.storage"), "datastore", "datastore_id", "storage"),
		anyOf(to("", "network.bridge"), "network_bridge", "bridge"),
		anyOf(to("", "network.vlan").as(unlessZero), "vlan_id", "vlan"),
		anyOf(to("", "network.mac"), "mac_address", "mac"),
		anyOf(to("", "network.gateway4"), "gateway", "gw"),
		anyOf(to("", "bios"), "bios"),
		anyOf(to("", "machine"), "machine"),
		anyOf(to("", "cloud_init.user"), "cloudinit_user", "ciuser", "username"),
		anyOf(sshKeys, "ssh_keys", "ssh_public_key"),
		anyOf(to("", "cloud_init.dns_servers").as(unlessEmpty), "dns_servers"),
		anyOf(input{key: "cloud_init.user_data_file", byHand: true}, "cloudinit_file_name"),
		anyOf(to("", "playbooks").as(unlessEmpty), "ansible_roles", "playbooks"),
	)
)

// row is one object of a list or a map.
type row struct {
	name, label, dir string
	given            block.Value
}

// lists imports the variables that hold hosts or machines and that no block uses. unused has them for each folder.
func (im *importer) lists(folders []*source.Folder, unused [][]block.Member) {
	// Beside blocks that make VMs, a list that none of them uses is a leftover.
	guessMachines := len(im.machines) == 0 && len(im.vms) == 0
	var machines []row
	type written struct {
		name string
		at   model.Position
	}
	seen := map[written]bool{} // a .tfvars file that is named gives its values to every folder
	for i, variables := range unused {
		for _, variable := range variables {
			if !seen[written{variable.Key, variable.Value.At}] {
				seen[written{variable.Key, variable.Value.At}] = true
				machines = im.list(variable, folders[i].Dir, guessMachines, machines)
			}
		}
	}
	for _, row := range machines {
		given, _ := im.literal(row.label, row.given)
		im.machines = append(im.machines, machine{
			label: row.label, dir: row.dir, spec: im.machineSpec(row, given), required: isSourceKey,
		})
	}
}

// list adds a variable's hosts, or returns machines with its rows added.
func (im *importer) list(variable block.Member, dir string, guessMachines bool, machines []row) []row {
	name, at := variable.Key, variable.Value.At
	rows := rowsOf(name, dir, variable.Value)
	all := func(is func(block.Value) bool) bool {
		return len(rows) > 0 && !slices.ContainsFunc(rows, func(r row) bool { return !is(r.given) })
	}
	ofHosts := len(rows) > 0 && isHost(rows[0].given)
	ofMachines := guessMachines && all(mayBeMachine) && !namesOtherThings(name) &&
		slices.ContainsFunc(rows, func(r row) bool { return isMachine(r.given) })
	switch {
	case ofHosts && len(im.hosts)+len(rows) > config.MaxHosts:
		im.skip(at, name, "left out, because it would pass the limit of 1,000 hosts", "split it")
	case ofHosts:
		for _, row := range rows {
			given, _ := im.literal(row.label, revealed(row.given))
			im.addHost(cmp.Or(firstOf(given, []string{"name", "alias"}).Text, row.name), given, row.label)
		}
	case ofMachines && len(machines)+len(rows) > model.MaxVMs:
		im.skipVM(at, name, "left out, because it would pass the limit of 10,000 VMs in a fleet",
			"split it, and import each part with its own --fleet")
	case ofMachines:
		return append(machines, rows...)
	case strings.EqualFold(filepath.Ext(at.File), ".tfvars"):
		im.mention(at, name, "left out, because no imported block uses it and it is not a list of hosts or machines", "")
	}
	return machines
}

func rowsOf(name, dir string, value block.Value) (rows []row) {
	for i, item := range value.Items {
		rows = append(rows, row{"", fmt.Sprintf("%s[%d]", name, i), dir, item})
	}
	for _, m := range value.Members {
		rows = append(rows, row{m.Key, name + "." + m.Key, dir, m.Value})
	}
	return rows
}

// countMachineKeys counts the fields that a machine has and a host has not.
func countMachineKeys(given block.Value) (count int) {
	for _, m := range given.Members {
		isField := slices.ContainsFunc(machineFields, func(in input) bool { return in.name == m.Key })
		if isField && !slices.Contains(hostFields, m.Key) && !slices.Contains(nodeNames, m.Key) {
			count++
		}
	}
	return count
}

func hasAny(given block.Value, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return !given.Get(name).Empty() })
}

func isHost(given block.Value) bool {
	reachesAPI := hasAny(given, slices.Concat(tokenNames, secretNames, []string{"endpoint", "pm_api_url", "api_url"})...)
	return hasAny(given, endpointNames...) && reachesAPI && !hasAny(given, "vm_name", "vm_id", "vmid") &&
		countMachineKeys(given) < 3
}

// isMachine asks for a CPU and memory, since a volume has a node, a storage and a VMID too.
func isMachine(given block.Value) bool {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return publicText(given.Get(name)) != "" })
	}
	return has("vm_name") || has(coreNames...) && has(memoryNames...)
}

// mayBeMachine is false of a container, and of what is no object.
func mayBeMachine(given block.Value) bool {
	return given.Kind == model.KindTable &&
		!hasAny(given, "ostemplate", "os_template", "template_file_id", "unprivileged", "rootfs", "swap", "nesting")
}

// namesOtherThings is true of a variable's name such as lxc_hosts or vm_sizes.
func namesOtherThings(name string) bool {
	others := strings.Fields("lxc ct container volume disk pod size flavor flavour profile preset type limit")
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' })
	return slices.ContainsFunc(parts, func(part string) bool {
		return slices.Contains(others, strings.TrimSuffix(part, "s"))
	})
}

func (im *importer) machineSpec(row row, given model.Value) model.Value {
	spec := model.Value{Kind: model.KindTable, At: given.At}
	if name := cmp.Or(firstOf(given, nameNames).Text, row.name); name != "" {
		spec = put(spec, "name", textAt(name, given.At))
	}
	spec = im.withPlacement(spec, "", firstOf(given, nodeNames))
	if image := firstOf(given, imageNames); image.Text != "" {
		spec = put(spec, "image", im.imageNamed(image, row.label))
	} else {
		im.skip(given.At, row.label, "its image is not known, so the VM would get the default one", "set `image` or `clone`")
	}
	spec = im.convertInputs(spec, "", machineFields, given, row.label)
	if address := firstOf(given, ipNames); address.Text != "" {
		if _, err := netip.ParseAddr(address.Text); err == nil {
			address.Text = strings.TrimSuffix(address.Text+"/"+strings.TrimPrefix(firstOf(given, prefixNames).Text, "/"), "/")
		}
		spec = put(spec, "network.ipv4", address)
	}
	if file, ok := tree.Get(given, "cloudinit_file_name"); ok {
		return im.withUserData(spec, file, row.dir, row.label+".cloudinit_file_name")
	}
	return spec
}

// withUserData uses a machine's own cloud-init file, if it is at hand and Terraform had nothing to fill in.
func (im *importer) withUserData(spec, file model.Value, dir, label string) model.Value {
	content, err := config.ReadFile(filepath.Join(dir, file.Text))
	why := " is not in the folder"
	if err == nil {
		if !bytes.Contains(content, []byte("${")) && !bytes.Contains(content, []byte("%{")) {
			spec = put(spec, "cloud_init.mode", textAt(string(model.ModeCustom), file.At))
			return put(spec, "cloud_init.user_data_file", file)
		}
		why = " may be a template"
	}
	im.skip(file.At, label, "left out, because "+textutil.Printable(file.Text)+why,
		`to use it as it is, set cloud_init.mode = "custom" and cloud_init.user_data_file`)
	return spec
}
