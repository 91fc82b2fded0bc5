package proxmox

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// Storage is a storage's live state on one node.
type Storage struct {
	ID, Type         string
	Content, Formats []string
	DefaultFormat    string
	Active, Shared   bool
	Size, Free       units.Size
}

// Holds reports whether the storage takes a content type, such as "images" or "import".
func (s Storage) Holds(content string) bool { return slices.Contains(s.Content, content) }

type storageRow struct {
	Storage, Type, Content       scalar
	Active, Shared, Total, Avail number
	Format                       formatPair
}

// formatPair is [{"raw": 1, "qcow2": 1}, "raw"]: the one form that both 8.4 and 9 send.
type formatPair struct {
	supported map[string]number
	preferred scalar
}

func (f *formatPair) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[2]any{&f.supported, &f.preferred})
}

// Storages lists, sorted, the storages of a node that the caller may see. A disabled one is not Active.
func (c *Client) Storages(ctx context.Context, node string) ([]Storage, error) {
	storages, err := getEach(ctx, c, Path("nodes", node, "storage"), Params{"format": "1"}, func(r storageRow) Storage {
		maps.DeleteFunc(r.Format.supported, func(_ string, on number) bool { return on == 0 })
		return Storage{
			ID: r.Storage.String(), Type: r.Type.String(), Content: r.Content.list(),
			Formats: printableKeys(r.Format.supported), DefaultFormat: r.Format.preferred.String(),
			Active: r.Active != 0, Shared: r.Shared != 0, Size: r.Total.size(), Free: r.Avail.size(),
		}
	})
	slices.SortFunc(storages, func(a, b Storage) int { return cmp.Compare(a.ID, b.ID) })
	return storages, err
}

func printableKeys(set map[string]number) []string {
	keys := slices.Sorted(maps.Keys(set))
	for i, key := range keys {
		keys[i] = textutil.Printable(key)
	}
	return keys
}

// Volume is a disk or a file on a storage.
type Volume struct {
	ID, Content, Format string
	Size                units.Size
	VMID                int
	Made                time.Time
}

type volumeRow struct {
	VolID, Content, Format scalar
	Size, VMID, CTime      number
}

func (r volumeRow) volume() Volume {
	return Volume{
		ID: r.VolID.String(), Content: r.Content.String(), Format: r.Format.String(),
		Size: r.Size.size(), VMID: int(r.VMID), Made: r.CTime.time(),
	}
}

// Volumes lists, sorted, one content type of a storage, or with "" all. The Size of an import is
// that of its file.
func (c *Client) Volumes(ctx context.Context, node, storage, content string) ([]Volume, error) {
	params := Params{}
	if content != "" {
		params["content"] = content
	}
	volumes, err := getEach(ctx, c, Path("nodes", node, "storage", storage, "content"), params, volumeRow.volume)
	slices.SortFunc(volumes, func(a, b Volume) int { return cmp.Compare(a.ID, b.ID) })
	return volumes, err
}

// Volume gives a volume's ID, its Format and its virtual Size.
func (c *Client) Volume(ctx context.Context, node, volid string) (Volume, error) {
	row, err := get[volumeRow](ctx, c, volumePath(node, volid), nil)
	if err != nil {
		return Volume{}, err
	}
	row.VolID = scalar(volid)
	return row.volume(), nil
}

// DeleteVolume needs Datastore.Allocate on the storage.
func (c *Client) DeleteVolume(ctx context.Context, node, volid string) (UPID, error) {
	return c.startTask(ctx, request{method: http.MethodDelete, path: volumePath(node, volid)})
}

func volumePath(node, volid string) string {
	storage, _, _ := strings.Cut(volid, ":")
	return Path("nodes", node, "storage", storage, "content", volid)
}
