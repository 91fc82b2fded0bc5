package vmconfig

import (
	"fmt"
	"maps"
	"slices"

	"pvefleet/model"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// Settings is every create parameter that allocates nothing: name, hardware, options, NICs, CD-ROM,
// boot order and, in mode native, FirstBoot. It leaves out vmid, description, tags, pool, protection,
// template, and what NewDrive and StateDrives give. An SMBIOS table without a UUID gets a new one.
func Settings(vm *model.VM) (proxmox.Params, error) {
	places := placesOf(settings, vm)
	drives := slices.Concat(drive.places(vm), placesOf(stateDrives, vm), cloudInitDrive.places(vm))
	if err := check(slices.Concat(places, drives)...).Err(); err != nil {
		return nil, err
	}
	params, err := FirstBoot(vm)
	if err != nil {
		return nil, err
	}
	maps.Copy(params, newParams(places))
	return params, nil
}

// FirstBoot is Proxmox's own cloud-init fields, with the password hashed. It is empty outside mode
// native. Address ranges must have been made static.
func FirstBoot(vm *model.VM) (proxmox.Params, error) {
	if vm.CloudInit.Mode != model.ModeNative {
		return proxmox.Params{}, nil
	}
	hashed := *vm
	if vm.CloudInit.Password != "" {
		hash, err := model.HashPassword(vm.CloudInit.Password)
		if err != nil {
			return nil, fmt.Errorf("cloud_init.password: %w", err)
		}
		hashed.CloudInit.Password = hash
	}
	places := placesOf(firstBoot, &hashed)
	if err := check(places...).Err(); err != nil {
		return nil, err
	}
	for _, n := range nics("ipconfig")(vm) {
		if n.of.Enabled && (n.of.IPv4.Mode == model.AddressRange || n.of.IPv6.Mode == model.AddressRange) {
			return nil, fmt.Errorf("%s: no address has been chosen from its range", n.key)
		}
	}
	return newParams(places), nil
}

// NewDrive is the value that makes a disk: empty, imported from a volume, or an existing volume attached.
func NewDrive(d model.Disk, importFrom string) string {
	properties := drive.parse("")
	set := func(property, value string) { option{property: property}.write(&properties, value) }
	switch {
	case d.Volume != "":
		set("file", d.Volume)
	case importFrom != "":
		set("file", d.Storage+":0")
		set("import-from", importFrom)
	default:
		set("file", d.Storage+":"+digits(float64(d.Size)/float64(units.GiB)))
	}
	if d.Format != "" && d.Volume == "" {
		set("format", d.Format)
	}
	return bind(drive, part[disk]{of: d}, driveRows).fill(properties).String()
}

// StateDrives makes the EFI disk, the TPM's state and the native cloud-init drive, where the spec has
// them. One without a storage lies beside the primary disk.
func StateDrives(vm *model.VM) proxmox.Params {
	return newParams(withStorage(vm.Disk.Storage, append(placesOf(stateDrives, vm), cloudInitDrive.places(vm)...)))
}

// withStorage gives a storage to the state drives that have none. It is their first option.
func withStorage(storage string, drives []place) []place {
	for _, at := range drives {
		if at.values[0] == "" {
			at.values[0] = storage
		}
	}
	return drives
}

// Devices names, sorted, the parameters of Settings that Diff removes once the spec drops them.
func Devices(vm *model.VM) []string {
	devices := slices.DeleteFunc(placesOf(settings, vm), func(at place) bool { return !at.device })
	return slices.Sorted(maps.Keys(newParams(devices)))
}

func newParams(places []place) proxmox.Params {
	params := proxmox.Params{}
	for _, at := range places {
		if value := at.newValue(); value != "" {
			params[at.name] = value
		}
	}
	return params
}
