package report

import (
	"encoding/json"
	"errors"
	"io"
	"net/netip"
	"time"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/units"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
)

// document is the one object that --json prints. Fields marked omitzero belong to a single command.
type document struct {
	VMs      list[vmJSON]      `json:"vms"`
	Hosts    list[hostJSON]    `json:"hosts"`
	Images   list[imageJSON]   `json:"images,omitzero"`
	Runs     list[runJSON]     `json:"runs,omitzero"`
	Warnings list[string]      `json:"warnings"`
	Problems list[problemJSON] `json:"problems"`
	Error    string            `json:"error"`
	Log      string            `json:"log,omitzero"`
	File     string            `json:"fleet_file,omitzero"`

	Written   []string `json:"written_files,omitzero"`
	SSHConfig *string  `json:"ssh_config,omitzero"`
	Next      []string `json:"next_steps,omitempty"`
}

// list is a slice that is never null.
type list[T any] []T

func (l list[T]) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]T(l))
}

type vmJSON struct {
	Name   string           `json:"name"`
	Fleet  string           `json:"fleet"`
	Host   string           `json:"host"`
	Node   string           `json:"node"`
	VMID   int              `json:"vm_id"`
	Action plan.Action      `json:"action"`
	Status string           `json:"status"`
	IPv4   list[netip.Addr] `json:"ipv4_addresses"`
	IPv6   list[netip.Addr] `json:"ipv6_addresses"`
	MACs   list[string]     `json:"mac_addresses"`
	Error  string           `json:"error"`

	Fix        string           `json:"fix"`
	LogTail    list[string]     `json:"log_tail"`
	User       string           `json:"user"`
	Tags       list[string]     `json:"tags"`
	Ours       bool             `json:"ours"`
	Template   bool             `json:"template"`
	Unfinished bool             `json:"unfinished"`
	Temporary  bool             `json:"temporary"`
	Abandoned  bool             `json:"abandoned"`
	CPUs       int              `json:"cpus"`
	Memory     units.Size       `json:"memory_bytes"`
	Reason     string           `json:"reason"`
	Skipped    string           `json:"skipped"`
	Changes    list[changeJSON] `json:"changes"`
	Pending    list[string]     `json:"pending"`
	Notes      list[string]     `json:"notes"`
	Loses      list[string]     `json:"loses"`
	Warnings   list[string]     `json:"warnings"`
	Acted      bool             `json:"acted"`
	Ready      bool             `json:"ready"`
	Boot       inventory.Boot   `json:"boot"`
	BootReason string           `json:"boot_reason"`

	Settings   list[settingJSON]  `json:"settings,omitzero"`
	Files      list[string]       `json:"files,omitzero"`
	Config     proxmox.Config     `json:"config,omitzero"`
	Snapshots  list[snapshotJSON] `json:"snapshots,omitzero"`
	Findings   list[findingJSON]  `json:"findings,omitzero"`
	Firewall   *firewallJSON      `json:"firewall,omitempty"`
	HA         *haJSON            `json:"ha,omitempty"`
	BackupJobs []string           `json:"backup_jobs,omitempty"`
	Bake       *vmBakeJSON        `json:"bake,omitempty"`

	*remoteJSON
}

type changeJSON struct {
	Key   string `json:"key"`
	From  string `json:"from"`
	To    string `json:"to"`
	Slot  string `json:"slot"`
	Needs string `json:"needs"`
}

// needs has the values of a change's field of that name. It is empty for a change that takes effect at once.
var needs = map[model.Effect]string{model.NeedsReboot: "reboot", model.NeedsRebuild: "rebuild"}

type settingJSON struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Layer string `json:"layer"`
	File  string `json:"file"`
	Line  int    `json:"line"`
}

type snapshotJSON struct {
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Time        time.Time `json:"time"`
}

type hostJSON struct {
	Name      string       `json:"name"`
	Reachable bool         `json:"reachable"`
	Error     string       `json:"error"`
	Fix       string       `json:"fix"`
	Problems  list[string] `json:"problems"`

	*hostStatsJSON
	Findings list[findingJSON] `json:"findings,omitzero"`
}

