package marker

import (
	"maps"
	"slices"
)

// Attached is what pvefleet has made for a VM outside its config, so that it can take back that and nothing else.
type Attached struct {
	FirewallRules bool `json:"rules,omitempty"` // the rules themselves are known by their comments
	// FirewallOptions has the value that each changed option had before; "" for one that was not set.
	FirewallOptions map[string]string `json:"options,omitempty"`

	HAEntry     bool              `json:"ha,omitempty"`
	HAPlacement bool              `json:"placed,omitempty"`      // its rules or its group are known by their names
	HASettings  map[string]string `json:"ha_settings,omitempty"` // like FirewallOptions

	BackupJobs []string `json:"backup,omitempty"` // two while it changes from one to another
}

// Copy returns a value that shares nothing with this one.
func (a Attached) Copy() Attached {
	a.FirewallOptions = maps.Clone(a.FirewallOptions)
	a.HASettings = maps.Clone(a.HASettings)
	a.BackupJobs = slices.Clone(a.BackupJobs)
	return a
}
