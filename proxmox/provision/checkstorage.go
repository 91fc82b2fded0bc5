package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// storageOf is the storage in a volume id, and empty for anything else.
func storageOf(volume string) string {
	if storage, _, found := strings.Cut(volume, ":"); found && !strings.HasPrefix(volume, "/") {
		return storage
	}
	return ""
}

func storageIDs(storages []proxmox.Storage) []string {
	return collect(storages, func(storage proxmox.Storage) string { return storage.ID })
}

// storage finds a storage that works and holds the content, or says why there is none.
func (k *checker) storage(ctx context.Context, key, id, content string) (proxmox.Storage, bool) {
	all, err := k.storages(ctx, k.node)
	if k.failed("the storages", err) {
		return proxmox.Storage{}, false
	}
	fit, _ := k.storagesFor(ctx, k.node, content)
	storage, found := find(all, func(storage proxmox.Storage) bool { return storage.ID == id })
	switch {
	case !found && !k.may("/storage/"+id, "Datastore.Audit") && !k.may("/storage/"+id, "Datastore.AllocateSpace"):
		k.problem("%s: %s has no storage %q that this login may see (Datastore.Audit); %s", key, k.place(k.node), id, oneOf(storageIDs(fit)))
	case !found:
		k.problem("%s: %s has no storage %q; %s", key, k.place(k.node), id, oneOf(storageIDs(fit)))
	case !storage.Holds(content):
		k.problem("%s: storage %s does not hold %s content; %s, or run: pvesm set %[2]s --content %[5]s",
			key, id, content, oneOf(storageIDs(fit)), strings.Join(append(slices.Clone(storage.Content), content), ","))
	case !storage.Active:
		k.problem("%s: storage %s is not active on %s; see: pvesm status", key, id, k.place(k.node))
	default:
		return storage, true
	}
	return storage, false
}

// checkPart checks where a new volume goes, and picks a format that allows snapshots.
func (k *checker) checkPart(ctx context.Context, part storedPart) {
	if *part.storage == "" {
		return // the primary disk's, which is reported
	}
	key := part.key + ".storage"
	if *part.storage == k.vm.Disk.Storage {
		key = "disk.storage"
	}
	storage, found := k.storage(ctx, key, *part.storage, "images")
	if !found {
		return
	}
	k.need("/storage/"+storage.ID, "Datastore.AllocateSpace", key)
	switch {
	case part.format == nil:
	case *part.format == "" && slices.Contains(storage.Formats, "qcow2"):
		*part.format = "qcow2"
	case *part.format != "" && len(storage.Formats) > 0 && !slices.Contains(storage.Formats, *part.format):
		k.problem("%s.format: storage %s (%s) cannot hold %s; %s", part.key, storage.ID, storage.Type, *part.format, oneOf(storage.Formats))
	}
}

func (k *checker) checkVolume(ctx context.Context, key, id string) (proxmox.Volume, bool) {
	volume, err := k.volume(ctx, k.node, id)
	switch {
	case err == nil:
	case says(err, "failed - no format"): // Proxmox's words for a file that is not there
		k.problem("%s: %s has no volume %s%s", key, k.place(k.node), id, k.volumesBeside(ctx, id))
	case proxmox.KindOf(err) == proxmox.Refused:
		k.problem("%s: %s has no usable volume %s (%v)%s", key, k.place(k.node), id, err, k.volumesBeside(ctx, id))
	default:
		k.failed("volume "+id, err)
	}
	return volume, err == nil
}

func (k *checker) volumesBeside(ctx context.Context, id string) string {
	var volumes []proxmox.Volume
	switch content, _, _ := strings.Cut(strings.TrimPrefix(id, storageOf(id)+":"), "/"); content {
	case "import":
		volumes, _ = k.imports(ctx, k.node, storageOf(id))
	case "iso", "snippets":
		volumes, _ = k.client.Volumes(ctx, k.node, storageOf(id), content)
	}
	ids := collect(volumes, func(volume proxmox.Volume) string { return volume.ID })
	if ids = only(ids, func(id string) bool { return !isSeed(id) }); len(ids) == 0 {
		return ""
	}
	return "; " + oneOf(ids)
}

// spaceUse is room that new work takes on a storage.
type spaceUse struct {
	storage string
	size    units.Size // all that it may grow to
	written units.Size // at once
	shared  string     // set where all uses with this text are one
}

// checkSpace adds up what all VMs take. Thin storage may be promised more than it has.
func (s *site) checkSpace(ctx context.Context, checkers []*checker) (problems []string) {
	type total struct {
		proxmox.Storage
		node   string
		needed units.Size
		seen   []string
	}
	var totals []*total
	for _, k := range checkers {
		storages, _ := s.storages(ctx, k.node)
		for _, use := range k.uses {
			storage, _ := find(storages, func(storage proxmox.Storage) bool { return storage.ID == use.storage })
			sum, found := find(totals, func(t *total) bool { return t.ID == use.storage && (t.Shared || t.node == k.node) })
			if !found {
				sum = &total{Storage: storage, node: k.node}
				totals = append(totals, sum)
			}
			if use.shared != "" && slices.Contains(sum.seen, use.shared) {
				continue
			}
			sum.seen = appendNew(sum.seen, use.shared)
			if sum.needed += use.written; storage.Type == "lvm" {
				sum.needed += use.size - use.written
			}
			if storage.Size > 0 && use.size > storage.Size {
				problems = appendNew(problems, fmt.Sprintf("a disk of %s is larger than all of storage %s (%s); make it smaller, or choose another storage",
					use.size, storage.ID, storage.Size.Rounded()))
			}
		}
	}
	for _, sum := range totals {
		if sum.Size > 0 && cmp.Or(sum.needed, 1) > sum.Free {
			problems = append(problems, fmt.Sprintf("storage %s on %s has %s free, and this needs at least %s; free some space, or choose another storage",
				sum.ID, s.place(sum.node), sum.Free.Rounded(), max(sum.needed, units.MiB).Rounded()))
		}
	}
	return problems
}
