package proxmox

import (
	"context"
	"regexp"
	"slices"
	"strings"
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

// Options are the datacenter's rules for guests. The zero value has none.
type Options struct {
	Tags TagPolicy
	// MACPrefix is in upper case. It is empty for Proxmox's own, which nobody chose.
	MACPrefix string
	// VMIDLimit is the lowest id above those that the datacenter hands out, or 0.
	VMIDLimit int
}

const proxmoxMACPrefix = "BC:24:11"

var macPrefix = regexp.MustCompile(`^[0-9A-F][02468ACE](:[0-9A-F]{2}){0,2}(:[0-9A-F]?)?$`)

// Options reads the datacenter's rules. Proxmox shows them only to a caller with Sys.Audit on /.
// Any other caller gets a list of allowed tags that may or may not be complete, so its policy allows all.
func (c *Client) Options(ctx context.Context) (Options, error) {
	options, err := get[struct {
		Access struct {
			Mode scalar   `json:"user-allow"`
			List []scalar `json:"user-allow-list"`
		} `json:"user-tag-access"`
		Registered []scalar               `json:"registered-tags"`
		Allowed    []scalar               `json:"allowed-tags"`
		MACPrefix  scalar                 `json:"mac_prefix"`
		NextID     struct{ Upper number } `json:"next-id"`
	}](ctx, c, "/cluster/options", nil)
	if err != nil {
		return Options{}, err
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
	prefix := strings.ToUpper(options.MACPrefix.String())
	if prefix == proxmoxMACPrefix || !macPrefix.MatchString(prefix) {
		prefix = ""
	}
	return Options{Tags: policy, MACPrefix: prefix, VMIDLimit: int(options.NextID.Upper)}, nil
}
