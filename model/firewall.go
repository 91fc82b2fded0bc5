package model

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// Firewall is a VM's own part of Proxmox's firewall.
type Firewall struct {
	PolicyIn, PolicyOut string // accept, drop or reject; empty leaves it to Proxmox
	DHCP                *bool
	Groups              []string
	Rules               []FirewallRule
}

// FirewallRule is one entry of firewall.rules.
type FirewallRule struct {
	Action    string // accept, drop or reject
	Service   Service
	Direction string // in or out
	From, To  string

	SourcePort, Interface, Log, Comment string
	Enabled                             bool
}

// Service is the traffic that a rule is about. The zero value is all traffic.
type Service struct {
	Macro           string
	Protocol, Ports string // Ports is as in "80,443,8000-8100"
}

// String is the service as it is written.
func (s Service) String() string {
	switch {
	case s.Ports != "":
		return s.Ports + "/" + s.Protocol
	case s == Service{}:
		return "all"
	default:
		return s.Macro + s.Protocol
	}
}

var (
	portProtocols  = []string{"tcp", "udp", "sctp", "dccp", "udplite"}
	otherProtocols = []string{"icmp", "ipv6-icmp", "icmpv6", "igmp", "gre", "esp", "ah", "ospf", "vrrp", "ipip"}
	isFirewallName = pattern(`[A-Za-z][A-Za-z0-9_-]+`)
	isAddressName  = pattern(`\+?((dc|guest|sdn)/)?[A-Za-z][A-Za-z0-9_-]+`)
)

func parseService(text string) (Service, error) {
	ports, protocol, hasPorts := strings.Cut(text, "/")
	protocol = strings.ToLower(protocol)
	switch {
	case hasPorts && slices.Contains(portProtocols, protocol):
		ports, err := parsePorts(ports)
		return Service{Protocol: protocol, Ports: ports}, err
	case strings.EqualFold(text, "all"):
		return Service{}, nil
	case slices.Contains(portProtocols, text), slices.Contains(otherProtocols, text):
		return Service{Protocol: text}, nil
	case isFirewallName(text):
		return Service{Macro: text}, nil
	}
	return Service{}, withFix(fmt.Errorf("%s is not a service", textutil.Quote(text)),
		`write ports with their protocol ("80,443/tcp"), a protocol ("icmp"), a macro of Proxmox ("SSH"), or "all"`)
}

// parsePorts reads a list of ports and ranges, and gives its usual spelling.
func parsePorts(text string) (string, error) {
	var items []string
	count := 0
	for item := range strings.SplitSeq(strings.ReplaceAll(text, ":", "-"), ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		low, lowErr := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
		high, highErr := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
		if lowErr != nil || highErr != nil || low == 0 || low > high {
			return "", fmt.Errorf("%s is not a port from 1 to 65535, or a range such as 8000-8100", textutil.Quote(item))
		}
		count++
		item = strconv.Itoa(int(low))
		if high > low {
			count++
			item += "-" + strconv.Itoa(int(high))
		}
		items = append(items, item)
	}
	if count > 15 {
		return "", withFix(errors.New("a rule takes 15 ports at most, and a range counts as two"), "split the rule")
	}
	return strings.Join(items, ","), nil
}

// parseRuleAddresses takes one alias or IP set, or addresses, networks and ranges of one family.
func parseRuleAddresses(text string) (string, error) {
	if isAddressName(text) {
		return text, nil
	}
	items := splitWords(text)
	var hasIPv4, hasIPv6 bool
	for _, item := range items {
		for _, end := range strings.SplitN(item, "-", 2) {
			address, err := netip.ParseAddr(end)
			if prefix, prefixErr := netip.ParsePrefix(item); prefixErr == nil {
				address, err = prefix.Addr(), nil
			}
			if err != nil || address.Zone() != "" {
				return "", fmt.Errorf("%s is not an address, a network, a range, an alias or a +ipset", textutil.Quote(item))
			}
			hasIPv4 = hasIPv4 || address.Is4()
			hasIPv6 = hasIPv6 || !address.Is4()
		}
		if len(items) > 1 && strings.Contains(item, "-") {
			return "", withFix(errors.New("a range cannot be part of a list"), "give it a rule of its own")
		}
	}
	if hasIPv4 == hasIPv6 {
		return "", withFix(errors.New("a rule takes IPv4 or IPv6 addresses, not both"), "write one rule for each")
	}
	return strings.Join(items, ","), nil
}

