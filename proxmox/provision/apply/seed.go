package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"pvefleet/cloudinit"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

const (
	fileTimeout = 5 * time.Minute
	// listTimeout keeps a node that hangs from holding up the VMs of other nodes.
	listTimeout = 10 * time.Second
)

// uploadSeed renders the VM's seed, and uploads it under a name that no other VM or run shares.
func (n *newVM) uploadSeed(ctx context.Context) (volume string, err error) {
	j := n.job
	j.begin(StepSeed, "")
	volume = proxmox.FileVolume(n.resources.ImportStorage, n.seedPrefix()+marker.RandomText(10)+".raw")
	file := inventory.File{Volume: proxmox.Volume{ID: volume}, Node: n.spec.Node}
	// Each try packs the seed anew, so that a large run does not hold hundreds of them while their tasks run.
	upload := j.fileUpload(j.host, file, func(ctx context.Context) (*io.SectionReader, error) {
		image, err := n.packSeed(ctx)
		if err != nil {
			return nil, err
		}
		n.upload = &file
		if !j.host.limitsUploads.Load() {
			return io.NewSectionReader(image, 0, image.DiskSize()), nil
		}
		// Nearly all of a seed is padding, and nginx takes less than 1 MiB unless told otherwise. The disk gets its
		// padding on the host then, which costs one more task.
		n.seedResizes = []diff.Resize{{Slot: n.spec.CloudInit.Slot.String(), Size: units.Size(image.DiskSize())}}
		return io.NewSectionReader(image, 0, int64(len(image))), nil
	})
	err = j.write(ctx, upload)
	if proxmox.IsTooLarge(err) && len(n.seedResizes) == 0 {
		j.host.limitsUploads.Store(true)
		err = j.write(ctx, upload)
	}
	return volume, err
}

// packSeed waits for a free core first. Hundreds of half-made seeds would be done no sooner, and take much memory.
func (n *newVM) packSeed(ctx context.Context) (cloudinit.Image, error) {
	run := n.job.run
	release, err := run.cores.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	render := cloudinit.Render
	if n.recipe != nil {
		render = n.recipe.Render
	}
	spec := *n.spec
	spec.Bake.Enabled = n.vm.Baked
	files, err := render(cloudinit.Guest{
		VM: &spec, InstanceID: n.vm.Instance, Peers: run.addresses.Peers(), Secrets: n.resources.Secrets,
		Update: n.update,
	})
	if err != nil {
		return nil, err
	}
	return cloudinit.Seed(files)
}

func (n *newVM) seedPrefix() string { return inventory.VMSeedPrefix(n.spec.Fleet, n.spec.Name) }

// fileUpload calls open for the content of each try.
func (j *job) fileUpload(h *host, file inventory.File, open func(context.Context) (*io.SectionReader, error)) write {
	return write{
		host: h, ref: proxmox.Ref{Node: file.Node}, quiet: true, timeout: j.timeoutOr(fileTimeout),
		send: func(ctx context.Context) (proxmox.UPID, error) {
			content, err := open(ctx)
			if err != nil {
				return "", err
			}
			return h.client.Upload(ctx, proxmox.Upload{
				Node: file.Node, Storage: proxmox.StorageOf(file.ID), Name: path.Base(file.ID),
				Content: content, Size: content.Size(),
			})
		},
	}
}

func (j *job) fileDeletion(h *host, file inventory.File) write {
	return write{
		host: h, ref: proxmox.Ref{Node: file.Node}, timeout: j.timeoutOr(fileTimeout),
		send: func(ctx context.Context) (proxmox.UPID, error) { return h.client.DeleteVolume(ctx, file.Node, file.ID) },
		tookEffect: func(ctx context.Context) bool {
			volumes, err := h.client.Volumes(ctx, file.Node, proxmox.StorageOf(file.ID), "import")
			return err == nil && !slices.ContainsFunc(volumes, func(v proxmox.Volume) bool { return v.ID == file.ID })
		},
	}
}

// removeSeed deletes an upload or, lacking the right to, empties it.
func (j *job) removeSeed(ctx context.Context, h *host, file inventory.File) error {
	if !h.CanDelete(file.ID) {
		return j.write(ctx, j.fileUpload(h, file, func(context.Context) (*io.SectionReader, error) {
			return io.NewSectionReader(strings.NewReader(""), 0, 0), nil
		}))
	}
	deletion := j.fileDeletion(h, file)
	deletion.quiet = true
	return j.write(ctx, deletion)
}

