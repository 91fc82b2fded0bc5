package attach

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// CurrentSettings returns the KEY=VALUE settings that describe what a VM has now. Of its firewall rules, it gives only those
// that pvefleet added, since firewall.rules stands for those alone.
func CurrentSettings(ctx context.Context, h *Host, g *inventory.Guest) ([]string, error) {
	attached := inventory.ReadAttachments(ctx, h.source, g)
	var values settingList
	if attached.Firewall != nil {
		values.addFirewall(attached.Firewall)
	}
	if attached.HA != nil {
		nodes, err := currentHANodes(ctx, h, g, *attached.HA)
		if err != nil {
			return nil, err
		}
		values.addHA(*attached.HA, nodes)
	}
	joined, _ := sliceutil.Find(g.Marker.Attached.BackupJobs, func(id string) bool {
		return slices.Contains(attached.BackupJobs, id)
	})
	values.add("backup_job", joined)
	return values, nil
}

type settingList []string

func (l *settingList) add(key, value string) {
	if value != "" {
		*l = append(*l, key+"="+value)
	}
}

func (l *settingList) addFirewall(wall *inventory.Firewall) {
	if !wall.Enabled { // any firewall key would stand for one that is on
		return
	}
	l.add("firewall.enabled", "true")
	l.add("firewall.policy_in", wall.PolicyIn)
	l.add("firewall.policy_out", wall.PolicyOut)
	if wall.BlocksDHCP {
		l.add("firewall.dhcp", "false")
	}
	row := 0
	for _, r := range sliceutil.Filter(wall.Rules, isOurs) {
		if isGroup(r) {
			l.add("firewall.groups", r.Action)
			continue
		}
		l.addRule(fmt.Sprintf("firewall.rules[%d].", row), r)
		row++
	}
}

// addRule is the reverse of fromSpec.
func (l *settingList) addRule(prefix string, r rule) {
	verdict := strings.ToLower(r.Action)
	if verdict == "accept" {
		verdict = "allow"
	}
	service := model.Service{Macro: r.Macro, Protocol: r.Protocol, Ports: strings.ReplaceAll(r.DestPort, ":", "-")}
	l.add(prefix+verdict, service.String())
	l.add(prefix+"from", r.Source)
	l.add(prefix+"to", r.Dest)
	l.add(prefix+"direction", r.Type)
	l.add(prefix+"source_port", r.SourcePort)
	l.add(prefix+"interface", r.Interface)
	l.add(prefix+"log", strings.TrimPrefix(r.Log, "nolog"))
	l.add(prefix+"comment", strings.TrimSpace(strings.TrimPrefix(r.Comment, ruleTag)))
	if !r.Enabled {
		l.add(prefix+"enabled", "false")
	}
}

func (l *settingList) addHA(entry proxmox.HAEntry, nodes []string) {
	l.add("ha.enabled", "true")
	if entry.State == "ignored" || entry.State == "disabled" { // the others follow the VM's power
		l.add("ha.state", entry.State)
	}
	l.add("ha.nodes", strings.Join(nodes, ","))
	if strings.Contains(entry.Comment, apartPrefix) {
		l.add("ha.apart", "true")
	}
	l.add("ha.max_restart", entry.MaxRestart)
	l.add("ha.max_relocate", entry.MaxRelocate)
}

func currentHANodes(ctx context.Context, h *Host, g *inventory.Guest, entry proxmox.HAEntry) ([]string, error) {
	if !g.Marker.Attached.HAPlacement {
		return nil, nil
	}
	placements, err := h.source.HAPlacements(ctx, h.HAPlacementKind())
	ours, _ := sliceutil.Find(placements, func(p proxmox.HAPlacement) bool {
		return strings.HasPrefix(p.Name, nodesPrefix) && (p.Name == entry.Group || slices.Contains(p.Guests, entry.ID))
	})
	return ours.Nodes, err
}
