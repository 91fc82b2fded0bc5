package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// requireStorage finds a storage that works and holds the content, or records why there is none.
func (t target) requireStorage(ctx context.Context, key, id, content string) (storage proxmox.Storage, usable bool) {
	others, err := t.lookup.StoragesFor(ctx, t.node, content)
	if t.readFailed("the storages", err) {
		return storage, false
	}
	storage, found := t.lookup.Storage(ctx, t.node, id)
	path := "/storage/" + id
	switch {
	case !found && !t.Can(path, "Datastore.Audit") && !t.Can(path, "Datastore.AllocateSpace"):
		t.problem("%s: %s has no storage %q that this login may see (Datastore.Audit); %s",
			key, t.location(), id, chooseFrom(storageIDs(others)))
	case !found:
		t.problem("%s: %s has no storage %q; %s", key, t.location(), id, chooseFrom(storageIDs(others)))
	case !storage.Holds(content):
		t.problem("%s: storage %s does not hold %s content; %s, or run: pvesm set %s --content %s,%s",
			key, id, content, chooseFrom(storageIDs(others)), id, strings.Join(storage.Content, ","), content)
	case !storage.Active:
		t.problem("%s: storage %s is not active on %s; see: pvesm status", key, id, t.location())
	default:
		return storage, true
	}
	return storage, false
}

// requireVolume finds a volume, or records why it cannot be used.
func (t target) requireVolume(ctx context.Context, key, id string) (volume proxmox.Volume, found bool) {
	volume, err := t.lookup.Volume(ctx, t.node, id)
	switch {
	case err == nil:
	case proxmox.Is(err, proxmox.NoSuchVolume):
		t.problem("%s: %s has no volume %s%s", key, t.location(), id, t.suggestVolumes(ctx, id))
	case proxmox.KindOf(err) == proxmox.Refused:
		t.problem("%s: %s has no usable volume %s (%v)%s", key, t.location(), id, err, t.suggestVolumes(ctx, id))
	default:
		t.readFailed("volume "+id, err)
	}
	return volume, err == nil
}

// suggestVolumes offers the files that lie beside one that is missing.
func (t target) suggestVolumes(ctx context.Context, id string) string {
	storage := proxmox.StorageOf(id)
	content, _, _ := strings.Cut(strings.TrimPrefix(id, storage+":"), "/")
	if !slices.Contains([]string{"import", "iso", "snippets"}, content) {
		return ""
	}
	volumes, _ := t.lookup.Volumes(ctx, t.node, storage, content)
	var ids []string
	for _, volume := range volumes {
		if !inventory.IsSeed(volume.ID) {
			ids = append(ids, volume.ID)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return "; " + chooseFrom(ids)
}

// checkStoredPart checks where a new volume goes.
func (c checker) checkStoredPart(ctx context.Context, part model.StoredPart) {
	if *part.Storage == "" {
		return // it follows the primary disk, whose missing storage has been reported
	}
	key := part.Key + ".storage"
	if *part.Storage == c.spec.Disk.Storage {
		key = "disk.storage"
	}
	storage, usable := c.requireStorage(ctx, key, *part.Storage, "images")
	if !usable {
		return
	}
	c.require("/storage/"+storage.ID, "Datastore.AllocateSpace", key)
	if part.Format != nil && *part.Format != "" && len(storage.Formats) > 0 &&
		!slices.Contains(storage.Formats, *part.Format) {
		c.problem("%s.format: storage %s (%s) cannot hold %s; %s",
			part.Key, storage.ID, storage.Type, *part.Format, chooseFrom(storage.Formats))
	}
}

func (c checker) checkLinkable(ctx context.Context, key, id, fix string) {
	if storage, found := c.lookup.Storage(ctx, c.node, id); found && !storage.HasLinkedClones() {
		c.problem("%s: storage %s (%s) has no linked clones; %s", key, storage.ID, storage.Type, fix)
	}
}

// checkNewDisk checks a disk's content, and counts its room. source is nil for a disk without an image.
func (c checker) checkNewDisk(ctx context.Context, index int, source *ImageSource) {
	disk, key := c.spec.Disks()[index], c.spec.DiskKey(index)
	if disk.Volume != "" {
		if proxmox.StorageOf(disk.Volume) != "" { // a device path cannot be looked up
			c.requireVolume(ctx, key+".volume", disk.Volume)
		}
		return
	}
	use := spaceUse{storage: disk.Storage, size: disk.Size}
	if source != nil {
		if disk.Format == "vmdk" && disk.Size > source.Size {
			c.problem("%s.format: Proxmox cannot grow a vmdk disk from its image's size to %s; choose qcow2 or raw",
				key, disk.Size)
		}
		use.written = source.FileSize
		if index == 0 && c.spec.LinkedClone {
			use.sharedBy = source.Image.Location
		}
	}
	c.space = append(c.space, use)
}

// countClonedDisks counts the room of a full clone's disks, also of those that its spec does not list.
func (c checker) countClonedDisks(source *inventory.Guest) {
	for _, drive := range source.Disks() {
		size := drive.Size
		if disk, listed := sliceutil.Find(c.spec.Disks(), func(d *model.Disk) bool { return d.Slot == drive.Slot }); listed {
			size = max(size, disk.Size)
		}
		c.space = append(c.space, spaceUse{storage: cmp.Or(c.spec.Clone.Storage, drive.Storage), size: size})
	}
}

// spaceUse is room that new work takes on a storage.
type spaceUse struct {
	storage  string
	size     units.Size // all that it may grow to
	written  units.Size // at once
	sharedBy string     // set where all uses with the same text take the room only once
}

// storageTotal is what all work needs of one storage on one node, or of a shared one.
type storageTotal struct {
	proxmox.Storage
	node    string
	needed  units.Size
	counted map[string]bool // by spaceUse.sharedBy
}

// checkSpace adds up what all VMs take. Thin storage may be promised more than it has.
func (h *host) checkSpace(ctx context.Context, all []*findings) (problems []string) {
	var totals []*storageTotal
	for _, found := range all {
		for _, use := range found.space {
			storage, _ := h.lookup.Storage(ctx, found.node, use.storage)
			if storage.Size == 0 {
				continue // the host does not say
			}
			total, known := sliceutil.Find(totals, func(t *storageTotal) bool {
				return t.ID == use.storage && (t.Shared || t.node == found.node)
			})
			if !known {
				total = &storageTotal{Storage: storage, node: found.node, counted: map[string]bool{}}
				totals = append(totals, total)
			}
			total.add(use)
			if use.size > storage.Size {
				problems = sliceutil.AppendUnique(problems, fmt.Sprintf(
					"a disk of %s is larger than all of storage %s (%s); make it smaller, or choose another storage",
					use.size, storage.ID, storage.Size.Rounded()))
			}
		}
	}
	for _, total := range totals {
		if max(total.needed, 1) > total.Free {
			problems = append(problems, fmt.Sprintf(
				"storage %s on %s has %s free, and this needs at least %s; free some space, or choose another storage",
				total.ID, h.Location(total.node), total.Free.Rounded(), max(total.needed, units.MiB).Rounded()))
		}
	}
	return problems
}

func (t *storageTotal) add(use spaceUse) {
	if use.sharedBy != "" && t.counted[use.sharedBy] {
		return
	}
	t.counted[use.sharedBy] = true
	if t.Thick() {
		t.needed += max(use.size, use.written)
	} else {
		t.needed += use.written
	}
}
