package report

import (
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

type firewallJSON struct {
	Enabled   bool                   `json:"enabled"`
	PolicyIn  string                 `json:"policy_in"`
	PolicyOut string                 `json:"policy_out"`
	Rules     list[firewallRuleJSON] `json:"rules"`
}

type firewallRuleJSON struct {
	Rule    string `json:"rule"`
	Enabled bool   `json:"enabled"`
	Comment string `json:"comment,omitempty"`
}

type haJSON struct {
	State       string `json:"state"`
	MaxRestart  int    `json:"max_restart"`
	MaxRelocate int    `json:"max_relocate"`
}

func (vm *vmJSON) setAttachments(attached inventory.Attachments) {
	vm.BackupJobs = attached.BackupJobs
	if entry := attached.HA; entry != nil {
		vm.HA = &haJSON{entry.State, entry.Restarts(), entry.Relocations()}
	}
	if wall := attached.Firewall; wall != nil {
		rules := sliceutil.Map(wall.Rules, func(rule proxmox.FirewallRule) firewallRuleJSON {
			return firewallRuleJSON{rule.String(), rule.Enabled, rule.Comment}
		})
		vm.Firewall = &firewallJSON{wall.Enabled, wall.PolicyIn, wall.PolicyOut, rules}
	}
}
