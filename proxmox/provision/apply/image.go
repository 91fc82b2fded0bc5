package apply

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/images"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
)

const transferTimeout = 6 * defaultTimeout

// imageKey is one copy of an image. On shared storage it has no node.
type imageKey struct {
	nodeKey
	storage, fileName string
}

type fetchedImage struct {
	volume string
	size   units.Size // virtual
}

// fetchAhead puts an image on a node before any VM needs it.
func (j *job) fetchAhead(ctx context.Context, op *plan.FetchImageOp) error {
	j.maskSecrets(plan.Resources{Images: map[string]*plan.ImageSource{"": op.Source}})
	_, err := j.fetchImage(ctx, op.Source)
	return err
}

// removeImage deletes a cached image file.
func (j *job) removeImage(ctx context.Context, op *plan.RemoveImageOp) error {
	j.begin(StepDestroy, "")
	return j.write(ctx, j.fileDeletion(j.host, op.File))
}

// fetchImages returns the volume of each image, under the same slot.
func (j *job) fetchImages(ctx context.Context, sources map[string]*plan.ImageSource) (map[string]string, error) {
	volumes := map[string]string{}
	for slot, source := range sources {
		image, err := j.fetchImage(ctx, source)
		if err != nil {
			return nil, err
		}
		volumes[slot] = image.volume
	}
	return volumes, nil
}

// fetchImage gets an image to the job's node, once however many jobs need it.
func (j *job) fetchImage(ctx context.Context, source *plan.ImageSource) (fetchedImage, error) {
	j.workingStorage = cmp.Or(source.WorkingStorage, j.workingStorage)
	if source.Volume != "" {
		return fetchedImage{source.Volume, source.Size}, nil
	}
	key := imageKey{nodeKey{j.host.Cluster, j.item.Node}, source.Storage, source.FileName}
	if j.host.IsShared(source.Storage) {
		key.node = ""
	}
	j.begin(StepImage, source.Image.DisplayName())
	return j.run.images.Get(key, func() (fetchedImage, error) {
		fileName, err := j.transfer(ctx, source)
		if err != nil {
			return fetchedImage{}, err
		}
		id := proxmox.FileVolume(source.Storage, fileName)
		volume, err := j.host.client.Volume(ctx, j.item.Node, id)
		return fetchedImage{id, volume.Size}, err
	})
}

// withWorkingStorage completes a call that may import one of the job's images.
func (j *job) withWorkingStorage(params proxmox.Params) proxmox.Params {
	if j.workingStorage != "" {
		params["import-working-storage"] = j.workingStorage
	}
	return params
}

// transfer returns the name that the image has on the node.
func (j *job) transfer(ctx context.Context, source *plan.ImageSource) (fileName string, err error) {
	switch {
	case source.IsUploadedAsItIs():
		return j.uploadLocalFile(ctx, source)
	case source.Image.IsPacked():
		return j.stageAndUpload(ctx, source)
	}
	fileName, err = j.download(ctx, source)
	if !proxmox.Is(err, proxmox.NoRouteToPublisher) {
		return fileName, err
	}
	j.log("the node cannot reach the publisher, so this machine downloads the image")
	fileName, stageErr := j.stageAndUpload(ctx, source)
	if stageErr != nil {
		return "", fmt.Errorf("on the node, %s; on this machine, %w", err.Error(), stageErr)
	}
	return fileName, nil
}

func (j *job) download(ctx context.Context, source *plan.ImageSource) (fileName string, err error) {
	h, node := j.host, j.item.Node
	request := proxmox.Download{
		Node: node, Storage: source.Storage, Name: source.FileName, URL: source.Image.Location, Checksum: source.Checksum,
	}
	download := write{
		host: h, ref: proxmox.Ref{Node: node}, timeout: j.timeoutOr(transferTimeout), stopOnTimeout: true,
		send: func(ctx context.Context) (proxmox.UPID, error) { return h.client.Download(ctx, request) },
		// Another run may have been quicker. The node gives a download its name only once it is whole and verified.
		tookEffect: func(ctx context.Context) bool {
			_, err := h.client.Volume(ctx, node, proxmox.FileVolume(request.Storage, request.Name))
			return err == nil
		},
	}
	err = j.write(ctx, download)
	// An ending such as .img does not tell the format. Only a checksum shows that such a file is an image at all.
	mayBeRaw := source.Checksum.Hex != "" && !strings.Contains(source.Image.Location, ".qcow2")
	if proxmox.Is(err, proxmox.NotQcow2) && mayBeRaw {
		request.Name = plan.FileStem(request.Name) + ".raw"
		err = j.write(ctx, download)
	}
	return request.Name, err
}

