package vmconfig

import (
	"cmp"
	"strconv"

	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// current is a VM's config, with what follows from it.
type current proxmox.Config

func (c current) number(name string) int {
	n, _ := strconv.Atoi(c[name])
	return n
}

func (c current) cpus() int { return cmp.Or(c.number("cores"), 1) * cmp.Or(c.number("sockets"), 1) }

func (c current) mebibytes() int {
	n, _ := strconv.Atoi(proxmox.ParseProperties(c["memory"], "current").Get("current"))
	return cmp.Or(n, 512)
}

func (c current) allCPUs() string { return strconv.Itoa(c.cpus()) }

func (c current) allMemory() string { return (units.Size(c.mebibytes()) * units.MiB).String() }

// placeOf gives the place of a parameter that Settings sets. A slot has one only if it holds a CD-ROM.
func (c current) placeOf(name string) (place, bool) {
	if d, ok := readDrive(name, c[name]); ok {
		return cdrom.named(name), d.CDROM && !d.CloudInit
	}
	return find(settings, name)
}
