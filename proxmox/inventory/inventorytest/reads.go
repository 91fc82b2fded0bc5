package inventorytest

import (
	"context"
	"maps"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// The methods in this file implement inventory.Source.

func (s *Source) Cluster(context.Context) (proxmox.Cluster, error) {
	return proxmox.Cluster{Quorate: true, Online: map[string]bool{s.Node: true}}, nil
}

func (s *Source) NextID(context.Context) (int, error) {
	vmid := 100
	for s.has(vmid) {
		vmid++
	}
	return vmid, nil
}

func (s *Source) IDFree(_ context.Context, vmid int) (bool, error) { return !s.has(vmid), nil }

func (s *Source) has(vmid int) bool {
	return slices.ContainsFunc(s.VMs, func(vm *VM) bool { return vm.VMID == vmid })
}

func (s *Source) Pools(context.Context) ([]string, error) { return s.PoolList, nil }

func (s *Source) Options(context.Context) (proxmox.Options, error) {
	return proxmox.Options{Tags: s.Tags}, nil
}

func (s *Source) Mappings(context.Context, string) ([]proxmox.Mapping, error) { return nil, nil }

func (s *Source) Bridges(context.Context, string) ([]proxmox.Bridge, error) { return s.BridgeList, nil }

func (s *Source) DNS(context.Context, string) (proxmox.DNS, error) {
	return proxmox.DNS{Servers: []string{"198.51.100.1"}}, nil
}

func (s *Source) CPUModels(context.Context, string) ([]string, error) {
	return []string{"host", "kvm64", "x86-64-v2-AES"}, nil
}

func (s *Source) Storages(context.Context, string) ([]proxmox.Storage, error) {
	return s.StorageList, nil
}

func (s *Source) Volumes(_ context.Context, _, storage, content string) ([]proxmox.Volume, error) {
	return sliceutil.Filter(s.VolumeList, func(volume proxmox.Volume) bool {
		return proxmox.StorageOf(volume.ID) == storage && volume.Content == content
	}), nil
}

func (s *Source) VolumesOf(_ context.Context, _, storage string, vmid int) ([]proxmox.Volume, error) {
	return sliceutil.Filter(s.VolumeList, func(volume proxmox.Volume) bool {
		return proxmox.StorageOf(volume.ID) == storage && volume.VMID == vmid
	}), nil
}

func (s *Source) Volume(_ context.Context, _, id string) (proxmox.Volume, error) {
	volume, found := sliceutil.Find(s.VolumeList, func(volume proxmox.Volume) bool { return volume.ID == id })
	if !found {
		return volume, missing("volume '" + id + "'")
	}
	return volume, nil
}

func (s *Source) PendingConfig(_ context.Context, ref proxmox.Ref) (config, current proxmox.Config, err error) {
	vm, err := s.find(ref.VMID)
	return maps.Clone(vm.Config), maps.Clone(vm.Current), err
}

func (s *Source) Snapshots(_ context.Context, ref proxmox.Ref) ([]proxmox.Snapshot, error) {
	vm, err := s.find(ref.VMID)
	names := slices.Sorted(maps.Keys(vm.Snapshots))
	return sliceutil.Map(names, func(name string) proxmox.Snapshot { return proxmox.Snapshot{Name: name} }), err
}

func (s *Source) SnapshotConfig(_ context.Context, ref proxmox.Ref, name string) (proxmox.Config, error) {
	vm, err := s.find(ref.VMID)
	return vm.Snapshots[name], err
}

func (s *Source) FirewallRules(_ context.Context, ref proxmox.Ref) ([]proxmox.FirewallRule, error) {
	vm, err := s.find(ref.VMID)
	return vm.Firewall, err
}

func (s *Source) FirewallOptions(_ context.Context, ref proxmox.Ref) (proxmox.Params, error) {
	_, err := s.find(ref.VMID)
	return nil, err
}

func (s *Source) DatacenterFirewallOn(context.Context) (bool, error) { return false, nil }

func (s *Source) SecurityGroups(context.Context) ([]string, error) { return nil, nil }

func (s *Source) FirewallMacros(context.Context) ([]string, error) { return nil, nil }

func (s *Source) HAEntries(context.Context) ([]proxmox.HAEntry, error) { return nil, nil }

func (s *Source) HAPlacements(context.Context, proxmox.HAKind) ([]proxmox.HAPlacement, error) {
	return nil, nil
}

func (s *Source) Resources(context.Context) (proxmox.Resources, error) {
	return proxmox.Resources{Guests: sliceutil.Map(s.VMs, s.listed), Pools: s.PoolList}, nil
}

func (s *Source) ACLs(context.Context) ([]proxmox.ACLEntry, error) { return s.ACL, nil }

func (s *Source) BackupJobs(context.Context) ([]proxmox.BackupJob, error) { return s.Backups, nil }

func (s *Source) ReplicationJobs(context.Context) ([]proxmox.ReplicationJob, error) {
	return s.Replication, nil
}

func (s *Source) Identity(context.Context, string) (string, error) { return s.Name, nil }

func (s *Source) Tasks(context.Context, string, proxmox.TaskFilter) ([]proxmox.Task, error) {
	return nil, nil
}

func (s *Source) NodeInterfaces(context.Context, string) ([]proxmox.NodeInterface, error) {
	return sliceutil.Map(s.BridgeList, func(bridge proxmox.Bridge) proxmox.NodeInterface {
		return proxmox.NodeInterface{Name: bridge.Name}
	}), nil
}

func (s *Source) ContainerConfig(context.Context, proxmox.Ref) (proxmox.Config, error) {
	return nil, missing("the container")
}

func (s *Source) AgentInterfaces(context.Context, proxmox.Ref) ([]proxmox.Interface, error) {
	return nil, missing("its guest agent")
}
