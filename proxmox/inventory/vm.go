package inventory

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/vmconfig"
)

// VM is a virtual machine as it is shown to users. Its text is safe to draw.
type VM struct {
	Name   string
	Fleet  string
	Host   string
	Node   string
	VMID   int
	Status string // running, stopped, paused or unknown; empty when it does not exist

	Ours        bool
	Unfinished  bool // ours, and left half made
	HasOldDisks bool // from before a rebuild, which can then be undone
	Temporary   bool // it is deleted when its user logs out
	Abandoned   bool // temporary, and the process that would delete it is gone
	Template    bool
	Protected   bool
	Agent       bool
	Lock        string
	Pool        string
	Tags        []string
	User        string // the guest's login, where we know it
	Instance    string // differs for every VM that we make, even under one name

	AwaitsReboot []string // the parameters whose change takes effect at the next reboot

	Boot        Boot
	BootReason  string     // why it failed
	BootPending bool       // it is unknown, and the guest may still tell
	HostKey     string     // its public SSH host key, if that was seen at its first boot
	HostKeyEra  string     // differs once its guest has made new host keys
	BootAddress netip.Addr // that DHCP gave it at its first boot; it may have changed since

	// The VM's own NICs come first. Static addresses are known even while it is stopped.
	IPv4, IPv6 []netip.Addr
	MACs       []string

	CPUs                     int
	CPU                      float64 // the share in use, 0 to 1
	Memory, MemoryUsed, Disk units.Size
	Uptime                   time.Duration
}

// Running reports whether the VM is powered on.
func (vm VM) Running() bool { return vm.Status == "running" }

// Selector names this VM and no other in a Selection.
func (vm VM) Selector() string { return vm.Host + "/" + strconv.Itoa(vm.VMID) }

// FullName is HOST/NAME for a VM of ours, which stays right when the VM is made anew. For other VMs, and for a name
// that a shell or a Selection would misread, it is the Selector.
func (vm VM) FullName() string {
	if !vm.Ours || !plainName().MatchString(vm.Name) {
		return vm.Selector()
	}
	return vm.Host + "/" + vm.Name
}

// plainName matches a name that has a letter, so that it is no VMID.
var plainName = textutil.LazyRegexp(`^[\w.-]*[A-Za-z][\w.-]*$`)

// Address is the one to connect to.
func (vm VM) Address() (netip.Addr, bool) {
	for _, family := range [][]netip.Addr{vm.IPv4, vm.IPv6} {
		if len(family) > 0 {
			return family[0], true
		}
	}
	return netip.Addr{}, false
}

// SSHLine is a command to paste, or empty while no address is known. configFlag is the value of --config, if any.
// A plain ssh line would raise an alarm once the VM is rebuilt, or another VM has had its address.
func (vm VM) SSHLine(configFlag string) string {
	vm.FallBackOnBootAddress() // as the command does
	if _, known := vm.Address(); !known {
		return ""
	}
	line := "pvefleet ssh " + textutil.ShellWord(vm.FullName())
	if configFlag != "" {
		line += " --config " + textutil.ShellWord(textutil.Printable(configFlag))
	}
	return line
}

// Ref names the VM on its host.
func (vm VM) Ref() proxmox.Ref { return proxmox.Ref{Node: vm.Node, VMID: vm.VMID} }

// SetMarker fills in what a marker says of the VM.
func (vm *VM) SetMarker(mark *marker.Marker) {
	vm.Ours = true
	vm.Unfinished = !mark.Done
	vm.Temporary = !mark.Session.IsZero()
	vm.Abandoned = mark.Session.Ended()
	vm.HasOldDisks = mark.Previous != nil
	vm.Fleet = textutil.Printable(mark.Fleet)
	vm.Instance = textutil.Printable(mark.Instance)
	vm.setBoot(mark)
	if mark.User != "" {
		vm.User = textutil.Printable(mark.User)
	}
}

// AddAddresses adds the addresses that the VM does not have yet. Copies of the VM keep theirs.
func (vm *VM) AddAddresses(addresses []netip.Addr) {
	vm.IPv4 = sliceutil.AppendUnique(slices.Clone(vm.IPv4), sliceutil.Filter(addresses, netip.Addr.Is4)...)
	vm.IPv6 = sliceutil.AppendUnique(slices.Clone(vm.IPv6), sliceutil.Filter(addresses, netip.Addr.Is6)...)
}

// VM is the guest as it is shown to users.
func (g *Guest) VM() VM {
	vm := VM{
		Name: g.Name, Host: g.Host, Node: g.Node, VMID: g.VMID, Status: cmp.Or(g.Status, "unknown"),
		Template: g.Template, Protected: g.Facts.Protected, Agent: g.Facts.Agent,
		Lock: g.Lock, Pool: g.Pool, Tags: g.Tags, User: g.Facts.User,
		MACs: sliceutil.Map(g.Facts.NICs, func(nic vmconfig.NIC) string { return nic.MAC }),
		CPUs: g.CPUs, CPU: g.CPU, Memory: g.Memory, MemoryUsed: g.MemoryUsed, Disk: g.Disk, Uptime: g.Uptime,
	}
	vm.AddAddresses(g.Addresses())
	if g.Running() {
		vm.AwaitsReboot = sliceutil.Map(g.Pending(), textutil.Printable)
	}
	if g.Ours() {
		vm.SetMarker(g.Marker)
	}
	return vm
}
