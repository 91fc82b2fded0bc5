// Package images inspects and verifies the disk images and ISOs that the engine puts on hosts.
//
// [Inspect] and [Sum] read a local file before it is uploaded, and [PublishedSum] fetches the checksum for a download.
// [Stage] fetches and unpacks, on this machine, what a node cannot.
package images

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"pvefleet/model/units"
)

// The formats that Proxmox imports. A stored file's ending tells it which one to expect.
const (
	formatQCOW2 = "qcow2"
	formatRaw   = "raw"
	formatVMDK  = "vmdk"
	formatISO   = "iso"
)

var uploadName = regexp.MustCompile(`^(.+)-(\d+)b-[0-9a-f]{8}\.\w+$`)

// UploadName is a new name for an upload of what is otherwise called fileName. An upload overwrites a file even while
// that is being imported, so each has a random part of eight hex digits. The size tells a whole copy from one that
// was cut short when its task died.
func UploadName(fileName string, local Local, random string) string {
	stem := strings.TrimSuffix(fileName, path.Ext(fileName))
	return fmt.Sprintf("%s-%db-%s.%s", stem, int64(local.Size), random, local.Format)
}

// ParseUploadName returns the stem and the size that UploadName was given.
func ParseUploadName(name string) (stem string, size units.Size, ok bool) {
	match := uploadName.FindStringSubmatch(name)
	if match == nil {
		return "", 0, false
	}
	bytes, err := strconv.ParseInt(match[2], 10, 64)
	return match[1], units.Size(bytes), err == nil
}
