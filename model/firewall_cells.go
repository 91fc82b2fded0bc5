package model

import (
	"slices"
	"strings"
)

// Cells are the keys that write the rule as a row of firewall.rules. Defaults are left out.
func (r FirewallRule) Cells() []Setting {
	cells := []Setting{
		{Key: strings.Replace(r.Action, "accept", "allow", 1), Text: r.Service.String()},
		{Key: "direction", Text: strings.TrimPrefix(r.Direction, "in")},
		{Key: "from", Text: r.From},
		{Key: "to", Text: r.To},
		{Key: "source_port", Text: r.SourcePort},
		{Key: "interface", Text: r.Interface},
		{Key: "log", Text: r.Log},
		{Key: "comment", Text: r.Comment},
	}
	if !r.Enabled {
		cells = append(cells, Setting{Key: "enabled", Text: "false"})
	}
	return slices.DeleteFunc(cells, func(cell Setting) bool { return cell.Text == "" })
}

// IsValid reports whether Cells give exactly the rule's traffic. Proxmox takes more, such as a port by its name.
func (r FirewallRule) IsValid() bool {
	service, err := parseService(r.Service.String())
	if err != nil || service != r.Service || r.Direction != "in" && r.Direction != "out" {
		return false
	}
	if r.SourcePort != "" && !slices.Contains(portProtocols, service.Protocol) {
		return false
	}
	return isCanonical(r.SourcePort, parsePorts) &&
		isCanonical(r.From, parseRuleAddresses) && isCanonical(r.To, parseRuleAddresses)
}

// isCanonical is true of empty text, and of text that parsing gives back unchanged.
func isCanonical(text string, parse func(string) (string, error)) bool {
	parsed, err := parse(text)
	return text == "" || err == nil && parsed == text
}
