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
)

// Selection picks VMs that exist.
type Selection struct {
	Names []string // NAME or HOST/NAME; after a host, a VMID can stand in place of NAME
	Fleet string
	Hosts []string // where to look; empty is everywhere
	All   bool     // other people's VMs too
	// TaggedOnly skips the search for VMs that have lost our tag, which reads the config of every VM.
	TaggedOnly bool
}

// Selected is what a Selection finds.
type Selected struct {
	Snapshot *Snapshot
	Guests   []*Guest
	Misses   []Miss
}

// Err refuses a selection in which some name found no VM.
func (s *Selected) Err() error {
	if len(s.Misses) == 0 {
		return nil
	}
	reasons := sliceutil.Map(s.Misses, func(miss Miss) string { return miss.Reason })
	return model.UsageError(strings.Join(reasons, "\n"))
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
		return g.Name == s.name || g.Ours() && g.Marker.Name == s.name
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
		return s.selectByName(names, candidates, selection.All)
	}
	guests := sliceutil.Filter(candidates, func(g *Guest) bool {
		return selection.All || g.Ours() || g.Err != nil && g.Tagged()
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

// selectByName finds the one VM that each selector means. A name alone means one of ours, unless all is set.
func (s *Snapshot) selectByName(names selectors, candidates []*Guest, all bool) (*Selected, error) {
	selected := &Selected{Snapshot: s}
	var notFound []string
	for _, name := range names {
		matching := sliceutil.Filter(candidates, name.matches)
		allowed := sliceutil.Filter(matching, func(g *Guest) bool {
			return all || name.vmid != 0 || g.Ours() || g.Err != nil
		})
		switch {
		case len(allowed) > 1:
			return nil, ambiguousName(name, allowed)
		case len(allowed) == 1:
			selected.Guests = sliceutil.AppendUnique(selected.Guests, allowed[0])
		case len(matching) > 0:
			reason := fmt.Sprintf("%s is %s, and is left alone", matching[0], matching[0].Owner())
			selected.Misses = append(selected.Misses, Miss{VM: matching[0].VM(), Foreign: true, Reason: reason})
		default:
			miss := Miss{VM: VM{Name: textutil.Printable(name.name), Host: name.host}, Reason: s.notFound(name)}
			selected.Misses = append(selected.Misses, miss)
			notFound = append(notFound, miss.Reason)
		}
	}
	if len(notFound) == len(names) && !s.Incomplete() {
		return nil, model.UsageError(strings.Join(notFound, "\n"))
	}
	if len(notFound) == 0 { // a host that cannot be read then takes nothing away from the result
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
		onSameHost := sliceutil.Filter(guests, func(other *Guest) bool { return other.Host == g.Host })
		if len(onSameHost) > 1 {
			return g.VM().Selector()
		}
		return g.Host + "/" + name.name
	})
	return model.UsageError(fmt.Sprintf("%q matches %d VMs; say which: %s", name.text, len(guests),
		textutil.List(choices)))
}

func (s *Snapshot) notFound(name selector) string {
	reason := fmt.Sprintf("no VM is called %q", textutil.Printable(name.text))
	if s.Incomplete() {
		reason += " on the hosts that can be read"
	}
	ours := sliceutil.Filter(s.Guests(), (*Guest).Ours)
	return reason + textutil.DidYouMean(name.name, sliceutil.Map(ours, func(g *Guest) string { return g.Name }))
}

// Listing is the VMs of a selection, and how each host that was asked is.
type Listing struct {
	VMs      []VM
	Hosts    []HostReport
	Warnings []string
	// Incomplete is set where a host or a VM could not be read, so that VMs may be missing.
	Incomplete bool
}

// List finds VMs. It never waits for a guest agent.
func (r *Reader) List(ctx context.Context, selection Selection) (Listing, error) {
	selected, err := r.Select(ctx, selection, false)
	if err != nil {
		return Listing{}, err
	}
	if err := selected.Err(); err != nil {
		return Listing{}, err
	}
	listing := Listing{VMs: sliceutil.Map(selected.Guests, (*Guest).VM), Incomplete: selected.Snapshot.Incomplete()}
	listing.Hosts, listing.Warnings = selected.Snapshot.Report()
	return listing, nil
}
