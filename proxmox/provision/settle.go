package provision

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox"
)

// ownTasks lists our user's running tasks. A failed read gives none: the look for twins covers that.
func (s *site) ownTasks(ctx context.Context, n *node) []proxmox.Task {
	if n.Status == "offline" {
		return nil
	}
	tasks, _ := s.client.Tasks(ctx, n.Name, proxmox.TaskFilter{Active: true})
	user, _, _ := strings.Cut(s.client.Caller(), "!")
	return only(tasks, func(task proxmox.Task) bool { return task.User == user || strings.HasPrefix(task.User, user+"!") })
}

func makesVM(task proxmox.Task) bool { return task.Type == "qmcreate" || task.Type == "qmclone" }

var changingTasks = []string{"qmconfig", "resize", "qmstart", "qmstop", "qmshutdown", "qmreboot", "qmdestroy", "qmtemplate", "qmigrate"}

// settle waits, once, for running tasks that may change the answer, and reads those hosts again.
// If expectNew, a VM under construction or an upload may be one that matters.
func (v *survey) settle(ctx context.Context, matters func(*guest) bool, expectNew bool, notify func(string)) {
	each(v.readable(), func(s *site) {
		watched := map[string]bool{}
		for _, g := range only(s.guests, matters) {
			watched[strconv.Itoa(g.VMID)] = true
		}
		var tasks []proxmox.Task
		for _, n := range s.nodes {
			tasks = append(tasks, only(n.tasks, func(task proxmox.Task) bool {
				return expectNew && (makesVM(task) || task.Type == "imgcopy") || watched[task.ID] && slices.Contains(changingTasks, task.Type)
			})...)
			n.tasks = nil
		}
		if len(tasks) == 0 {
			return
		}
		if notify != nil {
			notify(fmt.Sprintf("%s: waiting for running tasks: %s", s.name(), few(collect(tasks, func(task proxmox.Task) string {
				return strings.TrimSpace(task.Type + " " + task.ID)
			}))))
		}
		waiting, cancel := context.WithTimeout(ctx, v.engine.patience.tasks)
		defer cancel()
		each(tasks, func(task proxmox.Task) { _, _ = s.client.Follow(waiting, task.UPID, nil) })
		s.err = s.read(ctx, v.wanted)
		for _, n := range s.nodes { // what began meanwhile is another run's, and the look for twins covers it
			n.tasks = only(n.tasks, func(task proxmox.Task) bool {
				return waiting.Err() != nil && slices.ContainsFunc(tasks, func(old proxmox.Task) bool { return old.UPID == task.UPID })
			})
		}
	})
}
