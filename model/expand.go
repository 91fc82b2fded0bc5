package model

import (
	"cmp"
	"errors"
	"slices"

	"pvefleet/model/textutil"
)

// MaxVMs is the most that one fleet may have.
const MaxVMs = 10_000

var errTooManyVMs = advise(errors.New("this is past the limit of 10,000 VMs a fleet"), "lower the count, or split the fleet")

// Options are what the command line adds to a fleet.
type Options struct {
	Fleet     string              // --fleet: replaces the file's name
	Vars      map[string]string   // --var
	Overrides Layer               // --set: the strongest layer
	Nodes     map[string][]string // each host's nodes, for each-node; a host that is absent gives wishes with NodesUnknown
}

// DesiredVM is one VM that should exist, before the engine has chosen its node.
type DesiredVM struct {
	Name, Fleet  string
	Identity     Identity
	Entry        int // which [[vm]]
	Placement    Placement
	Hosts        []string // exactly one, unless spread or random
	Node         string   // set by each-node
	Nodes        []string // names or globs that narrow a cluster; over several hosts, those of all of them
	After        []string // globs over names, each of which matches a wish, in no circle
	NodesUnknown bool     // each-node without Options.Nodes: the host's name stood in for the node's

	source          *source
	nameAt, afterAt Position
}

// Expand fans a fleet out. Its problems include those of resolving every wish on every host that it may land on.
// It reads the files that specs name, each once.
func Expand(config *Config, fleet *Fleet, options Options) ([]*DesiredVM, Problems) {
	e := newExpansion(config, fleet, options, ReadFile)
	var batches []batch
	for i := range fleet.Entries {
		if batches = append(batches, e.batches(i)...); e.total > MaxVMs {
			return nil, append(e.problems, problemOf(fleet.Entries[i].At, "count", errTooManyVMs)).Sorted()
		}
	}
	e.run(batches)
	e.checkAfter()
	e.checkFlagVariables()
	return e.wishes, e.problems.Sorted()
}

// expansion is one run of Expand or Draft. Wishes keep it, and only read its inputs.
type expansion struct {
	config    *Config
	fleet     *Fleet
	options   Options
	name      string
	flagVars  Layer
	hosts     map[string]*Host
	files     *files
	variables variables

	sample   bool // a few VMs of each spec stand for all
	total    int
	matches  map[string][]string // the hosts of each pattern
	wishes   []*DesiredVM
	first    *VM
	claims   claims
	reported map[Problem]bool // by place and key alone
	problems Problems
}

func newExpansion(config *Config, fleet *Fleet, options Options, read func(string) ([]byte, error)) *expansion {
	config = cmp.Or(config, &Config{})
	e := &expansion{
		config: config, fleet: fleet, options: options, name: cmp.Or(options.Fleet, fleet.Name),
		flagVars: varsLayer(options.Vars, Position{File: "--var"}), hosts: make(map[string]*Host, len(config.Hosts)),
		files: &files{read: read}, matches: map[string][]string{}, reported: map[Problem]bool{},
	}
	for i := range config.Hosts {
		e.hosts[config.Hosts[i].Name] = &config.Hosts[i]
	}
	e.variables = e.findVariables()
	if _, _, err := fleetName.parse(options.Fleet); err != nil && options.Fleet != "" {
		e.refuse(Position{File: "--fleet"}, "", err)
	}
	return e
}

func (e *expansion) refuse(at Position, key string, err error) {
	e.report(problemOf(at, key, err))
}

// report keeps one VM's problems, but none at a place that an earlier VM had one: a bad name is bad once.
func (e *expansion) report(problems ...Problem) {
	first := len(e.problems)
	for _, problem := range problems {
		if !e.reported[Problem{At: problem.At, Key: problem.Key}] {
			e.problems = append(e.problems, problem)
		}
	}
	for _, problem := range e.problems[first:] {
		e.reported[Problem{At: problem.At, Key: problem.Key}] = true
	}
}

// run makes the wishes of each batch, and checks what no two of them may share.
func (e *expansion) run(batches []batch) {
	for i := range batches {
		batches[i].run()
	}
	e.checkNames()
	e.checkRanges()
}

