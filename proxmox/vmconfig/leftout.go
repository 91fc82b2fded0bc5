package vmconfig

import (
	"slices"

	"pvefleet/proxmox"
)

// bookkeeping are the parameters that say nothing of the hardware, or whose keys lie outside this package's table.
var bookkeeping = []string{
	"boot", "bootdisk", "description", "digest", "lock", "meta", "parent", "protection", "tags", "template", "vmgenid",
}

// volumeProperties describe a drive's volume, which Facts has.
var volumeProperties = []string{"file", "format", "media", "ms-cert", "size"}

// LeftOut names what a config has and no key can express: parameters such as unused0, properties such as
// "wwn of scsi0", and keys that cannot hold the VM's value. It gives no value, since one may be a secret.
func LeftOut(config proxmox.Config) []string {
	c := copyConfig(config)
	var names []string
	for _, name := range inOrder(config) {
		d, _ := readDrive(name, config[name])
		_, isAddress := numberIn(addresses.name, name)
		if !d.CloudInit && !d.Seed && !isAddress && !slices.Contains(bookkeeping, name) && !slices.Contains(c.copied, name) {
			names = append(names, name)
		}
	}
	return append(names, c.left...)
}

func (at place) unknownProperties(properties proxmox.Properties) (names []string) {
	for _, property := range properties.Keys() {
		known := slices.ContainsFunc(at.options, func(o option) bool { return o.property == property })
		ofVolume := at.bare == "file" && slices.Contains(volumeProperties, property)
		if !known && !ofVolume {
			names = append(names, property+" of "+at.name)
		}
	}
	return names
}
