// Package marker reads and writes the record that a VM of ours carries after its description.
// It is the only state that pvefleet keeps, so every released format must stay readable: Parse reads them all,
// and Describe writes the latest.
package marker

import (
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
)

// Marker says whose a VM is and what it was made from. It holds no secret, nor a hash of one.
type Marker struct {
	Fleet    string `json:"fleet,omitempty"`
	Name     string `json:"name"`
	Pattern  string `json:"pattern,omitempty"`
	Host     string `json:"host,omitempty"` // as it was called at creation
	Node     string `json:"node,omitempty"` // where it was made
	Each     string `json:"each,omitempty"`
	N        int    `json:"n,omitempty"`
	VMID     int    `json:"vmid"`
	Instance string `json:"instance"` // also cloud-init's instance id

	FormerName string      `json:"former_name,omitempty"` // before its last rename
	FleetHosts []FleetHost `json:"fleet_hosts,omitempty"` // some other hosts on which its fleet has VMs

	Made      Method            `json:"made"`
	Source    string            `json:"source,omitempty"`     // the image or the cloned VM, as written
	FirstBoot map[string]string `json:"first_boot,omitempty"` // a short digest for each key that the host cannot tell
	Salt      string            `json:"salt,omitempty"`       // of the fleet's slow hashes; empty in format 1
	Disks     []Disk            `json:"disks,omitempty"`      // the primary disk is first
	Detached  []Disk            `json:"detached,omitempty"`   // disks that a run has detached, and has yet to delete
	NICs      []int             `json:"nics,omitempty"`       // the extra NICs, in the order of their entries
	Seed      string            `json:"seed,omitempty"`       // the seed disk's slot
	Inherited []string          `json:"inherited,omitempty"`  // slots in which a clone's source had first-boot data
	Addresses []Address         `json:"addresses,omitempty"`
	Tags      []string          `json:"tags,omitempty"`    // those that the spec set
	Devices   []string          `json:"devices,omitempty"` // likewise
	Pool      string            `json:"pool,omitempty"`
	User      string            `json:"user,omitempty"`
	Destroy   Destroy           `json:"destroy"`

	Boot    Boot    `json:"boot,omitzero"`
	Session Session `json:"session,omitzero"` // of a temporary VM
	DNS     DNS     `json:"dns,omitzero"`
	Reseed  Reseed  `json:"reseed,omitzero"`

	Attached Attached `json:"attached,omitzero"`

	MigrateSeconds int `json:"migrate_seconds,omitempty"` // where the spec limits a migration
	BaseVMID       int `json:"base_vmid,omitempty"`       // of a linked clone

	Base      string    `json:"base,omitempty"`       // for a cached base, the image volume that it holds
	BaseStamp string    `json:"base_stamp,omitempty"` // and its size and time, where its name tells no version
	Bake      Bake      `json:"bake,omitzero"`        // for a baked one, what is in it
	Baked     bool      `json:"baked,omitempty"`      // its system is a clone of a baked base
	Done      bool      `json:"done,omitempty"`       // false while there is still work to do on a new VM
	Rebuilt   bool      `json:"rebuilt,omitempty"`    // its system is not the one that the VM was made with
	Undone    bool      `json:"undone,omitempty"`     // its last rebuild was undone
	Previous  *Previous `json:"previous,omitempty"`
	// OtherSystems lists disks of systems that the marker does not describe, and that a rollback may bring back.
	OtherSystems []string `json:"other_systems,omitempty"`
	Deleted      bool     `json:"deleted,omitempty"` // it only holds the disks that deleting the VM did not free
}

// Boot is what was seen of the VM's first boot. It is empty for a VM whose first boot pvefleet never meant to follow.
type Boot struct {
	State   string     `json:"state"`            // ready, failed or unknown
	Reason  string     `json:"reason,omitempty"` // of a failure; never a command's text or output, which may be secret
	HostKey string     `json:"key,omitempty"`    // its public SSH host key, as in known_hosts
	Address netip.Addr `json:"address,omitzero"` // that DHCP gave it then
}

// FleetHost is a host as any config would know it.
type FleetHost struct {
	ID   string `json:"id"`   // a digest of its cluster's identity
	Name string `json:"name"` // in the config of the run that recorded it
}

// IsFormat1 reports whether the VM's system was recorded in format 1, and so lacks what only format 2 records.
// That stays so when the marker is written again, until the VM is rebuilt.
func (m *Marker) IsFormat1() bool { return m.Salt == "" }

// Rename gives the VM a new name, and remembers the old one.
func (m *Marker) Rename(name string) {
	if name != m.Name {
		m.FormerName, m.Name = m.Name, name
	}
}

// Method is how a VM came to be ours.
type Method string

const (
	Imported Method = "import"
	Linked   Method = "linked" // from a cached base
	Cloned   Method = "clone"
	Adopted  Method = "adopt"
)

