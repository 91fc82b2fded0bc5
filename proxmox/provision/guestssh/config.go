package guestssh

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/textutil"
	"pvefleet/proxmox/inventory"
)

// hostName matches what may follow Host in ssh's config: no pattern, no option and no second line.
var hostName = textutil.LazyRegexp(`^\w[\w.-]*$`)

// Config writes a Host block of ssh's config for each VM. It also says why each VM that has none is left out.
func Config(vms []inventory.VM, stateDir string) (text string, leftOut []string, err error) {
	uses := map[string]int{}
	for _, vm := range vms {
		for _, name := range namesOf(vm) {
			uses[name]++
		}
	}
	var blocks []string
	for _, vm := range vms {
		names := slices.DeleteFunc(namesOf(vm), func(name string) bool {
			return uses[name] > 1 || !hostName().MatchString(name)
		})
		address, known := vm.Address()
		switch {
		case !known:
			leftOut = append(leftOut, vm.Name+" is left out: its address is unknown")
			continue
		case len(names) == 0:
			leftOut = append(leftOut, vm.Selector()+" is left out: ssh cannot take its name")
			continue
		}
		options, err := Options(vm, stateDir)
		if err != nil {
			return "", nil, err
		}
		// The id is a last resort, for a VM that shares its name with another on its host.
		lines := []string{"Host " + strings.Join(names[:min(len(names), 2)], " ")}
		lines = append(lines, "HostName "+address.WithZone("").String())
		if user := User(vm); user != "" {
			lines = append(lines, "User "+user)
		}
		for option := range slices.Chunk(options, 2) {
			lines = append(lines, strings.Replace(option[1], "=", " ", 1))
		}
		blocks = append(blocks, strings.Join(lines, "\n  ")+"\n")
	}
	return strings.Join(blocks, "\n"), leftOut, nil
}

// namesOf lists what a VM can be called, shortest first. A slash would make rsync and scp take the name for a path.
func namesOf(vm inventory.VM) []string {
	return []string{vm.Name, vm.Name + "." + vm.Host, fmt.Sprintf("%s.%d.%s", vm.Name, vm.VMID, vm.Host)}
}
