package apply

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/plan"
)

const (
	// manualPowerTimeout is how long a guest gets when the user asks for a power action by hand.
	manualPowerTimeout = 3 * time.Minute
	// taskMargin lets Proxmox's own time limit, with its better message, come before ours.
	taskMargin = 30 * time.Second
)

// power starts, shuts down, stops or reboots the job's VM, if that is still the expected one.
func (j *job) power(ctx context.Context, vm plan.ExpectedVM, action plan.Action, timeout time.Duration) error {
	verify := j.host.verifier(vm)
	return j.setPower(ctx, j.host, vm.Ref, action, timeout, verify)
}

// startAfterWrite starts a VM that the job has just made or configured, and so need not read again.
func (j *job) startAfterWrite(ctx context.Context, vm plan.ExpectedVM, timeout time.Duration) error {
	return j.setPower(ctx, j.host, vm.Ref, plan.Start, timeout, noCheck)
}

func noCheck(context.Context) error { return nil }

// stopForExchange shuts a VM down, and cuts its power if the guest does not follow in time.
func (j *job) stopForExchange(
	ctx context.Context, ref proxmox.Ref, timeout time.Duration, verify func(context.Context) error,
) error {
	if now, err := j.host.client.Status(ctx, ref); err == nil && now.Status == "stopped" {
		j.outcome.Status = now.Status
		return verify(ctx)
	}
	return j.changePower(ctx, j.host, ref, plan.Shutdown, timeout, verify, proxmox.Params{"forceStop": "1"})
}

var powerSteps = map[plan.Action]Step{
	plan.Start: StepStart, plan.Reboot: StepReboot, plan.Shutdown: StepStop, plan.Stop: StepStop,
}

// setPower calls verify before each try.
func (j *job) setPower(
	ctx context.Context, h *host, ref proxmox.Ref, action plan.Action, timeout time.Duration,
	verify func(context.Context) error,
) error {
	return j.changePower(ctx, h, ref, action, timeout, verify, proxmox.Params{})
}

func (j *job) changePower(
	ctx context.Context, h *host, ref proxmox.Ref, action plan.Action, timeout time.Duration,
	verify func(context.Context) error, params proxmox.Params,
) error {
	j.begin(powerSteps[action], "")
	if action == plan.Start {
		release, err := j.run.limitsOf(h, ref.Node).starts.Acquire(ctx)
		if err != nil {
			return err
		}
		defer release()
		// A slow start is waiting for something, such as a lock, and must not hold up others.
		defer time.AfterFunc(j.run.runner.Timeouts.SlowStart, release).Stop()
	}
	timeout = cmp.Or(timeout, defaultTimeout)
	params["timeout"] = strconv.Itoa(max(int(timeout.Seconds()), 1))
	if action == plan.Stop {
		params["overrule-shutdown"] = "1"
	}
	wanted := plan.StatusAfter(action)
	hasStatus := func(ctx context.Context) bool {
		now, err := h.statusAnywhere(ctx, ref)
		if err == nil && h == j.host && ref.VMID == j.outcome.VMID {
			j.outcome.Node = now.Node
		}
		return err == nil && now.Status == wanted
	}
	w := write{host: h, ref: ref, timeout: timeout + min(timeout, taskMargin), tookEffect: hasStatus}
	var upid proxmox.UPID
	var sent time.Time
	w.send = func(ctx context.Context) (_ proxmox.UPID, err error) {
		sent = time.Now()
		if err := verify(ctx); err != nil {
			return "", err
		}
		upid, err = h.client.Power(ctx, ref, string(action), params)
		if proxmox.Is(err, proxmox.NoOverrule) {
			delete(params, "overrule-shutdown")
			upid, err = h.client.Power(ctx, ref, string(action), params)
		}
		return upid, err
	}
	if action == plan.Reboot {
		rebooted := h.watchReboots(ctx, ref)
		w.tookEffect = func(ctx context.Context) bool { return rebooted(ctx, sent.Add(w.timeout)) }
	}
	err := j.write(ctx, w)
	// Under high availability the task only files a request, and a reboot's task ends before the start that follows.
	if err == nil && (upid.IsHARequest() || action == plan.Reboot) {
		err = poll(ctx, timeout, "it is not "+wanted, hasStatus)
	}
	if err == nil {
		j.outcome.Status = wanted
	}
	return err
}

// statusAnywhere reads a VM's status, also if high availability has moved it to another node.
func (h *host) statusAnywhere(ctx context.Context, ref proxmox.Ref) (proxmox.Guest, error) {
	now, err := h.client.Status(ctx, ref)
	if !proxmox.Is(err, proxmox.Missing) && proxmox.KindOf(err) != proxmox.NodeDown {
		return now, err
	}
	all, listErr := h.client.Resources(ctx)
	moved, found := sliceutil.Find(all.Guests, func(g proxmox.Guest) bool { return g.VMID == ref.VMID })
	if listErr != nil || !found || moved.Node == ref.Node {
		return now, err
	}
	return h.client.Status(ctx, moved.Ref)
}

// watchReboots returns a function that tells whether the VM has been rebooted since this call. It goes by the VM's
// tasks, since the state is the same before and after, and waits until the deadline for one that still runs.
func (h *host) watchReboots(ctx context.Context, ref proxmox.Ref) func(context.Context, time.Time) bool {
	latest := func(ctx context.Context) (proxmox.Task, error) {
		tasks, err := h.client.Tasks(ctx, ref.Node, proxmox.TaskFilter{VMID: ref.VMID, Limit: 20})
		task, _ := sliceutil.Find(tasks, func(task proxmox.Task) bool { return task.Type == "qmreboot" })
		return task, err
	}
	before, beforeErr := latest(ctx)
	return func(ctx context.Context, deadline time.Time) bool {
		task, err := latest(ctx)
		if beforeErr != nil || err != nil || task.UPID == before.UPID {
			return false
		}
		if task.Status == "OK" {
			return true
		}
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		_, err = h.client.Follow(ctx, task.UPID, nil)
		return err == nil
	}
}
