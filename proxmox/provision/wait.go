package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
)

const defaultGuestWait = 5 * time.Minute

// awaitGuest waits for what the spec asks of a guest that has just started; with ready, also for
// the end of its first boot. Running out of time fails the item only where the spec asked for the wait.
func (j *job) awaitGuest(s *site, vm *model.VM, ready bool) error {
	agent := vm.Agent
	if !vm.Started || !agent.Enabled {
		return nil
	}
	timeout := cmp.Or(agent.Timeout, defaultGuestWait)
	asked := agent.WaitForIPv4 || agent.WaitForIPv6
	_, known := j.outcome.Address()
	dynamic := vm.Network.Enabled && (vm.Network.IPv4.Mode == model.AddressDHCP || vm.Network.IPv6.Mode == model.AddressDHCP || vm.Network.IPv6.Mode == model.AddressSLAAC)
	if asked || dynamic && !known && !j.run.options.NoWait {
		ipv4 := agent.WaitForIPv4 || !asked && vm.Network.IPv4.Mode == model.AddressDHCP
		if err := j.awaitAddress(s, timeout, ipv4, agent.WaitForIPv6 || !ipv4); err != nil {
			return j.bear(err, asked || agent.WaitForCloudInit, "running, address unknown")
		}
	}
	if !agent.WaitForCloudInit && !ready {
		return nil
	}
	err := j.awaitFirstBoot(s, timeout)
	return j.bear(err, agent.WaitForCloudInit || proxmox.KindOf(err) == proxmox.TaskFailed, "started, but not known to be ready")
}

// bear turns a wait that was skipped, or that nobody asked for, into a warning.
func (j *job) bear(err error, asked bool, state string) error {
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled):
		j.warn("%s: the wait was skipped", state)
	case asked:
		return fmt.Errorf("%s: %w", state, err)
	default:
		j.warn("%s: %v", state, err)
	}
	return nil
}

// askAgent polls a guest agent, one call at a time on a node, until ask is content or it is no use.
func (j *job) askAgent(timeout time.Duration, failure string, ask func(context.Context) (bool, error)) error {
	var refused error
	err := poll(j.run.waiting, timeout, func(ctx context.Context) (done bool) {
		err := j.lane().agent.pass(ctx, func() (err error) { done, err = ask(ctx); return err })
		if proxmox.KindOf(err) == proxmox.Forbidden || says(err, "has been disabled") || says(err, "is not allowed") {
			refused = err
		}
		return done || refused != nil
	}, failure)
	var late *proxmox.Error
	if errors.As(err, &late) {
		late.Fix = "see its console in Proxmox; the VM stays as it is"
	}
	return cmp.Or(refused, err)
}

func (j *job) awaitAddress(s *site, timeout time.Duration, ipv4, ipv6 bool) error {
	j.begin(StepAddress, "up to "+brief(timeout))
	return j.askAgent(timeout, "its guest agent gave no address", func(ctx context.Context) (bool, error) {
		interfaces, err := s.client.AgentInterfaces(ctx, j.ref())
		var reported VM
		reported.addAddresses(guestAddresses(interfaces, j.outcome.MACs))
		j.outcome.addAddresses(append(reported.IPv4, reported.IPv6...))
		return err == nil && (!ipv4 || len(reported.IPv4) > 0) && (!ipv6 || len(reported.IPv6) > 0), err
	})
}

// awaitFirstBoot reads the file that cloud-init writes last. Running a command is often forbidden.
func (j *job) awaitFirstBoot(s *site, timeout time.Duration) error {
	j.begin(StepFirstBoot, "up to "+brief(timeout))
	var result struct {
		V1 *struct{ Errors []string }
	}
	err := j.askAgent(timeout, "cloud-init had not finished", func(ctx context.Context) (bool, error) {
		text, err := s.client.AgentReadFile(ctx, j.ref(), "/run/cloud-init/result.json")
		return err == nil && json.Unmarshal([]byte(text), &result) == nil && result.V1 != nil, err
	})
	if err == nil && len(result.V1.Errors) > 0 {
		return &proxmox.Error{
			Kind: proxmox.TaskFailed, Message: "cloud-init failed: " + few(result.V1.Errors),
			Fix: "see /var/log/cloud-init-output.log in the guest; then make it anew, with --replace or destroy",
		}
	}
	j.outcome.Ready = err == nil
	return err
}

// awaitReturn holds the next reboot back until this guest is up again.
func (j *job) awaitReturn(s *site, vm *model.VM) error {
	timeout := cmp.Or(vm.Agent.Timeout, defaultGuestWait)
	j.begin(StepAddress, "up to "+brief(timeout))
	err := j.askAgent(timeout, "its guest agent had not answered", func(ctx context.Context) (bool, error) {
		_, err := s.client.AgentInterfaces(ctx, j.ref())
		return err == nil, err
	})
	return j.bear(err, proxmox.KindOf(err) == proxmox.TaskTimeout, "rebooted, but not known to be back")
}

func brief(duration time.Duration) string {
	if duration%time.Minute == 0 {
		return fmt.Sprintf("%d min", duration/time.Minute)
	}
	return duration.String()
}
