package inventory

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
)

// AgentAddresses asks a VM's guest agent for the addresses of the VM's own NICs, in their order.
// Loopback, link-local addresses and the guest's own bridges are no way to reach it.
func AgentAddresses(ctx context.Context, client *proxmox.Client, vm VM) ([]netip.Addr, error) {
	interfaces, err := client.AgentInterfaces(ctx, vm.Ref())
	var addresses []netip.Addr
	for _, mac := range vm.MACs {
		addresses = append(addresses, addressesOfMAC(interfaces, mac)...)
	}
	return addresses, err
}

func addressesOfMAC(interfaces []proxmox.Interface, mac string) (addresses []netip.Addr) {
	for _, nic := range interfaces {
		if !strings.EqualFold(nic.MAC, mac) {
			continue
		}
		for _, address := range nic.Addresses {
			if address.IsGlobalUnicast() && address.Zone() == "" {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// ReportedAddresses asks a guest's agent for the addresses of each NIC, by its number. A guest that is stopped or
// has no agent gives none.
func (l *Lookup) ReportedAddresses(ctx context.Context, g *Guest) (map[int][]netip.Addr, error) {
	if !g.Facts.Agent || g.Status != "running" {
		return nil, nil
	}
	interfaces, err := l.agents.Get(g.VMID, func() ([]proxmox.Interface, error) { return l.AgentInterfaces(ctx, g.Ref) })
	byNIC := map[int][]netip.Addr{}
	for _, nic := range g.Facts.NICs {
		byNIC[nic.Index] = addressesOfMAC(interfaces, nic.MAC)
	}
	return byNIC, err
}

// AskAgents returns the VMs with what their guest agents tell at once: addresses, and the outcomes of first boots that
// nobody watched. It soon stops asking on a node whose agents stay silent, so that a list never waits.
func (r *Reader) AskAgents(ctx context.Context, vms []VM) []VM {
	return r.askAgents(ctx, vms, 600*time.Millisecond, 2)
}

// AwaitAgents is AskAgents for logging in, when no address may be missed: every agent gets its full time.
func (r *Reader) AwaitAgents(ctx context.Context, vms []VM) []VM {
	vms = r.askAgents(ctx, vms, 10*time.Second, len(vms))
	for i := range vms {
		vms[i].FallBackOnBootAddress()
	}
	return vms
}

// agentQueue limits the calls to the guest agents of one node.
type agentQueue struct {
	calls  parallel.Semaphore
	silent atomic.Int64
}

// agentCallsPerNode leaves one of a node's three API workers free: a call to a silent agent holds one for 3 s.
const agentCallsPerNode = 2

func (r *Reader) askAgents(ctx context.Context, vms []VM, timeout time.Duration, maxSilent int) []VM {
	type nodeKey struct{ host, node string }
	vms = slices.Clone(vms)
	queues := map[nodeKey]*agentQueue{}
	var asked []*VM
	for i := range vms {
		vm := &vms[i]
		if vm.Agent && vm.Running() && (len(vm.IPv4) == 0 || vm.BootPending) {
			asked = append(asked, vm)
			queues[nodeKey{vm.Host, vm.Node}] = &agentQueue{calls: make(parallel.Semaphore, agentCallsPerNode)}
		}
	}
	parallel.Each(asked, func(vm *VM) {
		queue := queues[nodeKey{vm.Host, vm.Node}]
		release, err := queue.calls.Acquire(ctx)
		if err != nil {
			return
		}
		defer release()
		if queue.silent.Load() >= int64(maxSilent) {
			return
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if askAgent(limited, r.clients[vm.Host], vm) != nil && limited.Err() != nil {
			queue.silent.Add(1)
		}
	})
	return vms
}

// askAgent fills in what is not known of a VM: its addresses, and how its first boot ended.
func askAgent(ctx context.Context, client *proxmox.Client, vm *VM) error {
	if len(vm.IPv4) == 0 {
		addresses, err := AgentAddresses(ctx, client, *vm)
		if err != nil {
			return err
		}
		vm.AddAddresses(addresses)
	}
	if !vm.BootPending {
		return nil
	}
	report, err := AgentBoot(ctx, client, *vm)
	if report != nil {
		vm.SetBootResult(report.Result)
		vm.HostKey = cmp.Or(report.HostKey, vm.HostKey)
	}
	return err
}
