package provision

import (
	"context"
	"fmt"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/export"
)

// Export reads VMs, and makes a fleet file of them. The reports are of the hosts that were asked, also with an error.
// There is no file if a host that may have more of the VMs cannot be read.
func (e *Engine) Export(ctx context.Context, request export.Request) (*export.File, []inventory.HostReport, error) {
	selected, err := e.Select(ctx, request.Selection, false)
	if err != nil {
		return nil, nil, err
	}
	hosts, _ := selected.Snapshot.Report()
	for _, host := range hosts {
		if host.Failed() {
			return nil, hosts, fmt.Errorf("nothing was exported, since %s may have some of the VMs: %w", host.Name, host.Err)
		}
	}
	if err := selected.Err(); err != nil {
		return nil, hosts, err
	}
	file, err := export.New(ctx, e.config, request, selected, e.Lookups())
	return file, hosts, err
}
