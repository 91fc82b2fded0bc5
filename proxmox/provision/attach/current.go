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
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
)

// Current is what hangs on a VM now, in the terms of a spec.
type Current struct {
	Firewall  *model.Firewall // nil where it is off
	HA        *model.HA
	BackupJob string

	Inexpressible []string // names what the VM has and no key can say
	Forbidden     []Key    // the units that the login may not read

	guest  *inventory.Guest
	record marker.Attached

	onlyOurRules bool
}

// ReadCurrent reads every unit of a VM, whoever made it.
func ReadCurrent(ctx context.Context, h *Host, g *inventory.Guest) (*Current, error) {
	c := &Current{guest: g}
	return c, c.read(ctx, h)
}

func (c *Current) read(ctx context.Context, h *Host) error {
	if mark := c.guest.AnyMarker(); mark != nil {
		c.record = mark.Attached
	}
	readers := map[Key]func(context.Context, *Host) error{
		Firewall: c.readFirewall, HA: c.readHA, BackupJob: c.readBackupJobs,
	}
	for _, unit := range units {
		switch err := readers[unit.Key()](ctx, h); {
		case proxmox.KindOf(err) == proxmox.Forbidden:
			c.Forbidden = append(c.Forbidden, unit.Key())
		case err != nil:
			return err
		}
	}
	return nil
}

// ChangedKeys lists the keys that a plan would change to bring the VM to a spec.
func (c *Current) ChangedKeys(ctx context.Context, h *Host, spec *model.VM) (keys []string, err error) {
	vm := VM{Spec: spec, Guest: c.guest, Record: c.record}
	for _, unit := range UnitsOf(vm) {
		if slices.Contains(c.Forbidden, unit.Key()) {
			continue
		}
		difference, err := unit.Compare(ctx, h, vm)
		if err != nil {
			return nil, err
		}
		for _, change := range difference.Changes {
			keys = sliceutil.AppendUnique(keys, change.Key)
		}
	}
	return keys, nil
}

func (c *Current) leaveOut(name string) {
	c.Inexpressible = sliceutil.AppendUnique(c.Inexpressible, name)
}

func (c *Current) readFirewall(ctx context.Context, h *Host) error {
	options, err := h.source.FirewallOptions(ctx, c.guest.Ref)
	if err != nil {
		return err
	}
	rules, err := h.source.FirewallRules(ctx, c.guest.Ref)
	if err != nil {
		return err
	}
	if options["enable"] != "1" {
		if len(rules) > 0 {
			c.leaveOut("the rules of a firewall that is off")
		}
		return nil
	}
	c.Firewall = &model.Firewall{
		PolicyIn: strings.ToLower(options["policy_in"]), PolicyOut: strings.ToLower(options["policy_out"]),
	}
	if dhcp := options["dhcp"]; dhcp != "" {
		c.Firewall.DHCP = new(dhcp != "0")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		hasKey := slices.ContainsFunc(firewallSettings(nil), func(s setting) bool { return s.parameter == name })
		if !hasKey && name != "digest" {
			c.leaveOut("firewall option " + name)
		}
	}
	for _, r := range rules {
		if isOurs(r) || !c.onlyOurRules {
			c.addRule(r)
		}
	}
	return nil
}

func (c *Current) addRule(r rule) {
	wall := c.Firewall
	written := toSpec(r)
	switch {
	case isGroup(r) && r.Enabled && r.Interface == "" && len(wall.Rules) == 0: // a spec has its groups first
		wall.Groups = append(wall.Groups, r.Action)
	case !isGroup(r) && sameTraffic(fromSpec(written), r) && written.IsValid():
		wall.Rules = append(wall.Rules, written)
		for _, address := range []string{r.Source, r.Dest} {
			if strings.HasPrefix(strings.TrimPrefix(address, "+"), "guest/") {
				c.leaveOut("the addresses in " + address)
			}
		}
	default:
		c.leaveOut("firewall rule `" + r.String() + "`")
	}
}

