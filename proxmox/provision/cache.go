package provision

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/provision/images"
	"pvefleet/proxmox/vmconfig"
)

// CachedImage is an image file, or a base of linked clones, that we put on a host.
type CachedImage struct {
	Host, Node string
	Name       string // the catalogue's name where it has one, else the file's
	Volume     string
	Size       units.Size
	BaseVMID   int
	InUse      bool // a base that has linked clones
}

type cachedImage struct {
	CachedImage
	site *site
	file storedFile
	base *guest
}

// Images lists what we keep on the hosts; on all of them for none.
func (e *Engine) Images(ctx context.Context, hosts []string) ([]CachedImage, []HostReport) {
	cached, v := e.cached(ctx, hosts)
	reports, _ := v.report()
	return collect(cached, func(image cachedImage) CachedImage { return image.CachedImage }), reports
}

func (e *Engine) surveyHosts(ctx context.Context, hosts []string) *survey {
	if len(hosts) == 0 {
		hosts = nil
	}
	return e.survey(ctx, hosts, always, func(*guest) bool { return false })
}

func (e *Engine) cached(ctx context.Context, hosts []string) ([]cachedImage, *survey) {
	v := e.surveyHosts(ctx, hosts)
	found := gather(v.clusters(), func(s *site) (list []cachedImage) {
		files, faults := s.importFiles(ctx)
		for _, n := range s.nodes {
			n.err = cmp.Or(n.err, faults[n.Name])
		}
		if len(s.readableNodes()) == 0 && len(s.nodes) > 0 {
			s.err = s.nodes[0].err
		}
		for _, file := range only(files, func(file storedFile) bool { return images.IsOurs(path.Base(file.ID)) }) {
			image := CachedImage{Host: s.name(), Node: file.node, Name: e.cachedName(file.ID), Volume: file.ID, Size: file.Size}
			list = append(list, cachedImage{CachedImage: image, site: s, file: file})
		}
		for _, base := range only(s.guests, func(g *guest) bool { return g.mark != nil && !g.ours() }) {
			s.readConfigs(ctx, always) // anyone may have cloned it
			drive, _ := base.drive(base.bootSlot())
			image := CachedImage{
				Host: s.name(), Node: base.Node, Name: textutil.Printable(base.mark.Source), Volume: textutil.Printable(drive.Volume),
				Size: drive.Size, BaseVMID: base.VMID, InUse: slices.ContainsFunc(s.guests, base.isBaseOf),
			}
			list = append(list, cachedImage{CachedImage: image, site: s, base: base})
		}
		return list
	})
	return slices.Concat(found...), v
}

// isBaseOf goes by the marker too, since on LVM-thin a clone's volume does not name its base.
func (g *guest) isBaseOf(other *guest) bool {
	if other.mark != nil && other.mark.BaseVMID == g.VMID {
		return true
	}
	return other != g && slices.ContainsFunc(other.facts.Drives, func(drive vmconfig.Drive) bool {
		return strings.Contains(drive.Volume, "base-"+strconv.Itoa(g.VMID)+"-disk")
	})
}

func (e *Engine) cachedName(volume string) string {
	known := catalogue.Images()
	for name, image := range e.config.Images {
		image.Written = name
		known = slices.Insert(known, 0, image)
	}
	if image, found := find(known, func(image catalogue.Image) bool { return strings.HasPrefix(path.Base(volume), images.Prefix(image)) }); found {
		return image.Written
	}
	return path.Base(volume)
}

// PlanRemoveImages plans to remove our images and unused bases whose names or volumes match.
func (e *Engine) PlanRemoveImages(ctx context.Context, hosts, globs []string) (*Plan, error) {
	if err := e.checkHosts(hosts); err != nil {
		return nil, err
	}
	cached, v := e.cached(ctx, hosts)
	plan := &Plan{}
	plan.Hosts, plan.Warnings = v.report()
	for _, image := range cached {
		if slices.ContainsFunc(image.names(), func(name string) bool { return matchesAny(globs, name) || matchesAny(globs, path.Base(name)) }) {
			plan.Items = append(plan.Items, image.removal())
		}
	}
	if len(plan.Items) == 0 && !plan.HostsFailed() && ctx.Err() == nil {
		return nil, UsageError(fmt.Sprintf("no image of ours matches %s; pvefleet images lists them", few(globs)))
	}
	return plan, ctx.Err()
}

// names lets a glob that picks a file pick the base that was made from it too.
func (c cachedImage) names() []string {
	if c.base != nil {
		return []string{c.Name, c.Volume, c.base.mark.Base}
	}
	return []string{c.Name, c.Volume}
}

func (c cachedImage) removal() Item {
	item := Item{VM: VM{Name: c.Name, Host: c.Host, Node: c.Node, VMID: c.BaseVMID}, Action: RemoveImage, Loses: []string{c.Volume}, site: c.site}
	switch {
	case c.InUse:
		item.Action, item.Reason, item.Loses = Keep, "linked clones use this base", nil
	case c.base != nil:
		item.Skipped = cannotDestroy(c.base)
		item.work = func(ctx context.Context, j *job) error { return j.destroy(ctx, c.base) }
	case c.site.client.Host().ReadOnly:
		item.Skipped = c.Host + " is marked read-only"
	case !c.site.mayDelete(c.file):
		item.Skipped = fmt.Sprintf("%s lacks Datastore.Allocate on /storage/%s", c.site.client.Caller(), storageOf(c.Volume))
	default:
		item.work = func(ctx context.Context, j *job) error {
			j.begin(StepDestroy, "")
			return j.deleteFile(ctx, c.site, c.file, false)
		}
	}
	return item
}
