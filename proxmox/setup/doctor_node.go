package setup

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// allowed gives the ids of the storages on which the login has a privilege.
func (e *exam) allowed(storages []proxmox.Storage, privilege string) []string {
	var ids []string
	for _, storage := range storages {
		if e.permissions.Has("/storage/"+storage.ID, privilege) {
			ids = append(ids, storage.ID)
		}
	}
	return ids
}

// checkDefault fails a finding if the host's default for key is none of the usable choices.
func (e *exam) checkDefault(finding Finding, key string, usable []string) Finding {
	own, _ := e.host.Defaults.Text(key)
	if own != "" && !hasPlaceholder(own) && !slices.Contains(usable, own) {
		finding.Level = Failure
		finding.Detail = fmt.Sprintf("the default %s = %q is not among those that can be used: %s", key, own, strings.Join(usable, ", "))
		finding.Fix = textutil.Printable(fmt.Sprintf("set %s = %q under [hosts.%s.defaults]", key, usable[0], e.host.Name))
	}
	return finding
}

func (e *exam) checkDiskStorage(node nodeOffer) Finding {
	active := node.holding("images")
	if usable := e.allowed(active, "Datastore.AllocateSpace"); len(usable) > 0 {
		return e.checkDefault(Finding{Check: "storage", Detail: "VM disks on " + strings.Join(usable, ", ")}, storageKey, usable)
	}
	finding := Finding{Check: "storage", Level: Failure}
	idle := slices.IndexFunc(node.storages, func(s proxmox.Storage) bool { return s.Holds("images") })
	folder := slices.IndexFunc(node.storages, func(s proxmox.Storage) bool { return s.Active && s.Type == "dir" && !importsOnly(s) })
	switch vms := vmRole(e.version); {
	case len(active) > 0:
		finding.Detail = "may not put VM disks on " + active[0].ID + " or any other storage (Datastore.AllocateSpace)"
		finding.Fix = e.script(nil, grant{role: vms, path: "/storage/" + active[0].ID})
	case idle >= 0:
		finding.Detail = "the storage for VM disks, " + node.storages[idle].ID + ", is disabled or not active"
		finding.Fix = shellLine("pvesm", "status", "--storage", node.storages[idle].ID)
	case folder >= 0 && e.permissions.Has("/storage", "Datastore.Audit"):
		storage := node.storages[folder]
		finding.Detail = "no storage takes VM disks (content `images`)"
		finding.Fix = shellLine("pvesm", "set", storage.ID, "--content", strings.Join(slices.Concat(storage.Content, []string{"images"}), ","))
	default:
		finding.Detail = "sees no storage for VM disks (Datastore.Audit, Datastore.AllocateSpace)"
		finding.Fix = e.script(nil, e.grantFor(vms, "/storage"))
	}
	return finding
}

func importsOnly(storage proxmox.Storage) bool {
	return slices.Equal(storage.Content, []string{"import"})
}

func (e *exam) checkImportStorage(node nodeOffer) Finding {
	storages := slices.DeleteFunc(node.holding("import"), func(s proxmox.Storage) bool {
		return s.Type == "esxi" || !e.permissions.Has("/storage/"+s.ID, "Datastore.AllocateTemplate")
	})
	deletable := e.allowed(storages, "Datastore.Allocate")
	switch {
	case len(storages) == 0:
		return Finding{Check: "storage", Level: Failure, Fix: e.importStorageFix(),
			Detail: "no storage to which it may upload images and seeds (content `import`, Datastore.AllocateTemplate)"}
	case len(deletable) == 0:
		return Finding{Check: "storage", Level: Warning, Fix: e.importStorageFix(),
			Detail: "may not delete uploads on " + storages[0].ID + " (Datastore.Allocate), so each seed leaves an empty file"}
	}
	for _, storage := range storages {
		if strings.HasPrefix(e.host.TokenID, fleetUser+"!") && slices.Contains(deletable, storage.ID) && !importsOnly(storage) {
			return Finding{Check: "storage", Level: Warning, Fix: shellLine("pvesm", "set", storage.ID, "--content", "import"),
				Detail: "may delete anything on " + storage.ID + ", which holds " + strings.Join(storage.Content, ", ")}
		}
	}
	return Finding{Check: "storage", Detail: "images and seeds on " + strings.Join(deletable, ", ")}
}

func (e *exam) importStorageFix() string {
	id, exists := e.storages.forImports()
	if exists {
		return e.script(nil, importGrant(id))
	}
	return e.script([]Change{addStorage(id)}, importGrant(id))
}

func (e *exam) checkBridges(node nodeOffer) Finding {
	var usable []string
	for _, bridge := range node.bridges {
		if e.mayUse(bridge) {
			usable = append(usable, bridge.Name)
		}
	}
	switch {
	case len(usable) > 0:
		return e.checkDefault(Finding{Check: "bridges", Detail: strings.Join(usable, ", ")}, bridgeKey, usable)
	case e.permissions.Has(localBridges, "SDN.Use"):
		return Finding{Check: "bridges", Level: Failure, Detail: "there is no bridge", Fix: "add one in the web interface, under the node's System > Network"}
	}
	return Finding{Check: "bridges", Level: Failure, Detail: "may not use any bridge (SDN.Use)", Fix: e.script(nil, e.grantFor(vmRole(e.version), "/sdn"))}
}

const localBridges = "/sdn/zones/localnetwork"

// mayUse counts a right to one VLAN of the bridge. A vnet's zone is unknown, so any zone counts for it.
func (e *exam) mayUse(bridge proxmox.Bridge) bool {
	own := localBridges + "/" + bridge.Name
	if bridge.VNet {
		own = "/sdn/zones"
	}
	for path := range e.permissions {
		if strings.HasPrefix(path, own+"/") && e.permissions.Has(path, "SDN.Use") {
			return true
		}
	}
	return e.permissions.Has(own, "SDN.Use")
}
