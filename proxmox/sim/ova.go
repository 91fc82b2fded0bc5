package sim

import (
	"archive/tar"
	"bytes"
	"cmp"
	"path"
	"regexp"
)

// diskInOVA matches the name of a volume that is a file inside an OVA.
var diskInOVA = regexp.MustCompile(`^import/[\w .+=-]+\.ova/[\w .+=-]+\.(qcow2|raw|vmdk)$`)

// checkWorkingStorage checks where a disk of an OVA is to be unpacked.
func (c *call) checkWorkingStorage(key string, disk *volume) error {
	given := c.params["import-working-storage"]
	if given != "" {
		key = "import-working-storage"
	}
	working, err := c.host.storage(cmp.Or(given, disk.store.ID))
	if err != nil {
		return err
	}
	if !working.holds("images") || !working.files {
		return badParameter(key,
			"import working storage '%s' does not support 'images' content type or is not file based.", working.ID)
	}
	return c.need("/storage/"+working.ID, "Datastore.AllocateSpace")
}

// member reads the first file of a tar whose name fits, or returns nil.
func (f *image) member(fits func(name string) bool) *image {
	archive := tar.NewReader(bytes.NewReader(f.content()))
	for {
		header, err := archive.Next()
		if err != nil {
			return nil
		}
		if fits(header.Name) {
			file, _ := readImage(archive, "")
			return file
		}
	}
}

// checkOVA passes a file whose content was not kept.
func (f *image) checkOVA() error {
	if f.whole && f.member(func(name string) bool { return path.Ext(name) == ".ovf" }) == nil {
		return refuse("ova archive has no .ovf file inside")
	}
	return nil
}

// extract fills in a disk of an OVA from the archive.
func (v *volume) extract() (err error) {
	if ova := v.store.volumes[v.archive]; ova != nil {
		v.data = ova.data.member(func(name string) bool { return name == path.Base(v.name) })
	}
	if v.data == nil {
		return refuse("error during extraction: command 'tar -x --force-local --no-same-owner -f %s %s' failed: exit code 2",
			path.Dir(v.path()), path.Base(v.name))
	}
	v.used = v.data.length
	v.size, err = v.data.virtualSize(v.format, v.path())
	return err
}