// Disk is a disk as the spec asked for it, whatever it has grown to since.
type Disk struct {
	Slot    string     `json:"slot"`
	Size    units.Size `json:"size"`
	Storage string     `json:"storage,omitempty"`
	Format  string     `json:"format,omitempty"`
	Image   string     `json:"image,omitempty"` // of an extra disk, as written
	Loose   bool       `json:"loose,omitempty"` // its entry is gone

	Name       string `json:"name,omitempty"`
	Mount      string `json:"mount,omitempty"` // as the guest was told at its first boot
	Filesystem string `json:"filesystem,omitempty"`

	// Only for a detached disk, of which the config says nothing but its volume:
	Volume string `json:"volume,omitempty"`
	Serial string `json:"serial,omitempty"`
	Moved  bool   `json:"moved,omitempty"` // it is the source of a move, which Proxmox failed to delete
}

// Address is a static address of a NIC.
type Address struct {
	NIC    int          `json:"nic"`
	Prefix netip.Prefix `json:"ip"`
}

// Destroy is how the VM is removed, for when its spec is gone.
type Destroy struct {
	Stop         bool `json:"stop,omitempty"`
	Purge        bool `json:"purge,omitempty"`
	Unreferenced bool `json:"unreferenced,omitempty"`
	Seconds      int  `json:"seconds,omitempty"` // how long the stop or shutdown may take
	// OtherSeconds is the same for the one of the two that is not chosen, where the spec gives it.
	OtherSeconds int `json:"other_seconds,omitempty"`
}

// version is the format that is written. Format 2 only adds fields to format 1, but a release that does not know
// them would drop them from the marker, so it must leave such a VM alone.
const version = "2"

var (
	// ErrNewer is a marker that only a later release can read.
	ErrNewer = errors.New("its marker was written by a newer pvefleet")
	// ErrDamaged is a marker that someone edited.
	ErrDamaged = errors.New("the pvefleet marker in its description is damaged")
)

// The JSON encoder escapes < and >, so nothing inside can open or close the comment.
var pattern = regexp.MustCompile(`<!-- pvefleet:(\d+) ([^<>]*?)\s*-->`)

// Copy returns a marker that shares nothing with this one.
func (m *Marker) Copy() *Marker {
	copied := *m
	copied.FirstBoot = maps.Clone(m.FirstBoot)
	copied.Disks = slices.Clone(m.Disks)
	copied.FleetHosts = slices.Clone(m.FleetHosts)
	copied.Detached = slices.Clone(m.Detached)
	copied.NICs = slices.Clone(m.NICs)
	copied.Inherited = slices.Clone(m.Inherited)
	copied.Addresses = slices.Clone(m.Addresses)
	copied.Tags = slices.Clone(m.Tags)
	copied.Devices = slices.Clone(m.Devices)
	copied.Bake.Packages = slices.Clone(m.Bake.Packages)
	copied.Reseed = m.Reseed.copy()
	copied.Attached = m.Attached.Copy()
	copied.OtherSystems = slices.Clone(m.OtherSystems)
	copied.Previous = m.Previous.Copy()
	return &copied
}

// StaticAddresses returns the addresses of all NICs.
func (m *Marker) StaticAddresses() []netip.Addr {
	return sliceutil.Map(m.Addresses, func(a Address) netip.Addr { return a.Prefix.Addr() })
}

// AddressOf finds a NIC's static address of one family.
func (m *Marker) AddressOf(nic int, ipv4 bool) (netip.Prefix, bool) {
	address, found := sliceutil.Find(m.Addresses, func(a Address) bool {
		return a.NIC == nic && a.Prefix.Addr().Is4() == ipv4
	})
	return address.Prefix, found
}

// Describe is the VM's description: the user's text, then the marker, which Markdown does not show.
func (m *Marker) Describe(text string) string {
	encoded, _ := json.Marshal(m) // none of its types can fail
	comment := "<!-- pvefleet:" + version + " " + pack(encoded) + " -->"
	if text = strings.TrimRight(text, " \t\r\n"); text == "" {
		return comment
	}
	return text + "\n\n" + comment
}

// Parse splits a description into the user's text and the marker, which is nil where there is none.
// The last marker counts, since the user's text comes first and may quote one.
func Parse(description string) (text string, found *Marker, err error) {
	matches := pattern.FindAllStringSubmatchIndex(description, -1)
	if matches == nil {
		return strings.TrimRight(description, " \t\r\n"), nil, nil
	}
	at := matches[len(matches)-1]
	text = strings.TrimRight(description[:at[0]], " \t\r\n")
	if after := strings.TrimSpace(description[at[1]:]); after != "" {
		text = strings.TrimLeft(text+"\n\n"+after, "\n")
	}
	if format := description[at[2]:at[3]]; format != "1" && format != version {
		return text, nil, ErrNewer
	}
	found = new(Marker)
	encoded, err := unpack(description[at[4]:at[5]])
	if err == nil {
		err = json.Unmarshal(encoded, found)
	}
	if err != nil || found.Name == "" || found.Instance == "" || !found.Previous.isWhole(found) {
		return text, nil, ErrDamaged
	}
	return text, found, nil
}
