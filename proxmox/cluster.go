package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
)

// Version is the host's release of Proxmox VE.
type Version struct {
	Major, Minor int
	Text         string
}

// AtLeast reports whether the host runs major.minor or later.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// Version asks the host on the first call only.
func (c *Client) Version(ctx context.Context) (Version, error) {
	if known := c.version.Load(); known != nil {
		return *known, nil
	}
	row, err := get[struct{ Version scalar }](ctx, c, "/version", nil)
	if err != nil {
		return Version{}, err
	}
	version := Version{Text: row.Version.String()}
	if _, err := fmt.Sscanf(version.Text, "%d.%d", &version.Major, &version.Minor); err != nil {
		return Version{}, &Error{
			Kind:    Unreachable,
			Message: fmt.Sprintf("%q is no version of Proxmox VE", version.Text),
			URL:     c.host.Endpoint,
			Fix:     endpointFix,
		}
	}
	c.version.Store(&version)
	return version, nil
}

// Cluster is the live membership. A lone node has no name and is quorate.
type Cluster struct {
	Name      string
	Quorate   bool
	Online    map[string]bool       // by node
	Addresses map[string]netip.Addr // by node, also of those that are offline
}

// Cluster reads which nodes are online. It needs Sys.Audit on /.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	rows, err := get[[]struct {
		Type, Name, IP  scalar
		Quorate, Online number
	}](ctx, c, "/cluster/status", nil)
	if err != nil {
		return Cluster{}, err
	}
	cluster := Cluster{Quorate: true, Online: map[string]bool{}, Addresses: map[string]netip.Addr{}}
	for _, row := range rows {
		switch row.Type {
		case "cluster":
			cluster.Name = row.Name.String()
			cluster.Quorate = row.Quorate != 0
		case "node":
			cluster.Online[row.Name.String()] = row.Online != 0
			if address, err := netip.ParseAddr(row.IP.String()); err == nil {
				cluster.Addresses[row.Name.String()] = address
			}
		}
	}
	return cluster, nil
}

// NextID is the lowest free VMID. It reserves nothing.
func (c *Client) NextID(ctx context.Context) (int, error) {
	id, err := get[number](ctx, c, "/cluster/nextid", nil)
	return int(id), err
}

// IDFree reports whether a VMID is free. It also counts guests that the caller may not see.
func (c *Client) IDFree(ctx context.Context, vmid int) (bool, error) {
	_, err := get[number](ctx, c, "/cluster/nextid", Params{"vmid": strconv.Itoa(vmid)})
	if Is(err, Taken) {
		return false, nil
	}
	return err == nil, err
}

// Pools lists, sorted, the pools on which the caller has Pool.Audit.
func (c *Client) Pools(ctx context.Context) ([]string, error) {
	pools, err := getList(ctx, c, "/pools", nil, func(row struct{ PoolID scalar }) string { return row.PoolID.String() })
	slices.Sort(pools)
	return pools, err
}

// Mapping is a device or directory that the datacenter offers under a name.
type Mapping struct {
	ID    string
	Nodes []string
}

// Mappings lists, sorted, those of one kind: pci, usb or dir.
func (c *Client) Mappings(ctx context.Context, kind string) ([]Mapping, error) {
	type row struct {
		ID  scalar
		Map []scalar
	}
	mappings, err := getList(ctx, c, Path("cluster", "mapping", kind), nil, func(r row) Mapping {
		var nodes []string
		for _, entry := range r.Map {
			nodes = append(nodes, ParseProperties(entry.String(), "").Get("node"))
		}
		slices.Sort(nodes)
		return Mapping{ID: r.ID.String(), Nodes: slices.Compact(nodes)}
	})
	slices.SortFunc(mappings, func(a, b Mapping) int { return cmp.Compare(a.ID, b.ID) })
	return mappings, err
}
