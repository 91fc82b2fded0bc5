package provision

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// diskStorages are those on which the login may make disks.
func (s *site) diskStorages(ctx context.Context, node string) ([]proxmox.Storage, error) {
	storages, err := s.storagesFor(ctx, node, "images")
	return only(storages, func(storage proxmox.Storage) bool { return s.may("/storage/"+storage.ID, "Datastore.AllocateSpace") }), err
}

// importStorages are those that take our uploads, best first: where they can be deleted again,
// and then where nothing else is kept.
func (s *site) importStorages(ctx context.Context, node string) ([]proxmox.Storage, error) {
	storages, err := s.storagesFor(ctx, node, "import")
	lacks := func(storage proxmox.Storage, privilege string) string {
		return bit(!s.may("/storage/"+storage.ID, privilege))
	}
	slices.SortFunc(storages, func(a, b proxmox.Storage) int {
		return cmp.Or(
			cmp.Compare(lacks(a, "Datastore.AllocateTemplate"), lacks(b, "Datastore.AllocateTemplate")),
			cmp.Compare(lacks(a, "Datastore.Allocate"), lacks(b, "Datastore.Allocate")),
			cmp.Compare(min(len(a.Content), 2), min(len(b.Content), 2)),
			cmp.Compare(a.ID, b.ID))
	})
	return storages, err
}

// obviousBridge is the only one, or the only one that leads to the node's gateway.
func obviousBridge(bridges []proxmox.Bridge) string {
	if len(bridges) > 1 {
		bridges = only(bridges, func(bridge proxmox.Bridge) bool { return bridge.HasGateway })
	}
	if len(bridges) != 1 {
		return ""
	}
	return bridges[0].Name
}

// choosePlaces takes the storage and bridge from the host where nobody named them.
func (k *checker) choosePlaces(ctx context.Context) {
	vm := k.vm
	if vm.Disk.Storage == "" {
		switch storages, err := k.diskStorages(ctx, k.node); {
		case k.failed("the storages", err):
		case len(storages) == 1:
			vm.Disk.Storage = storages[0].ID
			k.note("storage %s, the only one for disks", vm.Disk.Storage)
		default:
			k.problem("disk.storage is not set, and %s has no single storage for disks (Datastore.AllocateSpace); %s", k.place(k.node), oneOf(storageIDs(storages)))
		}
	}
	spreadPlaces(vm)
	for i, nic := range nics(vm) {
		if nic.Bridge != "" {
			continue
		}
		bridges, err := k.bridges(ctx, k.node)
		if k.failed("the bridges", err) {
			break
		}
		if nic.Bridge = obviousBridge(bridges); nic.Bridge == "" {
			k.problem("%s.bridge is not set, and %s has no single bridge (SDN.Use); %s", nicKey(i), k.place(k.node), oneOf(bridgeNames(bridges)))
			break
		}
		k.note("bridge %s, from the host", nic.Bridge)
		spreadPlaces(vm)
	}
}

// chooseImportStorage finds where seeds and images go. It is empty after a problem.
func (k *checker) chooseImportStorage(ctx context.Context) string {
	id := k.vm.ImageStorage
	if id == "" {
		storages, err := k.importStorages(ctx, k.node)
		if k.failed("the storages", err) {
			return ""
		}
		if len(storages) == 0 {
			k.problem("%s has no storage with import content that this login may see; pvefleet doctor shows how to add one", k.place(k.node))
			return ""
		}
		id = storages[0].ID
	}
	if _, found := k.storage(ctx, "image_storage", id, "import"); !found {
		return ""
	}
	k.need("/storage/"+id, "Datastore.AllocateTemplate", "uploads and downloads")
	return id
}

// chooseDNS gives a guest that has no DHCP the node's resolvers. In mode native Proxmox does that itself.
func (k *checker) chooseDNS(ctx context.Context) {
	vm, nic := k.vm, k.vm.Network
	if !hasSeed(vm) || vm.Written("cloud_init.dns_servers") || vm.CloudInit.NetworkData != "" ||
		len(staticAddresses(vm)) == 0 || nic.IPv4.Mode == model.AddressDHCP || nic.IPv6.Mode == model.AddressDHCP {
		return
	}
	dns, _ := k.resolvers.get(k.node, func() (proxmox.DNS, error) { return k.client.DNS(ctx, k.node) })
	vm.CloudInit.DNSServers = only(dns.Servers, func(server string) bool {
		address, err := netip.ParseAddr(server)
		return err == nil && !address.IsLoopback() && address.Zone() == ""
	})
	gateway := cmp.Or(nic.Gateway4, nic.Gateway6)
	switch {
	case len(vm.CloudInit.DNSServers) > 0:
		k.note("DNS %s, from the node", few(vm.CloudInit.DNSServers))
	case gateway.IsValid():
		vm.CloudInit.DNSServers = []string{gateway.String()}
		k.note("DNS %s, its gateway, since the node names none that a guest can use", gateway)
	default:
		k.note("it has no gateway and no DNS, so it cannot install packages")
	}
}
