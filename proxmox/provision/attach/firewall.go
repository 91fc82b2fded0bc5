package attach

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
)

// firewall is the options and the rules of a VM's firewall.
type firewall struct{}

func (firewall) Key() Key                     { return Firewall }
func (firewall) Phase() Phase                 { return BeforeStart }
func (firewall) isWanted(spec *model.VM) bool { return spec.Firewall != nil }

func (firewall) isRecorded(record marker.Attached) bool {
	return record.FirewallRules || len(record.FirewallOptions) > 0
}

// firewallState is what a VM's firewall has, or will have.
type firewallState struct {
	options proxmox.Params
	rules   []rule
}

func (firewall) Compare(ctx context.Context, h *Host, vm VM) (Difference, error) {
	var now firewallState
	if g := vm.Guest; g != nil {
		var optionsErr, rulesErr error
		parallel.Do(
			func() { now.options, optionsErr = h.source.FirewallOptions(ctx, g.Ref) },
			func() { now.rules, rulesErr = h.source.FirewallRules(ctx, g.Ref) },
		)
		if err := cmp.Or(optionsErr, rulesErr); err != nil {
			return Difference{}, err
		}
	}
	d := newDifference(vm)
	// No guest is left behind a firewall that has only some of its rules: it goes on last, and off first.
	if vm.Spec.Firewall == nil {
		vm = vm.withoutPartial()
		d.compareFirewallOptions(vm, now.options)
		d.compareRules(vm, now.rules)
	} else {
		d.compareRules(vm, now.rules)
		d.compareFirewallOptions(vm, now.options)
	}
	d.firewall = now
	d.noteStaleRecord(Firewall, vm)
	return d, nil
}

func firewallSettings(wall *model.Firewall) []setting {
	var enable, in, out, dhcp string
	if wall != nil {
		enable = "1"
		in, out = strings.ToUpper(wall.PolicyIn), strings.ToUpper(wall.PolicyOut)
	}
	if wall != nil && wall.DHCP != nil {
		dhcp = "0"
		if *wall.DHCP {
			dhcp = "1"
		}
	}
	return []setting{
		{key: "firewall.enabled", parameter: "enable", wanted: enable, isFlag: true},
		{key: "firewall.policy_in", parameter: "policy_in", wanted: in},
		{key: "firewall.policy_out", parameter: "policy_out", wanted: out},
		{key: "firewall.dhcp", parameter: "dhcp", wanted: dhcp, isFlag: true},
	}
}

func (d *Difference) compareFirewallOptions(vm VM, current proxmox.Params) {
	record := func(a *marker.Attached) *map[string]string { return &a.FirewallOptions }
	params := d.compareSettings(vm, firewallSettings(vm.Spec.Firewall), current, record)
	if len(params) > 0 {
		d.then("firewall: set "+describeParams(params), func(ctx context.Context, client *proxmox.Client) error {
			return client.SetFirewallOptions(ctx, vm.Guest.Ref, params)
		})
	}
}

func (firewall) Check(ctx context.Context, h *Host, vm VM, d Difference) (found Findings, err error) {
	spec := vm.Spec
	if len(d.Changes) > 0 && vm.Guest != nil && !h.CanOnVM(vm.Guest.VMID, vm.Guest.Pool, "VM.Config.Network") {
		found.problem("firewall: %s lacks VM.Config.Network on the VM", h.Caller)
	}
	if spec.Firewall == nil {
		found.noteWhatStays(vm, d)
		return found, nil
	}
	if h.Can("/", "Sys.Audit") {
		on, err := h.firewallOn.get(ctx, h.source.DatacenterFirewallOn)
		if err != nil {
			return found, err
		}
		if !on {
			found.note("its firewall has no effect while the datacenter's is off (Datacenter > Firewall > Options)")
		}
	}
	found.noteUnfilteredNICs(vm)
	if others := len(sliceutil.Filter(d.firewall.rules, func(r rule) bool { return !isOurs(r) })); others > 0 {
		found.note("firewall rules that pvefleet did not add stay as they are: %d", others)
	}
	if len(d.Changes) == 0 {
		return found, nil
	}
	found.noteShutOut(vm, d)
	return found, found.checkFirewallNames(ctx, h, spec.Firewall)
}

// nicsWithFlag names the NICs whose firewall flag will have a value once the spec is applied.
func nicsWithFlag(vm VM, value bool) []string {
	flags := map[string]bool{}
	for number := 0; vm.Guest != nil && number < 32; number++ {
		name := "net" + strconv.Itoa(number)
		if nic := vm.Guest.Config[name]; nic != "" {
			flags[name] = proxmox.ParseProperties(nic, "model").Get("firewall") == "1"
		}
	}
	for number, nic := range vm.Spec.NICs() {
		if vm.Spec.Firewall != nil || vm.Spec.Written(vm.Spec.NICKey(number)+".firewall") {
			flags["net"+strconv.Itoa(number)] = nic.Firewall
		}
	}
	maps.DeleteFunc(flags, func(_ string, flag bool) bool { return flag != value })
	return slices.Sorted(maps.Keys(flags))
}

