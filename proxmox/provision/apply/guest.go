package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

func guestTimeout(spec *model.VM) time.Duration { return cmp.Or(spec.Agent.Timeout, 5*time.Minute) }

// awaitGuest waits for what the spec asks of a guest that has just started; with firstBoot, also for the end of
// cloud-init. Running out of time fails the item only where the spec asked for the wait.
func (j *job) awaitGuest(spec *model.VM, firstBoot bool) error {
	agent, nic := spec.Agent, spec.Network
	if !spec.Started || !agent.Enabled {
		return nil
	}
	ipv4, ipv6 := agent.WaitForIPv4, agent.WaitForIPv6
	asked := ipv4 || ipv6
	if _, known := j.outcome.Address(); !asked && !known && nic.Enabled && !j.run.options.NoWait {
		ipv4 = nic.IPv4.Mode == model.AddressDHCP
		ipv6 = !ipv4 && (nic.IPv6.Mode == model.AddressDHCP || nic.IPv6.Mode == model.AddressSLAAC)
	}
	if ipv4 || ipv6 {
		if err := j.awaitAddress(guestTimeout(spec), ipv4, ipv6); err != nil {
			return j.warnUnlessRequired(err, asked || agent.WaitForCloudInit, "running, address unknown")
		}
	}
	if !agent.WaitForCloudInit && !firstBoot {
		return nil
	}
	err := j.awaitFirstBoot(guestTimeout(spec))
	required := agent.WaitForCloudInit || proxmox.KindOf(err) == proxmox.TaskFailed
	return j.warnUnlessRequired(err, required, "started, but not known to be ready")
}

// warnUnlessRequired turns a wait that was skipped, or that nobody asked for, into a warning.
func (j *job) warnUnlessRequired(err error, required bool, state string) error {
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		j.warn("%s: the wait was skipped", state)
	case required:
		return fmt.Errorf("%s: %w", state, err)
	default:
		j.warn("%s: %v", state, err)
	}
	return nil
}

// pollAgent asks a guest agent, one call at a time on a node, until ask is done or asking is of no use.
func (j *job) pollAgent(timeout time.Duration, failure string, ask func(context.Context) (done bool, err error)) error {
	var refusal error
	err := poll(j.run.waiting, timeout, failure, func(ctx context.Context) (done bool) {
		err := j.limits().agent.Do(ctx, func() (err error) {
			done, err = ask(ctx)
			return err
		})
		if proxmox.KindOf(err) == proxmox.Forbidden || proxmox.Is(err, proxmox.AgentCallDisabled) {
			refusal = err
		}
		return done || refusal != nil
	})
	if late, timedOut := errors.AsType[*proxmox.Error](err); timedOut {
		late.Fix = "see its console in Proxmox; the VM stays as it is"
	}
	return cmp.Or(refusal, err)
}

func (j *job) awaitAddress(timeout time.Duration, ipv4, ipv6 bool) error {
	j.begin(StepAddress, upTo(timeout))
	return j.pollAgent(timeout, "its guest agent gave no address", func(ctx context.Context) (bool, error) {
		addresses, err := inventory.AgentAddresses(ctx, j.host.client, j.outcome.VM)
		j.outcome.AddAddresses(addresses)
		hasIPv4, hasIPv6 := slices.ContainsFunc(addresses, netip.Addr.Is4), slices.ContainsFunc(addresses, netip.Addr.Is6)
		return err == nil && (hasIPv4 || !ipv4) && (hasIPv6 || !ipv6), err
	})
}

// awaitFirstBoot reads the file that cloud-init writes last. Running a command is often forbidden.
func (j *job) awaitFirstBoot(timeout time.Duration) error {
	j.begin(StepFirstBoot, upTo(timeout))
	var result struct {
		V1 *struct{ Errors []string }
	}
	err := j.pollAgent(timeout, "cloud-init had not finished", func(ctx context.Context) (bool, error) {
		text, err := j.host.client.AgentReadFile(ctx, j.outcome.Ref(), "/run/cloud-init/result.json")
		return err == nil && json.Unmarshal([]byte(text), &result) == nil && result.V1 != nil, err
	})
	if err == nil && len(result.V1.Errors) > 0 {
		return &proxmox.Error{
			Kind:    proxmox.TaskFailed,
			Message: "cloud-init failed: " + textutil.List(result.V1.Errors),
			Fix:     "see /var/log/cloud-init-output.log in the guest; then make it anew, with --replace or destroy",
		}
	}
	j.outcome.Ready = err == nil
	return err
}

// awaitReturn holds the next reboot back until this guest is up again.
func (j *job) awaitReturn(spec *model.VM) error {
	timeout := guestTimeout(spec)
	j.begin(StepAddress, upTo(timeout))
	err := j.pollAgent(timeout, "its guest agent had not answered", func(ctx context.Context) (bool, error) {
		_, err := j.host.client.AgentInterfaces(ctx, j.outcome.Ref())
		return err == nil, err
	})
	return j.warnUnlessRequired(err, proxmox.KindOf(err) == proxmox.TaskTimeout, "rebooted, but not known to be back")
}

// upTo says how long a wait can last.
func upTo(timeout time.Duration) string {
	if timeout%time.Minute == 0 {
		return fmt.Sprintf("up to %d min", timeout/time.Minute)
	}
	return "up to " + timeout.String()
}
