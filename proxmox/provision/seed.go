package provision

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"pvefleet/cloudinit"
	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/vmconfig"
)

// Seeds are named after their fleet and VM, so that any later run can find a stray one.
const seedPrefix = "pvefleet-seed-"

const fileTimeout = 5 * time.Minute

func fleetSeedPrefix(fleet string) string { return seedPrefix + digest("fleet", fleet) }

func vmSeedPrefix(fleet, name string) string {
	return fleetSeedPrefix(fleet) + digest(fleet, name) + "-"
}

func isSeed(volume string) bool { return strings.HasPrefix(path.Base(volume), seedPrefix) }

func seedDrive(vm *model.VM, volume string) string {
	ci := vm.CloudInit
	return vmconfig.NewDrive(model.Disk{Slot: ci.Slot, Storage: ci.Storage, Format: ci.Format, Backup: true, Replicate: true}, volume)
}

func (n *newborn) uploadSeed(ctx context.Context, j *job) (volume string, err error) {
	j.begin(StepSeed, "")
	files, err := cloudinit.Render(cloudinit.Guest{VM: n.vm, InstanceID: n.instance, Peers: n.peers.list, Secrets: n.secrets})
	if err != nil {
		return "", err
	}
	image, err := cloudinit.Seed(files)
	if err != nil {
		return "", err
	}
	volume = importVolume(n.importStorage, vmSeedPrefix(n.vm.Fleet, n.vm.Name)+randomWord(10)+".raw")
	n.seed, j.ownSeed = &storedFile{proxmox.Volume{ID: volume}, n.vm.Node}, volume
	return volume, j.upload(ctx, n.site, *n.seed, image)
}

func (j *job) upload(ctx context.Context, s *site, file storedFile, content []byte) error {
	return j.write(ctx, write{site: s, ref: proxmox.Ref{Node: file.node}, quiet: true, timeout: j.timeout(fileTimeout),
		send: func(ctx context.Context) (proxmox.UPID, error) {
			return s.client.Upload(ctx, proxmox.Upload{
				Node: file.node, Storage: storageOf(file.ID), Name: path.Base(file.ID),
				Content: bytes.NewReader(content), Size: int64(len(content)),
			})
		}})
}

// removeSeed deletes an upload or, lacking the right to, empties it.
func (j *job) removeSeed(ctx context.Context, s *site, file storedFile) error {
	if !s.mayDelete(file) {
		return j.upload(ctx, s, file, nil)
	}
	return j.deleteFile(ctx, s, file, true)
}

func (s *site) mayDelete(file storedFile) bool {
	return s.may("/storage/"+storageOf(file.ID), "Datastore.Allocate")
}

func (j *job) deleteFile(ctx context.Context, s *site, file storedFile, quiet bool) error {
	return j.write(ctx, write{
		site: s, ref: proxmox.Ref{Node: file.node}, quiet: quiet, timeout: j.timeout(fileTimeout),
		send: func(ctx context.Context) (proxmox.UPID, error) { return s.client.DeleteVolume(ctx, file.node, file.ID) },
		landed: func(ctx context.Context) bool {
			volumes, err := s.client.Volumes(ctx, file.node, storageOf(file.ID), "import")
			return err == nil && !slices.ContainsFunc(volumes, func(volume proxmox.Volume) bool { return volume.ID == file.ID })
		},
	})
}

// dropSeed removes the upload of a VM that did not get as far as doing so itself, even in an aborted run.
func (n *newborn) dropSeed(j *job) {
	if n.seed == nil {
		return
	}
	ctx, cancel := j.outlastAbort()
	defer cancel()
	if err := j.removeSeed(ctx, n.site, *n.seed); err != nil {
		j.warn("its cloud-init upload %s may still be there, until the next run removes it: %v", n.seed.ID, err)
	}
}

// outlastAbort is a context for cleaning up, which ends a little after the run is aborted.
func (j *job) outlastAbort() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	stop := context.AfterFunc(j.run.working, func() { time.AfterFunc(j.run.engine.patience.cleanUp, cancel) })
	return ctx, func() { stop(); cancel() }
}