type hostStatsJSON struct {
	Endpoint    string         `json:"endpoint"`
	Version     string         `json:"version"`
	Cluster     string         `json:"cluster"`
	Nodes       list[nodeJSON] `json:"nodes"`
	CPUs        int            `json:"cpus"`
	Memory      units.Size     `json:"memory_bytes"`
	MemoryUsed  units.Size     `json:"memory_used_bytes"`
	Storage     units.Size     `json:"storage_bytes"`
	StorageUsed units.Size     `json:"storage_used_bytes"`
	VMs         int            `json:"vm_count"`
	Running     int            `json:"running_count"`
}

type nodeJSON struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

type findingJSON struct {
	Check  string `json:"check"`
	Level  string `json:"level"`
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

type imageJSON struct {
	Name     string     `json:"name"`
	Host     string     `json:"host"`
	Node     string     `json:"node"`
	Volume   string     `json:"volume"`
	Size     units.Size `json:"size_bytes"`
	BaseVMID int        `json:"base_vm_id"`
	InUse    bool       `json:"in_use"`

	BaseName string         `json:"base_name,omitempty"`
	UsedBy   []string       `json:"used_by,omitempty"`
	Bake     *imageBakeJSON `json:"bake,omitempty"`
}

type runJSON struct {
	ID      string    `json:"id"`
	Started time.Time `json:"started"`
	Plan    string    `json:"plan"`
	End     string    `json:"end"`
	Path    string    `json:"path"`
}

type problemJSON struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Key   string `json:"key"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
}

func newVMJSON(vm inventory.VM) vmJSON {
	return vmJSON{
		Name: vm.Name, Fleet: vm.Fleet, Host: vm.Host, Node: vm.Node, VMID: vm.VMID, Status: vm.Status,
		IPv4: vm.IPv4, IPv6: vm.IPv6, MACs: vm.MACs, User: vm.User, Tags: vm.Tags,
		Ours: vm.Ours, Template: vm.Template, Unfinished: vm.Unfinished, CPUs: vm.CPUs, Memory: vm.Memory,
		Boot: vm.Boot, BootReason: vm.BootReason,
		Temporary: vm.Temporary, Abandoned: vm.Abandoned, Ready: vm.Boot == inventory.BootReady,
	}
}

func newItemJSON(item plan.Item) vmJSON {
	vm := newVMJSON(item.VM)
	vm.Action = item.Action
	vm.Reason = item.Why()
	vm.Skipped = item.Skipped
	vm.Notes = item.Notes
	vm.Pending = item.Pending
	vm.Bake = newVMBakeJSON(plan.BakeOf(item.Op))
	vm.Loses = sliceutil.Map(item.Loses, plan.Loss.String)
	vm.Changes = sliceutil.Map(item.Changes, func(change diff.Change) changeJSON {
		return changeJSON{
			Key: change.Key, From: change.From, To: change.To, Slot: change.Slot, Needs: needs[change.Effect],
		}
	})
	return vm
}

func newOutcomeJSON(item plan.Item, outcome apply.Outcome) vmJSON {
	item.VM = outcome.VM
	vm := newItemJSON(item)
	vm.Error = errorText(outcome.Err)
	vm.Fix = outcome.Fix
	vm.LogTail = outcome.Log
	vm.Warnings = outcome.Warnings
	vm.Acted = outcome.Acted
	if vm.Bake != nil {
		vm.Bake.BaseVMID = outcome.BaseVMID
	}
	return vm
}

func newHostJSON(host inventory.HostReport) hostJSON {
	return hostJSON{
		Name:      host.Name,
		Reachable: host.Err == nil,
		Error:     errorText(host.Err),
		Fix:       proxmox.FixOf(host.Err),
		Problems:  host.Problems,
	}
}

func newProblemJSON(p model.Problem) problemJSON {
	return problemJSON{File: p.At.File, Line: p.At.Line, Key: p.Key, Cause: p.Cause, Fix: p.Fix}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// WriteJSON prints all that was reported, and the error that the command ended with.
func (r *Report) WriteJSON(out io.Writer, err error) error {
	r.document.Error = errorText(err)
	if problems, ok := errors.AsType[model.Problems](err); ok {
		r.document.Problems = sliceutil.Map(problems, newProblemJSON)
	}
	if search, ok := errors.AsType[*inventory.IncompleteSearchError](err); ok {
		r.recordHosts(search.Hosts)
	}
	return Encode(out, r.document)
}

// Encode prints a value as JSON that people can read too.
func Encode(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
