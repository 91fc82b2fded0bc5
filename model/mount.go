package model

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"pvefleet/model/textutil"
)

const defaultFilesystem = "ext4"

var (
	plainPath   = regexp.MustCompile(`^/[A-Za-z0-9._@+/-]{0,254}$`)
	plainSerial = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)

	// A running guest cannot do without these trees, nor without the folders above them.
	systemTrees = []string{
		"/bin", "/boot", "/dev", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr/bin", "/usr/lib", "/usr/sbin",
		"/var/lib/cloud", "/etc/cloud",
	}
)

var mountPoint = checkedText(func(text string) (string, error) {
	if !plainPath.MatchString(text) {
		return "", withFix(errors.New(textutil.Quote(text)+" is not an absolute path of letters, digits and . _ - + @"),
			`write one such as "/srv/data"`)
	}
	clean := path.Clean(text)
	overlaps := func(tree string) bool {
		return clean == "/" || strings.HasPrefix(clean+"/", tree+"/") || strings.HasPrefix(tree, clean+"/")
	}
	if slices.ContainsFunc(systemTrees, overlaps) {
		return "", withFix(errors.New("a disk at "+clean+" would hide files that the running system needs"),
			`choose a folder for data, such as "/srv/data" or "/var/lib/postgresql"`)
	}
	return clean, nil
})

func (r *resolver) resolveMount(key string, disk *Disk) {
	switch {
	case !r.allValid(key + ".mount"):
	case disk.Mount == "" && disk.Filesystem != "":
		r.fail(key+".filesystem", "only a disk with mount is formatted", `add one, as in mount = "/srv/data"`)
	case disk.Mount == "":
	case r.vm.Template:
		r.fail(key+".mount", "a template never boots, so it mounts nothing", "write mount in the specs of its clones")
	case !r.vm.HasSeed():
		r.fail(key+".mount", "cloud-init mode "+string(r.vm.CloudInit.Mode)+" cannot mount a disk",
			`remove it, or set cloud_init.mode = "builtin"`)
	case !plainSerial.MatchString(disk.Serial):
		r.fail(key+".serial", "the guest finds a disk with mount by its serial, and would spell this one otherwise",
			"keep to letters, digits and . _ -")
	default:
		disk.Filesystem = cmp.Or(disk.Filesystem, defaultFilesystem)
	}
}

// GuestSerial is the serial that the disk is to have. The guest finds a disk with Mount by its id. Proxmox gives
// every SCSI disk one, drive-scsiN; on another bus the disk gets a serial of the same form.
func (d Disk) GuestSerial() string {
	if d.Serial == "" && d.Mount != "" && d.Slot.Bus != SCSI {
		return "drive-" + d.Slot.String()
	}
	return d.Serial
}

// DiskContent is what a disk is known to hold when its guest first boots.
type DiskContent int

const (
	ContentUnknown   DiskContent = iota // it may hold data
	ContentZeros                        // it is made for this boot
	ContentLeftovers                    // likewise, but on storage that does not wipe what earlier volumes wrote
)
