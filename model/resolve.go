package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Location is where a wish lands.
type Location struct {
	Host      string
	Node      string // if empty, the host's name stands in for {node}
	HostLabel string // if set, fills {host}: the old name of a host that was renamed in config.toml
}

// Resolve gives the wish as a VM that the caller may change. It is safe from many goroutines. Storage, bridge,
// formats, MACs and DNS that nobody wrote stay empty, and ranges stay ranges: the engine fills them in.
func (w *DesiredVM) Resolve(place Location) (*VM, Problems) {
	r := w.resolve(w.source.stack(w.source.hosts[place.Host]).merge(), place)
	return r.vm, r.problems.Sorted()
}

// resolver lands merged settings in a VM, fills in defaults and checks the result.
type resolver struct {
	*merged
	vm         *VM
	target     target
	at         Position // of the [[vm]], for a key that nobody wrote
	nameValues values
	faulty     map[string]bool // keys that have a problem, and need no second one
	problems   Problems
}

func (s *source) resolver(m *merged, v values) *resolver {
	v.each, v.vars = s.each.Name, m.vars
	vm := &VM{Fleet: s.name, picks: m.picks, values: v, usedVars: s.variables.used}
	vm.Vars, vm.Secrets = map[string]string{}, map[string]SecretSource{}
	return &resolver{
		merged: m, vm: vm, at: s.entry.At, nameValues: v,
		target: target{Spec: &vm.Spec, files: s.files, images: s.config.Images},
	}
}

func (w *DesiredVM) resolve(m *merged, place Location) *resolver {
	host := cmp.Or(place.HostLabel, place.Host)
	node := cmp.Or(place.Node, w.Node, w.Identity.Node)
	r := w.source.resolver(m, values{host: host, node: cmp.Or(node, host), n: w.Identity.N})
	r.problems = slices.Clone(m.problems)

	// The name is the wish's own, wherever its VM turns out to live.
	vm := r.vm
	vm.Host, vm.Node, vm.Identity = place.Host, cmp.Or(place.Node, w.Node), w.Identity
	if w.Identity.Host != "" {
		vm.Identity.Host = cmp.Or(place.HostLabel, w.Identity.Host)
		r.nameValues.host = vm.Identity.Host
	}
	r.nameValues.node = cmp.Or(w.Identity.Node, r.nameValues.node)

	r.landAll()
	r.finishIdentity()
	r.finishImage()
	r.finishCloudInit()
	r.finishLifecycle()
	r.assignSlots()
	r.finishDisks()
	r.finishNetworks()
	r.finishMachine()
	r.finishCompute()
	r.finishDevices()
	return r
}

func (r *resolver) landAll() {
	defaults := specScope().defaults
	for i := range defaults {
		r.land(&pick{setting: &defaults[i], key: defaults[i].key, own: defaults[i].key})
	}
	mode, modeRank := r.mode()
	for i := range r.picks {
		switch p := &r.picks[i]; {
		case p.field.modes == nil || slices.Contains(p.field.modes, mode) || r.faulty["cloud_init.mode"]:
			r.land(p)
		case p.row >= 0:
			r.drop(i) // its list has the note or the error
		case !p.off():
			r.dropOrRefuse(i, modeRank, fmt.Sprintf("cloud-init mode %s cannot use it", mode),
				fmt.Sprintf("remove it, or set cloud_init.mode = %q", p.field.modes[0]))
		}
	}
	r.vm.CloudInit.Mode = mode
}

// mode is the cloud-init mode, and the rank of the layer that chose it.
func (r *resolver) mode() (CloudInitMode, int) {
	if p := r.given("cloud_init.mode"); p != nil {
		if r.land(p); !r.faulty[p.key] {
			return r.vm.CloudInit.Mode, p.rank
		}
	}
	if p := cmp.Or(r.given("cloud_init.user_data"), r.given("cloud_init.user_data_file")); p != nil {
		return ModeCustom, p.rank
	}
	return ModeBuiltin, 0
}

