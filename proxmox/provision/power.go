package provision

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox"
)

// taskMargin lets Proxmox's own time limit, with its better message, come before ours.
const taskMargin = 30 * time.Second

// power starts, shuts down, stops or reboots the job's VM.
func (j *job) power(ctx context.Context, s *site, action Action, timeout time.Duration) error {
	err := j.powerVM(ctx, s, j.ref(), action, timeout, func(ctx context.Context) (err error) {
		if action != Start { // which follows straight on a write that was checked
			_, err = s.reread(ctx, j.ref(), j.outcome.Instance)
		}
		return err
	})
	if err == nil {
		j.outcome.Status = statusAfter(action)
	}
	return err
}

func statusAfter(action Action) string {
	if action == Start || action == Reboot {
		return "running"
	}
	return "stopped"
}

// powerVM calls verify before each try.
func (j *job) powerVM(ctx context.Context, s *site, ref proxmox.Ref, action Action, timeout time.Duration, verify func(context.Context) error) error {
	j.begin(map[Action]Step{Start: StepStart, Reboot: StepReboot, Shutdown: StepStop, Stop: StepStop}[action], "")
	timeout = cmp.Or(timeout, defaultTimeout)
	params := proxmox.Params{"timeout": strconv.Itoa(max(int(timeout.Seconds()), 1))}
	if action == Stop {
		params["overrule-shutdown"] = "1"
	}
	arrived := func(ctx context.Context) bool {
		now, err := s.client.Status(ctx, ref)
		return err == nil && now.Status == statusAfter(action)
	}
	limit := timeout + min(timeout, taskMargin)
	var sent time.Time
	landed := arrived
	if action == Reboot {
		rebooted := s.rebootedSinceNow(ctx, ref)
		landed = func(ctx context.Context) bool { return rebooted(ctx, sent.Add(limit)) }
	}
	var upid proxmox.UPID
	err := j.write(ctx, write{
		site: s, ref: ref, timeout: limit, landed: landed,
		send: func(ctx context.Context) (_ proxmox.UPID, err error) {
			sent = time.Now()
			if err = verify(ctx); err == nil {
				upid, err = s.client.Power(ctx, ref, string(action), params)
			}
			if says(err, "overrule-shutdown") { // a VM under high availability does not take it
				delete(params, "overrule-shutdown")
				upid, err = s.client.Power(ctx, ref, string(action), params)
			}
			return upid, err
		},
	})
	if err == nil && (isHARequest(upid) || action == Reboot) { // a reboot's task ends before the start that it asks for
		return poll(ctx, timeout, arrived, "it is not "+statusAfter(action))
	}
	return err
}

// rebootedSinceNow goes by the VM's tasks, since its state is the same before and after.
// A reboot that still runs is waited for until the deadline.
func (s *site) rebootedSinceNow(ctx context.Context, ref proxmox.Ref) func(ctx context.Context, deadline time.Time) bool {
	latest := func(ctx context.Context) (proxmox.Task, error) {
		tasks, err := s.client.Tasks(ctx, ref.Node, proxmox.TaskFilter{VMID: ref.VMID, Limit: 20})
		task, _ := find(tasks, func(task proxmox.Task) bool { return task.Type == "qmreboot" })
		return task, err
	}
	before, unknown := latest(ctx)
	return func(ctx context.Context, deadline time.Time) bool {
		task, err := latest(ctx)
		if unknown != nil || err != nil || task.UPID == before.UPID {
			return false
		}
		if task.Status == "OK" {
			return true
		}
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		_, err = s.client.Follow(ctx, task.UPID, nil)
		return err == nil
	}
}

// isHARequest reports whether a task only asked the high-availability manager to do the work.
func isHARequest(upid proxmox.UPID) bool {
	return strings.Contains(string(upid), ":hastart:") || strings.Contains(string(upid), ":hastop:")
}

// poll asks, ever more slowly, until the answer is yes.
func poll(ctx context.Context, timeout time.Duration, done func(context.Context) bool, failure string) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pause := 200 * time.Millisecond; !done(limited); pause = min(pause*3/2, 3*time.Second) {
		if sleep(limited, pause) != nil {
			return cmp.Or(ctx.Err(), error(&proxmox.Error{Kind: proxmox.TaskTimeout, Message: failure + " after " + timeout.String()}))
		}
	}
	return nil
}
