package model

import (
	"cmp"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// source is one [[vm]] combined with one entry of its each.
type source struct {
	*expansion
	index int
	entry *Entry
	each  Variant
	on    map[string][]Variant // by host
}

// batch is a number of VMs that differ only in {n}.
type batch struct {
	*source
	placement    Placement
	hosts        []string
	merged       *merged // for the first of hosts
	node         string
	nodesUnknown bool
	count        int
}

// selectHosts is like Config.Select, but remembers the hosts of each pattern and reports problems at a key.
func (e *expansion) selectHosts(patterns []string, at Position, key string) []string {
	var problems Problems
	for _, pattern := range patterns {
		if e.matches[pattern] == nil {
			var err error
			if e.matches[pattern], err = e.config.match(pattern); err != nil {
				problems = append(problems, newProblem(at, key, err))
			}
		}
	}
	e.report(problems...)
	if len(patterns) == 1 {
		return slices.Clip(e.matches[patterns[0]])
	}
	var names []string
	for _, pattern := range patterns {
		names = append(names, e.matches[pattern]...)
	}
	return sliceutil.Distinct(names)
}

func (e *expansion) batches(index int) []batch {
	entry := &e.fleet.Entries[index]
	on := map[string][]Variant{}
	// A layer for one host by name lies over those for a glob or a group.
	for _, byName := range []bool{false, true} {
		for _, variant := range entry.On {
			if (e.hosts[variant.Name] != nil) != byName {
				continue
			}
			for _, host := range e.selectHosts([]string{variant.Name}, cmp.Or(variant.Layer.at, entry.At), "on."+variant.Name) {
				on[host] = append(on[host], variant)
			}
		}
	}
	variants := entry.Each
	if variants == nil {
		variants = []Variant{{}}
	}
	var batches []batch
	for _, each := range variants {
		if e.total > MaxVMs || e.sample && len(batches) >= sampleBatches {
			break
		}
		s := &source{expansion: e, index: index, entry: entry, each: each, on: on}
		batches = append(batches, s.batches()...)
	}
	return batches
}

func (s *source) batches() []batch {
	hostless := s.stack(nil).merge()
	r := s.resolver(hostless, placeholderValues{})
	r.applyOnly("hosts", "host", "placement")
	hosts := s.chooseHosts(r)
	s.report(r.problems...)
	if len(hosts) == 0 {
		// The spec makes no VM, but an empty batch still finds its other problems.
		fallbackHost := cmp.Or(s.config.DefaultHost, "host")
		return []batch{{
			source: s, placement: r.vm.Placement, hosts: []string{fallbackHost}, merged: s.mergedOn(fallbackHost, hostless),
		}}
	}
	if placement := r.vm.Placement; placement == PlaceSpread || placement == PlaceRandom {
		b, _ := s.batch(placement, hosts, hostless)
		s.total += b.count
		return []batch{b}
	}
	var batches []batch
	matched := map[string]bool{}
	for _, host := range hosts {
		b, r := s.batch(r.vm.Placement, []string{host}, hostless)
		parts := []batch{b}
		if b.placement == PlaceEachNode {
			parts = b.byNode(r, matched)
		}
		batches = append(batches, parts...)
		s.total += b.count * len(parts)
		if s.total > MaxVMs {
			break
		}
	}
	s.checkNodesMatched(matched, hostless)
	return batches
}

func (s *source) chooseHosts(r *resolver) []string {
	key := "hosts"
	if r.given("host") != nil {
		key = "host"
	}
	_, written := r.strongest["hosts"]
	switch {
	case len(r.vm.Hosts) > 0:
		return s.selectHosts(r.vm.Hosts, r.given(key).at, key)
	case written || key == "host":
		r.fail(key, "no host is chosen", "name one, or write count = 0 for no VMs")
	case s.config.DefaultHost != "":
		return s.selectHosts([]string{s.config.DefaultHost}, s.entry.At, key)
	case len(s.config.Hosts) == 1:
		return []string{s.config.Hosts[0].Name}
	case len(s.config.Hosts) == 0:
		r.fail(key, "no host is configured", "run pvefleet to set one up")
	default:
		r.fail(key, "no host is chosen", "name one, or set default_host in config.toml")
	}
	return nil
}

// mergedOn merges the layers for a host. It reuses hostless when the host adds no settings.
func (s *source) mergedOn(name string, hostless *merged) *merged {
	host := s.hosts[name]
	if host == nil || host.Defaults.Empty() && len(host.Vars) == 0 && len(s.on[name]) == 0 {
		return hostless
	}
	return s.stack(host).merge()
}

func (s *source) batch(placement Placement, hosts []string, hostless *merged) (batch, *resolver) {
	m := s.mergedOn(hosts[0], hostless)
	r := s.resolver(m, placeholderValues{host: hosts[0]})
	if placement == PlaceEachNode {
		r.applyOnly("count", "nodes")
	} else {
		r.applyOnly("count")
	}
	s.report(r.problems...)
	return batch{source: s, placement: placement, hosts: hosts, merged: m, count: r.vm.Count}, r
}

// byNode repeats a batch for each chosen node of its host, and notes which patterns matched one.
func (b batch) byNode(r *resolver, matched map[string]bool) []batch {
	nodes, known := b.options.Nodes[b.hosts[0]]
	for _, pattern := range r.vm.Nodes {
		fits := func(node string) bool { return textutil.Match(pattern, node) }
		matched[pattern] = matched[pattern] || !known || slices.ContainsFunc(nodes, fits)
	}
	if !known {
		b.node, b.nodesUnknown = b.hosts[0], true
		return []batch{b}
	}
	var parts []batch
	for _, node := range nodes {
		if len(r.vm.Nodes) == 0 || textutil.MatchAny(r.vm.Nodes, node) {
			b.node = node
			parts = append(parts, b)
		}
	}
	return parts
}

func (s *source) checkNodesMatched(matched map[string]bool, hostless *merged) {
	var missing []string
	for pattern, found := range matched {
		if !found {
			missing = append(missing, pattern)
		}
	}
	if len(missing) > 0 {
		r := s.resolver(hostless, placeholderValues{})
		r.fail("nodes", "no node of the chosen hosts matches "+textutil.Quote(slices.Min(missing)),
			"`pvefleet hosts` shows their nodes")
		s.report(r.problems...)
	}
}
