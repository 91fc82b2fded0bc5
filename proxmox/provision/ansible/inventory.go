// Package ansible hands VMs on to Ansible: as a dynamic inventory, and by running a VM's playbooks.
package ansible

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/guestssh"
)

// HostVars are the variables of one VM. Ansible takes any text for a template, so none from a host is passed on as it is.
type HostVars struct {
	Address string   `json:"ansible_host"`
	User    string   `json:"ansible_user,omitempty"`
	SSHArgs string   `json:"ansible_ssh_extra_args,omitempty"`
	SCPArgs string   `json:"ansible_scp_extra_args,omitempty"`
	FTPArgs string   `json:"ansible_sftp_extra_args,omitempty"`
	Name    string   `json:"pvefleet_name"`
	Fleet   string   `json:"pvefleet_fleet"`
	Host    string   `json:"pvefleet_host"`
	Node    string   `json:"pvefleet_node"`
	VMID    int      `json:"pvefleet_vm_id"`
	Status  string   `json:"pvefleet_status"`
	Tags    []string `json:"pvefleet_tags"`
}

// Inventory is VMs by their inventory name, and the names in each group.
type Inventory struct {
	Hosts  map[string]HostVars
	Groups map[string][]string
	// Unreachable are the VMs that were left out for want of an address.
	Unreachable []provision.VM
}

const everyVM = "pvefleet"

// NewInventory groups VMs by fleet, host and tag. Templates are left out.
func NewInventory(vms []provision.VM, stateDir string) (Inventory, error) {
	vms = slices.DeleteFunc(slices.Clone(vms), func(vm provision.VM) bool { return vm.Template })
	uses := map[string]int{}
	for _, vm := range vms {
		uses[plain(vm.Name)]++
	}
	inventory := Inventory{Hosts: map[string]HostVars{}, Groups: map[string][]string{everyVM: {}}}
	for _, vm := range vms {
		if _, known := vm.Address(); !known {
			inventory.Unreachable = append(inventory.Unreachable, vm)
			continue
		}
		vars, err := varsOf(vm, stateDir)
		if err != nil {
			return Inventory{}, err
		}
		name := vars.Name
		// Ansible runs a task for "localhost" on the operator's own machine, and reads a leading dash as an option.
		if uses[name] > 1 || name == "" || name == "localhost" || name[0] == '-' {
			name = strings.TrimLeft(fmt.Sprintf("%s_%s_%d", name, vars.Host, vm.VMID), "-")
		}
		inventory.Hosts[name] = vars
		for _, group := range groupsOf(vm) {
			inventory.Groups[group] = append(inventory.Groups[group], name)
		}
	}
	return inventory, nil
}

func varsOf(vm provision.VM, stateDir string) (HostVars, error) {
	options, err := guestssh.Options(vm, stateDir)
	for i, option := range options {
		options[i] = "'" + strings.ReplaceAll(option, "'", `'"'"'`) + "'"
	}
	// The three "extra" variables leave ansible_ssh_common_args to the user, for a jump host.
	arguments := strings.Join(options, " ")
	address, _ := vm.Address()
	vars := HostVars{
		Address: address.WithZone("").String(), User: guestssh.User(vm), SSHArgs: arguments, SCPArgs: arguments, FTPArgs: arguments,
		Name: plain(vm.Name), Fleet: plain(vm.Fleet), Host: plain(vm.Host), Node: plain(vm.Node), VMID: vm.VMID,
		Status: plain(vm.Status), Tags: []string{},
	}
	for _, tag := range vm.Tags {
		vars.Tags = append(vars.Tags, plain(tag))
	}
	return vars, err
}

func groupsOf(vm provision.VM) []string {
	groups := []string{everyVM, "host_" + keepOnly(vm.Host, "")}
	if vm.Fleet != "" {
		groups = append(groups, "fleet_"+keepOnly(vm.Fleet, ""))
	}
	for _, tag := range vm.Tags {
		groups = append(groups, "tag_"+keepOnly(tag, ""))
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// plain keeps the characters that Proxmox allows in names and tags.
func plain(text string) string { return keepOnly(text, ".-+") }

// keepOnly puts an underscore for all but ASCII letters, digits and marks.
func keepOnly(text, marks string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(marks, r) {
			return r
		}
		return '_'
	}, text)
}

// MarshalJSON gives what Ansible expects of an inventory script's --list.
func (i Inventory) MarshalJSON() ([]byte, error) {
	type entry struct {
		Hosts    []string            `json:"hosts,omitzero"`
		HostVars map[string]HostVars `json:"hostvars,omitzero"`
	}
	entries := map[string]entry{"_meta": {HostVars: i.Hosts}}
	for group, names := range i.Groups {
		entries[group] = entry{Hosts: names}
	}
	return json.Marshal(entries)
}

// file gives the inventory in the shape of a static file.
func (i Inventory) file() ([]byte, error) {
	type group struct {
		Hosts map[string]HostVars `json:"hosts"`
	}
	groups := map[string]group{}
	for name, members := range i.Groups {
		groups[name] = group{Hosts: map[string]HostVars{}}
		for _, member := range members {
			groups[name].Hosts[member] = i.Hosts[member]
		}
	}
	return json.Marshal(groups)
}
