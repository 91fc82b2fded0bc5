package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// Selection picks VMs that exist.
type Selection struct {
	Names []string // NAME or HOST/NAME; NAME may be a glob, or after a host a VMID
	Fleet string
	Hosts []string // where to look; empty is everywhere
	All   bool     // other people's VMs too
	One   bool     // a glob must match one VM, as a name must
	// TaggedOnly skips the search for VMs that have lost our tag, which reads the config of every VM.
	TaggedOnly bool
}

// Selected is what a Selection finds.
type Selected struct {
	Snapshot *Snapshot
	Guests   []*Guest
	Misses   []Miss
}

// Err refuses a selection in which some name found no VM. That is the user's mistake only if every host was read.
func (s *Selected) Err() error {
	if len(s.Misses) == 0 {
		return nil
	}
	reasons := strings.Join(sliceutil.Map(s.Misses, func(miss Miss) string { return miss.Reason }), "\n")
	if len(s.Snapshot.Readable()) == len(s.Snapshot.Hosts) {
		return model.UsageError(reasons)
	}
	hosts, _ := s.Snapshot.Report()
	return &IncompleteSearchError{Reasons: reasons, Hosts: hosts}
}

// IncompleteSearchError means that a name found no VM, which may be on a host that could not be read.
type IncompleteSearchError struct {
	Reasons string       // a line for each name
	Hosts   []HostReport // all that were asked
}

// Error also gives the cause for each host that could not be read.
func (e *IncompleteSearchError) Error() string {
	text := e.Reasons
	for _, host := range e.Hosts {
		if host.Err != nil {
			text += "\n" + host.Name + " cannot be read: " + proxmox.Explain(host.Err)
		}
	}
	return text
}

// Miss is a name of a Selection that leads to no VM that may be acted on.
type Miss struct {
	VM      VM   // only Name and Host are set, unless it is Foreign
	Foreign bool // the name is that of someone else's VM
	Reason  string
}

// selector is one name of a Selection.
type selector struct {
	text, host, name string
	vmid             int
}

func parseSelector(text string) selector {
	host, name, hasHost := strings.Cut(text, "/")
	if !hasHost {
		return selector{text: text, name: text}
	}
	vmid, _ := strconv.Atoi(name)
	return selector{text: text, host: host, name: name, vmid: vmid}
}

func (s selector) matches(g *Guest) bool {
	switch {
	case g.Container || s.host != "" && s.host != g.Host:
		return false
	case s.vmid != 0:
		return g.VMID == s.vmid
	default:
		return textutil.Match(s.name, g.Name) || g.Ours() && textutil.Match(s.name, g.Marker.Name)
	}
}

type selectors []selector

func (list selectors) match(g *Guest) bool {
	return slices.ContainsFunc(list, func(s selector) bool { return s.matches(g) })
}

// hosts returns the hosts that the selectors name, and whether every selector names one.
func (list selectors) hosts() (hosts []string, all bool) {
	for _, s := range list {
		if s.host != "" {
			hosts = append(hosts, s.host)
		}
	}
	return hosts, len(hosts) == len(list)
}

func (s Selection) selectors() selectors { return sliceutil.Map(s.Names, parseSelector) }

func (s Selection) includes(names selectors, g *Guest) bool {
	return !g.Container && (s.Fleet == "" || g.InFleet(s.Fleet)) && (len(names) == 0 || names.match(g))
}

