package provision

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

// selector is one name of a Selection.
type selector struct {
	text, host, name string
	vmid             int
}

func parseSelector(text string) selector {
	s := selector{text: text, name: text}
	if host, name, found := strings.Cut(text, "/"); found {
		s.host, s.name = host, name
		s.vmid, _ = strconv.Atoi(name)
	}
	return s
}

func (s selector) matches(g *guest) bool {
	if g.Container || s.host != "" && s.host != g.site.name() {
		return false
	}
	return g.VMID == s.vmid || s.vmid == 0 && (g.Name == s.name || g.ours() && g.mark.Name == s.name)
}

// selected is what a Selection finds.
type selected struct {
	*survey
	guests []*guest
	// unsettled has an item for each name that leads to no VM that may be acted on.
	unsettled []Item
}

// choose surveys the hosts that a selection can be on. With settle, it waits for running tasks first.
func (e *Engine) choose(ctx context.Context, selection Selection, settle bool) (*selected, error) {
	selectors := collect(selection.Names, parseSelector)
	named := only(collect(selectors, func(s selector) string { return s.host }), func(host string) bool { return host != "" })
	if err := e.checkHosts(slices.Concat(selection.Hosts, named)); err != nil {
		return nil, err
	}
	hosts := selection.Hosts
	if len(hosts) == 0 {
		if hosts = nil; len(named) > 0 && len(named) == len(selectors) {
			hosts = named
		}
	}
	isNamed := func(g *guest) bool {
		return slices.ContainsFunc(selectors, func(s selector) bool { return s.matches(g) })
	}
	inScope := func(g *guest) bool {
		return !g.Container && (selection.Fleet == "" || g.inFleet(selection.Fleet)) && (len(selectors) == 0 || isNamed(g))
	}
	// A clone, or a VM made with rights on a pool only, gets its tag a moment after its marker.
	wanted := func(g *guest) bool { return isNamed(g) || settle && len(selectors) == 0 && !g.running() }
	found := &selected{survey: e.survey(ctx, hosts, always, wanted)}
	if settle {
		found.settle(ctx, func(g *guest) bool { return g.ours() && inScope(g) }, selection.Fleet != "", nil)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	candidates := distinct(only(found.survey.guests(), inScope))
	if len(selectors) == 0 {
		found.guests = only(candidates, func(g *guest) bool { return selection.All || g.ours() || g.err != nil && g.tagged() })
		if len(found.guests) == 0 && selection.Fleet != "" {
			found.noteFleets(selection.Fleet)
		}
		slices.SortStableFunc(found.guests, func(a, b *guest) int {
			return cmp.Or(cmp.Compare(slices.Index(found.sites, a.site), slices.Index(found.sites, b.site)), cmp.Compare(a.VMID, b.VMID))
		})
		return found, nil
	}
	return found, found.pick(selectors, candidates, selection.All)
}

// noteFleets helps with a fleet's name that finds nothing. It is no error: the fleet may have just been destroyed.
func (f *selected) noteFleets(wanted string) {
	var fleets []string
	for _, g := range only(f.survey.guests(), func(g *guest) bool { return g.ours() && g.mark.Fleet != "" }) {
		fleets = appendNew(fleets, textutil.Printable(g.mark.Fleet))
	}
	if len(fleets) > 0 {
		f.warnings = append(f.warnings, fmt.Sprintf("no VM is of fleet %q; the hosts have %s", wanted, few(fleets)))
	}
}

// pick finds the one VM that each selector means. A name alone means one of ours, unless all may be had.
func (f *selected) pick(selectors []selector, candidates []*guest, all bool) error {
	var missing []string
	blind := slices.ContainsFunc(f.sites, (*site).partlyUnseen)
	for _, s := range selectors {
		matching := only(candidates, s.matches)
		allowed := only(matching, func(g *guest) bool { return all || s.vmid != 0 || g.ours() || g.err != nil })
		switch {
		case len(allowed) > 1:
			return UsageError(fmt.Sprintf("%q matches %d VMs; say which: %s", s.text, len(allowed), few(collect(allowed, func(g *guest) string {
				if len(only(allowed, func(other *guest) bool { return other.site == g.site })) > 1 {
					return g.view().Selector()
				}
				return g.site.name() + "/" + s.name
			}))))
		case len(allowed) == 1:
			f.guests = appendNew(f.guests, allowed[0])
		case len(matching) > 0:
			f.unsettled = append(f.unsettled, Item{VM: matching[0].view(), Action: Conflict, Reason: fmt.Sprintf("%s is %s, and is left alone", matching[0], matching[0].owner())})
		default:
			reason := fmt.Sprintf("no VM is called %q", textutil.Printable(s.text))
			if blind {
				reason += " on the hosts that can be read"
			}
			reason += didYouMean(s.name, collect(only(f.survey.guests(), (*guest).ours), func(g *guest) string { return g.Name }))
			missing = append(missing, reason)
			f.unsettled = append(f.unsettled, Item{VM: VM{Name: textutil.Printable(s.name), Host: s.host}, Action: Unknown, Reason: reason})
		}
	}
	if len(missing) == len(selectors) && !blind {
		return UsageError(strings.Join(missing, "\n"))
	}
	if len(missing) == 0 { // all were found, so a host that cannot be read takes nothing away
		for _, s := range f.sites {
			s.needed = false
		}
	}
	return nil
}

func (f *selected) plan(fleet string, item func(*guest) Item) *Plan {
	plan := &Plan{Fleet: fleet, Items: append(collect(f.guests, item), f.unsettled...)}
	plan.Hosts, plan.Warnings = f.report()
	return plan
}

// Listing is the VMs of a selection, and how each host that was asked is.
type Listing struct {
	VMs      []VM
	Hosts    []HostReport
	Warnings []string
}

// List finds VMs. It never waits for a guest agent.
func (e *Engine) List(ctx context.Context, selection Selection) (Listing, error) {
	found, err := e.choose(ctx, selection, false)
	if err != nil {
		return Listing{}, err
	}
	if len(found.unsettled) > 0 {
		return Listing{}, UsageError(strings.Join(collect(found.unsettled, func(item Item) string { return item.Reason }), "\n"))
	}
	listing := Listing{VMs: collect(found.guests, (*guest).view)}
	listing.Hosts, listing.Warnings = found.report()
	return listing, nil
}
