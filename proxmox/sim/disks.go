package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// diskAllocator makes volumes for one VM, and can remove them all again.
type diskAllocator struct {
	*task
	owner int
	made  []*volume
}

func (alloc *diskAllocator) removeAll() {
	for _, v := range alloc.made {
		v.remove()
	}
}

// allocate makes a disk while it holds the storage's lock, which is what parallel creates contend for.
func (alloc *diskAllocator) allocate(st *store, label, format string, size, used int64) (*volume, error) {
	if !slices.Contains(st.formats(), format) {
		return nil, refuse("unsupported format '%s'", format)
	}
	if err := alloc.lock(st.allocationLock(), exclusive, lockTimeout); err != nil {
		return nil, err
	}
	defer alloc.unlockLast()
	if err := alloc.pause(80 * time.Millisecond); err != nil {
		return nil, err
	}
	v := st.newDisk(alloc.owner, label, format, size, used)
	if err := st.checkRoom(v.used); err != nil {
		return nil, err
	}
	v.save()
	alloc.made = append(alloc.made, v)
	switch {
	case format == "qcow2":
		alloc.logf("Formatting '%s', fmt=qcow2 cluster_size=65536 extended_l2=off preallocation=metadata "+
			"compression_type=zlib size=%d lazy_refcounts=off refcount_bits=16", v.path(), v.size)
	case st.files:
		alloc.logf("Formatting '%s', fmt=%s size=%d preallocation=off", v.path(), format, v.size)
	case strings.HasPrefix(st.Type, "lvm"):
		alloc.logf("  Logical volume %q created.", v.name)
	}
	return v, nil
}

// copyOf makes a full copy, in the format asked for or the source's as far as the storage can hold it.
func (alloc *diskAllocator) copyOf(source *volume, st *store, label, format string) (*volume, error) {
	if format != "" && !slices.Contains(st.formats(), format) {
		alloc.logf("format '%s' is not supported by the target storage - using 'raw' instead", format)
	}
	format = cmp.Or(format, source.format)
	if !slices.Contains(st.formats(), format) {
		format = "raw"
	}
	v, err := alloc.allocate(st, label, format, source.size, min(source.size, 3*source.used))
	if err != nil {
		return nil, err
	}
	v.data = source.data
	alloc.logf("allocated target volume '%s'", v.id())
	if err := alloc.transfer(source.size); err != nil {
		return nil, fmt.Errorf("copy failed: command '/usr/bin/qemu-img convert -p -n -f %s -O %s %s zeroinit:%s' failed: %w",
			source.format, format, source.path(), v.path(), err)
	}
	return v, nil
}

// transfer logs the progress of copying size bytes.
func (t *task) transfer(size int64) error {
	steps := min(max(size/(2*mib), 1), 100)
	duration := 200 * time.Millisecond
	if size > maxKeptFileSize {
		duration = 2200*time.Millisecond + time.Duration(min(size/mib, 5000))*time.Second/3000
	}
	total := humanSize(size)
	for step := range steps + 1 {
		t.logf("transferred %s of %s (%.2f%%)", humanSize(size*step/steps), total, float64(100*step)/float64(steps))
		if err := t.work(duration / time.Duration(steps+1)); err != nil {
			return err
		}
	}
	t.logf("transferred %s of %[1]s (100.00%%)", total)
	return nil
}

// createDrive turns a drive as it was asked for into one as it is stored, making its volume if need be.
func (alloc *diskAllocator) createDrive(key, text string) (string, error) {
	d := parseDrive(text)
	if !d.hasVolume() {
		return d.String(), nil
	}
	if !d.isNew() && !d.asksForCloudInit() {
		v := alloc.host.existingVolume(alloc.node, d["file"])
		if v == nil {
			return "", refuse("volume '%s' does not exist", d["file"])
		}
		d["size"] = formatSize(v.size)
		return d.String(), nil
	}
	st, err := alloc.host.store(alloc.node, d.storageID())
	if err != nil {
		return "", err
	}
	v, err := alloc.makeVolume(key, d, st)
	if err != nil {
		return "", err
	}
	d.setVolume(v)
	if d.isCloudInit() {
		d["media"] = "cdrom"
		delete(d, "size")
	}
	alloc.logf("%s: successfully created disk '%s'", key, d)
	return d.String(), nil
}

func (alloc *diskAllocator) makeVolume(key string, d drive, st *store) (*volume, error) {
	format := cmp.Or(d["format"], "raw")
	switch {
	case d["import-from"] != "":
		return alloc.importDisk(d["import-from"], st, d["format"])
	case d.asksForCloudInit() && st.files:
		return alloc.allocate(st, "cloudinit", cmp.Or(d["format"], "qcow2"), 4*mib, 0)
	case d.asksForCloudInit():
		return alloc.allocate(st, "cloudinit", format, 4*mib, 0)
	case key == "efidisk0" && d["efitype"] == "4m":
		return alloc.allocate(st, "", format, 528*kib, 0)
	case key == "efidisk0":
		return alloc.allocate(st, "", format, 128*kib, 0)
	case key == "tpmstate0":
		return alloc.allocate(st, "", format, 4*mib, 0)
	}
	gigabytes, _ := strconv.ParseFloat(strings.TrimPrefix(d["file"], st.ID+":"), 64)
	return alloc.allocate(st, "", format, int64(gigabytes*float64(gib)), 0)
}

func (alloc *diskAllocator) importDisk(from string, st *store, format string) (*volume, error) {
	source, err := alloc.importSource(from)
	if err != nil {
		return nil, err
	}
	if source.size == 0 {
		return nil, refuse("cannot import from '%s' - could not get size of %[1]s", from)
	}
	alloc.logf("create full clone of drive (%s)", from)
	v, err := alloc.copyOf(source, st, "", format)
	if err != nil {
		return nil, fmt.Errorf("cannot import from '%s' - %w", from, err)
	}
	return v, nil
}

// importSource finds a volume by its id or, as root may ask, by its path.
func (alloc *diskAllocator) importSource(from string) (*volume, error) {
	if !strings.HasPrefix(from, "/") {
		v, err := alloc.host.volume(alloc.node, from)
		if err == nil && v.archive != "" {
			alloc.logf("extracting %s", from)
			return v, v.extract()
		}
		if err == nil && !v.exists() {
			err = refuse("failed to stat '%s'", v.path())
		}
		return v, err
	}
	for _, s := range alloc.host.storagesOn(alloc.node) {
		for _, v := range s.storeOn(alloc.node).volumes {
			if v.path() == from {
				return v, nil
			}
		}
	}
	return nil, refuse("failed to stat '%s'", from)
}
