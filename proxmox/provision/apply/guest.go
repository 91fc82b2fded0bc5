package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

const defaultGuestTimeout = 5 * time.Minute

func guestTimeout(spec *model.VM) time.Duration {
	return cmp.Or(spec.Agent.Timeout, defaultGuestTimeout)
}

// awaitAddress asks the guest agent for the addresses that the first boot has not shown. Running out of time fails
// the item only where the spec asked for the wait.
func (j *job) awaitAddress(spec *model.VM, boot firstBoot) error {
	agent, nic := spec.Agent, spec.Network
	if !spec.Started || !agent.Enabled {
		return nil
	}
	ipv4, ipv6 := agent.WaitForIPv4, agent.WaitForIPv6
	asked := ipv4 || ipv6
	_, known := j.outcome.Address()
	isInVain := boot.hasNoAgent || boot.err != nil && !errors.Is(boot.err, errCannotSee)
	if !asked && !known && !isInVain && nic.Enabled && !j.run.options.NoWait {
		ipv4 = nic.IPv4.Mode == model.AddressDHCP
		ipv6 = !ipv4 && (nic.IPv6.Mode == model.AddressDHCP || nic.IPv6.Mode == model.AddressSLAAC)
	}
	suffice := func(addresses []netip.Addr) bool {
		hasIPv4, hasIPv6 := slices.ContainsFunc(addresses, netip.Addr.Is4), slices.ContainsFunc(addresses, netip.Addr.Is6)
		return (hasIPv4 || !ipv4) && (hasIPv6 || !ipv6)
	}
	if suffice(boot.addresses) {
		return nil
	}
	timeout := guestTimeout(spec)
	j.begin(StepAddress, upTo(timeout))
	err := j.pollAgent(timeout, "its guest agent gave no address", func(ctx context.Context) (bool, error) {
		addresses, err := inventory.AgentAddresses(ctx, j.host.client, j.outcome.VM)
		j.outcome.AddAddresses(addresses)
		return err == nil && suffice(addresses), err
	})
	return j.warnUnlessRequired(err, asked || agent.WaitForCloudInit, "running, address unknown")
}

// warnUnlessRequired turns a wait that was skipped, or that nobody asked for, into a warning.
func (j *job) warnUnlessRequired(err error, required bool, state string) error {
	if err != nil && required && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w", state, err)
	}
	if err != nil {
		j.warnOfWait(err, state)
	}
	return nil
}

func (j *job) warnOfWait(err error, state string) {
	if errors.Is(err, context.Canceled) {
		j.warn("%s: the wait was skipped", state)
	} else {
		j.warn("%s: %v", state, err)
	}
}

// refusesAgent reports whether asking the guest agent again is of no use.
func refusesAgent(err error) bool {
	return proxmox.KindOf(err) == proxmox.Forbidden || proxmox.Is(err, proxmox.AgentCallDisabled)
}

// pollAgent asks a guest agent, one call at a time on a node, until ask is done or asking is of no use.
func (j *job) pollAgent(timeout time.Duration, failure string, ask func(context.Context) (done bool, err error)) error {
	var refusal error
	err := poll(j.run.waiting, timeout, failure, func(ctx context.Context) (done bool) {
		err := j.limits().agent.Do(ctx, func() (err error) {
			done, err = ask(ctx)
			return err
		})
		if refusesAgent(err) {
			refusal = err
		}
		return done || refusal != nil
	})
	if late, timedOut := errors.AsType[*proxmox.Error](err); timedOut {
		late.Fix = "`pvefleet doctor " + j.outcome.Name + "` looks for the cause; the VM stays as it is"
	}
	return cmp.Or(refusal, err)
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
