// Package inventorytest describes a host as plain data, so that diff and plan can be tested without one.
//
// Get a Source from New, add VMs and change its fields, and pass its Snapshot and Lookups to the code under test.
package inventorytest

import (
	"maps"
	"strconv"

	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// Source is a host with one node, which root is logged in to. It implements inventory.Source.
type Source struct {
	Name, Node string
	Version    proxmox.Version
	// Permissions are those of a login other than root. Nil means root.
	Permissions proxmox.Permissions

	VMs         []*VM
	StorageList []proxmox.Storage
	VolumeList  []proxmox.Volume
	BridgeList  []proxmox.Bridge
	PoolList    []string
	Tags        proxmox.TagPolicy
	ACL         []proxmox.ACLEntry
	Backups     []proxmox.BackupJob
	Replication []proxmox.ReplicationJob
}

// VM is a guest of a Source.
type VM struct {
	VMID            int
	Status, HAState string
	Config, Current proxmox.Config            // as in inventory.Record
	Snapshots       map[string]proxmox.Config // by name
	Firewall        []proxmox.FirewallRule
}

// Image is the volume that New puts on the host.
const Image = "local:import/standin.qcow2"

// New returns the host "lab" with the node "pve1", which has Image, the bridge vmbr0, and the storages vmdata and
// vmdata2 for disks.
func New() *Source {
	storage := func(id, content string) proxmox.Storage {
		return proxmox.Storage{
			ID: id, Type: "dir", Content: []string{content}, Formats: []string{"qcow2", "raw"},
			Active: true, Size: 1024 * units.GiB, Free: 1024 * units.GiB,
		}
	}
	return &Source{
		Name: "lab", Node: "pve1", Version: proxmox.Version{Major: 9, Minor: 2, Text: "9.2.0"},
		StorageList: []proxmox.Storage{storage("local", "import"), storage("vmdata", "images"), storage("vmdata2", "images")},
		VolumeList:  []proxmox.Volume{{ID: Image, Content: "import", Size: 64 * units.MiB}},
		BridgeList:  []proxmox.Bridge{{Name: "vmbr0", HasGateway: true}},
	}
}

// Add adds a stopped VM.
func (s *Source) Add(vmid int, config proxmox.Config) *VM {
	vm := &VM{VMID: vmid, Status: "stopped", Config: config}
	s.VMs = append(s.VMs, vm)
	return vm
}

// Snapshot returns the host as a reader would find it, with the config of every VM.
func (s *Source) Snapshot() *inventory.Snapshot {
	h := &inventory.Host{
		Name: s.Name, Cluster: s.Name, Needed: true, Version: s.Version,
		Caller: "test@pve", Root: s.Permissions == nil, Permissions: s.Permissions,
		Nodes: []*inventory.Node{{Node: proxmox.Node{Name: s.Node, Status: "online", CPUs: 16, Memory: 64 * units.GiB}}},
	}
	for _, vm := range s.VMs {
		record := h.NewRecord(vm.VMID, maps.Clone(vm.Config), maps.Clone(vm.Current))
		h.Guests = append(h.Guests, h.NewGuest(s.listed(vm)).WithRecord(record))
	}
	return &inventory.Snapshot{Hosts: []*inventory.Host{h}}
}

// Lookups returns new lookups that read from the source.
func (s *Source) Lookups() inventory.Lookups { return inventory.Lookups{s.Name: {Source: s}} }

func (s *Source) listed(vm *VM) proxmox.Guest {
	return proxmox.Guest{Ref: proxmox.Ref{Node: s.Node, VMID: vm.VMID}, Status: vm.Status, HAState: vm.HAState}
}

// find returns an empty VM together with its error.
func (s *Source) find(vmid int) (*VM, error) {
	vm, found := sliceutil.Find(s.VMs, func(vm *VM) bool { return vm.VMID == vmid })
	if !found {
		return &VM{}, missing("VM " + strconv.Itoa(vmid))
	}
	return vm, nil
}

func missing(what string) error {
	return &proxmox.Error{Kind: proxmox.Refused, Status: 500, Message: what + " does not exist"}
}
