package bench

import (
	"context"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"pvefleet/model/catalogue"
	"pvefleet/model/config"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/vmconfig"
)

// bareVM is a VM made and removed by bare API calls: no inventory, check, marker or process start.
type bareVM struct {
	client *proxmox.Client
	ref    proxmox.Ref
	size   units.Size
	params proxmox.Params
}

// bareVMs takes ids, places and parameters from a plan, so that the floor makes the very same VMs.
func bareVMs(h hosts, s size) (vms []bareVM) {
	engine := provision.New(h.Config, secrets.NewStore())
	h.Cleanup(engine.Close)
	fleet := must(config.LoadFleet(h.fleet(s.hosts, s.each, native)))(h)
	p := must(engine.Plan(h.Context(), plan.Request{Fleet: fleet}))(h)
	for _, item := range p.Items {
		if item.Action != plan.Create || !item.Acts() || item.Spec.Image.Kind != catalogue.Volume {
			h.Skipf("the floor needs hosts that pass their checks, and a volume as the default image: %v", p.Hosts)
		}
		params := must(vmconfig.Settings(item.Spec))(h)
		for key, value := range vmconfig.StateDrives(item.Spec) {
			params[key] = value
		}
		params["scsi0"] = vmconfig.NewDrive(item.Spec.Disk, item.Spec.Image.Location)
		vms = append(vms, bareVM{engine.Client(item.Host), proxmox.Ref{Node: item.Node, VMID: item.VMID},
			item.Spec.Disk.Size, params})
	}
	return vms
}

type call func(context.Context, bareVM) (proxmox.UPID, error)

func (c call) await(ctx context.Context, vm bareVM) error {
	task, err := c(ctx, vm)
	if err == nil {
		_, err = vm.client.Follow(ctx, task, nil)
	}
	return err
}

func power(verb string) call {
	return func(ctx context.Context, vm bareVM) (proxmox.UPID, error) {
		return vm.client.Power(ctx, vm.ref, verb, nil)
	}
}

var (
	making = []call{
		func(ctx context.Context, vm bareVM) (proxmox.UPID, error) {
			return vm.client.Create(ctx, vm.ref, vm.params)
		},
		func(ctx context.Context, vm bareVM) (proxmox.UPID, error) {
			return vm.client.Resize(ctx, vm.ref, "scsi0", vm.size)
		},
		power("start"),
	}
	removing = []call{
		power("stop"),
		func(ctx context.Context, vm bareVM) (proxmox.UPID, error) {
			return vm.client.Destroy(ctx, vm.ref, true, false)
		},
	}
)

// callInParallel makes the calls in turn for each VM, and for all VMs at once.
func callInParallel(b *testing.B, vms []bareVM, calls []call) {
	var group errgroup.Group
	for _, vm := range vms {
		group.Go(func() error {
			for _, call := range calls {
				err := call.await(b.Context(), vm)
				for try := 0; proxmox.Is(err, proxmox.Busy) && try < 3; try++ {
					err = call.await(b.Context(), vm)
				}
				if err != nil {
					return fmt.Errorf("VM %d on %s, which may be left there: %w", vm.ref.VMID, vm.ref.Node, err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkFloor(b *testing.B) {
	for _, timed := range []string{"create", "destroy"} {
		b.Run(timed, func(b *testing.B) {
			eachSize(b, usualSizes, func(b *testing.B, s size) {
				h := realOrSimulated(b)
				for b.Loop() {
					b.StopTimer()
					vms := bareVMs(h, s)
					for _, half := range []struct {
						name  string
						calls []call
					}{{"create", making}, {"destroy", removing}} {
						if half.name == timed {
							b.StartTimer()
						}
						callInParallel(b, vms, half.calls)
						b.StopTimer()
					}
					b.StartTimer()
				}
			})
		})
	}
}
