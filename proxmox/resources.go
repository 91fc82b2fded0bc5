package proxmox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"pvefleet/model/units"
)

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
