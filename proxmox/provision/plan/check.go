package plan

import (
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/vmconfig"
)

// checker finds every reason why the work on one VM would fail. It only reads the spec, which is complete by then.
type checker struct {
	target
	spec *model.VM
	vmid int
}

// checkWritable finds what stands in the way of any change on the host.
func (h *host) checkWritable(ctx context.Context) error {
	switch {
	case h.ReadOnly:
		return proxmox.Decline("remove read_only from its entry in config.toml", "the host is marked read-only")
	case !h.Version.AtLeast(8, 4):
		return proxmox.Decline("upgrade it to 8.4 or later", "Proxmox VE %s is too old", h.Version.Text)
	case len(h.Nodes) < 2 || !h.Can("/", "Sys.Audit"):
		return nil
	}
	cluster, err := h.lookup.Cluster(ctx)
	if err == nil && !cluster.Quorate {
		return proxmox.Decline("bring more of its nodes online", "the cluster has no quorum, so it takes no changes")
	}
	return nil
}

// checkCreate checks a new VM. source is the VM that it is cloned from, or nil.
func (c checker) checkCreate(ctx context.Context, op *CreateOp, source *inventory.Guest) {
	spec := c.spec
	if source != nil {
		c.checkClone(ctx, source, op.Replaces)
	}
	if spec.LinkedClone {
		c.checkLinkable(ctx, "linked_clone", spec.Disk.Storage, "choose another disk.storage, or leave linked_clone out")
	}
	if spec.LinkedClone && !spec.Bake.Enabled {
		c.note("a linked clone of a base template, which is made once and kept")
	}
	c.checkWindowsPassword(source)
	c.checkDrivers()
	if spec.Clone.Wanted() || spec.LinkedClone {
		c.checkPasswordOnUpdate()
	}
	for _, part := range spec.StoredParts() {
		c.checkStoredPart(ctx, part)
	}
	for i, disk := range spec.Disks() {
		if !isInherited(disk, source) {
			c.checkNewDisk(ctx, i, op.Images[disk.Slot.String()])
		}
	}
	for number, nic := range spec.NICs() {
		c.checkBridge(ctx, number, nic)
	}
	c.checkSize()
	if !spec.Clone.Wanted() || spec.Written("cpu.type") {
		c.checkCPUType(ctx)
	}
	c.checkPool(ctx)
	c.checkTags(ctx, nil, append([]string{model.IndexTag}, spec.Tags...))
	c.checkMappingsAndFiles(ctx)
	c.checkCreatePrivileges(ctx, op)
	c.checkDescriptionFits(op.Marker.Describe(spec.Description), markerGrowth)
}

// checkPasswordOnUpdate is for mode native, where the password of a clone or a rebuilt VM is set by an update.
func (c checker) checkPasswordOnUpdate() {
	ci := c.spec.CloudInit
	if ci.Mode == model.ModeNative && model.IsPasswordHash(ci.Password) &&
		!strings.HasPrefix(ci.Password, "$6$") {
		c.problem("cloud_init.password: Proxmox would hash this hash again when it is set on a VM that exists; " +
			"give a $6$ hash (openssl passwd -6)")
	}
}

// checkClone checks that the source can be copied. replaces may be nil.
func (c checker) checkClone(ctx context.Context, source *inventory.Guest, replaces *DestroyOp) {
	clone := c.spec.Clone
	isReplaced := replaces != nil && replaces.VM.Instance == Expect(source).Instance
	c.checkCloneSource(source, isReplaced)
	if clone.Storage != "" && source.Node != c.node && !c.IsShared(clone.Storage) {
		c.problem("clone: a copy from %s to another node must go to shared storage, which %s is not; "+
			"choose another clone.storage", source.Node, clone.Storage)
	}
	hasNetworkSnippet := proxmox.ParseProperties(source.Config["cicustom"], "").Get("network") != ""
	if hasNetworkSnippet && c.spec.CloudInit.Mode == model.ModeNative && len(c.spec.StaticAddresses()) > 0 {
		c.problem("clone: the network snippet in the cicustom of %s would take the place of the static address; "+
			`remove one of them, or set cloud_init.mode = "builtin"`, source)
	}
	if clone.Full {
		c.countClonedDisks(source)
		return
	}
	for _, drive := range source.Disks() {
		c.checkLinkable(ctx, "clone.full", drive.Storage, "set clone.full = true")
	}
}

