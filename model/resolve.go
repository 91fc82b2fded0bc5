package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
)

// Location is the host and node that a VM is on, or will be created on.
type Location struct {
	Host      string
	Node      string // if empty, the host's name stands in for {node}
	HostLabel string // if set, fills {host}: the old name of a host that was renamed in config.toml
}

// Resolve returns the VM for a location. The caller may change it, and may call Resolve from many goroutines.
// Storages, bridges, formats, MACs and DNS settings that nobody wrote stay empty, and ranges stay ranges, because only
// the engine knows the host well enough to fill them in.
func (d *DesiredVM) Resolve(location Location) (*VM, Problems) {
	r := d.resolve(d.source.stack(d.source.hosts[location.Host]).merge(), location)
	return r.vm, r.problems.Sorted()
}

// resolver applies merged settings to a VM, fills in defaults and checks the result.
type resolver struct {
	*merged
	vm          *VM
	target      target
	at          Position // of the [[vm]], for a key that nobody wrote
	nameValues  placeholderValues
	invalidKeys map[string]bool // keys that have a problem, and need no second one
	problems    Problems
}

func (s *source) resolver(m *merged, v placeholderValues) *resolver {
	v.each, v.vars = s.each.Name, m.vars
	vm := &VM{Fleet: s.name, Partial: s.fleet.Partial, settings: m.settings, values: v, usedVars: s.variables.used}
	vm.Vars = map[string]string{}
	vm.Secrets = map[string]SecretSource{}
	return &resolver{
		merged: m, vm: vm, at: s.entry.At, nameValues: v,
		target: target{Spec: &vm.Spec, files: s.files, images: s.config.Images},
	}
}

func (d *DesiredVM) resolve(m *merged, location Location) *resolver {
	host := cmp.Or(location.HostLabel, d.hostLabel, location.Host)
	node := cmp.Or(location.Node, d.Node, d.Identity.Node)
	r := d.source.resolver(m, placeholderValues{host: host, node: cmp.Or(node, host), n: d.Identity.N})
	r.problems = slices.Clone(m.problems)

	// The name comes from the VM's identity, so it stays the same if the VM has moved to another host or node.
	vm := r.vm
	vm.Host = location.Host
	vm.Node = cmp.Or(location.Node, d.Node)
	vm.Identity = d.Identity
	if d.Identity.Host != "" {
		vm.Identity.Host = cmp.Or(location.HostLabel, d.Identity.Host)
		r.nameValues.host = vm.Identity.Host
	}
	r.nameValues.node = cmp.Or(d.Identity.Node, r.nameValues.node)

	r.applyAll()
	r.resolveIdentity()
	r.resolveImage()
	r.resolveCloudInit()
	r.resolveBake()
	r.resolveLifecycle()
	r.assignSlots()
	r.resolveDisks()
	r.resolveCDROMs()
	r.ruleOutGuestSettings()
	r.resolveNetworks()
	r.resolveFirewall()
	r.resolveHA()
	r.resolveMachine()
	r.resolveCompute()
	r.resolveDevices()
	return r
}

// applyAll applies the built-in defaults, and then every setting that the cloud-init mode can use.
func (r *resolver) applyAll() {
	defaults := specScope().defaults
	for i := range defaults {
		r.apply(&mergedSetting{setting: &defaults[i], key: defaults[i].key, layerKey: defaults[i].key})
	}
	mode, modeRank := r.mode()
	for i := range r.settings {
		ms := &r.settings[i]
		switch {
		case ms.field.modes == nil || slices.Contains(ms.field.modes, mode) || r.invalidKeys["cloud_init.mode"]:
			r.apply(ms)
		case ms.row >= 0:
			r.drop(i) // its list has the note or the error
		case !ms.off():
			r.dropOrRefuse(i, modeRank, fmt.Sprintf("cloud-init mode %s cannot use it", mode),
				fmt.Sprintf("remove it, or set cloud_init.mode = %q", ms.field.modes[0]))
		}
	}
	r.vm.CloudInit.Mode = mode
}

// mode is the cloud-init mode, and the rank of the layer that chose it.
func (r *resolver) mode() (CloudInitMode, int) {
	if ms := r.given("cloud_init.mode"); ms != nil {
		r.apply(ms)
		if !r.invalidKeys[ms.key] {
			return r.vm.CloudInit.Mode, ms.rank
		}
	}
	if ms := cmp.Or(r.given("cloud_init.user_data"), r.given("cloud_init.user_data_file")); ms != nil {
		return ModeCustom, ms.rank
	}
	if ms := r.given("image"); ms != nil && r.filledText(ms) == catalogue.NoImage {
		return ModeNone, ms.rank
	}
	return ModeBuiltin, 0
}