// noteUnfilteredNICs names the NICs that are exempt, or that the spec does not know.
func (f *Findings) noteUnfilteredNICs(vm VM) {
	if open := nicsWithFlag(vm, false); len(open) > 0 {
		f.note("its firewall does not cover %s, whose firewall flag is off", textutil.List(open))
	}
}

// noteWhatStays is for a firewall that is removed from a spec. The NICs keep their flag, as those made in Proxmox have
// it: clearing it would plug a running VM's NIC in again, and take it out from behind anyone else's rules.
func (f *Findings) noteWhatStays(vm VM, d Difference) {
	enable, isOurs := vm.Record.FirewallOptions["enable"]
	if !isOurs {
		enable = d.firewall.options["enable"]
	}
	flagged := nicsWithFlag(vm, true)
	switch {
	case enable == "1":
		f.note("its firewall stays on, since pvefleet did not turn it on")
	case len(flagged) > 0 && len(d.Changes) > 0:
		f.note("the firewall flag of %s stays, and filters nothing; firewall = false on a NIC clears it",
			textutil.List(flagged))
	}
}

// noteShutOut warns where the guest will be out of reach.
func (f *Findings) noteShutOut(vm VM, d Difference) {
	options := map[string]string{}
	for _, s := range firewallSettings(vm.Spec.Firewall) {
		value := d.firewall.options[s.parameter]
		if former, isOurs := vm.Record.FirewallOptions[s.parameter]; isOurs && vm.decides(s.key) {
			value = former
		}
		options[s.parameter] = cmp.Or(s.wanted, value)
	}
	others := sliceutil.Filter(d.firewall.rules, func(r rule) bool { return !isOurs(r) })
	if !mayAdmitSSH(slices.Concat(others, wantedRules(vm, d.firewall.rules)), options["policy_in"]) {
		f.note(`its firewall shuts out SSH; the rule { allow = "22/tcp" } lets it in`)
	}
	usesDHCP := func(a model.NICAddressing) bool { return a.Mode == model.AddressDHCP }
	if options["dhcp"] == "0" && slices.ContainsFunc(vm.Spec.Addressings(), usesDHCP) {
		f.note("its firewall shuts out DHCP, which it needs for its address; firewall.dhcp = true lets it through")
	}
}

// mayAdmitSSH reports whether SSH may get in from somewhere. A security group is taken to allow it.
func mayAdmitSSH(rules []rule, policy string) bool {
	for _, r := range rules {
		switch {
		case !r.Enabled:
		case r.Type == "group":
			return true
		case r.Type != "in" || !coversSSH(r):
		case r.Action == "ACCEPT":
			return true
		case r.Source+r.Dest+r.SourcePort+r.Interface == "":
			return false
		}
	}
	return policy == "ACCEPT"
}

func coversSSH(r rule) bool {
	switch {
	case r.Macro != "":
		return strings.EqualFold(r.Macro, "SSH")
	case r.Protocol != "" && r.Protocol != "tcp":
		return false
	}
	return r.DestPort == "" || slices.ContainsFunc(strings.Split(r.DestPort, ","), func(ports string) bool {
		first, last, _ := strings.Cut(ports, ":")
		low, _ := strconv.Atoi(first)
		high, _ := strconv.Atoi(cmp.Or(last, first))
		return ports == "ssh" || low <= 22 && 22 <= high
	})
}

// checkFirewallNames matters most for groups: Proxmox takes a rule for one that does not exist, and ignores it.
func (f *Findings) checkFirewallNames(ctx context.Context, h *Host, wall *model.Firewall) error {
	for _, group := range wall.Groups {
		known, err := h.groups.get(ctx, h.source.SecurityGroups)
		if err != nil {
			return err
		}
		if !slices.Contains(known, group) {
			f.problem("firewall.groups: %s has no security group %q%s", h.Name, group, textutil.DidYouMean(group, known))
		}
	}
	for i, r := range wall.Rules {
		macro := r.Service.Macro
		if macro == "" {
			continue
		}
		known, err := h.macros.get(ctx, h.source.FirewallMacros)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, macro) }) {
			f.problem("firewall.rules[%d]: %q is no protocol, and no macro of %s%s",
				i, macro, h.Name, textutil.DidYouMean(macro, known))
		}
	}
	return nil
}
