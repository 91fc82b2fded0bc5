package inventory

import (
	"fmt"
	"strconv"
	"strings"

	"pvefleet/proxmox"
)

// VMPath is a VM's path in Proxmox's permissions.
func VMPath(vmid int) string { return "/vms/" + strconv.Itoa(vmid) }

// Can reports whether the login has a privilege on a path.
func (h *Host) Can(path, privilege string) bool {
	return h.Root || h.Permissions.Has(path, privilege)
}

// CanOnVM reports whether the login has a privilege on a VM or on its pool.
func (h *Host) CanOnVM(vmid int, pool, privilege string) bool {
	return h.Can(VMPath(vmid), privilege) || pool != "" && h.Can("/pool/"+pool, privilege)
}

// CanDelete reports whether the login may delete a file from its storage.
func (h *Host) CanDelete(volume string) bool {
	return h.Can("/storage/"+proxmox.StorageOf(volume), "Datastore.Allocate")
}

// checkCanListVMs keeps the empty lists of a login without rights from being read as "there are no VMs".
func (h *Host) checkCanListVMs() error {
	if len(h.Guests) > 0 || h.Can("/vms", "VM.Audit") {
		return nil
	}
	for path := range h.Permissions {
		if (strings.HasPrefix(path, "/pool") || strings.HasPrefix(path, "/vms/")) && h.Can(path, "VM.Audit") {
			return nil
		}
	}
	flag := "--users"
	if strings.Contains(h.Caller, "!") {
		flag = "--tokens"
	}
	grant := fmt.Sprintf("pveum acl modify /vms --roles PVEVMAdmin %s '%s'", flag,
		strings.ReplaceAll(h.Caller, "'", `'\''`))
	return &proxmox.Error{
		Kind:    proxmox.Forbidden,
		Message: h.Caller + " logs in, but may not see any VM (VM.Audit)",
		Fix:     "on the host, run: " + grant + "; pvefleet doctor lists all that it lacks",
	}
}
