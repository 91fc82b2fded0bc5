package provision

import (
	"context"
	"net/url"
	"strings"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/marker"
	"pvefleet/proxmox/vmconfig"
)

// Details is all that is shown of one VM. Its text is safe to draw.
type Details struct {
	VM
	Description string
	Config      proxmox.Config
	Layer       model.Layer // a spec for another VM like it
	Tasks       []proxmox.Task
	History     []proxmox.Sample
	Snapshots   []proxmox.Snapshot
}

// Details reads a VM. Parts that the login may not see stay empty.
func (e *Engine) Details(ctx context.Context, vm VM) (Details, error) {
	if err := e.checkHosts([]string{vm.Host}); err != nil {
		return Details{}, err
	}
	s := e.newSite(vm.Host)
	var g *guest
	var details Details
	var status proxmox.Guest
	together(
		func() { g = s.fresh(ctx, vm.ref()) },
		func() { status, _ = s.client.Status(ctx, vm.ref()) },
		func() { details.Tasks, _ = s.client.Tasks(ctx, vm.Node, proxmox.TaskFilter{VMID: vm.VMID, Limit: 10}) },
		func() { details.History, _ = s.client.History(ctx, vm.ref()) },
		func() { details.Snapshots, _ = s.client.Snapshots(ctx, vm.ref()) },
	)
	if g.err != nil {
		return Details{}, g.err
	}
	status.Ref, status.Pool = vm.ref(), vm.Pool
	g.Guest = status
	g.learn(g.record)
	details.VM = e.AskAgents(ctx, []VM{g.view()})[0]
	details.Description = strings.Join(collect(strings.Split(g.text, "\n"), textutil.Printable), "\n")
	details.Config, details.Layer = shownConfig(g.config), layerLike(g)
	return details, nil
}

func shownConfig(config proxmox.Config) proxmox.Config {
	shown := proxmox.Config{}
	for key, value := range config {
		switch key {
		case "description", "digest":
			continue
		case "cipassword":
			value = "********"
		case "sshkeys":
			value, _ = url.PathUnescape(value)
		}
		shown[textutil.Printable(key)] = textutil.Printable(value)
	}
	return shown
}

func layerLike(g *guest) model.Layer {
	config := proxmox.Config{}
	for key, value := range g.config {
		if g.mark == nil || key != g.mark.Seed {
			config[key] = value
		}
	}
	layer := vmconfig.Layer(config)
	extras := map[string]string{
		"pool": g.Pool,
		"tags": strings.Join(only(g.Tags, func(tag string) bool { return tag != model.IndexTag }), "\n"),
	}
	if g.ours() && (g.mark.Made == marker.Imported || g.mark.Made == marker.Linked) {
		extras["image"], extras["cloud_init.user"] = g.mark.Source, g.mark.User
	}
	for key, text := range extras {
		if with, problems := layer.With(key, text, model.Position{File: g.Name}); len(problems) == 0 && text != "" {
			layer = with
		}
	}
	return layer
}
