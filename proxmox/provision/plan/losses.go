package plan

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// LossKind says what sort of thing is lost.
type LossKind int

const (
	LostVolume LossKind = iota + 1
	LostSnapshot
	LostChanges // all that was written since a snapshot
	LostFirewallRule
	LostPermission
	LostHAEntry
	LostBackupJob // the VM's place in it
	LostReplicationJob
)

// Loss is one thing that an operation deletes for good.
type Loss struct {
	Kind LossKind
	Name string // the volume's id, the snapshot's or job's name, or the rule

	// For a volume of a VM:
	Slot string // its parameter, such as scsi1 or unused0
	Role string // what else there is to say, such as "seed"
	Size units.Size
}

// Is reports whether both stand for the same thing. A disk that has moved to another slot is the same disk.
func (l Loss) Is(other Loss) bool { return l.Kind == other.Kind && l.Name == other.Name }

// String is safe to draw.
func (l Loss) String() string {
	name := textutil.Printable(l.Name)
	switch l.Kind {
	case LostSnapshot:
		return "snapshot " + name
	case LostChanges:
		return "all that it has written since snapshot " + name
	case LostFirewallRule:
		return "firewall rule " + name
	case LostPermission:
		return "permission " + name
	case LostHAEntry:
		return "its HA entry"
	case LostBackupJob:
		return "its place in backup job " + name
	case LostReplicationJob:
		return "replication job " + name
	default:
		return l.volumeText(name)
	}
}

func (l Loss) volumeText(name string) string {
	if l.Slot == "" && l.Role == "" {
		return name
	}
	label := l.Slot
	if l.Size > 0 {
		label += " " + l.Size.Rounded()
	}
	text := strings.TrimSpace(fmt.Sprintf("%s (%s)", label, name))
	if l.Role != "" {
		text += ", " + textutil.Printable(l.Role)
	}
	return text
}

// volumeOwner matches the VMID in a volume's folder or name.
var volumeOwner = regexp.MustCompile(`[:/](?:(\d+)/|(?:vm|base)-(\d+)-)[^/]*$`)

// ownsVolume reports whether Proxmox counts the volume as the VM's own. It frees no other with the VM.
func ownsVolume(vmid int, volume string) bool {
	match := volumeOwner.FindStringSubmatch(volume)
	return match != nil && match[1]+match[2] == strconv.Itoa(vmid)
}

// lossList collects the losses of one VM, each once.
type lossList struct {
	guest  *inventory.Guest
	losses []Loss
}

func (l *lossList) add(loss Loss) {
	if !slices.ContainsFunc(l.losses, loss.Is) {
		l.losses = append(l.losses, loss)
	}
}

// addVolumes adds the VM's own volumes in a config, with its data disks first.
func (l *lossList) addVolumes(config proxmox.Config, role string) {
	volumes := vmconfig.Volumes(config)
	firstBoot := l.guest.CloudInitSlots()
	rank := func(parameter string) int {
		switch {
		case parameter == l.guest.BootSlot():
			return 0
		case slices.Contains(firstBoot, parameter):
			return 2
		default:
			return 1
		}
	}
	parameters := slices.SortedFunc(maps.Keys(volumes), func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), len(a)-len(b), cmp.Compare(a, b))
	})
	for _, parameter := range parameters {
		drive := volumes[parameter]
		loss := Loss{Kind: LostVolume, Name: drive.Volume, Slot: parameter, Role: role, Size: drive.Size}
		if role == "" && slices.Contains(firstBoot, parameter) {
			loss.Role = "cloud-init"
		}
		if ownsVolume(l.guest.VMID, drive.Volume) {
			l.add(loss)
		}
	}
}

// volumeLosses lists the volumes that the VM's config names, and deleting the VM would delete.
func volumeLosses(g *inventory.Guest) []Loss {
	list := lossList{guest: g}
	list.addVolumes(g.Config, "")
	list.addVolumes(g.Current, "detached at its next stop")
	return list.losses
}

// destroyLosses lists all that deleting the VM deletes.
func destroyLosses(g *inventory.Guest, options marker.Destroy, dependents inventory.Dependents) []Loss {
	list := lossList{guest: g, losses: volumeLosses(g)}
	for _, snapshot := range dependents.Snapshots {
		list.add(Loss{Kind: LostSnapshot, Name: snapshot.Name})
		// Of a snapshot's volumes, Proxmox frees only its saved memory. The others are those of the VM's config.
		list.addVolumes(proxmox.Config{"vmstate": snapshot.Config["vmstate"]}, "in snapshot "+snapshot.Name)
	}
	if options.Unreferenced {
		for _, volume := range dependents.Volumes {
			list.add(Loss{Kind: LostVolume, Name: volume.ID, Role: "not in its config", Size: volume.Size})
		}
	}
	for _, rule := range dependents.FirewallRules {
		list.add(Loss{Kind: LostFirewallRule, Name: rule.String()})
	}
	for _, entry := range dependents.Permissions {
		list.add(Loss{Kind: LostPermission, Name: entry.Role + " for " + entry.Subject})
	}
	if !options.Purge { // the rest stays, or makes Proxmox refuse
		return list.losses
	}
	if dependents.HA {
		list.add(Loss{Kind: LostHAEntry})
	}
	for _, job := range dependents.BackupJobs {
		list.add(Loss{Kind: LostBackupJob, Name: job})
	}
	for _, job := range dependents.ReplicationJobs {
		list.add(Loss{Kind: LostReplicationJob, Name: job})
	}
	return list.losses
}

// CloneCloudInitSlots lists the slots in which a clone that has not been started holds first-boot data: its
// source's, or its own from a run that did not finish.
func CloneCloudInitSlots(g *inventory.Guest) []string {
	var slots []string
	for _, drive := range g.Facts.Drives {
		slot := drive.Slot.String()
		if drive.CloudInit || slot == g.Marker.Seed || slices.Contains(g.Marker.Inherited, slot) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// CloneLosses lists the volumes in CloneCloudInitSlots, which configuring the clone deletes.
func CloneLosses(g *inventory.Guest) []Loss {
	slots := CloneCloudInitSlots(g)
	return slices.DeleteFunc(volumeLosses(g), func(loss Loss) bool { return !slices.Contains(slots, loss.Slot) })
}
