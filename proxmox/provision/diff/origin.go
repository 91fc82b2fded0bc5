package diff

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// compareOrigin compares what was settled when the VM was made: its id, whether it is a template, and its source.
func (c *comparison) compareOrigin() {
	spec, g := c.Spec, c.guest
	switch ids := spec.VMID; {
	case ids.Fixed():
		c.needRebuild(Change{Key: "vm_id", From: strconv.Itoa(g.VMID), To: strconv.Itoa(ids.First)})
	case !ids.Allows(g.VMID):
		c.Notes = append(c.Notes, fmt.Sprintf("it keeps VMID %d, which is outside vm_id = %s", g.VMID, ids))
	}
	if spec.Written("template") && g.Marker.Done {
		c.needRebuild(Change{Key: "template", From: strconv.FormatBool(g.Template), To: strconv.FormatBool(spec.Template)})
	}
	if slices.Contains(g.Marker.OtherSystems, vmconfig.VolumeOf(g.Config[g.BootSlot()])) && writesSource(spec) {
		c.needRebuild(Change{Key: "image", From: "a system from a snapshot", To: sourceName(spec)})
	}
	sourceUnknown := g.Marker.Made == marker.Adopted && g.Marker.Source == ""
	if sourceUnknown && namesOwnSource(spec) {
		c.Notes = append(c.Notes, notCompared+"image")
	}
	if writesSource(spec) && !sourceUnknown && !isSameFile(g.Marker.Source, spec) {
		c.needRebuild(Change{Key: "image", From: g.Marker.Source, To: sourceName(spec)})
	}
}

func writesSource(spec *model.VM) bool { return spec.Written("image") || spec.Clone.Wanted() }

// sourceName is what a VM is made from, as written.
func sourceName(spec *model.VM) string {
	switch {
	case spec.Clone.VMID != 0:
		return "clone of " + strconv.Itoa(spec.Clone.VMID)
	case spec.Clone.Wanted():
		return "clone of " + spec.Clone.Name
	default:
		return spec.Image.DisplayName()
	}
}

// isSameFile reports whether the spec's image is a local file that was once written another way.
// A relative path may then have started from another folder.
func isSameFile(written string, spec *model.VM) bool {
	if spec.Image.Kind != catalogue.File || spec.Clone.Wanted() {
		return false
	}
	origin, _ := spec.Origin("image")
	before, err := catalogue.Resolve(written, origin.At.Dir, nil)
	if err != nil || before.Kind != catalogue.File {
		return false
	}
	return before.Location == spec.Image.Location ||
		filepath.IsAbs(spec.Image.Written) && strings.HasSuffix(spec.Image.Location, "/"+filepath.Clean(written))
}
