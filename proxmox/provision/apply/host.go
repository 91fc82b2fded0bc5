package apply

import (
	"context"
	"sync"
	"sync/atomic"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/plan"
)

// host is a host as the plan saw it, with what a run needs to work on it.
type host struct {
	*inventory.Host
	client *proxmox.Client
	lookup *inventory.Lookup
	vmids  *plan.VMIDPool

	newGuests      newGuestWatcher
	consoleRefusal atomic.Pointer[error] // why the login may open no console

	limitsUploads atomic.Bool // a proxy in front of it has refused a whole seed

	listingUploads atomic.Bool // listUploads has been started in the background
	listUploads    sync.Once
	uploads        uploadList
	ownSeeds       sync.Map // by volume id; the list may have caught them before this run removed them
}

func newHosts(reader *inventory.Reader, p *plan.Plan) map[string]*host {
	lookups, vmids := reader.Lookups(), plan.NewVMIDPools(p.Inventory)
	hosts := map[string]*host{}
	for _, h := range p.Inventory.Hosts {
		hosts[h.Name] = &host{Host: h, client: reader.Client(h.Name), lookup: lookups[h.Name], vmids: vmids[h.Cluster]}
	}
	for i := range p.Items {
		if op, creates := p.Items[i].Op.(*plan.CreateOp); creates {
			hosts[op.Spec.Host].vmids.Reserve(op.VMID)
		}
	}
	for _, key := range p.ReservedVMIDs {
		vmids[key.Cluster].Reserve(key.VMID)
	}
	return hosts
}

// read gives a guest's config as it is now. The guest's Err says whether that failed.
func (h *host) read(ctx context.Context, ref proxmox.Ref) *inventory.Guest {
	return inventory.ReadGuest(ctx, h.client, h.Host, ref)
}

// readExpected reads a VM, and fails unless it is still the one that an operation expects.
func (h *host) readExpected(ctx context.Context, expected plan.ExpectedVM) (*inventory.Guest, error) {
	g := h.read(ctx, expected.Ref)
	if err := expected.Check(g); err != nil {
		return nil, err
	}
	g.Status, g.Pool = expected.Status, expected.Pool
	return g, nil
}

// verify is readExpected for a caller that does not need the config.
func (h *host) verify(ctx context.Context, expected plan.ExpectedVM) error {
	_, err := h.readExpected(ctx, expected)
	return err
}

// verifier returns verify for one VM, as the check that a power action makes before each try.
func (h *host) verifier(expected plan.ExpectedVM) func(context.Context) error {
	return func(ctx context.Context) error { return h.verify(ctx, expected) }
}
