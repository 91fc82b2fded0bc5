package terraform

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/config"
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
		anyOf(to("", "cpu.cores"), "core_count", "cpu_cores", "cores", "cpu"),
		anyOf(to("", "cpu.sockets"), "sockets"),
		anyOf(to("", "memory.size").as(mebibytes), "memory", "memory_mb", "ram"),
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
	name, label string
	given       model.Value
}

// lists imports the variables that hold hosts or machines and that no module block has used.
func (im *importer) lists(s *scope, f *folder) {
	var machines []row
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		expr := s.given[name]
		if im.listed[expr.Range()] {
			continue
		}
		im.listed[expr.Range()] = true
		value, _ := blockReader{importer: im, scope: s, secrets: true}.literal(name, s.lookUp("var", name), expr, false)
		rows := rowsOf(name, value)
		ofHosts, ofMachines := len(rows) > 0 && isHost(rows[0].given), len(rows) > 0 && isMachine(rows[0].given)
		switch {
		case ofHosts && len(im.hosts)+len(rows) > config.MaxHosts:
			im.skip(value.At, name, "left out, because it would pass the limit of 1,000 hosts", "split it")
		case ofHosts:
			for _, row := range rows {
				im.addHost(cmp.Or(firstOf(row.given, []string{"name", "alias"}).Text, row.name), row.given, row.label)
			}
		case ofMachines && len(im.machines)+len(machines)+len(rows) > model.MaxVMs:
			im.skip(value.At, name, "left out, because it would pass the limit of 10,000 VMs in a fleet",
				"split it, and import each part with its own --fleet")
		case ofMachines:
			machines = append(machines, rows...)
		case endingOf(value.At.File) == ".tfvars":
			im.skip(value.At, name, "left out, because no imported block uses it and it is not a list of hosts or machines", "")
		}
	}
	for _, row := range machines {
		im.machines = append(im.machines, machine{label: row.label, dir: f.dir, spec: im.machineSpec(row, f.dir)})
	}
}

func rowsOf(name string, value model.Value) (rows []row) {
	for i, item := range value.Items {
		rows = append(rows, row{"", fmt.Sprintf("%s[%d]", name, i), item})
	}
	for _, m := range value.Members {
		rows = append(rows, row{m.Key, name + "." + m.Key, m.Value})
	}
	return rows
}

// countMachineKeys counts the fields that a machine has and a host has not.
func countMachineKeys(given model.Value) (count int) {
	for _, m := range given.Members {
		isField := slices.ContainsFunc(machineFields, func(in input) bool { return in.name == m.Key })
		if isField && !slices.Contains(hostFields, m.Key) && !slices.Contains(nodeNames, m.Key) {
			count++
		}
	}
	return count
}

func isHost(given model.Value) bool {
	has := func(names ...string) bool { return firstOf(given, names).Text != "" }
	reachesAPI := has(tokenNames...) || has(secretNames...) || has("endpoint", "pm_api_url", "api_url")
	return has(endpointNames...) && reachesAPI && !has("vm_name", "vm_id", "vmid") && countMachineKeys(given) < 3
}

func isMachine(given model.Value) bool {
	return firstOf(given, []string{"vm_name"}).Text != "" || countMachineKeys(given) >= 2
}

func (im *importer) machineSpec(row row, dir string) model.Value {
	given := row.given
	spec := model.Value{Kind: model.KindTable, At: given.At}
	if name := cmp.Or(firstOf(given, nameNames).Text, row.name); name != "" {
		spec = put(spec, "name", textAt(name, given.At))
	}
	spec = im.withPlacement(spec, "", firstOf(given, nodeNames))
	if image := firstOf(given, imageNames); image.Text != "" {
		spec = put(spec, "image", im.imageNamed(image, row.label))
	}
	spec = im.convertInputs(spec, "", machineFields, given, row.label)
	if address := firstOf(given, ipNames); address.Text != "" {
		if _, err := netip.ParseAddr(address.Text); err == nil {
			address.Text = strings.TrimSuffix(address.Text+"/"+strings.TrimPrefix(firstOf(given, prefixNames).Text, "/"), "/")
		}
		spec = put(spec, "network.ipv4", address)
	}
	if file, ok := tree.Get(given, "cloudinit_file_name"); ok {
		return im.withUserData(spec, file, dir, row.label+".cloudinit_file_name")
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

// ubuntuFiles are the names under which Ubuntu also publishes the catalogue's releases.
var ubuntuFiles = map[string]string{
	"jammy-server-cloudimg-amd64.img":    "ubuntu-22.04",
	"noble-server-cloudimg-amd64.img":    "ubuntu-24.04",
	"resolute-server-cloudimg-amd64.img": "ubuntu-26.04",
}

// imageNamed finds an image of which only the file's name is known, or that is not in import content.
func (im *importer) imageNamed(file model.Value, label string) model.Value {
	if image, err := catalogue.Resolve(file.Text, "", nil); err == nil && image.Kind != catalogue.File {
		return file
	}
	name := path.Base(file.Text)
	for _, image := range catalogue.Images() {
		if path.Base(image.Location) == name || image.Written == ubuntuFiles[name] {
			return textAt(image.Written, file.At)
		}
	}
	if path.Ext(name) == ".img" {
		name = strings.TrimSuffix(name, ".img") + ".qcow2"
	}
	im.skip(file.At, label,
		"its image is taken to be "+textutil.Printable("local:import/"+name)+
			", since a disk can be made only from import content",
		"put it there, or set `image` to a catalogue name or a URL")
	return textAt("local:import/"+name, file.At)
}
