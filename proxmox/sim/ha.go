package sim

import (
	"pvefleet/proxmox/sim/access"
)

// SetHA gives a VM a high-availability entry in a state such as "started", or with "" removes the entry.
func (h *Host) SetHA(vmid int, state string) {
	h.lock()
	defer h.unlock()
	mustFind(h.guests[vmid], "VM", vmid).haState = state
}

// managedByHA reports whether the high-availability manager starts and stops the VM in the call's path.
func (c *call) managedByHA() bool {
	g := c.host.guests[c.vmid()]
	return g != nil && g.haState != "" && g.haState != "ignored"
}

// requestFromHA starts a task that only files a request. The manager then does the work in a task of its own.
func (c *call) requestFromHA(verb, state, workKind string, work func(*task, *guest) error) (any, error) {
	return c.fork("ha"+verb, c.path["vmid"], func(t *task) error {
		g, err := t.guest()
		if err != nil {
			return err
		}
		t.logf("Requesting HA %s for VM %d", verb, g.vmid)
		g.haState = state
		manager := &call{host: t.host, fault: t.fault, caller: access.Root, node: t.node, path: t.path, params: t.params}
		manager.newTask(workKind, t.id).launch(func(t *task) error { return t.withGuest(work) })
		return nil
	})
}

// StartOn moves a VM to a node and has it run there, as the high-availability manager may when asked to start it.
// Its disks stay where they are.
func (h *Host) StartOn(vmid int, node string) {
	h.lock()
	mustFind(h.guests[vmid], "VM", vmid).node = mustFind(h.node(node), "node", node)
	h.unlock()
	h.SetStatus(vmid, "running")
}
