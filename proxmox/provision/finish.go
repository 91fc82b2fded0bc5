package provision

import (
	"cmp"
	"context"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
)

// newborn is a VM of ours that exists but is not finished, whether this run made it or an earlier one.
type newborn struct {
	supplies
	site      *site
	vm        *model.VM
	instance  string
	homes     []*site // the hosts that its spec allows
	grow      []growth
	converted bool         // to a template, by an earlier run
	seed      *storedFile  // uploaded, and not yet removed
	yields    func() error // waits for the look for a twin; nil for a VM from an earlier run
}

// finish takes the VM to its first boot, and then marks it as done. Every step can be repeated.
func (n *newborn) finish(ctx context.Context, j *job) error {
	cleared := n.clearSeeds(ctx, j)
	err := n.boot(ctx, j)
	if err := cmp.Or(err, cleared()); err != nil {
		return err
	}
	j.leave()
	// What must follow the first boot keeps the VM unfinished, so that a killed run's successor does it.
	if n.vm.Started && (j.item.awaited || n.vm.Agent.WaitForCloudInit || n.vm.RebootAfterCreate || len(n.vm.Playbooks) > 0) {
		if err := n.followUp(ctx, j); err != nil {
			return err
		}
		return n.seal(ctx, j)
	}
	if err := n.seal(ctx, j); err != nil {
		return err
	}
	return j.awaitGuest(n.site, n.vm, false)
}

func (n *newborn) boot(ctx context.Context, j *job) error {
	if err := j.resize(ctx, n.site, n.grow); err != nil {
		return err
	}
	if n.yields != nil {
		if err := n.yields(); err != nil {
			return err
		}
	}
	switch {
	case n.vm.Template && !n.converted:
		j.begin(StepTemplate, "")
		return j.makeTemplate(ctx, n.site, j.ref())
	case n.vm.Started && !j.outcome.Running():
		return j.power(ctx, n.site, Start, n.vm.Timeouts.Start)
	default:
		return nil
	}
}

func (n *newborn) followUp(ctx context.Context, j *job) error {
	if err := j.awaitGuest(n.site, n.vm, true); err != nil {
		return err
	}
	if err := j.run.admitting.Err(); err != nil {
		return err
	}
	if n.vm.RebootAfterCreate {
		if err := j.power(ctx, n.site, Reboot, n.vm.Timeouts.Reboot); err != nil {
			return err
		}
	}
	if len(n.vm.Playbooks) == 0 {
		return nil
	}
	if j.run.options.Playbooks == nil {
		j.warn("its playbooks were not run: a simulated guest has no SSH")
		return nil
	}
	j.begin(StepPlaybooks, "waiting for SSH")
	limited, cancel := context.WithTimeout(j.run.admitting, cmp.Or(n.vm.Agent.Timeout, defaultGuestWait))
	defer cancel()
	vm, err := j.run.engine.AwaitSSH(limited, j.outcome.VM)
	if err != nil {
		return cmp.Or(j.run.admitting.Err(), err)
	}
	j.outcome.VM = vm
	j.begin(StepPlaybooks, "")
	return j.run.options.Playbooks(ctx, vm, n.vm.Playbooks, j.log)
}

func (n *newborn) tag(ctx context.Context, j *job) error {
	return j.setConfig(ctx, n.site, j.ref(), proxmox.Params{"tags": tagsParameter(n.vm.Tags)})
}

// seal marks the VM as done. Protection comes last, since it would block our own cleaning up.
func (n *newborn) seal(ctx context.Context, j *job) error {
	err := j.write(ctx, write{site: n.site, ref: j.ref(), send: func(ctx context.Context) (proxmox.UPID, error) {
		g, err := n.site.reread(ctx, j.ref(), n.instance)
		if err != nil || g.mark.Done {
			return "", err
		}
		g.mark.Done = true
		params := markParameters(g, g.mark, g.text)
		if n.vm.Protection {
			params["protection"] = "1"
		}
		return "", n.site.client.SetConfig(ctx, g.Ref, params)
	}})
	j.outcome.Unfinished = err != nil
	return err
}

// markParameters write a marker, unless the config has changed since it was read.
func markParameters(g *guest, mark *marker.Marker, text string) proxmox.Params {
	return proxmox.Params{"description": mark.Describe(text), "digest": g.config["digest"]}
}

func (j *job) setConfig(ctx context.Context, s *site, ref proxmox.Ref, params proxmox.Params) error {
	return j.write(ctx, write{site: s, ref: ref, send: func(ctx context.Context) (proxmox.UPID, error) {
		return "", s.client.SetConfig(ctx, ref, params)
	}})
}

// resize sends absolute sizes, which are safe to send twice.
func (j *job) resize(ctx context.Context, s *site, grow []growth) error {
	for _, disk := range grow {
		j.begin(StepResize, disk.slot+" to "+disk.size.String())
		err := j.write(ctx, write{
			site: s, ref: j.ref(),
			send: func(ctx context.Context) (proxmox.UPID, error) {
				return s.client.Resize(ctx, j.ref(), disk.slot, disk.size)
			},
			landed: func(ctx context.Context) bool { // the storage may have rounded it up
				drive, _ := s.fresh(ctx, j.ref()).drive(disk.slot)
				return drive.Size >= disk.size
			},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
