package wording

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
)

// Online is the state of a host that answers and whose nodes are all up.
const Online = "online"

// HostState names the state of a host from its latest answer.
func HostState(view inventory.Overview, totals inventory.Totals) Label {
	switch {
	case view.Err != nil:
		return HostErrorState(view.Err)
	case totals.NodesOnline < totals.Nodes:
		return Label{"degraded", MarkWarning}
	case len(view.Warnings) > 0:
		return Label{Online, MarkWarning}
	default:
		return Label{Online, MarkOn}
	}
}

// HostErrorState names the state of a host that could not be read.
func HostErrorState(err error) Label {
	switch proxmox.KindOf(err) {
	case proxmox.NeedSecret, proxmox.NeedCode:
		return Label{"locked", MarkWarning}
	case proxmox.Untrusted:
		return Label{"untrusted", MarkFailed}
	case proxmox.Unauthorized, proxmox.Forbidden:
		return Label{"refused", MarkFailed}
	default:
		return Label{"unreachable", MarkFailed}
	}
}

// HostFailure says on one line why a plan does nothing on a host.
func HostFailure(host inventory.HostReport) string {
	if host.Err != nil {
		return host.Err.Error()
	}
	return strings.Join(host.Problems, "; ")
}

// VMState names the state of a VM. The text is empty for a VM that does not exist.
func VMState(vm *inventory.VM) Label {
	switch {
	case vm.Abandoned && vm.Status != "":
		return Label{"abandoned", MarkWarning}
	case vm.Temporary && vm.Status != "":
		return Label{"temporary", MarkWarning}
	case vm.Boot == inventory.BootFailed && vm.Running():
		return Label{"boot failed", MarkFailed}
	case vm.Unfinished:
		return Label{"unfinished", MarkWarning}
	case vm.Template && vm.Status != "":
		return Label{"template", MarkTemplate}
	case vm.Running():
		return Label{vm.Status, MarkOn}
	case vm.Status == "stopped":
		return Label{vm.Status, MarkOff}
	default:
		return Label{vm.Status, MarkWarning}
	}
}

// BootState names how a VM's first boot went. The text is empty for a VM that has none to tell of.
func BootState(vm *inventory.VM) Label {
	switch vm.Boot {
	case inventory.BootReady:
		return Label{string(vm.Boot), MarkSucceeded}
	case inventory.BootFailed:
		return Label{string(vm.Boot), MarkFailed}
	default:
		return Label{string(vm.Boot), MarkUnchanged}
	}
}

// Location is HOST/NODE, or only the host where the node's name adds nothing.
func Location(host, node string) string {
	if node == "" || node == host {
		return host
	}
	return host + "/" + node
}

// QualifiedName is HOST/NAME, as a log names a VM and as commands accept it.
func QualifiedName(vm inventory.VM) string {
	if vm.Host == "" {
		return vm.Name
	}
	return vm.Host + "/" + cmp.Or(vm.Name, strconv.Itoa(vm.VMID))
}

// NameOrCount is the name of one VM, or the count of several.
func NameOrCount(vms []inventory.VM) string {
	if len(vms) == 1 {
		return cmp.Or(vms[0].Name, vms[0].Selector())
	}
	return Count(len(vms), "VM")
}

// Address is the address at which to reach a VM, or empty if none is known.
func Address(vm *inventory.VM) string {
	if address, known := vm.Address(); known {
		return address.String()
	}
	return ""
}

// Addresses lists all of a VM's addresses, with IPv4 first.
func Addresses(vm *inventory.VM) []string {
	var all []string
	for _, address := range slices.Concat(vm.IPv4, vm.IPv6) {
		all = append(all, address.String())
	}
	return all
}

// BootAddress stands in for the address of a running guest that does not tell it just now. It is otherwise empty.
func BootAddress(vm inventory.VM) string {
	if Address(&vm) != "" {
		return ""
	}
	vm.FallBackOnBootAddress()
	if Address(&vm) == "" {
		return ""
	}
	return Address(&vm) + " (at first boot)"
}