// Select reads the hosts that a selection can be on, and finds its VMs. With awaitTasks, it first waits for
// running tasks that could change the result.
func (r *Reader) Select(ctx context.Context, selection Selection, awaitTasks bool) (*Selected, error) {
	names := selection.selectors()
	namedHosts, allHaveHost := names.hosts()
	if err := r.CheckHosts(slices.Concat(selection.Hosts, namedHosts)...); err != nil {
		return nil, err
	}
	query := Query{Hosts: selection.Hosts, Configs: names.match}
	if len(names) == 0 && !selection.TaggedOnly {
		query.Configs = EveryVM
	}
	if len(query.Hosts) == 0 && allHaveHost {
		query.Hosts = namedHosts
	}
	snapshot := r.Read(ctx, query)
	if awaitTasks {
		snapshot = r.AwaitTasks(ctx, snapshot, query, TaskWait{
			Guests: func(g *Guest) bool { return g.Ours() && selection.includes(names, g) },
			NewVMs: selection.Fleet != "",
		})
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return snapshot.Select(selection)
}

// Select finds the VMs of a selection in the snapshot.
func (s *Snapshot) Select(selection Selection) (*Selected, error) {
	names := selection.selectors()
	candidates := Distinct(sliceutil.Filter(s.Guests(), func(g *Guest) bool { return selection.includes(names, g) }))
	if len(names) > 0 {
		return s.selectByName(names, candidates, selection)
	}
	guests := sliceutil.Filter(candidates, func(g *Guest) bool {
		return selection.All || mayBeOurs(g)
	})
	order := map[string]int{}
	for i, h := range s.Hosts {
		order[h.Name] = i
	}
	slices.SortStableFunc(guests, func(a, b *Guest) int {
		return cmp.Or(cmp.Compare(order[a.Host], order[b.Host]), cmp.Compare(a.VMID, b.VMID))
	})
	if len(guests) == 0 && selection.Fleet != "" {
		s = s.withFleetWarning(selection.Fleet)
	}
	return &Selected{Snapshot: s, Guests: guests}, nil
}

// withFleetWarning helps with a fleet's name that finds nothing. That is no error: it may just have been destroyed.
func (s *Snapshot) withFleetWarning(wanted string) *Snapshot {
	var fleets []string
	for _, g := range s.Guests() {
		if g.Ours() && g.Marker.Fleet != "" {
			fleets = sliceutil.AppendUnique(fleets, textutil.Printable(g.Marker.Fleet))
		}
	}
	if len(fleets) == 0 {
		return s
	}
	warning := fmt.Sprintf("no VM is of fleet %q; the hosts have %s", wanted, textutil.List(fleets))
	return &Snapshot{Hosts: s.Hosts, Warnings: append(slices.Clone(s.Warnings), warning)}
}

// pick returns those of the matching VMs that a selector means. A name means one of ours. Where we have none of that
// name and all is set, it means someone else's.
func (s selector) pick(matching []*Guest, all bool) []*Guest {
	if s.isGlob() {
		return pickByGlob(matching)
	}
	ours := sliceutil.Filter(matching, func(g *Guest) bool { return g.Ours() || g.Err != nil })
	if s.vmid != 0 || all && len(ours) == 0 {
		return matching
	}
	return ours
}

// selectByName finds the one VM that each name means, and the VMs of each glob.
func (s *Snapshot) selectByName(names selectors, candidates []*Guest, selection Selection) (*Selected, error) {
	selected := &Selected{Snapshot: s}
	var notFound []string
	for _, name := range names {
		matching := sliceutil.Filter(candidates, name.matches)
		allowed := name.pick(matching, selection.All)
		switch {
		case len(allowed) > 1 && (selection.One || !name.isGlob()):
			return nil, ambiguousName(name, allowed)
		case len(allowed) > 0:
			selected.Guests = append(selected.Guests, allowed...)
		case len(matching) > 0 && !name.isGlob():
			reason := fmt.Sprintf("%s is %s, and is left alone", matching[0], matching[0].Owner())
			selected.Misses = append(selected.Misses, Miss{VM: matching[0].VM(), Foreign: true, Reason: reason})
		default:
			miss := Miss{VM: VM{Name: textutil.Printable(name.name), Host: name.host}, Reason: s.notFound(name, matching)}
			selected.Misses = append(selected.Misses, miss)
			notFound = append(notFound, miss.Reason)
		}
	}
	selected.Guests = sliceutil.Distinct(selected.Guests)
	if len(notFound) == len(names) && !s.Incomplete() {
		return nil, model.UsageError(strings.Join(notFound, "\n"))
	}
	// Once every name has its VM, a host that cannot be read takes nothing away. A glob may have more VMs there.
	if len(notFound) == 0 && !slices.ContainsFunc(names, selector.isGlob) {
		selected.Snapshot = s.WithHosts(sliceutil.Map(s.Hosts, func(h *Host) *Host {
			optional := *h
			optional.Needed = false
			return &optional
		}))
	}
	return selected, nil
}

func ambiguousName(name selector, guests []*Guest) error {
	choices := sliceutil.Map(guests, func(g *Guest) string {
		own := name.name
		if name.isGlob() {
			own = g.Name
		}
		onSameHost := sliceutil.Filter(guests, func(other *Guest) bool {
			return other.Host == g.Host && parseSelector(own).matches(other)
		})
		if len(onSameHost) > 1 {
			return g.VM().Selector()
		}
		return g.Host + "/" + own
	})
	return model.UsageError(fmt.Sprintf("%q matches %d VMs; say which: %s", name.text, len(guests),
		textutil.List(choices)))
}

func (s *Snapshot) notFound(name selector, foreign []*Guest) string {
	reason := fmt.Sprintf("no VM is called %q", textutil.Printable(name.text))
	if name.isGlob() {
		reason = fmt.Sprintf("no VM of ours matches %q", textutil.Printable(name.text))
	}
	if s.Incomplete() {
		reason += " on the hosts that can be read"
	}
	ours := sliceutil.Filter(s.Guests(), (*Guest).Ours)
	ourNames := sliceutil.Distinct(sliceutil.Map(ours, func(g *Guest) string { return g.Name }))
	if name.isGlob() {
		return reason + globHint(name.name, foreign, ourNames)
	}
	return reason + textutil.DidYouMean(name.name, ourNames)
}

// Listing is the VMs of a selection, and how each host that was asked is.
type Listing struct {
	VMs      []VM
	Hosts    []HostReport
	Warnings []string
	// Incomplete is set where a host or a VM could not be read, so that VMs may be missing.
	Incomplete bool
}

// List finds VMs. It never waits for a guest agent. With [Selected.Err], the listing has what the other names found.
func (r *Reader) List(ctx context.Context, selection Selection) (Listing, error) {
	selected, err := r.Select(ctx, selection, false)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{VMs: sliceutil.Map(selected.Guests, (*Guest).VM), Incomplete: selected.Snapshot.Incomplete()}
	listing.Hosts, listing.Warnings = selected.Snapshot.Report()
	return listing, selected.Err()
}
