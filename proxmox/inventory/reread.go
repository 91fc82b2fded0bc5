package inventory

import (
	"context"
	"errors"
	"time"

	"pvefleet/proxmox/internal/parallel"
)

// rereadTimeout keeps a host that has stopped answering from holding up a list or a login.
const rereadTimeout = 3 * time.Second

// Reread returns the VMs as their configs and guest agents describe them now, whoever made them, but without
// their sizes and load. A list remembers configs, so it can miss a change that was made elsewhere.
// A VM that cannot be read is returned as it was given, and one that no longer exists has no Status.
func (r *Reader) Reread(ctx context.Context, vms []VM) []VM {
	limited, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	return r.AskAgents(ctx, parallel.Map(vms, func(vm VM) VM {
		g, err := r.Guest(limited, vm)
		if errors.Is(err, ErrGone) {
			vm.Status = ""
		}
		if err != nil {
			return vm
		}
		g.Status, g.Uptime = vm.Status, vm.Uptime
		return g.VM()
	}))
}
