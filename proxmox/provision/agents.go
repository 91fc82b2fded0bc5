package provision

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/proxmox"
)

// guestAddresses picks the addresses of the VM's own NICs, in their order. Loopback, link-local and
// the guest's own bridges are no way to reach it.
func guestAddresses(interfaces []proxmox.Interface, macs []string) []netip.Addr {
	var addresses []netip.Addr
	for _, mac := range macs {
		for _, nic := range interfaces {
			if strings.EqualFold(nic.MAC, mac) {
				addresses = append(addresses, only(nic.Addresses, func(a netip.Addr) bool { return a.IsGlobalUnicast() && a.Zone() == "" })...)
			}
		}
	}
	return addresses
}

// AskAgents adds the addresses that guest agents give at once. A node on which agents stay silent
// is soon left alone, so that a list never waits.
func (e *Engine) AskAgents(ctx context.Context, vms []VM) []VM {
	return e.askAgents(ctx, vms, 600*time.Millisecond, 2)
}

// AwaitAgents is AskAgents for when no address may be missed: every agent gets its full time.
func (e *Engine) AwaitAgents(ctx context.Context, vms []VM) []VM {
	return e.askAgents(ctx, vms, 10*time.Second, len(vms))
}

func (e *Engine) askAgents(ctx context.Context, vms []VM, timeout time.Duration, mostSilent int) []VM {
	type queue struct {
		gate
		silent atomic.Int64
	}
	vms = slices.Clone(vms)
	queues := map[storageKey]*queue{}
	var asked []*VM
	for i := range vms {
		if vm := &vms[i]; vm.Agent && vm.Running() && len(vm.IPv4) == 0 {
			asked = append(asked, vm)
			queues[storageKey{vm.Node, vm.Host}] = &queue{gate: make(gate, 2)} // of the node's three workers
		}
	}
	each(asked, func(vm *VM) {
		q := queues[storageKey{vm.Node, vm.Host}]
		_ = q.pass(ctx, func() error {
			if q.silent.Load() >= int64(mostSilent) {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			if e.askAddresses(ctx, vm) != nil && ctx.Err() != nil {
				q.silent.Add(1)
			}
			return nil
		})
	})
	return vms
}

func (e *Engine) askAddresses(ctx context.Context, vm *VM) error {
	interfaces, err := e.clients[vm.Host].AgentInterfaces(ctx, vm.ref())
	vm.addAddresses(guestAddresses(interfaces, vm.MACs))
	return err
}

func (vm VM) ref() proxmox.Ref { return proxmox.Ref{Node: vm.Node, VMID: vm.VMID} }

// AwaitSSH waits until a VM has an address at which an SSH server greets.
func (e *Engine) AwaitSSH(ctx context.Context, vm VM) (VM, error) {
	if !vm.Running() {
		return vm, refusal("start it with: pvefleet start "+vm.Name, "%s is not running", vm.Name)
	}
	if _, known := vm.Address(); !known && !vm.Agent {
		return vm, refusal("give it a static address or agent.enabled = true", "the address of %s is unknown", vm.Name)
	}
	last := errors.New("its guest agent gave no address")
	err := poll(ctx, defaultTimeout, func(ctx context.Context) bool {
		if _, known := vm.Address(); !known {
			_ = e.askAddresses(ctx, &vm) // it is silent until the guest has installed it
		}
		address, known := vm.Address()
		if known {
			if err := e.Greeting(ctx, address); err == nil || ctx.Err() == nil {
				last = err
			}
		}
		return last == nil
	}, "no SSH")
	if err != nil && !errors.Is(err, context.Canceled) {
		return vm, fmt.Errorf("%s does not answer on SSH: %w", vm.Name, last)
	}
	return vm, err
}

// sshGreeting reads the first words of the SSH server at an address.
func sshGreeting(ctx context.Context, address netip.Addr) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(address, 22).String())
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, err = conn.Read(make([]byte, 1))
	return err
}
