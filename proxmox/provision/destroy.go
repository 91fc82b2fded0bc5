package provision

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/proxmox"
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
	templatesLast(plan.Items, 0)
	if len(selection.Names) == 0 {
		plan.Items = append(plan.Items, unseenItems(found.survey)...)
		plan.sweeps = found.sweeps(ctx, selection.Fleet, plan.Acts())
	}
	return plan, ctx.Err()
}

// templatesLast orders the removals from the first on: a template cannot go before its linked clones.
func templatesLast(items []Item, first int) {
	for i := first; i < len(items); i++ {
		if item := &items[i]; item.Template && item.Acts() {
			for other := first; other < len(items); other++ {
				if candidate := &items[other]; !candidate.Template && candidate.site == item.site && candidate.Acts() {
					item.after = append(item.after, other)
				}
			}
		}
	}
}

// unseenItems are the VMs that may belong to any fleet, since they cannot be read.
func unseenItems(v *survey) []Item {
	return collect(distinct(only(v.guests(), func(g *guest) bool { return g.err != nil && g.tagged() })), destroyItem)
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
				if err := j.removeStrays(ctx, g.site, vmSeedPrefix(g.mark.Fleet, g.mark.Name), g.Node); err != nil {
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

// volumeOwner matches the VMID in a volume's folder or name. Proxmox frees only a VM's own volumes.
var volumeOwner = regexp.MustCompile(`[:/](?:(\d+)/|(?:vm|base)-(\d+)-)[^/]*$`)

func (g *guest) owns(volume string) bool {
	match := volumeOwner.FindStringSubmatch(volume)
	return match != nil && match[1]+match[2] == strconv.Itoa(g.VMID)
}

// losses lists what deleting the VM deletes.
func losses(g *guest) []string {
	var lost []string
	for _, drive := range g.disks() {
		if g.owns(drive.Volume) {
			lost = append(lost, fmt.Sprintf("%s %s (%s)", drive.Slot, drive.Size.Rounded(), drive.Volume))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(g.config)) {
		if volume, _, _ := strings.Cut(g.config[key], ","); (strings.HasPrefix(key, "unused") || key == "tpmstate0") && g.owns(volume) {
			lost = append(lost, fmt.Sprintf("%s (%s)", key, volume))
		}
	}
	if g.config["parent"] != "" {
		lost = append(lost, "its snapshots")
	}
	if g.mark.Destroy.Unreferenced {
		lost = append(lost, fmt.Sprintf("every other volume of VMID %d, on any storage", g.VMID))
	}
	return collect(lost, textutil.Printable)
}

func cannotDestroy(g *guest) string {
	switch {
	case g.facts.Protected:
		return "it is protected; apply protection = false first, or clear it in Proxmox"
	case g.Lock != "" && g.Lock != "suspended":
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
		if now := s.fresh(ctx, g.Ref); now.err == nil { // the id may have a new holder already
			return now.underConstruction() || now.mark != nil && now.mark.Instance != g.mark.Instance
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
