package marker

import (
	"maps"
)

// Attached is what pvefleet has made for a VM outside its config, so that it can take back that and nothing else.
type Attached struct {
	FirewallRules bool `json:"rules,omitempty"` // the rules themselves are known by their comments
	// FirewallOptions has the value that each changed option had before; "" for one that was not set.
	FirewallOptions map[string]string `json:"options,omitempty"`
}

// Copy returns a value that shares nothing with this one.
func (a Attached) Copy() Attached {
	a.FirewallOptions = maps.Clone(a.FirewallOptions)
	return a
}
