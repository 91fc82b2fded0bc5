package plan

import (
	"fmt"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/attach"
)

// host is a host of the snapshot, with the means to read more of it.
type host struct {
	*inventory.Host
	lookup      *inventory.Lookup
	attachments *attach.Host
}

func newHost(h *inventory.Host, lookup *inventory.Lookup) *host {
	return &host{Host: h, lookup: lookup, attachments: attach.NewHost(h, lookup)}
}

// hostsByName pairs each host of a snapshot with its lookup.
func hostsByName(snapshot *inventory.Snapshot, lookups inventory.Lookups) map[string]*host {
	hosts := make(map[string]*host, len(snapshot.Hosts))
	for _, h := range snapshot.Hosts {
		hosts[h.Name] = newHost(h, lookups[h.Name])
	}
	return hosts
}

// forbids says why the login cannot do something to a guest that exists. It is empty where it can.
func (h *host) forbids(g *inventory.Guest, privileges ...string) string {
	if h.ReadOnly {
		return h.Name + " is marked read-only"
	}
	for _, privilege := range privileges {
		if !h.CanOnVM(g.VMID, g.Pool, privilege) {
			return fmt.Sprintf("%s lacks %s on %s", h.Caller, privilege, inventory.VMPath(g.VMID))
		}
	}
	return ""
}

// findings are the problems and notes of one VM's work, and the room that it takes.
type findings struct {
	name     string // of the VM
	node     string
	problems []string
	notes    []string
	space    []spaceUse
}

// target is the node on which one VM's work is to be done, and what has been found about that work.
type target struct {
	*host
	*findings
}

func newTarget(h *host, node, name string) target {
	return target{h, &findings{name: name, node: node}}
}

func (t target) location() string { return t.Location(t.node) }

func (t target) problem(format string, values ...any) {
	t.problems = append(t.problems, fmt.Sprintf(format, values...))
}

func (t target) note(format string, values ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, values...))
}

// fail records an error and its fix as a problem, and reports whether there was one.
func (t target) fail(err error) bool {
	if err != nil {
		t.problem("%s", proxmox.Explain(err))
	}
	return err != nil
}

// readFailed records a read that did not work, and reports whether it did not.
func (t target) readFailed(what string, err error) bool {
	if err != nil {
		t.problem("cannot read %s of %s: %s", what, t.location(), proxmox.Explain(err))
	}
	return err != nil
}

// groupProblems gives each problem once, with the VMs that have it.
func groupProblems(all []*findings) []string {
	var order []string
	names := map[string][]string{}
	for _, found := range all {
		for _, problem := range sliceutil.AppendUnique(nil, found.problems...) {
			if names[problem] == nil {
				order = append(order, problem)
			}
			names[problem] = append(names[problem], found.name)
		}
	}
	return sliceutil.Map(order, func(problem string) string { return textutil.List(names[problem]) + ": " + problem })
}

// chooseFrom offers choices in a fix.
func chooseFrom(choices []string) string {
	if len(choices) == 0 {
		return "there is none that this login may use"
	}
	return "choose from " + textutil.List(choices)
}
