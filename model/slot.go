package model

import "strconv"

// Bus is a disk controller type.
type Bus string

const (
	IDE    Bus = "ide"
	SATA   Bus = "sata"
	SCSI   Bus = "scsi"
	VirtIO Bus = "virtio"
)

// Slot is a place on a bus. The zero value is no place.
type Slot struct {
	Bus   Bus
	Index int
}

// String is the slot's parameter name, such as scsi0.
func (s Slot) String() string {
	if s.Bus == "" {
		return ""
	}
	return string(s.Bus) + strconv.Itoa(s.Index)
}