// uploadLocalFile gives a disk image a name of its own, since an upload overwrites a file even while that is being
// imported. An ISO keeps the name that the plan has put in its drive.
func (j *job) uploadLocalFile(ctx context.Context, source *plan.ImageSource) (fileName string, err error) {
	file, err := os.Open(source.Image.Location)
	if err != nil {
		return "", err
	}
	defer file.Close()
	fileName = source.FileName
	if !source.Image.ISO {
		fileName = plan.FileStem(fileName) + "-" + randomDigits() + path.Ext(fileName)
	}
	return fileName, j.uploadImage(ctx, proxmox.Upload{
		Storage: source.Storage, Name: fileName, Checksum: source.Checksum, Content: file, Size: int64(source.FileSize),
	}, j.percentReporter(0, 1))
}

func randomDigits() string { return marker.Digest("", marker.RandomText(8)) }

// stageAndUpload has the image fetched and unpacked on this machine, once for all nodes and hosts.
func (j *job) stageAndUpload(ctx context.Context, source *plan.ImageSource) (fileName string, err error) {
	const stagingShare = 0.6 // of the step's progress
	staged, err := j.run.staged.Get(source.FileName, func() (images.Staged, error) {
		limited, cancel := context.WithTimeout(ctx, j.timeoutOr(transferTimeout))
		defer cancel()
		j.log("reading " + source.Image.DisplayName() + " on this machine")
		staged, err := images.Stage(limited, source.Image, source.Checksum, j.percentReporter(0, stagingShare))
		if err == nil {
			context.AfterFunc(j.run.working, func() { _ = staged.Close() }) // this frees its space
		}
		return staged, err
	})
	if err != nil {
		return "", err
	}
	if source.Room > 0 && staged.Size > source.Room {
		return "", proxmox.Decline("free some space, or choose another image_storage",
			"%s unpacks to %s, and storage %s has %s free",
			source.Image.DisplayName(), staged.Size.Rounded(), source.Storage, source.Room.Rounded())
	}
	fileName = source.FileName
	if !source.Image.ISO {
		fileName = images.UploadName(fileName, staged.Local, randomDigits())
	}
	j.log(fmt.Sprintf("uploading %s to %s", staged.Size.Rounded(), source.Storage))
	return fileName, j.uploadImage(ctx, proxmox.Upload{
		Storage: source.Storage, Name: fileName, Content: staged, Size: int64(staged.Size),
	}, j.percentReporter(stagingShare, 1))
}

// uploadImage sends a file to the job's node. Each try reads the file from its start.
func (j *job) uploadImage(ctx context.Context, upload proxmox.Upload, progress func(float64)) error {
	h := j.host
	upload.Node = j.item.Node
	upload.Progress = func(sent int64) { progress(float64(sent) / float64(upload.Size)) }
	isWhole := func(ctx context.Context) bool {
		volumes, _ := h.client.Volumes(ctx, upload.Node, upload.Storage, proxmox.ContentOf(upload.Name))
		return slices.ContainsFunc(volumes, func(v proxmox.Volume) bool {
			return path.Base(v.ID) == upload.Name && int64(v.Size) == upload.Size
		})
	}
	return j.write(ctx, write{
		host: h, ref: proxmox.Ref{Node: upload.Node}, timeout: j.timeoutOr(transferTimeout), tookEffect: isWhole,
		send: func(ctx context.Context) (proxmox.UPID, error) { return h.client.Upload(ctx, upload) },
	})
}

// percentReporter returns a function that reports each further percent, as progress within a part of the step.
func (j *job) percentReporter(from, to float64) func(fraction float64) {
	var reported atomic.Int32 // an upload that has failed may still be reading while the next try begins
	return func(fraction float64) {
		if percent := int32(100 * fraction); percent > reported.Load() {
			reported.Store(percent)
			j.progress(from + (to-from)*float64(percent)/100)
		}
	}
}
