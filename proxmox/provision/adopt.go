package provision

import (
	"context"
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
)

func (u *update) adopt(ctx context.Context, j *job) error {
	g, s := u.guest, u.guest.site
	mark := adoptedMarker(u.vm, g)
	j.begin(StepConfigure, "")
	params := markParameters(g, mark, g.text)
	params["tags"] = tagsParameter(g.facts.Tags)
	err := j.write(ctx, write{
		site: s, ref: g.Ref,
		send: func(ctx context.Context) (proxmox.UPID, error) {
			err := s.client.SetConfig(ctx, g.Ref, params)
			if isStale(err) {
				return "", refusal("adopt it again", "it has changed since the plan")
			}
			return "", err
		},
		landed: func(ctx context.Context) bool {
			now, err := s.reread(ctx, g.Ref, mark.Instance)
			return err == nil && now.mark.Fleet == mark.Fleet
		},
	})
	if err == nil {
		j.outcome.showMarker(mark)
	}
	return err
}

// adopt marks a VM as the fleet's and changes nothing else; the next apply brings it to the spec.
func (p *planner) adopt(c *vmCase, g *guest, census *census) model.Problems {
	item := &c.item
	item.VM, item.Action = g.view(), Conflict
	namesakes := distinct(only(census.named[c.wish.Name], func(other *guest) bool { return isAtHome(c.wish, other) }))
	switch {
	case len(namesakes) > 1:
		item.Reason = "more than one VM has this name; rename all but one of " + few(collect(namesakes, (*guest).String))
		return nil
	case g.Container || g.disowned == marker.ErrNewer: //nolint:errorlint // never wrapped
		item.Reason = fmt.Sprintf("%s cannot be adopted: it is %s", g, g.owner())
		return nil
	}
	vm, problems := c.wish.Resolve(model.Location{Host: g.site.name(), Node: g.Node})
	if len(problems) > 0 {
		return problems
	}
	c.vm, c.site = vm, g.site
	item.Action, item.Reason = Update, fmt.Sprintf("%s, %s, joins the fleet as it is", g, g.owner())
	item.Changes = []Change{{Key: "fleet", From: item.Fleet, To: p.fleet}}
	item.Fleet = p.fleet
	c.update = &update{guest: g, vm: vm, adopting: true}
	return nil
}

// adoptedMarker describes a VM as it is. One that was ours keeps what is known of its making.
func adoptedMarker(vm *model.VM, g *guest) *marker.Marker {
	if g.ours() {
		mark := *g.mark
		nameMarker(&mark, vm)
		return &mark
	}
	mark := &marker.Marker{
		VMID: g.VMID, Instance: newInstanceID(), Made: marker.Adopted, Done: true,
		Destroy: destroyOptions(vm), User: g.facts.User,
	}
	nameMarker(mark, vm)
	if vm.Written("cloud_init.user") {
		mark.User = vm.CloudInit.User
	}
	if len(g.facts.Addresses) == 0 { // set up by hand: only the spec can say
		mark.Addresses = staticAddresses(vm)
	}
	for _, drive := range g.disks() {
		disk := marker.Disk{Slot: drive.Slot.String(), Storage: drive.Storage}
		if drive.Slot == g.facts.Boot {
			mark.Disks = slices.Insert(mark.Disks, 0, disk)
		} else {
			mark.Disks = append(mark.Disks, disk)
		}
	}
	return mark
}
