package proxmox

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Reading the HA configuration needs Sys.Audit on /, and changing it Sys.Console.

// HAKind is one list of the HA configuration.
type HAKind string

const (
	HAResources HAKind = "resources"
	HAGroups    HAKind = "groups" // up to version 8
	HARules     HAKind = "rules"  // from version 9 on
)

// HAID is the name that a VM has in the HA configuration.
func HAID(vmid int) string { return "vm:" + strconv.Itoa(vmid) }

// HAEntry is a guest that the HA manager looks after. What is not set is empty.
type HAEntry struct {
	ID, State, Group, Comment string
	MaxRestart, MaxRelocate   string
	Digest                    string
}

// Restarts is MaxRestart, or its default.
func (e HAEntry) Restarts() int { return haCount(e.MaxRestart) }

// Relocations is MaxRelocate, or its default.
func (e HAEntry) Relocations() int { return haCount(e.MaxRelocate) }

func haCount(text string) int {
	if count, err := strconv.Atoi(text); err == nil {
		return count
	}
	return 1
}

// HAEntries lists all of them.
func (c *Client) HAEntries(ctx context.Context) ([]HAEntry, error) {
	type row struct {
		SID, State, Group, Comment, Digest scalar

		MaxRestart  scalar `json:"max_restart"`
		MaxRelocate scalar `json:"max_relocate"`
	}
	return getList(ctx, c, "/cluster/ha/resources", nil, func(r row) HAEntry {
		return HAEntry{
			ID: r.SID.String(), State: cmp.Or(r.State.String(), "started"), Group: r.Group.String(),
			Comment: r.Comment.String(), MaxRestart: r.MaxRestart.String(), MaxRelocate: r.MaxRelocate.String(),
			Digest: r.Digest.String(),
		}
	})
}

// HAPlacement is a rule or a group: it says where guests may run.
type HAPlacement struct {
	Name             string
	Guests           []string // sorted; a group has none, since the entries name it
	Nodes            []string // sorted, without their priorities
	HasPriorities    bool
	Strict, Disabled bool
	Apart            bool
	Digest           string
}

// HAPlacements lists the rules or the groups.
func (c *Client) HAPlacements(ctx context.Context, kind HAKind) ([]HAPlacement, error) {
	type row struct {
		Rule, Group, Resources, Nodes, Affinity, Digest scalar
		Strict, Restricted, Disable                     number
	}
	return getList(ctx, c, Path("cluster", "ha", string(kind)), nil, func(r row) HAPlacement {
		nodes := r.Nodes.list()
		for i := range nodes {
			nodes[i], _, _ = strings.Cut(nodes[i], ":")
		}
		slices.Sort(nodes)
		return HAPlacement{
			Name: cmp.Or(r.Rule, r.Group).String(), Guests: r.Resources.list(), Nodes: nodes,
			HasPriorities: strings.Contains(r.Nodes.String(), ":"),
			Strict:        r.Strict != 0 || r.Restricted != 0, Disabled: r.Disable != 0,
			Apart: len(nodes) == 0 && r.Affinity == "negative", Digest: r.Digest.String(),
		}
	})
}

// AddHA adds an entry, a group or a rule.
func (c *Client) AddHA(ctx context.Context, kind HAKind, params Params) error {
	return c.Call(ctx, http.MethodPost, Path("cluster", "ha", string(kind)), params, nil)
}

// SetHA changes one.
func (c *Client) SetHA(ctx context.Context, kind HAKind, name string, params Params) error {
	return c.Call(ctx, http.MethodPut, Path("cluster", "ha", string(kind), name), params, nil)
}

// DeleteHA removes one. A guest whose entry is removed stays as it is.
func (c *Client) DeleteHA(ctx context.Context, kind HAKind, name string) error {
	return c.Call(ctx, http.MethodDelete, Path("cluster", "ha", string(kind), name), nil, nil)
}
