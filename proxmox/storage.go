package proxmox

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// Storage is a storage's live state on one node.
type Storage struct {
	ID, Type         string
	Content, Formats []string
	Active, Shared   bool
	Size, Free       units.Size
}

// HoldsOnlyUploads reports whether the storage is for images and ISOs, and nothing else.
func (s Storage) HoldsOnlyUploads() bool {
	return slices.Equal(s.Content, []string{"import"}) ||
		len(s.Content) == 2 && s.Holds("import") && s.Holds("iso")
}

// Holds reports whether the storage takes a content type, such as "images" or "import".
func (s Storage) Holds(content string) bool { return slices.Contains(s.Content, content) }

// HoldsFiles reports whether the storage is a folder on its node, and not a pool of block devices.
func (s Storage) HoldsFiles() bool {
	return slices.Contains([]string{"dir", "nfs", "cifs", "glusterfs", "btrfs"}, s.Type)
}

// HasLinkedClones reports whether a template's disk on this storage can be cloned without a copy.
func (s Storage) HasLinkedClones() bool {
	return s.Type != "lvm" && s.Type != "iscsi" && s.Type != "iscsidirect"
}

// Thick reports whether a disk takes its whole size from the start. ZFS without "sparse" does so too,
// but a node's storage list does not show that setting.
func (s Storage) Thick() bool { return s.Type == "lvm" }

// formatsOfType gives the disk formats of a storage for which the host lists none, as 8.4 does for
// most block storage. It gives nil for a type that it does not know.
func formatsOfType(storageType string) []string {
	switch storageType {
	case "lvm", "lvmthin", "zfspool", "zfs", "rbd", "iscsi", "iscsidirect", "btrfs":
		return []string{"raw"}
	case "dir", "nfs", "cifs", "glusterfs":
		return []string{"qcow2", "raw", "vmdk"}
	}
	return nil
}

// StorageOf gives the storage of a volume id such as "local:import/a.qcow2", or "" for a path, "none" or "cdrom".
func StorageOf(volume string) string {
	storage, _, found := strings.Cut(volume, ":")
	if !found || strings.HasPrefix(volume, "/") {
		return ""
	}
	return storage
}

type storageRow struct {
	Storage, Type, Content       scalar
	Active, Shared, Total, Avail number
	Format                       formatPair
}

func (r storageRow) storage() Storage {
	maps.DeleteFunc(r.Format.supported, func(_ string, on number) bool { return on == 0 })
	storage := Storage{
		ID:      r.Storage.String(),
		Type:    r.Type.String(),
		Content: r.Content.list(),
		Formats: printableKeys(r.Format.supported),
		Active:  r.Active != 0,
		Shared:  r.Shared != 0,
		Size:    r.Total.size(),
		Free:    r.Avail.size(),
	}
	if len(storage.Formats) == 0 {
		storage.Formats = formatsOfType(storage.Type)
	}
	return storage
}

// formatPair is [{"raw": 1, "qcow2": 1}, "raw"]: the one form that both 8.4 and 9 send.
type formatPair struct {
	supported map[string]number
}

func (f *formatPair) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[1]any{&f.supported}) // the default format is not needed
}

// Storages lists, sorted, the storages of a node that the caller may see. A disabled one is not Active.
func (c *Client) Storages(ctx context.Context, node string) ([]Storage, error) {
	storages, err := getList(ctx, c, Path("nodes", node, "storage"), Params{"format": "1"}, storageRow.storage)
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
	ID, Content string
	Size        units.Size
	Used        units.Size // what it takes on its storage; 0 where the host does not say
	VMID        int
	Made        time.Time
}

type volumeRow struct {
	VolID, Content          scalar
	Size, Used, VMID, CTime number
}

func (r volumeRow) volume() Volume {
	return Volume{
		ID:      r.VolID.String(),
		Content: r.Content.String(),
		Size:    r.Size.size(),
		Used:    r.Used.size(),
		VMID:    int(r.VMID),
		Made:    r.CTime.time(),
	}
}

// Volumes lists, sorted, one content type of a storage, or with "" all. The Size of an import is
// that of its file.
func (c *Client) Volumes(ctx context.Context, node, storage, content string) ([]Volume, error) {
	params := Params{}
	if content != "" {
		params["content"] = content
	}
	return c.listVolumes(ctx, node, storage, params)
}

// VolumesOf lists, sorted, the disks on a storage that bear a VMID, whether or not that VM exists.
// Proxmox leaves them out unless the caller has Datastore.Allocate on the storage, or both
// Datastore.Audit there and VM.Config.Disk on /vms/VMID.
func (c *Client) VolumesOf(ctx context.Context, node, storage string, vmid int) ([]Volume, error) {
	return c.listVolumes(ctx, node, storage, Params{"content": "images", "vmid": strconv.Itoa(vmid)})
}

func (c *Client) listVolumes(ctx context.Context, node, storage string, params Params) ([]Volume, error) {
	volumes, err := getList(ctx, c, Path("nodes", node, "storage", storage, "content"), params, volumeRow.volume)
	slices.SortFunc(volumes, func(a, b Volume) int { return cmp.Compare(a.ID, b.ID) })
	return volumes, err
}

// Volume gives a volume's ID and its virtual Size.
func (c *Client) Volume(ctx context.Context, node, volid string) (Volume, error) {
	row, err := get[volumeRow](ctx, c, volumePath(node, volid), nil)
	if err != nil {
		return Volume{}, err
	}
	row.VolID = scalar(volid)
	return row.volume(), nil
}

// DeleteVolume removes a disk or a file. It needs Datastore.Allocate on the storage. The host waits a second for
// the task, which is mostly enough: the result is then "", and there is nothing to poll.
func (c *Client) DeleteVolume(ctx context.Context, node, volid string) (UPID, error) {
	params := Params{"delay": "1"}
	return c.startTask(ctx, request{method: http.MethodDelete, path: volumePath(node, volid), params: params})
}

// volumePath leaves a volume's slashes as they are, since Apache refuses an escaped one. A name that a proxy would
// resolve to another path stays escaped.
func volumePath(node, volid string) string {
	parts := []string{volid}
	if !strings.HasPrefix(volid, "/") && !strings.Contains(volid, "..") && path.Clean(volid) == volid {
		parts = strings.Split(volid, "/")
	}
	return Path("nodes", node, "storage", StorageOf(volid), "content") + Path(parts...)
}
