package diff

import (
	"pvefleet/model/catalogue"
	"pvefleet/proxmox/imagename"
)

// recognizeISOs names, for an ISO that was given as a URL or a file, the copy of it that its drive holds already.
// Such a drive is no difference, and its ISO is not fetched again.
func (c *comparison) recognizeISOs() {
	for _, wanted := range c.Spec.CDROMs() {
		drive, _ := c.guest.Drive(wanted.Slot.String())
		if wanted.ISO.Kind != catalogue.None && drive.CDROM && imagename.IsISOCopy(drive.Volume, wanted.ISO) {
			wanted.Insert(drive.Volume)
		}
	}
}
