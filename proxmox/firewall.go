package proxmox

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// FirewallRule is one of a VM's own firewall rules.
type FirewallRule struct {
	Type                 string // in, out, forward or group
	Action               string // ACCEPT, DROP, REJECT, or the name of a security group
	Macro, Protocol      string
	Source, Dest         string
	SourcePort, DestPort string
	Interface, Comment   string
	ICMPType, Log        string
	Enabled              bool

	Digest string // of the whole list as it was read
}

// String describes the rule, as in "in ACCEPT tcp 22 from 198.51.100.0/24".
func (r FirewallRule) String() string {
	var words []string
	add := func(label, value string) {
		if value != "" {
			words = append(words, label+value)
		}
	}
	add("", r.Type)
	add("", r.Action)
	add("", r.Macro)
	add("", r.Protocol)
	add("", r.DestPort)
	add("", r.ICMPType)
	add("from ", r.Source)
	add("from port ", r.SourcePort)
	add("to ", r.Dest)
	add("on ", r.Interface)
	if r.Log != "nolog" {
		add("log ", r.Log)
	}
	if !r.Enabled {
		words = append(words, "(disabled)")
	}
	return strings.Join(words, " ")
}

// FirewallRules lists a VM's rules in the order in which they apply. It needs VM.Audit.
func (c *Client) FirewallRules(ctx context.Context, vm Ref) ([]FirewallRule, error) {
	type row struct {
		Type, Action, Macro, Proto, Source, Dest, SPort, DPort, Iface, Comment, Log, Digest scalar

		ICMPType scalar `json:"icmp-type"`
		Enable   number
	}
	return getList(ctx, c, vm.path("firewall", "rules"), nil, func(r row) FirewallRule {
		return FirewallRule{
			Type:       r.Type.String(),
			Action:     r.Action.String(),
			Macro:      r.Macro.String(),
			Protocol:   r.Proto.String(),
			Source:     r.Source.String(),
			Dest:       r.Dest.String(),
			SourcePort: r.SPort.String(),
			DestPort:   r.DPort.String(),
			Interface:  r.Iface.String(),
			Comment:    r.Comment.String(),
			ICMPType:   r.ICMPType.String(),
			Log:        r.Log.String(),
			Enabled:    r.Enable != 0,
			Digest:     r.Digest.String(),
		}
	})
}

// AddFirewallRule puts a rule first in a VM's list; Proxmox has no way to add one elsewhere.
// Like all changes to a VM's firewall, it needs VM.Config.Network.
func (c *Client) AddFirewallRule(ctx context.Context, vm Ref, r FirewallRule) error {
	params := Params{
		"type": r.Type, "action": r.Action, "macro": r.Macro, "proto": r.Protocol, "source": r.Source, "dest": r.Dest,
		"sport": r.SourcePort, "dport": r.DestPort, "iface": r.Interface, "comment": r.Comment,
		"icmp-type": r.ICMPType, "log": r.Log, "enable": Flag(r.Enabled),
	}
	maps.DeleteFunc(params, func(_, value string) bool { return value == "" })
	return c.Call(ctx, http.MethodPost, vm.path("firewall", "rules"), params, nil)
}

func (r Ref) rulePath(position int) string {
	return r.path("firewall", "rules", strconv.Itoa(position))
}

// MoveFirewallRule puts a rule ahead of the one that is now at another position, or last.
// It fails as Stale unless the list still has the digest; so do the next two calls.
func (c *Client) MoveFirewallRule(ctx context.Context, vm Ref, position, aheadOf int, digest string) error {
	params := Params{"moveto": strconv.Itoa(aheadOf), "digest": digest}
	return c.Call(ctx, http.MethodPut, vm.rulePath(position), params, nil)
}

// EnableFirewallRule turns a rule on or off.
func (c *Client) EnableFirewallRule(ctx context.Context, vm Ref, position int, on bool, digest string) error {
	return c.Call(ctx, http.MethodPut, vm.rulePath(position), Params{"enable": Flag(on), "digest": digest}, nil)
}

// DeleteFirewallRule removes a rule.
func (c *Client) DeleteFirewallRule(ctx context.Context, vm Ref, position int, digest string) error {
	return c.Call(ctx, http.MethodDelete, vm.rulePath(position), Params{"digest": digest}, nil)
}

// FirewallOptions gives those options of a VM's firewall that are set, and their "digest".
func (c *Client) FirewallOptions(ctx context.Context, vm Ref) (Params, error) {
	reply, err := get[map[string]scalar](ctx, c, vm.path("firewall", "options"), nil)
	options := Params{}
	for name, value := range reply {
		options[name] = value.String()
	}
	return options, err
}

// SetFirewallOptions changes options of a VM's firewall.
func (c *Client) SetFirewallOptions(ctx context.Context, vm Ref, params Params) error {
	return c.Call(ctx, http.MethodPut, vm.path("firewall", "options"), params, nil)
}

// DatacenterFirewallOn reports whether any VM's rules have an effect. It needs Sys.Audit on /.
func (c *Client) DatacenterFirewallOn(ctx context.Context) (bool, error) {
	options, err := get[struct{ Enable number }](ctx, c, "/cluster/firewall/options", nil)
	return options.Enable != 0, err
}

// SecurityGroups lists the names of the datacenter's security groups.
func (c *Client) SecurityGroups(ctx context.Context) ([]string, error) {
	type row struct{ Group scalar }
	return getList(ctx, c, "/cluster/firewall/groups", nil, func(r row) string { return r.Group.String() })
}

// FirewallMacros lists the names of the services that a rule can name.
func (c *Client) FirewallMacros(ctx context.Context) ([]string, error) {
	type row struct{ Macro scalar }
	return getList(ctx, c, "/cluster/firewall/macros", nil, func(r row) string { return r.Macro.String() })
}
