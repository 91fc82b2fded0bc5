package model

import (
	"fmt"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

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

// Slots is how many disks the bus takes.
func (b Bus) Slots() int {
	switch b {
	case IDE:
		return 4
	case SATA:
		return 6
	case SCSI:
		return 31
	case VirtIO:
		return 16
	}
	return 0
}

// ParseSlot reads "virtio3". A bus alone means its index 0.
func ParseSlot(text string) (Slot, error) {
	clean := strings.ToLower(strings.TrimSpace(text))
	bus := Bus(strings.TrimRight(clean, "0123456789"))
	if bus.Slots() == 0 {
		return Slot{}, fmt.Errorf("%s is not scsi, virtio, sata or ide, with or without a number", textutil.Quote(text))
	}
	index, err := strconv.Atoi("0" + clean[len(bus):])
	if err != nil || index >= bus.Slots() {
		return Slot{}, fmt.Errorf("%s is out of range: the slots are %s0 to %s", textutil.Quote(clean), bus,
			Slot{bus, bus.Slots() - 1})
	}
	return Slot{bus, index}, nil
}
