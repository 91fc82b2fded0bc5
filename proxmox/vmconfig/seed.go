package vmconfig

import (
	"pvefleet/model"
	"pvefleet/model/units"
)

const (
	// seedSerial tells a seed from a data disk where there is no marker to ask. Backups and clones keep it.
	seedSerial = "pvefleet-seed"
	// largestSeed is what Proxmox rounds a usual seed up to.
	largestSeed = 4 * units.MiB
	// lowestSeedSlot leaves room for a seed that had to give way: earlier releases used the last free scsi slot.
	lowestSeedSlot = 24
)

// looksLikeSeed goes by size and slot for the seeds of earlier releases, which have no serial.
func looksLikeSeed(d Drive, serial string) bool {
	if serial != "" {
		return serial == seedSerial
	}
	return d.HasSeedSize() && d.Slot.Bus == model.SCSI && d.Slot.Index >= lowestSeedSlot
}

// HasSeedSize reports whether the drive is a disk that is too small to be much else than a seed.
func (d Drive) HasSeedSize() bool { return !d.CDROM && d.Size > 0 && d.Size <= largestSeed }
