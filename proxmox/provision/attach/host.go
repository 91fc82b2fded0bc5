package attach

import (
	"context"

	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// Host reads for the units. It asks once for what all VMs share, so a run makes a new one after each write.
type Host struct {
	*inventory.Host
	source inventory.Source

	firewallOn     once[bool]
	groups, macros once[[]string]
	haEntries      once[[]proxmox.HAEntry]
	haPlacements   once[[]proxmox.HAPlacement]
	replication    once[[]proxmox.ReplicationJob]
	backupJobs     once[[]proxmox.BackupJob]
}

// NewHost returns a Host that has read nothing yet.
func NewHost(h *inventory.Host, source inventory.Source) *Host { return &Host{Host: h, source: source} }

type once[T any] struct{ cache parallel.Cache[struct{}, T] }

func (o *once[T]) get(ctx context.Context, read func(context.Context) (T, error)) (T, error) {
	return o.cache.Get(struct{}{}, func() (T, error) { return read(ctx) })
}
