package inventory

import (
	"context"
	"maps"
	"net/url"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/marker"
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
func (r *Reader) Details(ctx context.Context, vm VM) (Details, error) {
	if err := r.CheckHosts(vm.Host); err != nil {
		return Details{}, err
	}
	scan := r.newScan(vm.Host)
	client, ref := scan.client, vm.Ref()
	var details Details
	var read *Guest
	var status proxmox.Guest
	parallel.Do(
		func() { read = ReadGuest(ctx, client, scan.host, ref) },
		func() { status, _ = client.Status(ctx, ref) },
		func() { details.Tasks, _ = client.Tasks(ctx, vm.Node, proxmox.TaskFilter{VMID: vm.VMID, Limit: 10}) },
		func() { details.History, _ = client.History(ctx, ref) },
		func() { details.Snapshots, _ = client.Snapshots(ctx, ref) },
	)
	if read.Err != nil {
		return Details{}, read.Err
	}
	status.Ref, status.Pool = ref, vm.Pool
	g := scan.host.NewGuest(status).WithRecord(read.Record)
	details.VM = r.AskAgents(ctx, []VM{g.VM()})[0]
	details.Description = strings.Join(sliceutil.Map(strings.Split(g.Description, "\n"), textutil.Printable), "\n")
	details.Config = printableConfig(g.Config)
	details.Layer = layerFor(g)
	return details, nil
}

func printableConfig(config proxmox.Config) proxmox.Config {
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

// layerFor returns a spec for another VM like the guest.
func layerFor(g *Guest) model.Layer {
	config := maps.Clone(g.Config)
	if g.Marker != nil {
		delete(config, g.Marker.Seed)
	}
	layer := vmconfig.Layer(config)
	set := func(key, text string) {
		with, problems := layer.With(key, text, model.Position{File: g.Name})
		if text != "" && len(problems) == 0 {
			layer = with
		}
	}
	set("pool", g.Pool)
	set("tags", strings.Join(sliceutil.Filter(g.Tags, func(tag string) bool { return tag != model.IndexTag }), "\n"))
	if g.Ours() && (g.Marker.Made == marker.Imported || g.Marker.Made == marker.Linked) {
		set("image", g.Marker.Source)
		set("cloud_init.user", g.Marker.User)
	}
	return layer
}