// checkCloneSource has the checks that a new VM and a rebuilt one share.
func (c checker) checkCloneSource(source *inventory.Guest, isReplaced bool) {
	if isReplaced {
		c.problem("clone: it would be copied from the very VM that it replaces; name another source")
	}
	if reason := c.forbids(source, "VM.Clone"); reason != "" {
		c.problem("clone: %s", reason)
	}
	if !c.spec.Clone.Full && !source.Template {
		c.problem("clone.full: %s is not a template, so it has no linked clones; set clone.full = true", source)
	}
}

func (c checker) checkUpdate(ctx context.Context, g *inventory.Guest, op *UpdateOp) {
	c.checkChanges(ctx, g, op.Diff, op.Resources, false)
	if op.Diff.Power != diff.KeepPower || op.MayReboot {
		c.requireOnVM("VM.PowerMgmt", "starting or stopping it")
	}
}

func (c checker) checkFinish(ctx context.Context, g *inventory.Guest, op *FinishOp) {
	c.checkChanges(ctx, g, op.Diff, op.Resources, op.ConfigureClone)
	if c.spec.Started {
		c.requireOnVM("VM.PowerMgmt", "starting it")
	}
}

func (c checker) checkAdopt(ctx context.Context, g *inventory.Guest) {
	if reason := c.forbids(g, "VM.Config.Options"); reason != "" {
		c.problem("%s", reason)
	}
	c.checkTags(ctx, g.Tags, append([]string{model.IndexTag}, g.Tags...))
}

// checkChanges checks only what a diff touches.
func (c checker) checkChanges(ctx context.Context, g *inventory.Guest, d diff.Diff, resources Resources, newSeed bool) {
	params, isNew := d.Params(nil), newParts(d, g, newSeed)
	for _, part := range c.spec.StoredParts() {
		if isNew(part) {
			c.checkStoredPart(ctx, part)
		}
	}
	for _, i := range d.NewDisks {
		c.checkNewDisk(ctx, i, resources.Images[c.spec.Disks()[i].Slot.String()])
	}
	for _, resize := range d.Resizes {
		if drive, exists := g.Drive(resize.Slot); exists {
			c.requireOnVM("VM.Config.Disk", "growing a disk")
			c.require("/storage/"+drive.Storage, "Datastore.AllocateSpace", "growing a disk")
			c.space = append(c.space, spaceUse{storage: drive.Storage, size: resize.Size - drive.Size})
		}
	}
	for number, nic := range c.spec.NICs() {
		if params["net"+strconv.Itoa(number)] != "" {
			c.checkBridge(ctx, number, nic)
		}
	}
	if params["cores"] != "" || params["sockets"] != "" || params["memory"] != "" {
		c.checkSize()
	}
	if params["cpu"] != "" {
		c.checkCPUType(ctx)
	}
	if params["tags"] != "" {
		c.checkTags(ctx, g.Tags, strings.Split(params["tags"], ";"))
	}
	if d.Pool != "" {
		c.checkPool(ctx)
		c.require("/pool/"+d.Pool, "Pool.Allocate", "moving it into the pool")
	}
	if len(params) > 0 {
		c.checkMappingsAndFiles(ctx)
		c.noteMissingDrivers(g, params)
	}
	c.checkDescriptionFits(d.Marker.Describe(d.Description), 0)
	c.requireOnVM("VM.Config.Options", "the marker")
	c.requireAll(vmconfig.NeedsToChange(params, g.Config))
}

const (
	maxDescription = 8192 // characters that Proxmox keeps
	markerGrowth   = 200  // room for what a new VM's marker gains later
)

func (c checker) checkDescriptionFits(description string, spare int) {
	if excess := utf8.RuneCountInString(description) + spare - maxDescription; excess > 0 {
		c.problem("description: with pvefleet's marker it is %d characters too long; shorten it", excess)
	}
}
