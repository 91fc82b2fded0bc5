package provision

import (
	"context"
	"maps"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
)

// update is the work on a VM that exists.
type update struct {
	supplies
	guest     *guest
	vm        *model.VM
	planned   delta
	finishing bool
	adopting  bool
}

// dresses reports whether the VM is a copy that has yet to get its own first-boot data.
func (u *update) dresses() bool {
	made := u.guest.mark
	return u.finishing && (made.Made == marker.Cloned || made.Made == marker.Linked) && !u.guest.running() && !u.guest.Template
}

func (u *update) apply(ctx context.Context, j *job) error {
	if u.adopting {
		return u.adopt(ctx, j)
	}
	g, s := u.guest, u.guest.site
	j.conceal(u.supplies)
	volumes := map[string]string{}
	for slot, source := range u.images {
		image, err := j.fetch(ctx, s, g.Node, source)
		if volumes[slot] = image.volume; err != nil {
			return err
		}
	}
	n := &newborn{site: s, vm: u.vm, instance: g.mark.Instance, homes: []*site{s}, supplies: u.supplies, converted: g.Template}
	defer n.dropSeed(j)
	if u.dresses() {
		if err := n.dress(ctx, j, volumes); err != nil {
			return err
		}
		return n.finish(ctx, j)
	}
	d, err := j.configure(ctx, s, ownCopy(u.vm), g, volumes, func(*guest, proxmox.Params) {})
	if err != nil {
		return err
	}
	if n.grow = d.grow; u.finishing {
		return n.finish(ctx, j)
	}
	waiting, err := j.growAttached(ctx, s, g.mark.Instance, d.grow)
	if err == nil {
		err = u.applyPower(ctx, j, d.power)
	}
	if err != nil {
		return err
	}
	waiting, err = j.growAttached(ctx, s, g.mark.Instance, waiting)
	for _, disk := range waiting {
		j.warn("%s grows to %s at the first apply after that reboot", disk.slot, disk.size)
	}
	return err
}

func (u *update) applyPower(ctx context.Context, j *job, power Action) error {
	g, s := u.guest, u.guest.site
	switch {
	case power == Start:
		return j.power(ctx, s, Start, u.vm.Timeouts.Start)
	case power == Shutdown:
		return j.power(ctx, s, Shutdown, u.vm.Timeouts.Shutdown)
	case g.running():
		return u.applyPending(ctx, j)
	default:
		return nil
	}
}

// configure writes what the VM lacks, together with its marker. The write names the config that it
// was worked out from; if that has changed, or the reply is lost, it is worked out again.
func (j *job) configure(ctx context.Context, s *site, vm *model.VM, known *guest, volumes map[string]string, amend func(*guest, proxmox.Params)) (d delta, err error) {
	j.begin(StepConfigure, "")
	ref := known.Ref
	err = j.write(ctx, write{site: s, ref: ref, timeout: vm.Timeouts.Create, send: func(ctx context.Context) (proxmox.UPID, error) {
		g, err := s.reread(ctx, ref, known.mark.Instance)
		if err != nil {
			return "", err
		}
		g.Status, g.Pool = known.Status, known.Pool
		if d, err = compare(vm, g); err != nil {
			return "", err
		}
		if len(d.remake) > 0 {
			return "", refusal("plan again", "it has changed since the plan, and %s cannot be had in place", d.remake[0].Key)
		}
		if d.pool != "" { // before the marker says so
			if err := s.client.MoveToPool(ctx, d.pool, ref.VMID); err != nil && !says(err, "already a pool member") {
				return "", err
			}
		}
		params := d.parameters(volumes)
		s.chooseTPMFormat(ctx, vm, params)
		amend(g, params)
		if len(params) == 0 && d.mark.Describe(d.text) == g.mark.Describe(g.text) {
			return "", nil
		}
		maps.Copy(params, markParameters(g, &d.mark, d.text))
		if makesVolumes(params, g) {
			return s.client.SetConfigTask(ctx, ref, params)
		}
		return "", s.client.SetConfig(ctx, ref, params)
	}})
	if says(err, "hotplug problem") { // the value is kept, for the next start
		j.warn("%v", err)
		err = nil
	}
	if err == nil && len(d.after) > 0 {
		err = j.setConfig(ctx, s, ref, d.after)
	}
	return d, err
}

// makesVolumes reports whether a config write may take longer than a call is given.
func makesVolumes(params proxmox.Params, g *guest) bool {
	for key := range params {
		if _, err := model.ParseSlot(key); g.config[key] == "" && (err == nil || key == "efidisk0" || key == "tpmstate0") {
			return true
		}
	}
	return false
}

// applyPending reboots where that is needed and allowed, for one VM of a spec at a time.
func (u *update) applyPending(ctx context.Context, j *job) error {
	s := u.guest.site
	pending, err := s.client.Pending(ctx, j.ref())
	switch {
	case err != nil && u.vm.RebootAfterUpdate:
		return err
	case len(pending) == 0:
		return nil
	case !u.vm.RebootAfterUpdate:
		j.warn("%s will take effect after: pvefleet reboot %s", few(pending), u.vm.Name)
		return nil
	}
	j.leave()
	j.begin(StepAfter, "to reboot")
	return j.run.turn(turn{purpose: "reboot", number: j.item.entry}).pass(j.run.admitting, func() error {
		if _, failed := j.run.failedReboots.Load(j.item.entry); failed {
			return refusal("run again once that is put right", "not rebooted, since another VM of its spec did not come back")
		}
		err := j.power(ctx, s, Reboot, u.vm.Timeouts.Reboot)
		if err == nil && u.guest.facts.Agent {
			err = j.awaitReturn(s, u.vm)
		}
		if err != nil {
			j.run.failedReboots.Store(j.item.entry, true)
		}
		return err
	})
}
