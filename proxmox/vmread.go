package proxmox

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// Config reads a VM's config. It shows pending values as if they were applied.
func (c *Client) Config(ctx context.Context, vm Ref) (Config, error) {
	return c.readConfig(ctx, vm.path("config"), nil)
}

// SnapshotConfig is the config that a snapshot holds. Its "vmstate" names the volume with the saved memory.
func (c *Client) SnapshotConfig(ctx context.Context, vm Ref, name string) (Config, error) {
	// The snapshot's own config call would not mask cipassword.
	return c.readConfig(ctx, vm.path("config"), Params{"snapshot": name})
}

func (c *Client) readConfig(ctx context.Context, path string, params Params) (Config, error) {
	values, err := get[map[string]scalar](ctx, c, path, params)
	if err != nil {
		return nil, err
	}
	config := make(Config, len(values))
	for key, value := range values {
		config[textutil.Printable(key)] = string(value)
	}
	return config, nil
}

// PendingConfig reads a VM's config and its pending changes in one request. config is what Config gives.
// current has an entry for each pending key, with the value in force now, or "" if there is none.
func (c *Client) PendingConfig(ctx context.Context, vm Ref) (config, current Config, err error) {
	rows, err := get[[]struct {
		Key            scalar
		Value, Pending *scalar
		Delete         number
	}](ctx, c, vm.path("pending"), nil)
	if err != nil {
		return nil, nil, err
	}
	config = make(Config, len(rows))
	current = Config{}
	for _, row := range rows {
		key := row.Key.String()
		if row.Value != nil {
			config[key] = string(*row.Value)
		}
		if row.Pending != nil || row.Delete != 0 {
			current[key] = config[key]
		}
		if row.Pending != nil {
			config[key] = string(*row.Pending)
		}
		if row.Delete != 0 {
			delete(config, key)
		}
	}
	// Proxmox appends a space to the mask of a pending password, so that it differs from the current one.
	if mask, isSet := config["cipassword"]; isSet {
		config["cipassword"] = strings.TrimSpace(mask)
	}
	return config, current, nil
}

// Status reads a VM's state as it is now. The result has no Pool.
func (c *Client) Status(ctx context.Context, vm Ref) (Guest, error) {
	row, err := get[struct {
		resourceRow
		HA struct {
			Managed number
			State   scalar // null until the HA manager has taken the entry up
		}
	}](ctx, c, vm.path("status", "current"), nil)
	if err != nil {
		return Guest{}, err
	}
	guest := row.guest(vm.Node)
	guest.Ref = vm
	if row.HA.Managed != 0 {
		guest.HAState = cmp.Or(row.HA.State.String(), "started")
	}
	return guest, nil
}

// Sample is a VM's load at one time. The figures are 0 where it was not running.
type Sample struct {
	Time               time.Time
	CPU                float64
	Memory, MemoryUsed units.Size
}

// History lists a VM's load over the last hour, oldest first.
func (c *Client) History(ctx context.Context, vm Ref) ([]Sample, error) {
	type row struct{ Time, CPU, MaxMem, Mem number }
	samples, err := getList(ctx, c, vm.path("rrddata"), Params{"timeframe": "hour", "cf": "AVERAGE"}, func(r row) Sample {
		return Sample{Time: r.Time.time(), CPU: float64(r.CPU), Memory: r.MaxMem.size(), MemoryUsed: r.Mem.size()}
	})
	slices.SortFunc(samples, func(a, b Sample) int { return a.Time.Compare(b.Time) })
	return samples, err
}

// Snapshot is a saved state of a VM.
type Snapshot struct {
	Name, Description string
	Parent            string // the snapshot that it follows, if any
	Time              time.Time
}

// Snapshots lists a VM's snapshots, oldest first.
func (c *Client) Snapshots(ctx context.Context, vm Ref) ([]Snapshot, error) {
	type row struct {
		Name, Description, Parent scalar
		SnapTime                  number
	}
	snapshots, err := getList(ctx, c, vm.path("snapshot"), nil, func(r row) Snapshot {
		return Snapshot{
			Name:        r.Name.String(),
			Description: strings.TrimSpace(r.Description.String()),
			Parent:      r.Parent.String(),
			Time:        r.SnapTime.time(),
		}
	})
	snapshots = slices.DeleteFunc(snapshots, func(s Snapshot) bool { return s.Name == "current" })
	slices.SortStableFunc(snapshots, func(a, b Snapshot) int { return a.Time.Compare(b.Time) })
	return snapshots, err
}
