package proxmox

import (
	"context"
	"slices"
)

// TagPolicy says which tags a caller without Sys.Modify on / may set or remove. The zero value allows all.
type TagPolicy struct {
	Registered []string // never allowed
	// Restricted means that only the tags in Allowed are allowed. Proxmox 9.2 then refuses even those
	// on a create, so they must be set afterwards.
	Restricted bool
	Allowed    []string
}

// Allows reports whether a caller without Sys.Modify on / may set or remove the tag.
func (p TagPolicy) Allows(tag string) bool {
	if slices.Contains(p.Registered, tag) {
		return false
	}
	return !p.Restricted || slices.Contains(p.Allowed, tag)
}

// TagPolicy reads the datacenter's tag rules. Proxmox shows them only to a caller with Sys.Audit on /.
// Any other caller gets a list of allowed tags that may or may not be complete, so its policy allows all.
func (c *Client) TagPolicy(ctx context.Context) (TagPolicy, error) {
	options, err := get[struct {
		Access struct {
			Mode scalar   `json:"user-allow"`
			List []scalar `json:"user-allow-list"`
		} `json:"user-tag-access"`
		Registered []scalar `json:"registered-tags"`
		Allowed    []scalar `json:"allowed-tags"`
	}](ctx, c, "/cluster/options", nil)
	if err != nil {
		return TagPolicy{}, err
	}
	policy := TagPolicy{Registered: texts(options.Registered)}
	switch options.Access.Mode {
	case "none":
		policy.Restricted = true
	case "list":
		policy.Restricted = true
		policy.Allowed = texts(options.Access.List)
	case "existing":
		policy.Restricted = true
		policy.Allowed = texts(options.Allowed) // the list, and the tags of the guests that we see
	}
	return policy, nil
}
