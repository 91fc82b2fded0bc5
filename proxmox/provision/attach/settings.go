package attach

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/proxmox/inventory"
)

// ReadEditable is ReadCurrent without the firewall rules and the backup job that someone else gave the VM. A change
// of their keys could not remove those.
func ReadEditable(ctx context.Context, h *Host, g *inventory.Guest) (*Current, error) {
	c := &Current{guest: g, onlyOurRules: true}
	err := c.read(ctx, h)
	if !slices.Contains(c.record.BackupJobs, c.BackupJob) {
		c.BackupJob = ""
	}
	return c, err
}

// Settings lists the keys that have a value.
func (c *Current) Settings() (settings []model.Setting) {
	add := func(key, text string) {
		if text != "" {
			settings = append(settings, model.Setting{Key: key, Text: text})
		}
	}
	if wall := c.Firewall; wall != nil {
		add("firewall.enabled", "true")
		add("firewall.policy_in", wall.PolicyIn)
		add("firewall.policy_out", wall.PolicyOut)
		if wall.DHCP != nil {
			add("firewall.dhcp", strconv.FormatBool(*wall.DHCP))
		}
		add("firewall.groups", strings.Join(wall.Groups, "\n"))
		for row, rule := range wall.Rules {
			for _, cell := range rule.Cells() {
				add(fmt.Sprintf("firewall.rules[%d].%s", row, cell.Key), cell.Text)
			}
		}
	}
	if entry := c.HA; entry != nil {
		add("ha.enabled", "true")
		add("ha.state", entry.State)
		add("ha.nodes", strings.Join(entry.Nodes, "\n"))
		if entry.Apart {
			add("ha.apart", "true")
		}
		add("ha.max_restart", countText(entry.MaxRestart))
		add("ha.max_relocate", countText(entry.MaxRelocate))
	}
	add("backup_job", c.BackupJob)
	return settings
}

func countText(count *int) string {
	if count == nil {
		return ""
	}
	return strconv.Itoa(*count)
}
