package model

import (
	"cmp"
	"slices"

	"pvefleet/model/textutil"
)

// source is one entry, with one of its each.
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
	placement Placement
	hosts     []string
	merged    *merged // for the first of hosts
	node      string
	unknown   bool // the host's nodes
	count     int
}

// choose is Config.Select, remembered for each pattern.
func (e *expansion) choose(patterns []string, at Position, key string) []string {
	var problems Problems
	for _, pattern := range patterns {
		if e.matches[pattern] == nil {
			var err error
			if e.matches[pattern], err = e.config.match(pattern); err != nil {
				problems = append(problems, problemOf(at, key, err))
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
	return distinct(names)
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
			for _, host := range e.choose([]string{variant.Name}, cmp.Or(variant.Layer.at, entry.At), "on."+variant.Name) {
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
		batches = append(batches, (&source{e, index, entry, each, on}).batches()...)
	}
	return batches
}

func (s *source) batches() []batch {
	hostless := s.stack(nil).merge()
	r := s.resolver(hostless, values{})
	r.landOnly("hosts", "host", "placement")
	hosts := s.chooseHosts(r)
	s.report(r.problems...)
	if len(hosts) == 0 {
		// No VM comes of it, but its other problems are worth knowing now.
		standIn := cmp.Or(s.config.DefaultHost, "host")
		return []batch{{source: s, placement: r.vm.Placement, hosts: []string{standIn}, merged: s.mergedOn(standIn, hostless)}}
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
		if s.total += b.count * len(parts); s.total > MaxVMs {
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
		return s.choose(r.vm.Hosts, r.given(key).at, key)
	case written || key == "host":
		r.fail(key, "no host is chosen", "name one, or write count = 0 for no VMs")
	case s.config.DefaultHost != "":
		return s.choose([]string{s.config.DefaultHost}, s.entry.At, key)
	case len(s.config.Hosts) == 1:
		return []string{s.config.Hosts[0].Name}
	case len(s.config.Hosts) == 0:
		r.fail(key, "no host is configured", "run pvefleet to set one up")
	default:
		r.fail(key, "no host is chosen", "name one, or set default_host in config.toml")
	}
	return nil
}

// mergedOn reuses hostless for a host that has nothing of its own.
func (s *source) mergedOn(name string, hostless *merged) *merged {
	host := s.hosts[name]
	if host == nil || host.Defaults.Empty() && len(host.Vars) == 0 && len(s.on[name]) == 0 {
		return hostless
	}
	return s.stack(host).merge()
}

func (s *source) batch(placement Placement, hosts []string, hostless *merged) (batch, *resolver) {
	m := s.mergedOn(hosts[0], hostless)
	r := s.resolver(m, values{host: hosts[0]})
	if placement == PlaceEachNode {
		r.landOnly("count", "nodes")
	} else {
		r.landOnly("count")
	}
	s.report(r.problems...)
	return batch{source: s, placement: placement, hosts: hosts, merged: m, count: r.vm.Count}, r
}

// byNode repeats a batch for each chosen node of its host, and notes which patterns matched one.
func (b batch) byNode(r *resolver, matched map[string]bool) []batch {
	nodes, known := b.options.Nodes[b.hosts[0]]
	for _, pattern := range r.vm.Nodes {
		matched[pattern] = matched[pattern] || !known || slices.ContainsFunc(nodes, func(node string) bool { return textutil.Match(pattern, node) })
	}
	if !known {
		b.node, b.unknown = b.hosts[0], true
		return []batch{b}
	}
	var parts []batch
	for _, b.node = range nodes {
		if len(r.vm.Nodes) == 0 || slices.ContainsFunc(r.vm.Nodes, func(pattern string) bool { return textutil.Match(pattern, b.node) }) {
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
		r := s.resolver(hostless, values{})
		r.fail("nodes", "no node of the chosen hosts matches "+textutil.Quote(slices.Min(missing)), "`pvefleet hosts` shows their nodes")
		s.report(r.problems...)
	}
}
