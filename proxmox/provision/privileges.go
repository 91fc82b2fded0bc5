package provision

import (
	"fmt"
	"strconv"
	"strings"

	"pvefleet/proxmox"
	"pvefleet/proxmox/vmconfig"
)

func (s *site) may(path, privilege string) bool {
	return s.client.IsRoot() || s.permissions.Has(path, privilege)
}

// mayOnVM also accepts a grant on the VM's pool.
func (s *site) mayOnVM(vmid int, pool, privilege string) bool {
	return s.may(vmPath(vmid), privilege) || pool != "" && s.may("/pool/"+pool, privilege)
}

func vmPath(vmid int) string { return "/vms/" + strconv.Itoa(vmid) }

// grant is the command that gives the login a role. A token has only what its user has too.
func (s *site) grant(path, role string) string {
	caller := s.client.Caller()
	kind := "--users"
	if strings.Contains(caller, "!") {
		kind = "--tokens"
	}
	return fmt.Sprintf("pveum acl modify %s --roles %s %s '%s'", path, role, kind, strings.ReplaceAll(caller, "'", `'\''`))
}

// mayLook keeps the empty lists of a login without rights from being read as "nothing there".
func (s *site) mayLook() error {
	if len(s.guests) > 0 || s.may("/vms", "VM.Audit") {
		return nil
	}
	for path := range s.permissions {
		if (strings.HasPrefix(path, "/pool") || strings.HasPrefix(path, "/vms/")) && s.may(path, "VM.Audit") {
			return nil
		}
	}
	return &proxmox.Error{
		Kind:    proxmox.Forbidden,
		Message: s.client.Caller() + " logs in, but may not see any VM (VM.Audit)",
		Fix:     "on the host, run: " + s.grant("/vms", "PVEVMAdmin") + "; pvefleet doctor lists all that it lacks",
	}
}

func (k *checker) lacks(path, privilege, purpose string) {
	k.problem("%s lacks %s on %s, for %s; pvefleet doctor gives the commands that grant it", k.client.Caller(), privilege, path, purpose)
}

func (k *checker) need(path, privilege, purpose string) {
	if !k.may(path, privilege) {
		k.lacks(path, privilege, purpose)
	}
}

func (k *checker) needOnVM(privilege, purpose string) {
	if k.mayOnVM(k.vmid, k.vm.Pool, privilege) {
		return
	}
	path := "/vms"
	if k.vm.Pool != "" {
		path += " or /pool/" + k.vm.Pool
	}
	k.lacks(path, privilege, purpose)
}

func (k *checker) checkNeeds(needs []vmconfig.Need) {
	reported := map[string]bool{}
	for _, need := range needs {
		switch {
		case need.Root && !k.client.IsRoot():
			k.problem("%s: only root@pam, logged in with its password, may set this, and no token may; leave it out, or give the host username = \"root@pam\"", need.Key)
		case need.Root || reported[need.Path+need.Privilege]:
		case need.Path != "":
			k.need(need.Path, need.Privilege, need.Key)
		case need.Or == "" || !k.mayOnVM(k.vmid, k.vm.Pool, need.Or):
			k.needOnVM(need.Privilege, need.Key)
		}
		reported[need.Path+need.Privilege] = true
	}
}

// agentPrivilege is what this version asks for a guest agent call: kind is Audit or FileRead.
func (s *site) agentPrivilege(kind string) string {
	if !s.version.AtLeast(9, 0) {
		return "VM.Monitor"
	}
	return "VM.GuestAgent." + kind
}

func (k *checker) checkAgentNeeds() {
	agent := k.vm.Agent
	if !k.vm.Started || k.mayOnVM(k.vmid, k.vm.Pool, "VM.GuestAgent.Unrestricted") {
		return
	}
	if agent.WaitForIPv4 || agent.WaitForIPv6 {
		k.needOnVM(k.agentPrivilege("Audit"), "waiting for its address")
	}
	if agent.WaitForCloudInit {
		k.needOnVM(k.agentPrivilege("FileRead"), "agent.wait_for_cloud_init")
	}
}

// mayDownload follows download-url, whose refusal does not name the privilege.
func (s *site) mayDownload(node string) bool {
	return s.may("/nodes/"+node, "Sys.AccessNetwork") || s.may("/", "Sys.Audit") && s.may("/", "Sys.Modify")
}

// forbids says why the login cannot do something to a guest that exists; empty where it can.
func (g *guest) forbids(privileges ...string) string {
	s := g.site
	if s.client.Host().ReadOnly {
		return s.name() + " is marked read-only"
	}
	for _, privilege := range privileges {
		if !s.mayOnVM(g.VMID, g.Pool, privilege) {
			return fmt.Sprintf("%s lacks %s on %s", s.client.Caller(), privilege, vmPath(g.VMID))
		}
	}
	return ""
}