// cleanUpContext ends a little after the run is aborted, so that an aborted run can still clean up.
func (j *job) cleanUpContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(j.run.working, func() { time.AfterFunc(j.run.runner.Timeouts.CleanUp, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// removeOwnSeedAfterFailure removes the upload of a VM that did not get as far as startRemovingSeeds.
func (n *newVM) removeOwnSeedAfterFailure() {
	if n.upload == nil {
		return
	}
	if err := n.removeOwnSeed(*n.upload); err != nil {
		n.job.warn("its cloud-init upload %s may still be there, until the next run removes it: %v", n.upload.ID, err)
	}
}

func (n *newVM) removeOwnSeed(upload inventory.File) error {
	n.job.host.ownSeeds.Store(upload.ID, nil)
	ctx, cancel := n.job.cleanUpContext()
	defer cancel()
	return n.job.removeSeed(ctx, n.job.host, upload)
}

// startRemovingSeeds removes every upload for a VM that now exists, since no run has a use for one any more.
// The result waits for that. Only what is on the VM's own node can make it fail.
func (n *newVM) startRemovingSeeds(ctx context.Context) (wait func() error) {
	j, own := n.job, n.upload
	n.upload = nil
	return parallel.Start(func() (err error) {
		if own != nil {
			err = n.removeOwnSeed(*own)
		}
		if n.spec.HasSeed() {
			err = errors.Join(err, j.removeSeeds(ctx, j.host, n.seedPrefix(), n.spec.Node))
			n.removeSeedsOnOtherHosts(ctx)
		}
		if err != nil {
			return fmt.Errorf("a cloud-init upload of it may still be in storage: %w", err)
		}
		return nil
	})
}

func (n *newVM) removeSeedsOnOtherHosts(ctx context.Context) {
	j := n.job
	others := sliceutil.Filter(n.allowedHosts, func(h *host) bool { return h.Cluster != j.host.Cluster })
	parallel.Each(others, func(h *host) {
		if err := j.removeSeeds(ctx, h, n.seedPrefix(), ""); err != nil {
			j.warn("%s could not be cleared of earlier cloud-init uploads: %v", h.Name, err)
		}
	})
}

// uploadList is a host's import content, in which killed runs may have left seeds.
type uploadList struct {
	files []inventory.File
	errs  map[string]error // by node
}

// uploadsOn lists a host's import content once for the whole run.
func (r *Run) uploadsOn(h *host) uploadList {
	h.listUploads.Do(func() {
		ctx, cancel := context.WithTimeout(r.working, listTimeout)
		defer cancel()
		// A lookup of its own keeps a time-out here from being remembered for the run's other reads.
		lookup := &inventory.Lookup{Source: h.client}
		h.uploads.files, h.uploads.errs = lookup.ImportFiles(ctx, inventory.NodeNames(h.ReadableNodes()))
	})
	return h.uploads
}

// removeSeeds removes a host's uploaded seeds with a prefix, but for those that removeOwnSeed has dealt with.
// It fails if the given node cannot be listed; for "", if any node cannot.
func (j *job) removeSeeds(ctx context.Context, h *host, prefix, node string) (err error) {
	uploads := j.run.uploadsOn(h)
	switch {
	case node == "":
		err = errors.Join(slices.Collect(maps.Values(uploads.errs))...)
	case uploads.errs[node] != nil: // the one node that matters gets all the time it needs
		files, errs := (&inventory.Lookup{Source: h.client}).ImportFiles(ctx, []string{node})
		uploads.files = sliceutil.AppendUnique(files, uploads.files...)
		err = errs[node]
	}
	for _, seed := range h.RemovableSeeds(uploads.files, prefix) {
		if _, isOwn := h.ownSeeds.Load(seed.ID); !isOwn {
			err = errors.Join(err, j.removeSeed(ctx, h, seed))
		}
	}
	return err
}

// cleanUpSeeds does the plan's SeedCleanups, and returns a warning for each that failed.
func (r *Run) cleanUpSeeds() []string {
	warnings := parallel.Map(r.plan.SeedCleanups, func(cleanup plan.SeedCleanup) string {
		j := newSilentJob(r)
		if err := j.removeSeeds(r.working, r.hosts[cleanup.Host], cleanup.Prefix, ""); err != nil {
			return textutil.Printable(fmt.Sprintf("%s may still hold a cloud-init upload: %v", cleanup.Host, err))
		}
		return ""
	})
	return sliceutil.Filter(warnings, func(warning string) bool { return warning != "" })
}
