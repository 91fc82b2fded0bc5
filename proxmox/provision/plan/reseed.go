package plan

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// ReseedOp changes a guest's login or network, by giving the VM new first-boot data while it is off.
// A running VM is shut down for that, and started again.
type ReseedOp struct {
	VM ExpectedVM
	Resources

	Changed []string // the keys; the guest is told no other login
	// AddsKeys says that the spec's SSH keys join those that the guest has.
	AddsKeys bool
	Record   marker.Reseed

	SeedSlot  string           // empty in mode native
	SeedDrive string           // makes the new seed's disk
	Update    cloudinit.Update // for the seed
	Set       proxmox.Params   // in mode native: Proxmox's own fields, and those to delete

	Deletes []Loss   // earlier seeds
	Then    UpdateOp // the other changes, which are made while the VM is off; its Spec is complete

	Start       bool
	RebootGroup int // the VMs of one group reboot one at a time
}

// Losses are the seeds that the new one replaces, and those of the other changes.
func (op *ReseedOp) Losses() []Loss {
	return slices.Concat(op.Deletes, op.Attachments.Deletes, op.Then.Losses())
}

// getsAddresses reports whether the work tells a guest its addresses.
func (d *decision) getsAddresses() bool {
	op, reseeds := d.work.(*ReseedOp)
	return d.getsNewSystem() || d.lendsAddressOnly() || reseeds && slices.ContainsFunc(op.Changed, diff.IsNetworkKey)
}

// longestFirstBoot is how long a guest that nobody watched may still be in its first boot.
const longestFirstBoot = 10 * time.Minute

// canReseed reports whether the VM has first-boot data of the kind that the spec would give it.
func canReseed(spec *model.VM, g *inventory.Guest) bool {
	if spec.CloudInit.Mode == model.ModeNative {
		return g.Marker.Seed == "" && len(g.CloudInitSlots()) > 0
	}
	return g.Config[g.Marker.Seed] != "" && cloudinit.CanUpdate(spec)
}

// isSeedRolledBack reports whether the VM has an earlier seed again. A rollback does not touch the marker.
func isSeedRolledBack(g *inventory.Guest) bool {
	record := g.Marker.Reseed
	return !record.Unfinished && slices.Contains(record.OldSeeds, vmconfig.VolumeOf(g.Config[g.Marker.Seed]))
}

// rolledBackChanges lists the keys that a rollback may have set back, but for those in the lists of changes.
func rolledBackChanges(spec *model.VM, g *inventory.Guest, listed ...[]diff.Change) (changes []diff.Change) {
	for _, key := range g.Marker.Reseed.Ever {
		isListed := slices.ContainsFunc(slices.Concat(listed...), func(c diff.Change) bool { return c.Key == key })
		isMeant := spec.IsSameForEveryone(key) && (!spec.Partial || isGiven(spec, g, key))
		if isMeant && !isListed {
			change := diff.Change{Key: key, From: "as in a snapshot", To: "as written", Effect: model.NeedsReboot}
			changes = append(changes, change)
		}
	}
	return changes
}

// takeReseedChanges moves out of a diff the changes that new first-boot data would make, and returns them.
func (p *planner) takeReseedChanges(difference *diff.Diff, g *inventory.Guest) []diff.Change {
	spec, changes := difference.Spec, difference.Reseed
	if p.request.IsEdit() {
		given := func(key string) bool { return isGiven(spec, g, key) }
		changes = sliceutil.Filter(changes, func(c diff.Change) bool { return diff.IsNetworkKey(c.Key) && given(c.Key) })
		for _, change := range diff.GivenChanges(spec, g.Marker, given) {
			if change.Key == model.SSHKeysKey && p.addsKeys() {
				change = diff.KeysAdded(spec.CloudInit.SSHKeys)
			}
			isListed := func(other diff.Change) bool { return other.Key == change.Key }
			if !slices.ContainsFunc(slices.Concat(changes, difference.Rebuild), isListed) {
				changes = append(changes, change)
			}
		}
	}
	if isSeedRolledBack(g) {
		changes = append(changes, rolledBackChanges(spec, g, changes, difference.Rebuild)...)
	}
	switch {
	case !p.onlyCreates() && !g.Template && g.Marker.Done && canReseed(spec, g):
	case p.request.IsEdit():
		for _, change := range changes {
			change.Effect = model.NeedsRebuild
			difference.Rebuild = append(difference.Rebuild, change)
		}
		return nil
	case len(changes) > 0:
		difference.Notes = append(difference.Notes, "only a rebuild gives the guest its new "+diff.Labels(changes))
		return nil
	default:
		return nil
	}
	changesMAC := slices.ContainsFunc(difference.Rebuild, func(c diff.Change) bool {
		return strings.HasSuffix(c.Key, ".mac") && !c.Follows
	})
	var rest []diff.Change
	for _, change := range difference.Rebuild {
		if !changesMAC && (diff.IsReseeded(change.Key) || change.Follows && change.Key != "boot_order") {
			change.Effect = model.NeedsReboot
			changes = append(changes, change)
		} else {
			rest = append(rest, change)
		}
	}
	difference.Rebuild = rest
	return changes
}