// toSpec is the reverse of fromSpec. It drops what a spec has no place for.
func toSpec(r rule) model.FirewallRule {
	service := model.Service{Macro: r.Macro}
	if r.Macro == "" {
		service = model.Service{Protocol: r.Protocol, Ports: strings.ReplaceAll(r.DestPort, ":", "-")}
	}
	return model.FirewallRule{
		Direction: r.Type, Action: strings.ToLower(r.Action), Service: service,
		SourcePort: strings.ReplaceAll(r.SourcePort, ":", "-"), From: r.Source, To: r.Dest, Interface: r.Interface,
		Log: strings.TrimPrefix(r.Log, "nolog"), Enabled: r.Enabled,
		Comment: strings.TrimSpace(strings.TrimPrefix(r.Comment, ruleTag)),
	}
}

func (c *Current) readHA(ctx context.Context, h *Host) error {
	now := &haComparison{vm: VM{Guest: c.guest}, kind: h.HAPlacementKind()}
	if err := now.read(ctx, h, false); err != nil || now.entry.ID == "" {
		return err
	}
	if err := now.read(ctx, h, true); err != nil {
		return err
	}
	entry := now.entry
	c.HA = &model.HA{
		MaxRestart:  c.haCount("max_restart", entry.MaxRestart),
		MaxRelocate: c.haCount("max_relocate", entry.MaxRelocate),
		Apart:       strings.Contains(entry.Comment, apartPrefix),
	}
	if entry.State == "ignored" || entry.State == "disabled" { // the other states follow the key started
		c.HA.State = entry.State
	}
	for _, placement := range now.placements {
		switch {
		case now.kind == proxmox.HAGroups && placement.Name == entry.Group:
			// The key would move the VM out of any group but our own.
			c.addPlacement("HA group", placement, strings.HasPrefix(placement.Name, nodesPrefix))
		case slices.Contains(placement.Guests, now.id) && !strings.HasPrefix(placement.Name, apartPrefix):
			c.addPlacement("HA rule", placement, true)
		}
	}
	return nil
}

// haCount leaves out Proxmox's default, unless a spec has asked for it.
func (c *Current) haCount(parameter, text string) *int {
	count, err := strconv.Atoi(text)
	_, wasWritten := c.record.HASettings[parameter]
	if err != nil || count == 1 && !wasWritten {
		return nil
	}
	return &count
}

func (c *Current) addPlacement(kind string, p proxmox.HAPlacement, canBeKept bool) {
	if !canBeKept || len(p.Nodes) == 0 || !p.Strict || p.Disabled {
		c.leaveOut(kind + " " + p.Name)
		return
	}
	c.HA.Nodes = p.Nodes
	if p.HasPriorities {
		c.leaveOut("the priorities in " + kind + " " + p.Name)
	}
}

// readBackupJobs needs no key for a job that takes a whole pool, or all guests.
func (c *Current) readBackupJobs(ctx context.Context, h *Host) error {
	jobs, err := h.backupJobs.get(ctx, h.source.BackupJobs)
	if err != nil {
		return err
	}
	var ids []string
	for _, job := range jobs {
		if slices.Contains(job.VMIDs, c.guest.VMID) {
			ids = append(ids, job.ID)
		}
		if slices.Contains(job.Excluded, c.guest.VMID) {
			c.leaveOut("its exclusion from backup job " + job.ID)
		}
	}
	slices.Sort(ids)
	// A plan would take the VM out of a job that pvefleet put it in, so that job comes first.
	c.BackupJob, _ = sliceutil.Find(ids, func(id string) bool { return slices.Contains(c.record.BackupJobs, id) })
	for _, id := range ids {
		c.BackupJob = cmp.Or(c.BackupJob, id)
		if id != c.BackupJob {
			c.leaveOut("backup job " + id)
		}
	}
	return nil
}
