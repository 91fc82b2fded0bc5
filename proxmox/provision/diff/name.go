package diff

import (
	"slices"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/vmconfig"
)

// compareName compares the name in the marker. The one in Proxmox is compared with the other settings.
func (c *comparison) compareName() {
	spec, g, mark := c.Spec, c.guest, c.Marker
	mark.Pattern, mark.Each, mark.N = spec.Identity.Pattern, spec.Identity.Each, spec.Identity.N
	if spec.Name == mark.Name {
		return
	}
	if spec.Name == g.Name { // someone has renamed it in Proxmox already
		c.change(Change{Key: "name", From: mark.Name, To: spec.Name})
	}
	c.Notes = append(c.Notes, RenameNotes(g)...)
	c.RerunsCloudInit = RenameReachesGuest(g)
	mark.Rename(spec.Name)
}

// RenameNotes say what a new name means for the guest.
func RenameNotes(g *inventory.Guest) []string {
	switch {
	case g.Template:
		return nil
	case RenameReachesGuest(g):
		return []string{"Proxmox derives its cloud-init instance id from its name: at its next start the guest takes " +
			"the new host name, and cloud-init runs as on a first boot, which makes new SSH host keys"}
	default:
		return []string{"the guest keeps its host name"}
	}
}

// RenameReachesGuest reports whether Proxmox writes the VM's name into its cloud-init data, as in mode native.
func RenameReachesGuest(g *inventory.Guest) bool {
	hasDrive := slices.ContainsFunc(g.Facts.Drives, func(drive vmconfig.Drive) bool { return drive.CloudInit })
	return hasDrive && !g.Template && !g.Facts.CustomUserData
}