// filledText is a setting's text with its placeholders filled. A failure is reported when the setting is applied.
func (r *resolver) filledText(ms *mergedSetting) string {
	text, _ := r.vm.values.fill(ms.text(), ms.field.braces)
	return strings.TrimSpace(text)
}

// apply stores one setting in the VM, after filling its placeholders.
func (r *resolver) apply(ms *mergedSetting) {
	field := ms.field
	r.target.row = ms.row
	switch {
	case field.Type == TypeMap:
		r.target.name = ms.name()
	case field.Type == TypeTables && ms.row >= 0, field.Type == TypeList && !field.Appends:
		field.prepare(&r.target)
	}
	if err := ms.checkLength(); err != nil {
		r.report(ms.at, ms, err)
	}
	for _, item := range ms.items {
		if !item.deferred {
			r.applyItem(ms, item)
			continue
		}
		values := r.vm.values
		isName := ms.key == "name" || ms.key == "renamed_from"
		if isName {
			values = r.nameValues
		}
		if isName || ms.key == "hostname" || ms.key == "after" {
			values.host = hyphenate(values.host, "-.") // a host may be called my_pve, but a VM may not
		}
		text, err := values.fill(item.text, field.braces)
		if err == nil && !field.allowEmpty {
			err = values.checkNotEmptied(item.text, text)
		}
		switch {
		case err != nil:
			r.report(item.at, ms, err)
		case field.Type == TypeList && !field.Multiline:
			for _, word := range field.split(text) {
				r.applyItem(ms, field.parseFilled(word, item.at))
			}
		default:
			r.applyItem(ms, field.parseFilled(strings.TrimSpace(text), item.at))
		}
	}
}

func (r *resolver) applyItem(ms *mergedSetting, item item) {
	err := item.fault
	if item.set != nil {
		r.target.dir = item.at.Dir
		err = item.set(&r.target)
	}
	if err != nil {
		r.report(item.at, ms, err)
	}
}

// applyOnly applies only these keys. Fan-out needs them before there is a VM to resolve.
func (r *resolver) applyOnly(keys ...string) {
	r.vm.Count, r.vm.Placement = 1, PlaceEach
	for _, key := range keys {
		if i, ok := r.strongest[key]; ok {
			r.apply(&r.settings[i])
		}
	}
}

func (r *resolver) report(at Position, ms *mergedSetting, err error) {
	if r.invalidKeys == nil {
		r.invalidKeys = map[string]bool{}
	}
	r.invalidKeys[ms.key] = true
	r.problems = append(r.problems, newProblem(at, ms.layerKey, err))
}

// fail reports a problem with a key. A key that is not written gets the position of its nearest written table.
func (r *resolver) fail(key, cause, fix string) { r.failWith(key, errors.New(cause), fix) }

// failWith is fail for a cause that gives the problem its kind.
func (r *resolver) failWith(key string, cause error, fix string) {
	if r.invalidKeys[key] {
		return
	}
	at, layerKey := r.at, key
	for table := key; table != ""; table = parent(table) {
		if i, ok := r.strongest[table]; ok {
			at = r.settings[i].at
			layerKey = r.settings[i].layerKey + key[len(table):]
			break
		}
	}
	r.report(at, &mergedSetting{key: key, layerKey: layerKey}, withFix(cause, "%s", fix))
}

// allValid reports whether none of the keys has a problem yet. Checks that depend on an invalid key are skipped, so
// that one mistake gives one message.
func (r *resolver) allValid(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return r.invalidKeys[key] })
}

// ruleOut handles a key, or a table, that the keys in ruledOutBy make impossible. It is an error if it was written in
// the same layer as they were or in a stronger one. If it was inherited, it is dropped with a note. When none of them
// is written, their defaults count as written in the [[vm]].
func (r *resolver) ruleOut(key, cause, fix string, ruledOutBy ...string) {
	if !r.allValid(ruledOutBy...) {
		return
	}
	rank := 0
	for _, other := range ruledOutBy {
		if ms := r.given(other); ms != nil {
			rank = max(rank, ms.rank)
		}
	}
	for i := range r.settings {
		if ms := &r.settings[i]; ms.rank > 0 && within(ms.key, key) && !ms.off() && r.allValid(ms.key) {
			r.dropOrRefuse(i, cmp.Or(rank, r.entryRank), cause, fix)
		}
	}
}

func (r *resolver) dropOrRefuse(i, rank int, cause, fix string) {
	ms := &r.settings[i]
	if ms.rank >= rank {
		r.report(ms.at, ms, withFix(errors.New(cause), "%s", fix))
		return
	}
	r.drop(i)
	r.vm.Notes = append(r.vm.Notes, fmt.Sprintf("%s from %s is dropped: %s", ms.key, ms.layer, cause))
}

func (r *resolver) drop(i int) {
	if r.vm.dropped == nil {
		r.vm.dropped = map[int]bool{}
	}
	r.vm.dropped[i] = true
}