// decideReseed follows decideUpdate. A running VM is rebooted only where that was asked for.
func (p *planner) decideReseed(d *decision, changes []diff.Change) {
	g, item := d.existing, &d.item
	earlier := g.Marker.Reseed
	if len(changes) == 0 && !earlier.Unfinished || item.Skipped != "" {
		return
	}
	if item.Action == Keep {
		item.Action = Update
	}
	mayReboot := d.spec.RebootAfterUpdate || p.request.Reboot || p.request.IsEdit() || earlier.Unfinished
	stops := d.spec.Written("started") && !d.spec.Started
	switch {
	case g.Running() && !mayReboot && !stops:
		if !item.Waits() {
			item.WaitsFor = Reboot
			item.Reason = "its " + diff.Labels(changes) + " can change only with a reboot"
			item.Advice = "add --reboot, or write reboot_after_update = true"
		}
		return
	case g.Running() && g.VM().BootPending && g.Uptime < longestFirstBoot && !earlier.Unfinished:
		d.skip("its first boot may still be under way; `pvefleet wait " + g.Name + "` follows it to its end")
		return
	}
	op := &ReseedOp{VM: Expect(g), RebootGroup: p.rebootGroup(d)}
	for _, change := range changes {
		if diff.IsReseeded(change.Key) {
			op.Changed = sliceutil.AppendUnique(op.Changed, change.Key)
		}
	}
	op.AddsKeys = p.addsKeys()
	if !slices.Contains(op.Changed, model.SSHKeysKey) { // an addition that is taken up again must not become a replacement
		op.AddsKeys = hasPendingKeys(g) && earlier.AddedKeys != ""
	}
	if earlier.Unfinished || !g.Running() { // a running guest has booted from the seed that it has
		op.Changed = sliceutil.AppendUnique(op.Changed, earlier.Changed...)
	}
	if earlier.Unfinished && !item.Waits() {
		item.Reason = "the change of its " + textutil.List(earlier.Changed) + " was not finished, and will be"
	}
	if update, updates := d.work.(*UpdateOp); updates { // its changes follow the new first-boot data
		outdated := rebootNotes(update.Diff, g, update.MayReboot)
		item.Notes = slices.DeleteFunc(item.Notes, func(note string) bool { return slices.Contains(outdated, note) })
	}
	diff.InheritNetwork(d.spec, g)
	d.work = op
}

