package model

import (
	"cmp"
	"errors"
	"slices"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// MaxVMs is the most that one fleet may have.
const MaxVMs = 10_000

var errTooManyVMs = withFix(errors.New("this is past the limit of 10,000 VMs a fleet"),
	"lower the count, or split the fleet")

// Options are what the command line adds to a fleet.
type Options struct {
	Fleet     string              // --fleet: replaces the file's name
	Vars      map[string]string   // --var
	Overrides Layer               // --set: the strongest layer
	Nodes     map[string][]string // each host's nodes, for each-node; see DesiredVM.NodesUnknown
}

// DesiredVM is one VM that should exist, before the engine has chosen its node.
type DesiredVM struct {
	Name, Fleet  string
	RenamedFrom  string // its former name, or empty
	Identity     Identity
	Entry        int // which [[vm]]
	Placement    Placement
	Hosts        []string // exactly one, unless spread or random
	Node         string   // set by each-node
	Nodes        []string // names or globs that narrow a cluster; over several hosts, those of all of them
	After        []string // globs over names, each of which matches a desired VM, in no circle
	NodesUnknown bool     // each-node without Options.Nodes: the host's name stood in for the node's

	source          *source
	nameAt, afterAt Position
	hostLabel       string // see WithHostLabel
	renamedFromAt   Position
}

// Expand turns a fleet into the VMs that should exist. Its problems include those of resolving each VM on every host
// that it may go to. It reads the files that specs name, each once.
func Expand(config *Config, fleet *Fleet, options Options) ([]*DesiredVM, Problems) {
	e := newExpansion(config, fleet, options, ReadFile)
	var batches []batch
	for i := range fleet.Entries {
		batches = append(batches, e.batches(i)...)
		if e.total > MaxVMs {
			return nil, append(e.problems, newProblem(fleet.Entries[i].At, "count", errTooManyVMs)).Sorted()
		}
	}
	e.run(batches)
	e.checkAfter()
	e.checkFlagVariables()
	return e.desiredVMs, e.problems.Sorted()
}

// expansion is one run of Expand or Draft. Each DesiredVM keeps a pointer to it, and only reads its inputs.
type expansion struct {
	config    *Config
	fleet     *Fleet
	options   Options
	name      string
	flagVars  Layer
	hosts     map[string]*Host
	files     *files
	variables variables

	sample       bool // resolve only a few VMs of each spec
	total        int
	matches      map[string][]string // the hosts of each pattern
	desiredVMs   []*DesiredVM
	first        *VM
	reservations reservations
	reported     map[Problem]bool // by place and key alone
	problems     Problems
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
	e.report(newProblem(at, key, err))
}

// report adds one VM's problems. It skips those at a line and key where an earlier VM had one, so that a mistake in a
// spec is reported once and not for each of its VMs.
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

// run makes the desired VMs of each batch, and checks what no two of them may share.
func (e *expansion) run(batches []batch) {
	for i := range batches {
		batches[i].run()
	}
	e.checkNames()
	e.checkFormerNames()
	e.checkRanges()
}

func (b *batch) run() {
	count := b.count
	if b.sample {
		count = min(count, sampleCount)
	}
	var differences hostDifferences
	// One VM is resolved even when the count is 0, so that the spec is still checked.
	for n := 1; n <= max(count, 1); n++ {
		desired := b.newDesiredVM(n)
		r := desired.resolve(b.merged, Location{Host: b.hosts[0]})
		desired.Name = r.vm.Name
		desired.RenamedFrom = r.vm.RenamedFrom
		desired.Nodes = r.vm.Nodes
		desired.After = r.vm.After
		if n == 1 {
			b.checkNameIsFixed(desired, r)
			differences = b.compareOtherHosts(desired, r)
		}
		if len(b.hosts) > 1 && differences.nodesDiffer {
			desired.Nodes = slices.Clone(differences.nodes)
		}
		if n <= count {
			represents := 1
			if n == count {
				represents += b.count - count
			}
			b.reservations.add(desired, r, represents, !differences.rangesDiffer)
			b.desiredVMs = append(b.desiredVMs, desired)
		}
		b.first = cmp.Or(b.first, r.vm)
		b.report(r.problems...)
	}
}

func (b *batch) newDesiredVM(n int) *DesiredVM {
	desired := &DesiredVM{
		Fleet: b.name, Entry: b.index, Placement: b.placement, Hosts: b.hosts, Node: b.node, NodesUnknown: b.nodesUnknown,
		Identity: Identity{Each: b.each.Name, N: n}, source: b.source,
	}
	if name := b.merged.given("name"); name != nil {
		desired.Identity.Pattern = name.text()
		desired.nameAt = name.at
	}
	if former := b.merged.given("renamed_from"); former != nil {
		desired.renamedFromAt = former.at
	}
	if after := b.merged.given("after"); after != nil {
		desired.afterAt = after.at
	}
	if uses(desired.Identity.Pattern, "host") {
		desired.Identity.Host = b.hosts[0]
	}
	if uses(desired.Identity.Pattern, "node") {
		desired.Identity.Node = cmp.Or(b.node, b.onlyNode())
	}
	return desired
}

// onlyNode returns the node if the key nodes names exactly one, and otherwise "".
func (b *batch) onlyNode() string {
	nodes := b.merged.given("nodes")
	if nodes != nil && len(nodes.items) == 1 && !nodes.items[0].deferred && !textutil.IsGlob(nodes.text()) {
		return nodes.text()
	}
	return ""
}

// hostDifferences is what differs between the hosts that spread or random may choose.
type hostDifferences struct {
	nodes                     []string // of all hosts; nil if any of them allows every node
	nodesDiffer, rangesDiffer bool
}

// compareOtherHosts resolves a batch's first VM on the rest of its hosts. first is the result on the first host.
func (b *batch) compareOtherHosts(desired *DesiredVM, first *resolver) hostDifferences {
	if len(b.hosts) == 1 {
		return hostDifferences{}
	}
	found := hostDifferences{nodes: slices.Clone(first.vm.Nodes)}
	hostless := b.stack(nil).merge()
	sameEverywhere := !hostless.usesLocation()
	checkedHostless := false
	anyNode := len(found.nodes) == 0
	for i, host := range b.hosts[1:] {
		m := b.mergedOn(host, hostless)
		if m == hostless && sameEverywhere && checkedHostless || b.sample && i >= sampleBatches {
			continue
		}
		checkedHostless = checkedHostless || m == hostless
		r := desired.resolve(m, Location{Host: host})
		if r.vm.Name != first.vm.Name && first.allValid("name") {
			r.fail("name", "the name differs from host to host, but "+string(b.placement)+" chooses the host",
				"use nothing of the host's in it")
		}
		if r.vm.Count != first.vm.Count && first.allValid("count") {
			r.fail("count", "the count differs from host to host, but "+string(b.placement)+" counts over all of them",
				"set it in the [[vm]] alone")
		}
		found.nodesDiffer = found.nodesDiffer || !slices.Equal(r.vm.Nodes, first.vm.Nodes)
		found.rangesDiffer = found.rangesDiffer || !slices.Equal(r.vm.ranges(), first.vm.ranges())
		found.nodes = append(found.nodes, r.vm.Nodes...)
		anyNode = anyNode || len(r.vm.Nodes) == 0
		if b.count > 0 {
			b.reservations.add(desired, r, 0, false)
		}
		b.report(r.problems...)
	}
	found.nodes = sliceutil.Distinct(found.nodes)
	if anyNode {
		found.nodes = nil
	}
	return found
}