func firewallFields() []Field {
	wall := func(t *target) *Firewall { return ensure(&t.Firewall) }
	policy := oneOf("accept", "drop", "reject")
	return inTable("firewall", []Field{
		scalar("policy_in", "Incoming policy", "What happens to incoming traffic that no rule matches.",
			policy, func(t *target) *string { return &wall(t).PolicyIn }).
			describeDefault("drop").onChange(InPlace),
		scalar("policy_out", "Outgoing policy", "What happens to outgoing traffic that no rule matches.",
			policy, func(t *target) *string { return &wall(t).PolicyOut }).
			describeDefault("accept").onChange(InPlace),
		optional("dhcp", "Allow DHCP", "Let DHCP through, whatever the rules say.",
			boolean, func(t *target) **bool { return &wall(t).DHCP }).
			describeDefault("true").onChange(InPlace),
		list("groups", "Security groups", "Security groups of the datacenter. They apply before the rules.",
			matching(`[A-Za-z][A-Za-z0-9_-]{1,19}`, "the name of a security group"),
			func(t *target) *[]string { return &wall(t).Groups }).
			onChange(InPlace),
		tables("rules", "Firewall rules", "The first rule that matches decides. Each needs allow, drop or reject.",
			200, func(t *target) *[]FirewallRule { return &wall(t).Rules }, firewallRuleFields()...).
			onChange(InPlace),
		enableSwitch("enabled", "Firewall", "Turn on Proxmox's firewall for the VM and its NICs.",
			func(t *target) **Firewall { return &t.Firewall }).
			shorthand().onChange(InPlace),
	})
}

func firewallRuleFields() []Field {
	rule := func(t *target) *FirewallRule { return &t.Firewall.Rules[t.row] }
	verdict := func(key, label, help, action string) Field {
		return scalarFunc(key, label, help, parsedBy(parseService), func(t *target, service Service) error {
			if earlier := rule(t).Action; earlier != "" && earlier != action {
				return withFix(errors.New("a rule takes one of allow, drop and reject"), "write a rule for each")
			}
			rule(t).Action, rule(t).Service = action, service
			return nil
		}).onChange(InPlace)
	}
	addresses := checkedText(parseRuleAddresses)
	return []Field{
		verdict("allow", "Allow", `Ports ("80,443/tcp", "5000-5010/udp"), a protocol ("icmp"), a macro ("SSH") or "all".`,
			"accept").shorthand(),
		verdict("drop", "Drop", "As allow, for traffic that gets no answer.", "drop"),
		verdict("reject", "Reject", "As allow, for traffic that is refused with an answer.", "reject"),
		scalar("from", "From", "Addresses or networks, a range, an alias, or an IP set as +NAME.",
			addresses, func(t *target) *string { return &rule(t).From }).
			describeDefault("anywhere").onChange(InPlace),
		scalar("to", "To", "As from, for the destination.", addresses, func(t *target) *string { return &rule(t).To }).
			describeDefault("anywhere").onChange(InPlace),
		scalar("direction", "Direction", "As the VM sees it.",
			oneOf("in", "out"), func(t *target) *string { return &rule(t).Direction }).
			byDefault("in").onChange(InPlace),
		scalar("source_port", "Source port", "Ports that the traffic comes from.",
			checkedText(parsePorts), func(t *target) *string { return &rule(t).SourcePort }).
			onChange(InPlace),
		scalar("interface", "NIC", "The one NIC that the rule is for, such as net1.",
			matching(`net([12]?\d|3[01])`, "a NIC from net0 to net31"), func(t *target) *string { return &rule(t).Interface }).
			describeDefault("all").onChange(InPlace),
		scalar("log", "Log level", "Log what the rule matches.",
			oneOf("nolog", "emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"),
			func(t *target) *string { return &rule(t).Log }).
			describeDefault("nolog").onChange(InPlace),
		scalar("comment", "Comment", "Shown beside the rule in Proxmox.",
			singleLine.withBraces(expandKnown), func(t *target) *string { return &rule(t).Comment }).
			freeText().onChange(InPlace),
		scalar("enabled", "Rule enabled", "False keeps the rule in the list, without effect.",
			boolean, func(t *target) *bool { return &rule(t).Enabled }).
			byDefault("true").onChange(InPlace),
	}
}

// isSwitchedOff reports whether the "enabled" key of a table is written as false.
func (r *resolver) isSwitchedOff(table string) bool {
	enabled := r.given(table + ".enabled")
	return enabled != nil && enabled.off()
}

func (r *resolver) resolveFirewall() {
	vm := r.vm
	if r.isSwitchedOff("firewall") {
		vm.Firewall = nil
	}
	if vm.Firewall == nil {
		return
	}
	vm.Firewall.Groups = sliceutil.Distinct(vm.Firewall.Groups)
	for key, nic := range vm.nicsByKey() {
		nic.Firewall = nic.Firewall || r.given(key+".firewall") == nil
	}
	for i, rule := range vm.Firewall.Rules {
		key := rowKey("firewall.rules", i)
		switch {
		case !r.allValid(key+".allow", key+".drop", key+".reject"):
		case rule.Action == "":
			r.fail(key, "the rule does not say what it is for", `add allow, drop or reject, as in allow = "22/tcp"`)
		case rule.SourcePort != "" && !slices.Contains(portProtocols, rule.Service.Protocol):
			r.fail(key+".source_port", "a source port needs a protocol that has ports", `name one, as in allow = "udp"`)
		}
	}
}

func (f *Firewall) clone() *Firewall {
	if f == nil {
		return nil
	}
	copied := *f
	copied.DHCP = clonePointer(f.DHCP)
	copied.Groups = slices.Clone(f.Groups)
	copied.Rules = slices.Clone(f.Rules)
	return &copied
}
