package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"pvefleet/model/units"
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

// Resources is all that the caller may see of a host. Names, states and figures lag up to 10 s.
type Resources struct {
	Nodes    []Node       // by name
	Guests   []Guest      // by VMID
	Storages []StorageUse // by node, then id
	Pools    []string
}

// Node is one machine of a host. Its figures are 0 without Sys.Audit.
type Node struct {
	Name               string
	Status             string // online, offline or unknown
	CPUs               int
	CPU                float64 // the share in use, 0 to 1
	Memory, MemoryUsed units.Size
}

// Guest is a VM or a container.
type Guest struct {
	Ref
	Container                bool
	Name, Status, Lock, Pool string
	HAState                  string // such as "started"; "" without a high-availability entry. NodeGuests leaves it out.
	Tags                     []string
	Template                 bool
	CPUs                     int
	CPU                      float64 // the share in use, 0 to 1
	Memory, MemoryUsed, Disk units.Size
	Uptime                   time.Duration
}

// StorageUse is a storage as one node sees it.
type StorageUse struct {
	ID, Node, Type    string
	Content           []string
	Shared, Available bool
	Size, Used        units.Size
}

// resourceRow is a row of /cluster/resources, of a node's VM list, or a VM's status.
type resourceRow struct {
	Type, Node, Name, Status, QMPStatus, Lock, Pool, Tags scalar
	HAState                                               haState
	Storage, PluginType, Content                          scalar
	VMID, Template, Shared, Uptime                        number
	CPU, CPUs, MaxCPU, Mem, MaxMem, Disk, MaxDisk         number
}

// haState is "" only if the key is absent. It is null for an entry that was made without a state, until
// the high-availability manager takes the entry up with its default.
type haState string

func (s *haState) UnmarshalJSON(data []byte) error {
	var text scalar
	err := text.UnmarshalJSON(data)
	*s = haState(cmp.Or(text.String(), "started"))
	return err
}

func (r resourceRow) guest(node string) Guest {
	guest := Guest{
		Ref: Ref{
			Node: node,
			VMID: int(r.VMID),
		},
		Container:  r.Type == "lxc",
		Name:       r.Name.String(),
		Status:     r.Status.String(),
		Lock:       r.Lock.String(),
		Pool:       r.Pool.String(),
		Tags:       r.Tags.list(),
		Template:   r.Template != 0,
		CPUs:       int(max(r.CPUs, r.MaxCPU)),
		CPU:        float64(r.CPU),
		Memory:     r.MaxMem.size(),
		MemoryUsed: r.Mem.size(),
		Disk:       r.MaxDisk.size(),
		Uptime:     r.Uptime.seconds(),
		HAState:    string(r.HAState),
	}
	if r.QMPStatus == "paused" {
		guest.Status = "paused"
	}
	return guest
}

func byVMID(a, b Guest) int { return cmp.Compare(a.VMID, b.VMID) }

// Resources lists the nodes, guests, storages and pools in one request.
func (c *Client) Resources(ctx context.Context) (Resources, error) {
	rows, err := get[[]resourceRow](ctx, c, "/cluster/resources", nil)
	if err != nil {
		return Resources{}, err
	}
	var all Resources
	for _, row := range rows {
		switch row.Type {
		case "node":
			all.Nodes = append(all.Nodes, Node{
				Name:       row.Node.String(),
				Status:     row.Status.String(),
				CPUs:       int(row.MaxCPU),
				CPU:        float64(row.CPU),
				Memory:     row.MaxMem.size(),
				MemoryUsed: row.Mem.size(),
			})
		case "qemu", "lxc":
			all.Guests = append(all.Guests, row.guest(row.Node.String()))
		case "storage":
			all.Storages = append(all.Storages, StorageUse{
				ID:        row.Storage.String(),
				Node:      row.Node.String(),
				Type:      row.PluginType.String(),
				Content:   row.Content.list(),
				Shared:    row.Shared != 0,
				Available: row.Status == "available",
				Size:      row.MaxDisk.size(),
				Used:      row.Disk.size(),
			})
		case "pool":
			all.Pools = append(all.Pools, row.Pool.String())
		}
	}
	slices.SortFunc(all.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(all.Guests, byVMID)
	slices.SortFunc(all.Storages, func(a, b StorageUse) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.ID, b.ID))
	})
	slices.Sort(all.Pools)
	return all, nil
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