// completeReseed fills in what the host decides, and checks the work.
func (p *planner) completeReseed(ctx context.Context, t target, d *decision, op *ReseedOp) {
	g := d.existing
	f := p.newFiller(t, d.spec)
	if f.spec.HasSeed() && slices.ContainsFunc(op.Changed, diff.IsNetworkKey) {
		f.fillDNS(ctx)
	}
	diff.InheritDNS(f.spec, g.Marker)
	op.Record = reseedRecord(f.spec, g, op.Changed)

	t.planKeys(f.spec, g, op)
	p.checkGateway(t, f.spec, g, op)

	mark := diff.Reseeded(f.spec, g.Marker, op.Record)
	config := maps.Clone(g.Config)
	config["description"] = mark.Describe(g.Description)
	reseeded := g.WithRecord(t.NewRecord(g.VMID, config, g.Current))
	reseeded.Status = "stopped"
	op.Then = UpdateOp{VM: Expect(reseeded), Diff: diff.Diff{Spec: f.spec}}
	difference, err := diff.Compare(f.spec, reseeded)
	if t.fail(err) {
		return
	}
	op.Then.Diff, op.Then.Resources = p.completeChange(ctx, t, reseeded, difference, false)
	d.spec = op.Then.Diff.Spec
	op.Start = d.spec.Started && (op.Record.WasRunning || op.Then.Diff.Power == diff.PowerOn)

	c := checker{t, d.spec, g.VMID}
	if d.spec.HasSeed() {
		op.ImportStorage = f.findImportStorage(ctx)
		t.planNewSeed(ctx, d.spec, g, op)
	} else {
		c.planNativeFields(g, op)
	}
	if p.request.IsEdit() {
		t.checkSeedIsWhole(d.spec, g, op)
	}
	if g.Running() {
		t.note("it is shut down and started again; its power is cut if the shutdown takes more than %s",
			units.FormatDuration(ShutdownTimeout(d.spec)))
		c.requireOnVM("VM.PowerMgmt", "the reboot")
	} else if !op.Start {
		t.note("the guest takes this at its next start")
	}
	c.requireAll(vmconfig.NeedsToChange(mergeParams(op.Set, op.seedParams()), g.Config))
	c.checkUpdate(ctx, reseeded, &op.Then)
	c.planDiskDeletions(ctx, reseeded, &op.Then, &d.item)
	mark.Reseed = op.Record
	c.checkDescriptionFits(mark.Describe(op.Then.Diff.Description), markerGrowth)
}

// checkGateway is for a guest that leaves DHCP, and with it the default route that DHCP gave it.
func (p *planner) checkGateway(t target, spec *model.VM, g *inventory.Guest, op *ReseedOp) {
	const key = "network.gateway4"
	leavesDHCP := slices.Contains(op.Changed, "network.ipv4") && spec.Network.IPv4.Mode == model.AddressStatic &&
		diff.CurrentNetwork(g, 0, "network")["ipv4"] == string(model.AddressDHCP)
	hasRoute := false
	for _, nic := range spec.NICs() {
		hasRoute = hasRoute || nic.Gateway4.IsValid() || nic.IPv4.Mode == model.AddressDHCP
	}
	switch {
	case !leavesDHCP || hasRoute:
	case p.request.IsEdit() && !isGiven(spec, g, key):
		t.problem("without DHCP it would have no gateway; set %[1]s too, or pass %[1]s= if it needs none", key)
	default:
		t.note("without DHCP it has no gateway, so it reaches only its own subnet")
	}
}

func (op *ReseedOp) seedParams() proxmox.Params {
	if op.SeedSlot == "" {
		return nil
	}
	return proxmox.Params{op.SeedSlot: op.SeedDrive}
}

// reseedRecord is what the marker says from before the first change, so that any later run can finish the work.
func reseedRecord(spec *model.VM, g *inventory.Guest, changed []string) marker.Reseed {
	earlier := g.Marker.Reseed
	record := marker.Reseed{
		Instance: earlier.Instance, Changed: changed, Unfinished: true,
		Ever:       sliceutil.AppendUnique(slices.Clone(earlier.Ever), changed...),
		WasRunning: g.Running() || earlier.Unfinished && earlier.WasRunning,
	}
	if isSeedRolledBack(g) { // the guest has gone back to an earlier instance too
		changed = record.Ever
	}
	if slices.ContainsFunc(changed, diff.IsNetworkKey) || !spec.HasSeed() {
		record.Instance = g.Marker.Instance + "-" + marker.RandomText(6)
	}
	if spec.HasSeed() {
		seeds := append(slices.Clone(earlier.OldSeeds), vmconfig.VolumeOf(g.Config[g.Marker.Seed]))
		record.OldSeeds = sliceutil.Filter(lossesOf(g, seeds).names(), func(volume string) bool {
			_, unused := UnusedEntryOf(g, volume)
			return unused || volume == seeds[len(seeds)-1]
		})
	}
	return record
}

