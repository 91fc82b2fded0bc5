package sim

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/param"
)

// store is one node's share of a storage, or the whole of a shared one.
type store struct {
	*storage
	node    *node // nil when shared
	used    int64
	volumes map[string]*volume
	owned   map[int][]*volume // by VMID
}

// volume is a disk or a file. Made from a name alone, it need not exist.
type volume struct {
	store                 *store
	name, content, format string
	owner                 int
	size, used            int64 // as a guest sees it, and on the storage
	made                  time.Time
	data                  *image  // what was uploaded or downloaded into it
	base                  *volume // of a linked clone
	clones                int
	archive               string // the name of the OVA that it lies in
}

var (
	isImportName = param.Matching(`import/[\w.+=-]+\.(qcow2|raw|vmdk|ova)`).Pattern
	isISOName    = param.Matching(`iso/[^/]+\.(?i:iso|img)`).Pattern
	isOtherName  = param.Matching(`(snippets|vztmpl|backup)/[^/]+`).Pattern
	diskFile     = regexp.MustCompile(`(?:^|/)(\d+)/[^/]+\.(raw|qcow2|vmdk)$`)
	diskDevice   = regexp.MustCompile(`(?:^|/)(?:vm|base)-(\d+)-[^/]+$`)
)

// parseVolume reads a volume's name the way its storage does.
func (st *store) parseVolume(name string) (*volume, error) {
	if existing := st.volumes[name]; existing != nil {
		return existing, nil
	}
	v := &volume{store: st, name: name, content: "images", format: "raw"}
	if !st.files {
		parts := diskDevice.FindStringSubmatch(name)
		if parts == nil {
			plugin := strings.TrimSuffix(strings.TrimSuffix(st.Type, "thin"), "pool")
			return nil, refuse("unable to parse %s volume name '%s'", plugin, name)
		}
		v.owner = numberOr(parts[1], 0)
		return v, nil
	}
	parts := diskFile.FindStringSubmatch(name)
	switch {
	case parts != nil:
		v.owner = numberOr(parts[1], 0)
		v.format = parts[2]
	case diskInOVA.MatchString(name):
		v.content = "import"
		v.format = path.Ext(name)[1:]
		v.archive = path.Dir(name)
	case isImportName(name):
		v.content = "import"
		v.format = path.Ext(name)[1:]
	case isISOName(name) || isOtherName(name):
		v.content = path.Dir(name)
		v.format = strings.TrimSuffix(v.content, "s")
	default:
		return nil, refuse("unable to parse directory volume name '%s'", name)
	}
	return v, nil
}

// volume reads a volume id as a node does.
func (h *Host) volume(n *node, id string) (*volume, error) {
	storageID, name, _ := strings.Cut(id, ":")
	st, err := h.store(n, storageID)
	if err != nil {
		return nil, err
	}
	return st.parseVolume(name)
}

// existingVolume returns the volume with that id, or nil if there is none.
func (h *Host) existingVolume(n *node, id string) *volume {
	if v, err := h.volume(n, id); err == nil && v.exists() {
		return v
	}
	return nil
}

func (v *volume) id() string   { return v.store.ID + ":" + v.name }
func (v *volume) exists() bool { return v.store.volumes[v.name] == v }
func (v *volume) isBase() bool { return strings.HasPrefix(path.Base(v.name), "base-") }

func (v *volume) canSnapshot() bool { return v.format == "qcow2" || v.store.snapshots }

func (v *volume) path() string {
	switch {
	case !v.store.files:
		return path.Join(v.store.Path, path.Base(v.name))
	case v.content == "images":
		return path.Join(v.store.Path, "images", strconv.Itoa(v.owner), path.Base(v.name))
	case v.content == "iso":
		return path.Join(v.store.Path, "template", v.name)
	}
	return path.Join(v.store.Path, v.name)
}

// save puts the volume on its storage, over any other of that name.
func (v *volume) save() {
	st := v.store
	if old := st.volumes[v.name]; old != nil {
		old.remove()
	}
	st.volumes[v.name] = v
	st.used += v.used
	v.made = time.Now()
	if v.owner != 0 {
		st.owned[v.owner] = append(st.owned[v.owner], v)
	}
	if v.base != nil {
		v.base.clones++
	}
}

func (v *volume) remove() {
	st := v.store
	if !v.exists() {
		return
	}
	delete(st.volumes, v.name)
	st.used -= v.used
	st.owned[v.owner] = slices.DeleteFunc(st.owned[v.owner], func(other *volume) bool { return other == v })
	if len(st.owned[v.owner]) == 0 {
		delete(st.owned, v.owner)
	}
	if v.base != nil {
		v.base.clones--
	}
}

func (st *store) free() int64 { return max(st.Size-st.used, 0) }

func (st *store) checkRoom(needed int64) error {
	if st.free() < max(needed, 1) {
		return refuse("%s", st.noRoomText)
	}
	return nil
}

func (st *store) roundUp(size int64) int64 { return (size + st.block - 1) / st.block * st.block }

// newDisk names a VM's next disk, or with a label such as "cloudinit" that one. It is not saved yet.
func (st *store) newDisk(vmid int, label, format string, size, used int64) *volume {
	for index := 0; label == ""; index++ {
		candidate := "disk-" + strconv.Itoa(index)
		taken := func(v *volume) bool { return strings.HasSuffix(strings.TrimSuffix(v.name, "."+v.format), candidate) }
		if !slices.ContainsFunc(st.owned[vmid], taken) {
			label = candidate
		}
	}
	v := &volume{
		store:   st,
		name:    fmt.Sprintf("vm-%d-%s", vmid, label),
		content: "images",
		format:  format,
		owner:   vmid,
		size:    st.roundUp(size),
		used:    used,
	}
	if st.files {
		v.name = fmt.Sprintf("%d/%s.%s", vmid, v.name, format)
	}
	if st.thick {
		v.used = v.size
	}
	return v
}

func (st *store) allocationLock() fileLock {
	if st.Shared {
		return fileLock{"storage-" + st.ID, "cfs-lock 'storage-" + st.ID + "' error: got lock request timeout"}
	}
	return lockOnNode(st.node, "/var/lock/pve-manager/pve-storage-"+st.ID)
}

// parseSize reads a size that has passed its check: bytes, or a number with K, M, G or T.
func parseSize(text string) int64 {
	digits := strings.TrimRight(text, "KMGTiB")
	number, _ := strconv.ParseFloat(digits, 64)
	if len(digits) < len(text) {
		number *= float64(kib << (10 * strings.IndexByte("KMGT", text[len(digits)])))
	}
	return int64(number)
}

// formatSize uses the largest unit that divides size.
func formatSize(size int64) string {
	unit := ""
	for _, next := range "KMGT" {
		if size == 0 || size%kib != 0 {
			break
		}
		size /= kib
		unit = string(next)
	}
	return strconv.FormatInt(size, 10) + unit
}

// humanSize is a size as task logs show it.
func humanSize(size int64) string {
	number := float64(size)
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for number >= 1024 && len(units) > 1 {
		number /= 1024
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", number, units[0])
}
