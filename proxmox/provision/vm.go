package provision

import (
	"net/netip"
	"strconv"
	"time"

	"pvefleet/model/units"
)

// VM is a virtual machine as it is shown to users. Its text is safe to draw.
type VM struct {
	Name   string
	Fleet  string
	Host   string
	Node   string
	VMID   int
	Status string // running, stopped, paused or unknown; empty when it does not exist

	Ours       bool
	Unfinished bool // ours, and left half made
	Template   bool
	Protected  bool
	Agent      bool
	Lock       string
	Pool       string
	Tags       []string
	User       string // the guest's login, where we know it
	Instance   string // differs for every VM that we make, even under one name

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

// Address is the one to connect to.
func (vm VM) Address() (netip.Addr, bool) {
	for _, family := range [][]netip.Addr{vm.IPv4, vm.IPv6} {
		if len(family) > 0 {
			return family[0], true
		}
	}
	return netip.Addr{}, false
}

// SSHLine is a command to paste, or empty while no address is known.
func (vm VM) SSHLine() string {
	address, known := vm.Address()
	switch {
	case !known:
		return ""
	case vm.User == "":
		return "ssh " + address.String()
	default:
		return "ssh " + vm.User + "@" + address.String()
	}
}
