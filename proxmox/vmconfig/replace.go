package vmconfig

import (
	"strings"

	"pvefleet/model"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// ReplacementDrive is the value that makes a new disk in place of an old one, whose value is old. The disk keeps the
// old one's options where the spec is silent. WithImport or WithVolume give it its content; without, it is blank.
func ReplacementDrive(vm *model.VM, key string, d model.Disk, old string) string {
	fresh := NewDrive(d, "")
	if old == "" {
		return fresh
	}
	amended, _ := DiffDrive(vm, key, d, old, WrittenOnly)
	properties, wanted := drive.parse(amended), drive.parse(fresh)
	properties.Delete("size")
	properties.Delete("format")
	for _, name := range []string{"file", "format", "serial"} {
		if wanted.Has(name) {
			properties.Set(name, wanted.Get(name))
		}
	}
	return properties.String()
}

// WithImport turns the value that makes a blank disk into one that copies a volume.
func WithImport(value, volume string) string {
	properties := drive.parse(value)
	properties.Set("file", proxmox.StorageOf(properties.Get("file"))+":0")
	option{property: "import-from"}.write(&properties, volume)
	return properties.String()
}

// WithVolume turns the value that makes a disk into one that attaches a volume.
func WithVolume(value, volume string) string {
	properties := drive.parse(value)
	properties.Set("file", volume)
	properties.Delete("format")
	return properties.String()
}

// AsMade predicts what a config says of a drive once the value has made it, with a volume name that stands in for
// the real one.
func AsMade(value string, size units.Size) string {
	properties := drive.parse(value)
	if storage, request, _ := strings.Cut(properties.Get("file"), ":"); request != "cloudinit" {
		properties.Set("file", storage+":new")
		properties.Set("size", strings.TrimSuffix(size.String(), "B"))
	}
	return properties.String()
}

// IsCloudInitDrive reports whether a drive's value is Proxmox's own cloud-init drive.
func IsCloudInitDrive(value string) bool {
	d, _ := readDrive("scsi0", value)
	return d.CloudInit
}

// NewCloudInitDrive is the value that makes Proxmox's cloud-init drive again, where the given one is or was.
func NewCloudInitDrive(value string) string {
	d, _ := readDrive("scsi0", value)
	return d.Storage + ":cloudinit,format=" + d.Format
}
