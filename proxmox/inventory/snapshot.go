// Package inventory reads what the hosts have now. It makes no decisions and changes nothing.
//
// Reader.Read returns a Snapshot: the nodes, guests and permissions of each host, as plain data that nobody
// changes afterwards. Reading more returns a new snapshot. What only some plans need, such as a node's storages,
// is read on demand through a Lookup. The Reader also serves the screens, with Overview and Details.
package inventory

import (
	"slices"

	"pvefleet/model/sliceutil"
)

// Snapshot is the state of several hosts at one time.
type Snapshot struct {
	Hosts    []*Host // in the order of the config
	Warnings []string
}

// WithHosts returns a snapshot with the same warnings and other hosts.
func (s *Snapshot) WithHosts(hosts []*Host) *Snapshot {
	return &Snapshot{Hosts: hosts, Warnings: s.Warnings}
}

// Readable returns the hosts that answered.
func (s *Snapshot) Readable() []*Host {
	return sliceutil.Filter(s.Hosts, func(h *Host) bool { return h.Err == nil })
}

// Clusters returns the readable hosts, without second entries that reach the same nodes.
func (s *Snapshot) Clusters() []*Host {
	return sliceutil.Filter(s.Hosts, func(h *Host) bool { return h.Err == nil && h.Cluster == h.Name })
}

// Guests returns the guests of all readable hosts. One that two entries reach appears twice: see Distinct.
func (s *Snapshot) Guests() []*Guest {
	var guests []*Guest
	for _, h := range s.Readable() {
		guests = append(guests, h.Guests...)
	}
	return guests
}

// Incomplete reports whether some host or VM could not be read.
func (s *Snapshot) Incomplete() bool { return slices.ContainsFunc(s.Hosts, (*Host).incomplete) }

// Report says how each host is, and warns of the parts of readable hosts that could not be read.
func (s *Snapshot) Report() (reports []HostReport, warnings []string) {
	warnings = slices.Clone(s.Warnings)
	for _, h := range s.Hosts {
		reports = append(reports, HostReport{Name: h.Name, Err: h.Err, Needed: h.Needed})
		if h.Err == nil {
			warnings = append(warnings, h.unreadableParts()...)
		}
	}
	return reports, warnings
}

// HostReport says how one host is. With an error or a problem, nothing is done there.
type HostReport struct {
	Name     string
	Err      error    // why it could not be read; a *proxmox.Error says whether a secret or a code would help
	Needed   bool     // the result is incomplete without it; otherwise Err is only a warning
	Problems []string // what a plan's checks found
}

// Failed reports whether the host keeps part of the work from being done.
func (h HostReport) Failed() bool { return h.Err != nil && h.Needed || len(h.Problems) > 0 }