func (b *batch) run() {
	count := b.count
	if b.sample {
		count = min(count, sampleCount)
	}
	var elsewhere survey
	// A batch of none is checked all the same.
	for n := 1; n <= max(count, 1); n++ {
		wish := b.wish(n)
		r := wish.resolve(b.merged, Location{Host: b.hosts[0]})
		wish.Name, wish.Nodes, wish.After = r.vm.Name, r.vm.Nodes, r.vm.After
		if n == 1 {
			b.checkNameIsFixed(wish, r)
			elsewhere = b.surveyOtherHosts(wish, r)
		}
		if len(b.hosts) > 1 && elsewhere.nodesDiffer {
			wish.Nodes = slices.Clone(elsewhere.nodes)
		}
		if n <= count {
			stands := 1
			if n == count {
				stands += b.count - count
			}
			b.claims.add(wish, r, stands, !elsewhere.rangesDiffer)
			b.wishes = append(b.wishes, wish)
		}
		b.first = cmp.Or(b.first, r.vm)
		b.report(r.problems...)
	}
}

func (b *batch) wish(n int) *DesiredVM {
	wish := &DesiredVM{
		Fleet: b.name, Entry: b.index, Placement: b.placement, Hosts: b.hosts, Node: b.node, NodesUnknown: b.unknown,
		Identity: Identity{Each: b.each.Name, N: n}, source: b.source,
	}
	if name := b.merged.given("name"); name != nil {
		wish.Identity.Pattern, wish.nameAt = name.text(), name.at
	}
	if after := b.merged.given("after"); after != nil {
		wish.afterAt = after.at
	}
	if uses(wish.Identity.Pattern, "host") {
		wish.Identity.Host = b.hosts[0]
	}
	if uses(wish.Identity.Pattern, "node") {
		wish.Identity.Node = cmp.Or(b.node, b.onlyNode())
	}
	return wish
}

// onlyNode is the node that nodes leaves no choice about, if there is one.
func (b *batch) onlyNode() string {
	if nodes := b.merged.given("nodes"); nodes != nil && len(nodes.items) == 1 && !nodes.items[0].deferred && !textutil.IsGlob(nodes.text()) {
		return nodes.text()
	}
	return ""
}

// survey is what differs between the hosts that spread or random may choose.
type survey struct {
	nodes                     []string // of all hosts; nil if any of them allows every node
	nodesDiffer, rangesDiffer bool
}

// surveyOtherHosts resolves a batch's first wish on the rest of its hosts; first is the result on the first.
func (b *batch) surveyOtherHosts(wish *DesiredVM, first *resolver) survey {
	if len(b.hosts) == 1 {
		return survey{}
	}
	found := survey{nodes: slices.Clone(first.vm.Nodes)}
	hostless := b.stack(nil).merge()
	alike, seenPlain, anyNode := !hostless.usesPlace(), false, len(found.nodes) == 0
	for i, host := range b.hosts[1:] {
		m := b.mergedOn(host, hostless)
		if m == hostless && alike && seenPlain || b.sample && i >= sampleBatches {
			continue
		}
		seenPlain = seenPlain || m == hostless
		r := wish.resolve(m, Location{Host: host})
		if r.vm.Name != first.vm.Name && first.sound("name") {
			r.fail("name", "the name differs from host to host, but "+string(b.placement)+" chooses the host", "use nothing of the host's in it")
		}
		if r.vm.Count != first.vm.Count && first.sound("count") {
			r.fail("count", "the count differs from host to host, but "+string(b.placement)+" counts over all of them", "set it in the [[vm]] alone")
		}
		found.nodesDiffer = found.nodesDiffer || !slices.Equal(r.vm.Nodes, first.vm.Nodes)
		found.rangesDiffer = found.rangesDiffer || !slices.Equal(r.vm.ranges(), first.vm.ranges())
		found.nodes, anyNode = append(found.nodes, r.vm.Nodes...), anyNode || len(r.vm.Nodes) == 0
		if b.count > 0 {
			b.claims.add(wish, r, 0, false)
		}
		b.report(r.problems...)
	}
	if found.nodes = distinct(found.nodes); anyNode {
		found.nodes = nil
	}
	return found
}
