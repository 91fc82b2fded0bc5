package sim

import (
	"path"
	"slices"
	"strings"

	"pvefleet/proxmox/sim/param"
)

// drive is the value of a disk or CD-ROM setting.
type drive param.Properties

var (
	buses     = []string{"ide", "scsi", "virtio", "sata"} // in the order that Proxmox tries them
	isNewDisk = param.Matching(`[^/:\s]+:\d+(\.\d+)?`).Pattern
)

func isDrive(key string) bool {
	return slices.Contains(buses, param.Family(key)) || key == "efidisk0" || key == "tpmstate0"
}

func parseDrive(text string) drive { return drive(param.AnyDrive.Parse(text)) }

func (d drive) String() string { return param.Properties(d).Print(d["file"], "file", "import-from") }

func (d drive) isCDROM() bool { return d["media"] == "cdrom" }
func (d drive) isNew() bool   { return !d.isCDROM() && isNewDisk(d["file"]) }

func (d drive) storageID() string {
	id, _, _ := strings.Cut(d["file"], ":")
	return id
}

func (d drive) asksForCloudInit() bool { return strings.HasSuffix(d["file"], ":cloudinit") }

func (d drive) isCloudInit() bool {
	return d.asksForCloudInit() || strings.HasSuffix(strings.TrimSuffix(d["file"], path.Ext(d["file"])), "-cloudinit")
}

// hasVolume is false for an empty drive, the node's own CD-ROM and a path.
func (d drive) hasVolume() bool { return strings.Contains(d["file"], ":") && d["file"][0] != '/' }

// setVolume points the drive at a volume that was made for it.
func (d drive) setVolume(v *volume) {
	d["file"] = v.id()
	d["size"] = formatSize(v.size)
	delete(d, "format")
}

func (s settings) driveKeys() []string {
	return slices.DeleteFunc(s.keys(), func(key string) bool { return !isDrive(key) })
}

// attachment is a drive that holds a volume of the VM's own, as opposed to an ISO.
type attachment struct {
	key    string
	drive  drive
	volume *volume
}

// attachments lists a VM's disks, unused ones and its cloud-init drive included.
func (h *Host) attachments(g *guest) []attachment {
	var found []attachment
	for _, key := range g.config.keys() {
		if !isDrive(key) && param.Family(key) != "unused" {
			continue
		}
		d := parseDrive(g.config[key])
		if v := h.existingVolume(g.node, d["file"]); v != nil && v.content == "images" {
			found = append(found, attachment{key, d, v})
		}
	}
	return found
}

// checkOneCloudInit refuses a second cloud-init drive.
func (s settings) checkOneCloudInit() error {
	keys := slices.DeleteFunc(s.driveKeys(), func(key string) bool { return !parseDrive(s[key]).isCloudInit() })
	if len(keys) > 1 {
		return refuse("%s - cloud-init drive is already attached at '%s'", keys[0], keys[1])
	}
	return nil
}

// attaches reports whether a volume is in one of the drive slots.
func (s settings) attaches(volumeID string) bool {
	return slices.ContainsFunc(s.driveKeys(), func(key string) bool { return parseDrive(s[key])["file"] == volumeID })
}
