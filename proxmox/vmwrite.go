package proxmox

import (
	"context"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"pvefleet/model/units"
)

// Create makes the VM with vm's VMID.
func (c *Client) Create(ctx context.Context, vm Ref, params Params) (UPID, error) {
	all := Params{}
	maps.Copy(all, params)
	all["vmid"] = strconv.Itoa(vm.VMID)
	return c.post(ctx, Path("nodes", vm.Node, "qemu"), all)
}

// Clone copies source to the VMID in params["newid"].
func (c *Client) Clone(ctx context.Context, source Ref, params Params) (UPID, error) {
	return c.post(ctx, source.path("clone"), params)
}

// SetConfig changes parameters at once. Use SetConfigTask for changes that make disks.
func (c *Client) SetConfig(ctx context.Context, vm Ref, params Params) error {
	return c.Call(ctx, http.MethodPut, vm.path("config"), params, nil)
}

// SetConfigTask changes parameters in a task. It gives "" if the host needed none.
func (c *Client) SetConfigTask(ctx context.Context, vm Ref, params Params) (UPID, error) {
	return c.post(ctx, vm.path("config"), params)
}

// Resize grows a disk to an absolute size, so doing it twice does no harm.
func (c *Client) Resize(ctx context.Context, vm Ref, slot string, size units.Size) (UPID, error) {
	params := Params{"disk": slot, "size": strings.TrimSuffix(size.String(), "B")} // bytes have no unit
	return c.startTask(ctx, request{method: http.MethodPut, path: vm.path("resize"), params: params})
}

// MoveDisk copies the disk in params["disk"] to params["storage"], or hands it to the VM in params["target-vmid"].
func (c *Client) MoveDisk(ctx context.Context, vm Ref, params Params) (UPID, error) {
	return c.post(ctx, vm.path("move_disk"), params)
}

// Power starts or stops a VM. verb is start, stop, shutdown or reboot.
func (c *Client) Power(ctx context.Context, vm Ref, verb string, params Params) (UPID, error) {
	return c.post(ctx, vm.path("status", verb), params)
}

// SendKey presses a key on a running VM's keyboard, which needs VM.Console. key is QEMU's name for it.
func (c *Client) SendKey(ctx context.Context, vm Ref, key string) error {
	params := Params{"key": key}
	return c.do(ctx, request{method: http.MethodPut, path: vm.path("sendkey"), params: params, noRetry: true})
}

// Destroy deletes a stopped VM. purge takes it out of backup, replication and HA jobs;
// unreferenced also deletes the disks that bear its VMID but are not in its config.
func (c *Client) Destroy(ctx context.Context, vm Ref, purge, unreferenced bool) (UPID, error) {
	params := Params{"purge": Flag(purge), "destroy-unreferenced-disks": Flag(unreferenced)}
	return c.startTask(ctx, request{method: http.MethodDelete, path: vm.path(), params: params})
}

// MakeTemplate turns a stopped VM without snapshots into a template.
func (c *Client) MakeTemplate(ctx context.Context, vm Ref) (UPID, error) {
	return c.post(ctx, vm.path("template"), nil)
}

// Migrate moves a VM to the node in params["target"].
func (c *Client) Migrate(ctx context.Context, vm Ref, params Params) (UPID, error) {
	return c.post(ctx, vm.path("migrate"), params)
}

// MoveToPool puts a VM in a pool, and takes it out of any other.
func (c *Client) MoveToPool(ctx context.Context, pool string, vmid int) error {
	return c.Call(ctx, http.MethodPut, "/pools", Params{"poolid": pool, "vms": strconv.Itoa(vmid), "allow-move": "1"}, nil)
}

// Snapshot saves the disks and the config, not the memory.
func (c *Client) Snapshot(ctx context.Context, vm Ref, name string) (UPID, error) {
	return c.post(ctx, vm.path("snapshot"), Params{"snapname": name})
}

// Rollback returns a VM to a snapshot. It leaves the VM stopped, unless the snapshot holds its memory.
func (c *Client) Rollback(ctx context.Context, vm Ref, name string) (UPID, error) {
	return c.post(ctx, vm.path("snapshot", name, "rollback"), nil)
}

// DeleteSnapshot removes a snapshot. The VM's present state stays.
func (c *Client) DeleteSnapshot(ctx context.Context, vm Ref, name string) (UPID, error) {
	return c.startTask(ctx, request{method: http.MethodDelete, path: vm.path("snapshot", name)})
}
