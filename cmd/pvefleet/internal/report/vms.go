package report

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// VMs lists VMs, one a line.
func (r *Report) VMs(vms []inventory.VM) {
	r.document.VMs = sliceutil.Map(vms, newVMJSON)
	if len(vms) == 0 {
		return
	}
	r.Out.Table("", "NAME FLEET HOST VMID STATUS CPUS MEMORY ADDRESS", sliceutil.Map(vms, func(vm inventory.VM) []string {
		name := orDash(vm.Name)
		if vm.Ours {
			name = r.Out.Strong.Paint(name)
		}
		return []string{
			name,
			orDash(vm.Fleet),
			location(vm.Host, vm.Node),
			formatVMID(vm.VMID),
			r.Out.LabelText(wording.VMState(&vm)),
			kit.FitRight(strconv.Itoa(vm.CPUs), len("CPUS")),
			kit.FitRight(vm.Memory.Rounded(), len("MEMORY")),
			orDash(existingAddress(vm)),
		}
	}))
	for _, vm := range vms {
		if vm.Abandoned {
			r.Err.Note("%s was left by a `create --rm` that was killed. `pvefleet destroy %s` deletes it.",
				vm.Name, vm.FullName())
		}
	}
}

// Details shows all that is known of one VM.
func (r *Report) Details(details inventory.Details) {
	s := r.Out
	r.recordSnapshots(details)
	r.document.VMs[0].Config = details.Config
	r.document.VMs[0].setAttachments(details.Attachments)
	r.writeFacts(&details.VM)

	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			s.Line("\n%s", s.Strong.Paint(title))
			s.Table("  ", "", rows)
		}
	}
	section("Description", sliceutil.Map(slices.Collect(strings.Lines(details.Description)), func(line string) []string {
		return []string{strings.TrimSuffix(line, "\n")}
	}))
	section("Config", sliceutil.Map(slices.Sorted(maps.Keys(details.Config)), func(key string) []string {
		return []string{s.Muted.Paint(key), details.Config[key]}
	}))
	for _, part := range wording.Attachments(details.Attachments) {
		section(part.Title, sliceutil.Map(part.Lines, func(line string) []string { return []string{line} }))
	}
	section("Snapshots", sliceutil.Map(details.Snapshots, snapshotRow))
	section("Recent tasks", sliceutil.Map(details.Tasks, func(task proxmox.Task) []string {
		return []string{wording.Time(task.Start), task.Type, task.User, task.Status}
	}))
}

func (r *Report) writeFacts(vm *inventory.VM) {
	s := r.Out
	var rows [][]string
	add := func(name, value string) {
		if value != "" {
			rows = append(rows, []string{s.Muted.Paint(name), value})
		}
	}
	state := s.LabelText(wording.VMState(vm))
	if vm.Running() {
		state += ", up " + units.FormatDuration(vm.Uptime)
	}
	add("name", s.Strong.Paint(vm.Name))
	add("fleet", vm.Fleet)
	add("host", location(vm.Host, vm.Node))
	add("vmid", formatVMID(vm.VMID))
	add("status", state)
	add("first boot", strings.TrimSuffix(s.LabelText(wording.BootState(vm))+": "+vm.BootReason, ": "))
	add("lock", vm.Lock)
	add("pool", vm.Pool)
	add("tags", strings.Join(vm.Tags, ", "))
	add("size", wording.Hardware(vm.CPUs, vm.Memory)+", "+vm.Disk.Rounded()+" disk")
	add("addresses", strings.Join(wording.Addresses(vm), ", "))
	add("macs", strings.Join(vm.MACs, ", "))
	add("user", vm.User)
	add("log in", vm.SSHLine(r.ConfigFlag))
	s.Table("", "", rows)
}

// Snapshots lists a VM's snapshots.
func (r *Report) Snapshots(details inventory.Details) {
	r.recordSnapshots(details)
	if len(details.Snapshots) == 0 {
		r.Err.Note("%s has no snapshots.", details.Name)
		return
	}
	r.Out.Table("", "NAME TAKEN DESCRIPTION", sliceutil.Map(details.Snapshots, snapshotRow))
}

func (r *Report) recordSnapshots(details inventory.Details) {
	vm := newVMJSON(details.VM)
	vm.Snapshots = sliceutil.Map(details.Snapshots, func(snapshot proxmox.Snapshot) snapshotJSON {
		return snapshotJSON{Name: snapshot.Name, Description: snapshot.Description, Time: snapshot.Time}
	})
	r.document.VMs = []vmJSON{vm}
}

func snapshotRow(snapshot proxmox.Snapshot) []string {
	return []string{snapshot.Name, wording.Time(snapshot.Time), snapshot.Description}
}
