package inventory

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// OwnTasks lists the running tasks of our user and its tokens on a node. A failed read gives none, since a run
// also looks for a duplicate of each VM that it makes.
func OwnTasks(ctx context.Context, client *proxmox.Client, node string) []proxmox.Task {
	tasks, _ := client.Tasks(ctx, node, proxmox.TaskFilter{Active: true})
	user, _, _ := strings.Cut(client.Caller(), "!")
	return sliceutil.Filter(tasks, func(task proxmox.Task) bool {
		return task.User == user || strings.HasPrefix(task.User, user+"!")
	})
}

// CreatesVM reports whether a task makes a new VM.
func CreatesVM(task proxmox.Task) bool { return task.Type == "qmcreate" || task.Type == "qmclone" }

// changingTasks are the types of task that change a VM that exists.
var changingTasks = []string{
	"qmconfig", "resize", "qmstart", "qmstop", "qmshutdown", "qmreboot", "qmdestroy", "qmtemplate", "qmigrate",
}

// TaskWait says which running tasks could change a caller's result.
type TaskWait struct {
	Guests func(*Guest) bool // picks the VMs whose tasks matter
	NewVMs bool              // tasks that make a VM or store an upload matter too
	Notify func(string)      // is told what is being waited for, from any goroutine; may be nil
}

func (w TaskWait) tasksOn(h *Host) []proxmox.Task {
	watched := map[string]bool{}
	for _, g := range sliceutil.Filter(h.Guests, w.Guests) {
		watched[strconv.Itoa(g.VMID)] = true
	}
	var tasks []proxmox.Task
	for _, n := range h.Nodes {
		for _, task := range n.Tasks {
			forNewVM := CreatesVM(task) || task.Type == "imgcopy"
			if w.NewVMs && forNewVM || watched[task.ID] && slices.Contains(changingTasks, task.Type) {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks
}

// AwaitTasks waits, once, for the running tasks that matter, and reads their hosts again. In the snapshot that it
// returns, nodes list only the tasks that did not end in time.
func (r *Reader) AwaitTasks(ctx context.Context, s *Snapshot, query Query, wait TaskWait) *Snapshot {
	return s.WithHosts(parallel.Map(s.Hosts, func(h *Host) *Host {
		tasks := wait.tasksOn(h)
		if h.Err != nil || len(tasks) == 0 {
			return h.withTasks(nil)
		}
		if wait.Notify != nil {
			names := sliceutil.Map(tasks, func(task proxmox.Task) string { return strings.TrimSpace(task.Type + " " + task.ID) })
			wait.Notify(fmt.Sprintf("%s: waiting for running tasks: %s", h.Name, textutil.List(names)))
		}
		scan := r.newScan(h.Name)
		limited, cancel := context.WithTimeout(ctx, r.TaskTimeout)
		defer cancel()
		parallel.Each(tasks, func(task proxmox.Task) {
			_, _ = scan.client.Follow(limited, task.UPID, nil) // what the task did is read next
		})
		if limited.Err() == nil {
			tasks = nil
		}
		scan.host.Cluster, scan.host.Needed = h.Cluster, h.Needed
		scan.host.Err = scan.readAll(ctx, query)
		return scan.host.withTasks(tasks)
	}))
}

// withTasks returns a copy of the host whose nodes list only those of the given tasks that they listed before.
func (h *Host) withTasks(tasks []proxmox.Task) *Host {
	copied := *h
	copied.Nodes = sliceutil.Map(h.Nodes, func(n *Node) *Node {
		kept := sliceutil.Filter(n.Tasks, func(task proxmox.Task) bool {
			return slices.ContainsFunc(tasks, func(other proxmox.Task) bool { return other.UPID == task.UPID })
		})
		return &Node{Node: n.Node, Err: n.Err, Tasks: kept}
	})
	return &copied
}
