package wording

import (
	"fmt"

	"pvefleet/proxmox/inventory"
)

// Section is a titled part of a VM's details.
type Section struct {
	Title string
	Lines []string
}

// Attachments describes what hangs on a VM outside its config, and leaves out what it does not have.
func Attachments(attached inventory.Attachments) (sections []Section) {
	if wall := attached.Firewall; wall != nil {
		lines := []string{"off"}
		if wall.Enabled {
			lines[0] = "on; without a rule, incoming: " + wall.PolicyIn + ", outgoing: " + wall.PolicyOut
		}
		for _, rule := range wall.Rules {
			line := rule.String()
			if rule.Comment != "" {
				line += "  # " + rule.Comment
			}
			lines = append(lines, line)
		}
		sections = append(sections, Section{"Firewall", lines})
	}
	if entry := attached.HA; entry != nil {
		line := fmt.Sprintf("%s; restarts: %d, relocations: %d", entry.State, entry.Restarts(), entry.Relocations())
		sections = append(sections, Section{"High availability", []string{line}})
	}
	if len(attached.BackupJobs) > 0 {
		sections = append(sections, Section{"Backup jobs", attached.BackupJobs})
	}
	return sections
}
