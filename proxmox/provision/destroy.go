package provision

import (
	"context"
	"fmt"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/vmconfig"
)

// PlanDestroy plans the removal of named VMs, or of a fleet. Only ours are ever removed.
func (e *Engine) PlanDestroy(ctx context.Context, selection Selection) (*Plan, error) {
	if len(selection.Names) == 0 && selection.Fleet == "" {
		return nil, UsageError("name the VMs to destroy, or a fleet")
	}
	selection.All = false
	found, err := e.choose(ctx, selection, true)
	if err != nil {
		return nil, err
	}
	plan := found.plan(selection.Fleet, destroyItem)
	for i := range plan.Items { // a template cannot go before its linked clones
		if item := &plan.Items[i]; item.Template && item.Acts() {
			for other, candidate := range plan.Items {
				if !candidate.Template && candidate.site == item.site && candidate.Acts() {
					item.after = append(item.after, other)
				}
			}
		}
	}
	if len(selection.Names) == 0 {
		plan.Items = append(plan.Items, unseenItems(found.survey)...)
		plan.sweeps = found.sweeps(ctx, selection.Fleet, plan.Acts())
	}
	return plan, ctx.Err()
}

// unseenItems are the VMs that may belong to any fleet, since they cannot be read.
func unseenItems(v *survey) []Item {
	return collect(distinct(only(v.guests(), func(g *guest) bool { return g.err != nil && g.tagged() })), destroyItem)
}

// sweeps plans to remove a fleet's stray seeds. Where there is no other work, it looks for some first.
func (v *survey) sweeps(ctx context.Context, fleet string, working bool) []sweep {
	sweeps := collect(v.readable(), func(s *site) sweep { return sweep{s, fleetSeedPrefix(fleet)} })
	if working {
		return sweeps
	}
	each(sweeps, func(s sweep) { _, _ = s.site.importFiles(ctx) })
	return only(sweeps, func(s sweep) bool {
		files, _ := s.site.importFiles(ctx)
		return len(s.site.strays(files, s.prefix)) > 0 && !s.site.client.Host().ReadOnly
	})
}

func destroyItem(g *guest) Item {
	item := Item{VM: g.view(), Action: Destroy, site: g.site}
	switch {
	case g.err != nil:
		item.Action, item.Reason = Unknown, fmt.Sprintf("%s cannot be read: %v", g, g.err)
	case !g.ours():
		item.Action, item.Reason = Conflict, fmt.Sprintf("%s is %s, and is left alone", g, g.owner())
	default:
		item.Loses, item.Skipped = losses(g), cannotDestroy(g)
		item.work = func(ctx context.Context, j *job) error {
			if !g.mark.Done { // its run was cut short, and may have left its seed
				if err := j.removeStrays(ctx, g.site, vmSeedPrefix(g.mark.Fleet, g.mark.Name), nil); err != nil {
					j.warn("its cloud-init upload may still be there: %v", err)
				}
			}
			err := j.destroy(ctx, g)
			if err == nil {
				j.outcome.Status, j.outcome.IPv4, j.outcome.IPv6 = "", nil, nil
			}
			return err
		}
	}
	return item
}

func losses(g *guest) []string {
	return collect(g.disks(), func(drive vmconfig.Drive) string {
		return model.Printable(fmt.Sprintf("%s %s (%s)", drive.Slot, drive.Size.Rounded(), drive.Volume))
	})
}

func cannotDestroy(g *guest) string {
	switch {
	case g.facts.Protected:
		return "it is protected; apply protection = false first, or clear it in Proxmox"
	case g.Lock != "":
		return fmt.Sprintf("it is locked (%s); wait for that to end, or on the node run: qm unlock %d", g.Lock, g.VMID)
	case g.running():
		return g.forbids("VM.Allocate", "VM.PowerMgmt")
	default:
		return g.forbids("VM.Allocate")
	}
}

// destroy stops and deletes a VM, reading its marker again before each call.
func (j *job) destroy(ctx context.Context, g *guest) error {
	s, options := g.site, g.mark.Destroy
	verify := func(ctx context.Context) error {
		now, err := s.reread(ctx, g.Ref, g.mark.Instance)
		if err == nil && now.facts.Protected {
			return refusal("clear its protection, if it is to go", "%s has been protected since the plan", g)
		}
		return err
	}
	gone := func(ctx context.Context) bool {
		now := &guest{Guest: proxmox.Guest{Ref: g.Ref}, site: s}
		if now.read(ctx); now.err == nil { // the id may have a new holder already
			return now.Lock == "create" || now.Lock == "clone" || now.mark != nil && now.mark.Instance != g.mark.Instance
		}
		return s.gone(ctx, g.VMID)
	}
	stop := func() error {
		action := Shutdown
		if options.Stop {
			action = Stop
		}
		return j.powerVM(ctx, s, g.Ref, action, time.Duration(options.Seconds)*time.Second, verify)
	}
	remove := func() error {
		j.begin(StepDestroy, "")
		return j.write(ctx, write{site: s, ref: g.Ref, landed: gone, send: func(ctx context.Context) (proxmox.UPID, error) {
			if err := verify(ctx); err != nil {
				return "", err
			}
			return s.client.Destroy(ctx, g.Ref, options.Purge, options.Unreferenced)
		}})
	}
	var err error
	if !g.running() {
		err = remove()
	}
	if g.running() || says(err, "is running") { // it may have been started since the plan
		if err = stop(); err == nil {
			err = remove()
		}
	}
	if err != nil && !gone(ctx) {
		return err
	}
	j.run.lookout(s).made(g.VMID, false)
	j.run.engine.watches[s.name()].touch(g.VMID)
	return nil
}
