package inventory

import (
	"cmp"
	"context"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
)

// Attachments is what hangs on a VM outside its config.
type Attachments struct {
	Firewall   *Firewall // nil where it is off and has no rules
	HA         *proxmox.HAEntry
	BackupJobs []string
}

// Firewall is a VM's firewall as it is now.
type Firewall struct {
	Enabled             bool
	PolicyIn, PolicyOut string // in lower case
	Rules               []proxmox.FirewallRule
}

// readAttachments asks only for what the VM shows a sign of. Parts that the login may not see stay empty.
func readAttachments(ctx context.Context, source Source, g *Guest) (found Attachments) {
	var record marker.Attached
	if g.Marker != nil {
		record = g.Marker.Attached
	}
	if record.FirewallRules || hasFilteredNIC(g.Config) {
		found.Firewall = readFirewall(ctx, source, g.Ref)
	}
	if g.HAState != "" || record.HAEntry || record.HAPlacement || len(record.HASettings) > 0 {
		entries, _ := source.HAEntries(ctx)
		if entry, has := sliceutil.Find(entries, func(e proxmox.HAEntry) bool { return e.ID == proxmox.HAID(g.VMID) }); has {
			found.HA = &entry
		}
	}
	if len(record.BackupJobs) > 0 {
		jobs, _ := source.BackupJobs(ctx)
		for _, job := range jobs {
			if job.Covers(g.VMID, g.Pool) {
				found.BackupJobs = append(found.BackupJobs, job.ID)
			}
		}
	}
	return found
}

func hasFilteredNIC(config proxmox.Config) bool {
	for name, value := range config {
		if strings.HasPrefix(name, "net") && proxmox.ParseProperties(value, "model").Get("firewall") == "1" {
			return true
		}
	}
	return false
}

func readFirewall(ctx context.Context, source Source, vm proxmox.Ref) *Firewall {
	var options proxmox.Params
	var rules []proxmox.FirewallRule
	var optionsErr, rulesErr error
	parallel.Do(
		func() { options, optionsErr = source.FirewallOptions(ctx, vm) },
		func() { rules, rulesErr = source.FirewallRules(ctx, vm) },
	)
	enabled := options["enable"] == "1"
	if optionsErr != nil || rulesErr != nil || !enabled && len(rules) == 0 {
		return nil
	}
	return &Firewall{
		Enabled:   enabled,
		PolicyIn:  strings.ToLower(cmp.Or(options["policy_in"], "drop")),
		PolicyOut: strings.ToLower(cmp.Or(options["policy_out"], "accept")),
		Rules:     rules,
	}
}

// HAPlacementKind says whether the host places its HA guests by rules or by groups.
func (h *Host) HAPlacementKind() proxmox.HAKind {
	if h.Version.AtLeast(9, 0) {
		return proxmox.HARules
	}
	return proxmox.HAGroups
}