func (t target) planNewSeed(ctx context.Context, spec *model.VM, g *inventory.Guest, op *ReseedOp) {
	old, _ := g.Drive(g.Marker.Seed)
	spec.CloudInit.Slot, spec.CloudInit.Storage, spec.CloudInit.Format = old.Slot, old.Storage, old.Format
	op.SeedSlot, op.SeedDrive = g.Marker.Seed, vmconfig.SeedDrive(spec, "")
	op.Update = cloudinit.Update{
		Revision: marker.RandomText(10), InstanceID: op.Record.Instance, HasBooted: hasBooted(g),
		Network:  slices.ContainsFunc(op.Changed, diff.IsNetworkKey),
		Keys:     slices.Contains(op.Changed, model.SSHKeysKey),
		AddsKeys: op.AddsKeys,
		Password: slices.Contains(op.Changed, model.PasswordKey),
	}
	deletes, why, err := t.deletable(ctx, g, lossesOf(g, op.Record.OldSeeds))
	t.readFailed("the snapshots", err)
	op.Deletes = deletes
	if why != "" {
		t.note("its old seed stays as an unused disk, since %s", why)
	}
	switch {
	case !op.ReplacesKeys():
	case g.Marker.IsFormat1():
		t.note("the SSH keys that it was made with stay valid, since the guest has no list of them")
	default:
		t.note("any other SSH key that pvefleet gave it stops working; `pvefleet set %s --add-key FILE` keeps them", g.Name)
	}
	if op.Update.Network {
		t.note("cloud-init writes its network settings anew, over any changes that were made to them in the guest")
	}
}

func hasBooted(g *inventory.Guest) bool {
	boot := g.VM().Boot
	return g.Running() || g.Marker.Reseed.WasRunning || boot == inventory.BootReady || boot == inventory.BootFailed
}

// planNativeFields sets those of Proxmox's cloud-init fields that the changed keys decide.
func (c checker) planNativeFields(g *inventory.Guest, op *ReseedOp) {
	fields, err := vmconfig.FirstBoot(c.spec)
	c.fail(err)
	networkChanges := slices.ContainsFunc(op.Changed, diff.IsNetworkKey)
	isChanged := func(name string) bool {
		key, _ := vmconfig.FirstBootKey(name)
		return slices.Contains(op.Changed, key) || networkChanges && strings.HasPrefix(name, "ipconfig")
	}
	op.Set = proxmox.Params{}
	for name, value := range fields {
		if isChanged(name) {
			op.Set[name] = value
		}
	}
	unset := sliceutil.Filter(slices.Sorted(maps.Keys(g.Config)), func(name string) bool {
		return fields[name] == "" && isChanged(name) && !strings.HasPrefix(name, "ipconfig")
	})
	if len(unset) > 0 {
		op.Set["delete"] = strings.Join(unset, ",")
	}
	if slices.Contains(op.Changed, model.PasswordKey) {
		c.checkPasswordOnUpdate()
	}
	c.note("in mode native, cloud-init then repeats its first boot: it makes new SSH host keys, upgrades packages " +
		"where that is on, and runs the commands of any cicustom again; it removes no SSH key")
}

// everyBootKeys are those that a guest reads from its seed at every boot, and not only at the first.
var everyBootKeys = []string{
	"hostname", "cloud_init.dns_domain", "cloud_init.extra", "cloud_init.user_data", "cloud_init.vendor_data",
	"cloud_init.meta_data", "cloud_init.network_data",
}

// checkSeedIsWhole refuses a seed, made without the VM's file, that would lack something which the guest still needs.
func (t target) checkSeedIsWhole(spec *model.VM, g *inventory.Guest, op *ReseedOp) {
	if !spec.HasSeed() {
		return
	}
	given := func(key string) bool { return isGiven(spec, g, key) }
	lost := sliceutil.Filter(diff.LostInputs(spec, g.Marker, given), func(key string) bool {
		if strings.Contains(key, ".gateway") && given(strings.Replace(key, ".gateway", ".ipv", 1)) {
			return false // it has gone with the static address
		}
		isNetwork := diff.IsNetworkKey(key) || key == "cloud_init.profile"
		return !op.Update.HasBooted || slices.Contains(everyBootKeys, key) || op.Update.Network && isNetwork
	})
	for _, key := range op.Changed {
		if !diff.IsNetworkKey(key) && !given(key) {
			lost = sliceutil.AppendUnique(lost, key) // of an earlier change, which the guest has not booted with yet
		}
	}
	if len(lost) > 0 {
		t.problem("its seed has %s, which cannot be read back from the VM; give each again as KEY=VALUE, "+
			"or make the change in its fleet file", textutil.List(lost))
	}
}
