package setup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// allowed returns the ids of the storages on which the login has a privilege.
func (c *checker) allowed(storages []proxmox.Storage, privilege string) []string {
	var ids []string
	for _, storage := range storages {
		if c.permissions.Has("/storage/"+storage.ID, privilege) {
			ids = append(ids, storage.ID)
		}
	}
	return ids
}

// checkDefault turns a finding into a failure if the host's default for key is none of the usable choices.
func (c *checker) checkDefault(finding Finding, key string, usable []string) Finding {
	saved, _ := c.host.Defaults.Text(key)
	if saved == "" || hasPlaceholder(saved) || slices.Contains(usable, saved) {
		return finding
	}
	finding.Level = Failure
	finding.Detail = fmt.Sprintf("the default %s = %q is not among those that can be used: %s",
		key, saved, strings.Join(usable, ", "))
	finding.Fix = textutil.Printable(
		fmt.Sprintf("set %s = %q under [hosts.%s.defaults]", key, usable[0], cmp.Or(c.host.Name, "NAME")))
	finding.Remedy = RunSetUp
	return finding
}

func (c *checker) checkDiskStorage(node nodeInfo) Finding {
	active := node.storagesFor("images")
	if usable := c.allowed(active, "Datastore.AllocateSpace"); len(usable) > 0 {
		finding := Finding{Check: CheckStorage, Detail: "VM disks on " + strings.Join(usable, ", ")}
		return c.checkDefault(finding, StorageKey, usable)
	}
	finding := Finding{Check: CheckStorage, Level: Failure}
	inactive := slices.IndexFunc(node.storages, func(s proxmox.Storage) bool { return s.Holds("images") })
	folder := slices.IndexFunc(node.storages, func(s proxmox.Storage) bool {
		return s.Active && s.Type == "dir" && !uploadsOnly(s)
	})
	switch {
	case len(active) > 0:
		finding.Detail = "may not put VM disks on " + active[0].ID + " or any other storage (Datastore.AllocateSpace)"
		return c.fixedBy(finding, nil, grant{role: vmRole(c.version), path: "/storage/" + active[0].ID})
	case inactive >= 0:
		id := node.storages[inactive].ID
		finding.Detail = "the storage for VM disks, " + id + ", is disabled or not active"
		finding.Fix = shellLine("pvesm", "status", "--storage", id)
		return finding
	case folder >= 0 && c.permissions.Has("/storage", "Datastore.Audit"):
		storage := node.storages[folder]
		content := slices.Concat(storage.Content, []string{"images"})
		finding.Detail = "no storage takes VM disks (content `images`)"
		finding.Fix = shellLine("pvesm", "set", storage.ID, "--content", strings.Join(content, ","))
		return finding
	}
	finding.Detail = "sees no storage for VM disks (Datastore.Audit, Datastore.AllocateSpace)"
	return c.fixedBy(finding, nil, c.grantFor(vmRole(c.version), "/storage"))
}

// uploadsOnly counts ISOs as uploads only on set-up's own storage. Elsewhere they are someone else's.
func uploadsOnly(storage proxmox.Storage) bool {
	return storage.HoldsOnlyUploads() && (isOwnStorage(storage.ID) || !storage.Holds("iso"))
}

func isOwnStorage(id string) bool {
	return id == importStorageID || strings.HasPrefix(id, importStorageID+"-")
}

func (c *checker) checkImportStorage(node nodeInfo) Finding {
	storages := slices.DeleteFunc(node.storagesFor("import"), func(s proxmox.Storage) bool {
		return s.Type == "esxi" || !c.permissions.Has("/storage/"+s.ID, "Datastore.AllocateTemplate")
	})
	if len(storages) == 0 {
		return c.fixedByImportStorage(Failure,
			"no storage to which it may upload images and seeds (content `import`, Datastore.AllocateTemplate)")
	}
	deletable := c.allowed(storages, "Datastore.Allocate")
	if len(deletable) == 0 {
		return c.fixedByImportStorage(Warning,
			"may not delete uploads on "+storages[0].ID+" (Datastore.Allocate), so each seed leaves an empty file")
	}
	for _, storage := range storages {
		if isFleetToken(c.host.TokenID) && slices.Contains(deletable, storage.ID) && !uploadsOnly(storage) {
			return Finding{
				Check:  CheckStorage,
				Level:  Warning,
				Detail: "may delete anything on " + storage.ID + ", which holds " + strings.Join(storage.Content, ", "),
				Fix:    deleteRightFix(storage.ID),
			}
		}
	}
	own, hasOwn := sliceutil.Find(storages, func(s proxmox.Storage) bool { return isOwnStorage(s.ID) && uploadsOnly(s) })
	if hasOwn && len(c.allowed(node.storagesFor("iso"), "Datastore.AllocateTemplate")) == 0 {
		return Finding{
			Check:  CheckStorage,
			Level:  Warning,
			Detail: own.ID + " takes no ISOs (content `iso`), so a cdrom cannot be a URL or a local file",
			Fix:    setUploadContent(own.ID).Command,
			Remedy: RunSetUp,
		}
	}
	return Finding{Check: CheckStorage, Detail: "images and seeds on " + strings.Join(deletable, ", ")}
}

// deleteRightFix limits set-up's own storage to uploads. On any other, that would cut off VM disks and backups,
// so the right has to go instead.
func deleteRightFix(id string) string {
	if isOwnStorage(id) {
		return setUploadContent(id).Command
	}
	return fmt.Sprintf("take away the role that gives %s Datastore.Allocate on /storage/%s; `pveum acl list` shows it",
		fleetUser, id)
}

func (c *checker) fixedByImportStorage(level Level, detail string) Finding {
	id, changes := c.storages.importStorage()
	return c.fixedBy(Finding{Check: CheckStorage, Level: level, Detail: detail}, changes, importGrant(id))
}

func (c *checker) checkBridges(node nodeInfo) Finding {
	var usable []string
	for _, bridge := range node.bridges {
		if c.mayUse(bridge) {
			usable = append(usable, bridge.Name)
		}
	}
	if len(usable) > 0 {
		return c.checkDefault(Finding{Check: CheckBridges, Detail: strings.Join(usable, ", ")}, BridgeKey, usable)
	}
	finding := Finding{Check: CheckBridges, Level: Failure}
	if c.permissions.Has(localBridges, "SDN.Use") {
		finding.Detail = "there is no bridge"
		finding.Fix = "add one in the web interface, under the node's System > Network"
		return finding
	}
	finding.Detail = "may not use any bridge (SDN.Use)"
	return c.fixedBy(finding, nil, c.grantFor(vmRole(c.version), "/sdn"))
}

const localBridges = "/sdn/zones/localnetwork"

// mayUse reports whether the login may use the bridge, or at least one of its VLANs.
// A vnet's zone is unknown, so any zone counts for it.
func (c *checker) mayUse(bridge proxmox.Bridge) bool {
	bridgePath := localBridges + "/" + bridge.Name
	if bridge.VNet {
		bridgePath = "/sdn/zones"
	}
	for path := range c.permissions {
		if strings.HasPrefix(path, bridgePath+"/") && c.permissions.Has(path, "SDN.Use") {
			return true
		}
	}
	return c.permissions.Has(bridgePath, "SDN.Use")
}