func (r *resolver) land(p *pick) {
	field := p.field
	r.target.row = p.row
	switch {
	case field.Type == TypeMap:
		r.target.name = p.name()
	case field.Type == TypeTables && p.row >= 0, field.Type == TypeList && !field.Appends:
		field.prepare(&r.target)
	}
	if err := p.overfull(); err != nil {
		r.report(p.at, p, err)
	}
	for _, item := range p.items {
		if !item.deferred {
			r.landItem(p, item)
			continue
		}
		values := r.vm.values
		if p.key == "name" {
			values = r.nameValues
		}
		if p.key == "name" || p.key == "hostname" || p.key == "after" {
			values.host = hyphenate(values.host, "-.") // a host may be called my_pve, but a VM may not
		}
		text, err := values.fill(item.text, field.braces)
		if err == nil && !field.allowEmpty {
			err = values.checkNotEmptied(item.text, text)
		}
		switch {
		case err != nil:
			r.report(item.at, p, err)
		case field.Type == TypeList && !field.Multiline:
			for _, word := range field.split(text) {
				r.landItem(p, field.filled(word, item.at))
			}
		default:
			r.landItem(p, field.filled(strings.TrimSpace(text), item.at))
		}
	}
}

func (r *resolver) landItem(p *pick, item item) {
	err := item.fault
	if item.land != nil {
		r.target.dir = item.at.Dir
		err = item.land(&r.target)
	}
	if err != nil {
		r.report(item.at, p, err)
	}
}

// landOnly lands the keys that fan-out needs before there is a VM.
func (r *resolver) landOnly(keys ...string) {
	r.vm.Count, r.vm.Placement = 1, PlaceEach
	for _, key := range keys {
		if i, ok := r.strongest[key]; ok {
			r.land(&r.picks[i])
		}
	}
}

func (r *resolver) report(at Position, p *pick, err error) {
	if r.faulty == nil {
		r.faulty = map[string]bool{}
	}
	r.faulty[p.key] = true
	r.problems = append(r.problems, problemOf(at, p.own, err))
}

// fail reports a key, at the place of its nearest written table if it is not written itself.
func (r *resolver) fail(key, cause, fix string) {
	if r.faulty[key] {
		return
	}
	at, own := r.at, key
	for table := key; table != ""; table = parent(table) {
		if i, ok := r.strongest[table]; ok {
			at, own = r.picks[i].at, r.picks[i].own+key[len(table):]
			break
		}
	}
	r.report(at, &pick{key: key, own: own}, advise(errors.New(cause), "%s", fix))
}

// sound reports whether none of the keys has a problem, so that checks which rest on them make sense.
func (r *resolver) sound(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return r.faulty[key] })
}

// unusable deals with a key, or a table, that other keys rule out. What was written in the same layer as those or
// a stronger one is an error; what was inherited is dropped with a note. Where none of them is written,
// the [[vm]] counts as having chosen their defaults.
func (r *resolver) unusable(key, cause, fix string, ruledOutBy ...string) {
	if !r.sound(ruledOutBy...) {
		return
	}
	rank := 0
	for _, other := range ruledOutBy {
		if p := r.given(other); p != nil {
			rank = max(rank, p.rank)
		}
	}
	for i := range r.picks {
		if p := &r.picks[i]; p.rank > 0 && within(p.key, key) && !p.off() && r.sound(p.key) {
			r.dropOrRefuse(i, cmp.Or(rank, r.entryRank), cause, fix)
		}
	}
}

func (r *resolver) dropOrRefuse(i, rank int, cause, fix string) {
	p := &r.picks[i]
	if p.rank >= rank {
		r.report(p.at, p, advise(errors.New(cause), "%s", fix))
		return
	}
	r.drop(i)
	r.vm.Notes = append(r.vm.Notes, fmt.Sprintf("%s from %s is dropped: %s", p.key, p.layer, cause))
}

func (r *resolver) drop(i int) {
	if r.vm.dropped == nil {
		r.vm.dropped = map[int]bool{}
	}
	r.vm.dropped[i] = true
}
