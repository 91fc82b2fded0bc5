package inventory

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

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
	Created     time.Time // zero if its config does not say
	Tasks       []proxmox.Task
	History     []proxmox.Sample
	Snapshots   []proxmox.Snapshot
	Attachments Attachments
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
		return Details{}, goneOr(ctx, client, vm, read.Err)
	}
	status.Ref, status.Pool = ref, vm.Pool
	g := scan.host.NewGuest(status).WithRecord(read.Record)
	details.VM = r.AskAgents(ctx, []VM{g.VM()})[0]
	details.Description = strings.Join(sliceutil.Map(strings.Split(g.Description, "\n"), textutil.Printable), "\n")
	details.Attachments = readAttachments(ctx, client, g)
	details.Config = printableConfig(g.Config)
	details.Created = creationTime(g.Config)
	details.Tasks = ownTasks(details.Tasks, details.Created)
	return details, nil
}

// Guest reads a VM's config as it is now.
func (r *Reader) Guest(ctx context.Context, vm VM) (*Guest, error) {
	if err := r.CheckHosts(vm.Host); err != nil {
		return nil, err
	}
	scan := r.newScan(vm.Host)
	g := readConfig(ctx, scan.client, scan.host, scan.host.NewGuest(proxmox.Guest{Ref: vm.Ref(), Pool: vm.Pool}))
	return g, goneOr(ctx, scan.client, vm, g.Err)
}

// TaskLog reads the log of one of a host's tasks.
func (r *Reader) TaskLog(ctx context.Context, host string, task proxmox.Task) ([]string, error) {
	if err := r.CheckHosts(host); err != nil {
		return nil, err
	}
	return r.clients[host].TaskLog(ctx, task.UPID)
}

// ErrGone says that a VM has been destroyed.
var ErrGone = errors.New("the VM no longer exists")

// goneOr tells a VM that is gone from one that has only left its node.
func goneOr(ctx context.Context, source Source, vm VM, err error) error {
	if proxmox.Is(err, proxmox.Missing) && IsGone(ctx, source, vm.VMID) {
		return ErrGone
	}
	return err
}

func creationTime(config proxmox.Config) time.Time {
	seconds, err := strconv.ParseInt(proxmox.ParseProperties(config["meta"], "").Get("ctime"), 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// ownTasks leaves out the tasks of earlier VMs that had the same id. The tasks are newest first.
func ownTasks(tasks []proxmox.Task, created time.Time) []proxmox.Task {
	earlier := slices.IndexFunc(tasks, func(task proxmox.Task) bool {
		endedBefore := !task.End.IsZero() && task.End.Before(created)
		return endedBefore || task.Type == "qmdestroy" && task.Succeeded()
	})
	if earlier < 0 {
		return tasks
	}
	return tasks[:earlier]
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

// CopyLayer returns a spec for another VM like the guest, as far as its config tells.
func (g *Guest) CopyLayer() model.Layer {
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
