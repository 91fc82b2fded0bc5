package apply

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
	"pvefleet/proxmox"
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

func importVolume(storage, fileName string) string { return storage + ":import/" + fileName }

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
	if source.Volume != "" {
		return fetchedImage{source.Volume, source.Size}, nil
	}
	key := imageKey{nodeKey{j.host.Cluster, j.item.Node}, source.Storage, source.FileName}
	if j.host.IsShared(source.Storage) {
		key.node = ""
	}
	j.begin(StepImage, source.Image.DisplayName())
	return j.run.images.Get(key, func() (fetchedImage, error) {
		transfer := j.download
		if source.Image.Kind == catalogue.File {
			transfer = j.uploadImage
		}
		fileName, err := transfer(ctx, source)
		if err != nil {
			return fetchedImage{}, err
		}
		id := importVolume(source.Storage, fileName)
		volume, err := j.host.client.Volume(ctx, j.item.Node, id)
		return fetchedImage{id, volume.Size}, err
	})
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
			_, err := h.client.Volume(ctx, node, importVolume(request.Storage, request.Name))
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

// uploadImage uses a name of its own, since an upload overwrites a file even while that is being imported.
func (j *job) uploadImage(ctx context.Context, source *plan.ImageSource) (fileName string, err error) {
	h, node := j.host, j.item.Node
	fileName = plan.FileStem(source.FileName) + "-" + marker.Digest("", marker.RandomText(8)) + path.Ext(source.FileName)
	send := func(ctx context.Context) (proxmox.UPID, error) {
		file, err := os.Open(source.Image.Location)
		if err != nil {
			return "", err
		}
		defer file.Close()
		return h.client.Upload(ctx, proxmox.Upload{
			Node: node, Storage: source.Storage, Name: fileName, Checksum: source.Checksum,
			Content: file, Size: int64(source.FileSize), Progress: j.percentReporter(int64(source.FileSize)),
		})
	}
	isWhole := func(ctx context.Context) bool {
		volumes, _ := h.client.Volumes(ctx, node, source.Storage, "import")
		return slices.ContainsFunc(volumes, func(v proxmox.Volume) bool {
			return path.Base(v.ID) == fileName && v.Size == source.FileSize
		})
	}
	return fileName, j.write(ctx, write{
		host: h, ref: proxmox.Ref{Node: node}, timeout: j.timeoutOr(transferTimeout), send: send, tookEffect: isWhole,
	})
}

// percentReporter returns a function that reports progress whenever another percent of total has been sent.
func (j *job) percentReporter(total int64) func(sent int64) {
	reported := int64(0)
	return func(sent int64) {
		if percent := 100 * sent / total; percent > reported {
			reported = percent
			j.progress(float64(percent) / 100)
		}
	}
}
