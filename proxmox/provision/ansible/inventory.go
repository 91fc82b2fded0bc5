// Package ansible hands VMs on to Ansible.
//
// [NewInventory] builds the dynamic inventory that `pvefleet inventory` prints. [Runner] gives the engine a way to run
// a VM's playbooks.
package ansible

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/guestssh"
)

// HostVars are the variables of one VM. Ansible treats any text as a template, so text from a host is sanitized.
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
	// Unreachable are the VMs that were left out because their address is unknown.
	Unreachable []inventory.VM
}

const allVMsGroup = "pvefleet"

// NewInventory groups VMs by fleet, host and tag. Templates are left out.
func NewInventory(vms []inventory.VM, stateDir string) (Inventory, error) {
	vms = slices.DeleteFunc(slices.Clone(vms), func(vm inventory.VM) bool { return vm.Template })
	uses := map[string]int{}
	for _, vm := range vms {
		uses[sanitize(vm.Name)]++
	}
	inv := Inventory{Hosts: map[string]HostVars{}, Groups: map[string][]string{allVMsGroup: {}}}
	for _, vm := range vms {
		if _, known := vm.Address(); !known {
			inv.Unreachable = append(inv.Unreachable, vm)
			continue
		}
		vars, err := newHostVars(vm, stateDir)
		if err != nil {
			return Inventory{}, err
		}
		name := vars.Name
		// Ansible runs a task for "localhost" on the operator's own machine, and reads a leading dash as an option.
		if uses[name] > 1 || name == "" || name == "localhost" || name[0] == '-' {
			name = strings.TrimLeft(fmt.Sprintf("%s_%s_%d", name, vars.Host, vm.VMID), "-")
		}
		inv.Hosts[name] = vars
		for _, group := range groupNames(vm) {
			inv.Groups[group] = append(inv.Groups[group], name)
		}
	}
	return inv, nil
}

func newHostVars(vm inventory.VM, stateDir string) (HostVars, error) {
	options, err := guestssh.Options(vm, stateDir)
	for i, option := range options {
		options[i] = "'" + strings.ReplaceAll(option, "'", `'"'"'`) + "'"
	}
	// The three "extra" variables leave ansible_ssh_common_args to the user, for a jump host.
	arguments := strings.Join(options, " ")
	address, _ := vm.Address()
	vars := HostVars{
		Address: address.WithZone("").String(),
		User:    guestssh.User(vm),
		SSHArgs: arguments,
		SCPArgs: arguments,
		FTPArgs: arguments,
		Name:    sanitize(vm.Name),
		Fleet:   sanitize(vm.Fleet),
		Host:    sanitize(vm.Host),
		Node:    sanitize(vm.Node),
		VMID:    vm.VMID,
		Status:  sanitize(vm.Status),
		Tags:    []string{},
	}
	for _, tag := range vm.Tags {
		vars.Tags = append(vars.Tags, sanitize(tag))
	}
	return vars, err
}

func groupNames(vm inventory.VM) []string {
	groups := []string{allVMsGroup, "host_" + replaceUnsafe(vm.Host, "")}
	if vm.Fleet != "" {
		groups = append(groups, "fleet_"+replaceUnsafe(vm.Fleet, ""))
	}
	for _, tag := range vm.Tags {
		groups = append(groups, "tag_"+replaceUnsafe(tag, ""))
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// sanitize keeps the characters that Proxmox allows in names and tags.
func sanitize(text string) string { return replaceUnsafe(text, ".-+") }

// replaceUnsafe replaces every character but ASCII letters, digits and the allowed ones with an underscore.
func replaceUnsafe(text, allowed string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(allowed, r) {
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
