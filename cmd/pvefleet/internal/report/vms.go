package report

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/kit"
)

const minuteLayout = "2006-01-02 15:04"

// VMs lists VMs, one a line.
func (r *Report) VMs(vms []provision.VM) {
	r.document.VMs = collect(vms, ofVM)
	if len(vms) == 0 {
		return
	}
	r.Out.Table("", "NAME FLEET HOST VMID STATUS CPUS MEMORY ADDRESS", collect(vms, func(vm provision.VM) []string {
		name := orDash(vm.Name)
		if vm.Ours {
			name = r.Out.Strong.Paint(name)
		}
		return []string{
			name, orDash(vm.Fleet), place(vm.Host, vm.Node), vmid(vm.VMID), status(r.Out, vm),
			kit.FitRight(strconv.Itoa(vm.CPUs), len("CPUS")), kit.FitRight(vm.Memory.Rounded(), len("MEMORY")), orDash(address(vm)),
		}
	}))
}

// Details shows all that is known of one VM.
func (r *Report) Details(details provision.Details) {
	s, vm := r.Out, details.VM
	r.keepSnapshots(details)
	r.document.VMs[0].Config = details.Config
	state := status(s, vm)
	if vm.Running() {
		state += ", up " + kit.Duration(vm.Uptime)
	}
	var facts [][]string
	for _, fact := range [][2]string{
		{"name", s.Strong.Paint(vm.Name)}, {"fleet", vm.Fleet}, {"host", place(vm.Host, vm.Node)}, {"vmid", vmid(vm.VMID)},
		{"status", state}, {"lock", vm.Lock}, {"pool", vm.Pool}, {"tags", strings.Join(vm.Tags, ", ")},
		{"size", kit.Count(vm.CPUs, "CPU") + ", " + vm.Memory.Rounded() + " RAM, " + vm.Disk.Rounded() + " disk"},
		{"addresses", strings.Join(collect(slices.Concat(vm.IPv4, vm.IPv6), netip.Addr.String), ", ")},
		{"macs", strings.Join(vm.MACs, ", ")}, {"log in", vm.SSHLine()},
	} {
		if fact[1] != "" {
			facts = append(facts, []string{s.Muted.Paint(fact[0]), fact[1]})
		}
	}
	s.Table("", "", facts)

	section := func(title string, rows [][]string) {
		if len(rows) > 0 {
			s.Line("\n%s", s.Strong.Paint(title))
			s.Table("  ", "", rows)
		}
	}
	section("Description", collect(slices.Collect(strings.Lines(details.Description)), func(line string) []string {
		return []string{strings.TrimSuffix(line, "\n")}
	}))
	section("Config", collect(slices.Sorted(maps.Keys(details.Config)), func(key string) []string {
		return []string{s.Muted.Paint(key), details.Config[key]}
	}))
	section("Snapshots", collect(details.Snapshots, snapshotRow))
	section("Recent tasks", collect(details.Tasks, func(task proxmox.Task) []string {
		return []string{minute(task.Start), task.Type, task.User, task.Status}
	}))
}

// Snapshots lists a VM's snapshots.
func (r *Report) Snapshots(details provision.Details) {
	r.keepSnapshots(details)
	if len(details.Snapshots) == 0 {
		r.Err.Note("%s has no snapshots.", details.Name)
		return
	}
	r.Out.Table("", "NAME TAKEN DESCRIPTION", collect(details.Snapshots, snapshotRow))
}

func (r *Report) keepSnapshots(details provision.Details) {
	vm := ofVM(details.VM)
	vm.Snapshots = collect(details.Snapshots, func(snapshot proxmox.Snapshot) snapshotJSON { return snapshotJSON(snapshot) })
	r.document.VMs = []vmJSON{vm}
}

func snapshotRow(snapshot proxmox.Snapshot) []string {
	return []string{snapshot.Name, minute(snapshot.Time), snapshot.Description}
}

func minute(at time.Time) string { return at.Local().Format(minuteLayout) }

// Rehearsed keeps a VM that exists only on paper, with the files that were written for it, if any.
func (r *Report) Rehearsed(spec *model.VM, files []string) {
	r.document.VMs = append(r.document.VMs, vmJSON{
		Name: spec.Name, Fleet: spec.Fleet, Host: spec.Host, User: spec.CloudInit.User, Tags: spec.Tags, Ours: true,
		Template: spec.Template, CPUs: max(spec.CPU.Sockets, 1) * spec.CPU.Cores, Memory: spec.Memory.Size, Notes: spec.Notes, Files: files,
	})
	for _, file := range files {
		r.Out.Line("%s", textutil.Printable(file))
	}
}

// FleetFile prints the text of a fleet file.
func (r *Report) FleetFile(text []byte) {
	r.document.File = string(text)
	_, _ = r.Out.Write(text) // as for every result
}
