package provision

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// imageKey is one copy of an image. On shared storage it has no node.
type imageKey struct {
	cluster                 *site
	node, storage, fileName string
}

type fetched struct {
	volume string
	size   units.Size // virtual
}

func importVolume(storage, fileName string) string { return storage + ":import/" + fileName }

// fetch gets an image to a node, once however many jobs need it.
func (j *job) fetch(ctx context.Context, s *site, node string, source *imageSource) (fetched, error) {
	if source.volume != "" {
		return fetched{source.volume, source.size}, nil
	}
	key := imageKey{s.cluster, node, source.storage, source.fileName}
	if s.shared(source.storage) {
		key.node = ""
	}
	j.begin(StepImage, imageName(source.image))
	return j.run.images.get(key, func() (fetched, error) {
		transfer := j.download
		if source.image.Kind == catalogue.File {
			transfer = j.uploadImage
		}
		fileName, err := transfer(ctx, s, node, source)
		if err != nil {
			return fetched{}, err
		}
		id := importVolume(source.storage, fileName)
		volume, err := s.client.Volume(ctx, node, id)
		return fetched{id, volume.Size}, err
	})
}

func (j *job) download(ctx context.Context, s *site, node string, source *imageSource) (string, error) {
	request := proxmox.Download{Node: node, Storage: source.storage, Name: source.fileName, URL: source.image.Location, Checksum: source.sum}
	download := func() error {
		return j.write(ctx, write{
			site: s, ref: proxmox.Ref{Node: node}, timeout: j.timeout(transferTimeout), undo: true,
			send: func(ctx context.Context) (proxmox.UPID, error) { return s.client.Download(ctx, request) },
			// Another run may have been quicker. The node gives a download its name only once it is whole and verified.
			landed: func(ctx context.Context) bool {
				_, err := s.client.Volume(ctx, node, importVolume(request.Storage, request.Name))
				return err == nil
			},
		})
	}
	err := download()
	// An ending such as .img does not tell the format. Only a sum shows that such a file is an image at all.
	if says(err, "not in qcow2 format") && source.sum.Hex != "" && !strings.Contains(source.image.Location, ".qcow2") {
		request.Name = stem(request.Name) + ".raw"
		err = download()
	}
	return request.Name, err
}

const transferTimeout = 6 * defaultTimeout

// uploadImage uses a name of its own, since an upload overwrites a file even while it is being imported.
func (j *job) uploadImage(ctx context.Context, s *site, node string, source *imageSource) (string, error) {
	name := stem(source.fileName) + "-" + digest("", randomWord(8)) + path.Ext(source.fileName)
	err := j.write(ctx, write{
		site: s, ref: proxmox.Ref{Node: node}, timeout: j.timeout(transferTimeout),
		send: func(ctx context.Context) (proxmox.UPID, error) {
			file, err := os.Open(source.image.Location)
			if err != nil {
				return "", err
			}
			defer file.Close()
			percent := int64(0)
			return s.client.Upload(ctx, proxmox.Upload{
				Node: node, Storage: source.storage, Name: name, Content: file, Size: int64(source.fileSize), Checksum: source.sum,
				Progress: func(sent int64) {
					if now := 100 * sent / int64(source.fileSize); now > percent {
						percent = now
						j.progress(float64(now) / 100)
					}
				},
			})
		},
		landed: func(ctx context.Context) bool {
			volumes, _ := s.client.Volumes(ctx, node, source.storage, "import")
			return slices.ContainsFunc(volumes, func(v proxmox.Volume) bool { return path.Base(v.ID) == name && v.Size == source.fileSize })
		},
	})
	return name, err
}
