package inventory

import (
	"context"
	"slices"

	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// ReadGuest reads a VM's config as it is now. The result's Err says whether that failed.
// It has no Status or Pool, which the config does not hold.
func ReadGuest(ctx context.Context, source Source, h *Host, ref proxmox.Ref) *Guest {
	return readConfig(ctx, source, h, h.NewGuest(proxmox.Guest{Ref: ref}))
}

func readConfig(ctx context.Context, source Source, h *Host, g *Guest) *Guest {
	config, current, err := source.PendingConfig(ctx, g.Ref)
	if err != nil {
		return g.withErr(err)
	}
	return g.WithRecord(h.NewRecord(g.VMID, config, current))
}

// EveryVM picks all configs, which is the only sure way to find a VM that has lost our tag. It costs a request for
// each VM: no list of Proxmox's has descriptions or config digests, and none can be searched.
func EveryVM(*Guest) bool { return true }

// readConfigs returns the host's guests with the configs of those that pick chooses, less any that turn out to be gone.
func readConfigs(ctx context.Context, source Source, h *Host, pick func(*Guest) bool) []*Guest {
	guests := slices.Clone(h.Guests)
	var unread []int
	for i, g := range guests {
		if g.Config == nil && g.Err == nil && !g.Container && pick(g) {
			unread = append(unread, i)
		}
	}
	parallel.Each(unread, func(i int) {
		if err := h.NodeErr(guests[i].Node); err != nil {
			guests[i] = guests[i].withErr(err)
			return
		}
		guests[i] = readConfig(ctx, source, h, guests[i])
		if proxmox.Is(guests[i].Err, proxmox.Missing) && IsGone(ctx, source, guests[i].VMID) {
			guests[i] = nil
		}
	})
	return slices.DeleteFunc(guests, func(g *Guest) bool { return g == nil })
}

// IsGone asks the cluster whether a VMID is free. A node also says "does not exist" of a VM that moved to another.
func IsGone(ctx context.Context, source Source, vmid int) bool {
	free, err := source.IDFree(ctx, vmid)
	return free && err == nil
}

// WithConfigs returns a snapshot that also has the configs of the guests that pick chooses.
func (s *Snapshot) WithConfigs(ctx context.Context, lookups Lookups, pick func(*Guest) bool) *Snapshot {
	return s.WithHosts(parallel.Map(s.Hosts, func(h *Host) *Host {
		if h.Err != nil {
			return h
		}
		return lookups[h.Name].WithConfigs(ctx, h, pick)
	}))
}
