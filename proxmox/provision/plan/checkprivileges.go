package plan

import (
	"context"

	"pvefleet/proxmox/vmconfig"
)

func (t target) lacks(path, privilege, purpose string) {
	t.problem("%s lacks %s on %s, for %s; pvefleet doctor gives the commands that grant it",
		t.Caller, privilege, path, purpose)
}

// require records a problem unless the login has a privilege on a path.
func (t target) require(path, privilege, purpose string) {
	if !t.Can(path, privilege) {
		t.lacks(path, privilege, purpose)
	}
}

func (c checker) canOnThisVM(privilege string) bool { return c.CanOnVM(c.vmid, c.spec.Pool, privilege) }

func (c checker) requireOnVM(privilege, purpose string) {
	if c.canOnThisVM(privilege) {
		return
	}
	path := "/vms"
	if c.spec.Pool != "" {
		path += " or /pool/" + c.spec.Pool
	}
	c.lacks(path, privilege, purpose)
}

// requireAll checks what setting some parameters takes, and reports each privilege once.
func (c checker) requireAll(needs []vmconfig.Need) {
	reported := map[string]bool{}
	for _, need := range needs {
		switch {
		case need.Root && !c.Root:
			c.problem("%s: only root@pam, logged in with its password, may set this, and no token may; "+
				`leave it out, or give the host username = "root@pam"`, need.Key)
		case need.Root || reported[need.Path+need.Privilege]:
		case need.Path != "":
			c.require(need.Path, need.Privilege, need.Key)
		case need.Or == "" || !c.canOnThisVM(need.Or):
			c.requireOnVM(need.Privilege, need.Key)
		}
		reported[need.Path+need.Privilege] = true
	}
}

func (c checker) checkCreatePrivileges(ctx context.Context, op *CreateOp) {
	spec := c.spec
	c.requireOnVM("VM.Allocate", "making VMs")
	c.requireOnVM("VM.Audit", "reading VMs")
	c.requireOnVM("VM.Config.Options", "the marker")
	if spec.Started {
		c.requireOnVM("VM.PowerMgmt", "starting it")
		c.checkAgentPrivileges()
	}
	if spec.LinkedClone {
		c.requireOnVM("VM.Clone", "linked_clone")
	}
	params, err := vmconfig.Create(spec, nil)
	switch {
	case err == nil:
		c.requireAll(vmconfig.Needs(params))
	case len(c.problems) == 0: // otherwise it follows from one of those
		c.fail(err)
	}
	// Another user's VM can hold an id without being listed to us.
	if spec.VMID.Fixed() && c.vmid != 0 && op.Replaces == nil && !c.Can("/vms", "VM.Audit") {
		free, err := c.lookup.IDFree(ctx, c.vmid)
		if !c.readFailed("the VMIDs", err) && !free {
			c.problem("vm_id: %d is taken by a guest that this login may not see; choose another", c.vmid)
		}
	}
}

func (c checker) checkAgentPrivileges() {
	agent := c.spec.Agent
	if agent.WaitForIPv4 || agent.WaitForIPv6 {
		c.requireOnVM(c.agentPrivilege("VM.GuestAgent.Audit"), "waiting for its address")
	}
	if agent.WaitForCloudInit {
		c.requireOnVM(c.agentPrivilege("VM.GuestAgent.FileRead"), "agent.wait_for_cloud_init")
	}
}

// agentPrivilege is the privilege that stands for one of the guest agent's, for this login on this host.
func (c checker) agentPrivilege(name string) string {
	const unrestricted = "VM.GuestAgent.Unrestricted"
	switch {
	case c.canOnThisVM(unrestricted):
		return unrestricted
	case !c.Version.AtLeast(9, 0):
		return "VM.Monitor"
	default:
		return name
	}
}
