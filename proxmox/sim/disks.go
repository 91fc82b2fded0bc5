package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// disks makes volumes for one VM, and can take them all back.
type disks struct {
	*task
	owner int
	made  []*volume
}

func (m *disks) undo() {
	for _, v := range m.made {
		v.remove()
	}
}

// allocate makes a disk while it holds the storage's lock, which is what parallel creates contend for.
func (m *disks) allocate(st *store, label, format string, size, used int64) (*volume, error) {
	if !slices.Contains(st.formats(), format) {
		return nil, refuse("unsupported format '%s'", format)
	}
	if err := m.lock(st.allocationLock(), exclusive, lockTimeout); err != nil {
		return nil, err
	}
	defer m.unlockLast()
	if err := m.pause(80 * time.Millisecond); err != nil {
		return nil, err
	}
	v := st.newDisk(m.owner, label, format, size, used)
	if err := st.checkRoom(v.used); err != nil {
		return nil, err
	}
	v.save()
	m.made = append(m.made, v)
	switch {
	case format == "qcow2":
		m.say("Formatting '%s', fmt=qcow2 cluster_size=65536 extended_l2=off preallocation=metadata compression_type=zlib size=%d lazy_refcounts=off refcount_bits=16", v.path(), v.size)
	case st.files:
		m.say("Formatting '%s', fmt=%s size=%d preallocation=off", v.path(), format, v.size)
	case strings.HasPrefix(st.Type, "lvm"):
		m.say("  Logical volume %q created.", v.name)
	}
	return v, nil
}

// copyOf makes a full copy, in the format asked for or the source's as far as the storage can hold it.
func (m *disks) copyOf(source *volume, st *store, label, format string) (*volume, error) {
	if format != "" && !slices.Contains(st.formats(), format) {
		m.say("format '%s' is not supported by the target storage - using 'raw' instead", format)
	}
	if format = cmp.Or(format, source.format); !slices.Contains(st.formats(), format) {
		format = "raw"
	}
	v, err := m.allocate(st, label, format, source.size, min(source.size, 3*source.used))
	if err != nil {
		return nil, err
	}
	v.data = source.data
	m.say("allocated target volume '%s'", v.id())
	if err := m.transfer(source.size); err != nil {
		return nil, fmt.Errorf("copy failed: command '/usr/bin/qemu-img convert -p -n -f %s -O %s %s zeroinit:%s' failed: %w", source.format, format, source.path(), v.path(), err)
	}
	return v, nil
}

// transfer logs the progress of copying size bytes.
func (t *task) transfer(size int64) error {
	steps, duration := min(max(size/(2*mib), 1), 100), 200*time.Millisecond
	if size > largestKept {
		duration = 2200*time.Millisecond + time.Duration(min(size/mib, 5000))*time.Second/3000
	}
	total := humanSize(size)
	for step := range steps + 1 {
		t.say("transferred %s of %s (%.2f%%)", humanSize(size*step/steps), total, float64(100*step)/float64(steps))
		if err := t.work(duration / time.Duration(steps+1)); err != nil {
			return err
		}
	}
	t.say("transferred %s of %[1]s (100.00%%)", total)
	return nil
}

// realise turns a drive as it was asked for into one as it is stored, making its volume if need be.
func (m *disks) realise(key, text string) (string, error) {
	d := parseDrive(text)
	if !d.hasVolume() {
		return d.String(), nil
	}
	if !d.isNew() && !d.asksForCloudInit() {
		v := m.host.existing(m.node, d["file"])
		if v == nil {
			return "", refuse("volume '%s' does not exist", d["file"])
		}
		d["size"] = printSize(v.size)
		return d.String(), nil
	}
	st, err := m.host.store(m.node, d.storageID())
	if err != nil {
		return "", err
	}
	v, err := m.makeVolume(key, d, st)
	if err != nil {
		return "", err
	}
	if d.use(v); d.isCloudInit() {
		d["media"] = "cdrom"
		delete(d, "size")
	}
	m.say("%s: successfully created disk '%s'", key, d)
	return d.String(), nil
}

func (m *disks) makeVolume(key string, d drive, st *store) (*volume, error) {
	format := cmp.Or(d["format"], "raw")
	switch {
	case d["import-from"] != "":
		return m.importDisk(d["import-from"], st, d["format"])
	case d.asksForCloudInit() && st.files:
		return m.allocate(st, "cloudinit", cmp.Or(d["format"], "qcow2"), 4*mib, 0)
	case d.asksForCloudInit():
		return m.allocate(st, "cloudinit", format, 4*mib, 0)
	case key == "efidisk0" && d["efitype"] == "4m":
		return m.allocate(st, "", format, 528*kib, 0)
	case key == "efidisk0":
		return m.allocate(st, "", format, 128*kib, 0)
	case key == "tpmstate0":
		return m.allocate(st, "", format, 4*mib, 0)
	}
	gigabytes, _ := strconv.ParseFloat(strings.TrimPrefix(d["file"], st.ID+":"), 64)
	return m.allocate(st, "", format, int64(gigabytes*float64(gib)), 0)
}

func (m *disks) importDisk(from string, st *store, format string) (*volume, error) {
	source, err := m.importSource(from)
	if err != nil {
		return nil, err
	}
	if source.size == 0 {
		return nil, refuse("cannot import from '%s' - could not get size of %[1]s", from)
	}
	m.say("create full clone of drive (%s)", from)
	v, err := m.copyOf(source, st, "", format)
	if err != nil {
		return nil, fmt.Errorf("cannot import from '%s' - %w", from, err)
	}
	return v, nil
}

// importSource finds a volume by its id or, as root may ask, by its path.
func (m *disks) importSource(from string) (*volume, error) {
	if !strings.HasPrefix(from, "/") {
		v, err := m.host.volume(m.node, from)
		if err == nil && !v.exists() {
			err = refuse("failed to stat '%s'", v.path())
		}
		return v, err
	}
	for _, s := range m.host.storagesOn(m.node) {
		for _, v := range s.on(m.node).volumes {
			if v.path() == from {
				return v, nil
			}
		}
	}
	return nil, refuse("failed to stat '%s'", from)
}
