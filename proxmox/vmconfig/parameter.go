package vmconfig

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// parameter is one API parameter, or a numbered family of them.
type parameter struct {
	name      string
	key       string                    // what its options' keys lie under
	keyAt     func(int) string          // a family: the same for each number
	bare      string                    // the property that needs no name
	privilege string                    // empty: root@pam only
	need      Need                      // beside the privilege
	device    bool                      // made whole, and removed once the spec drops it
	unpack    func(*proxmox.Properties) // brings Proxmox's other spellings to the one that the options read
	pack      func(*proxmox.Properties) // finishes a value that is about to be sent

	options []option
	places  func(*model.VM) []place
}

// place is one parameter of one VM, and what the spec wants there.
type place struct {
	*parameter
	name    string
	key     string
	values  []string // one for each option
	dropped string   // the key that switches the device off, if it is off
}

// part is a piece of the spec that one parameter is made from.
type part[T any] struct {
	of      T
	name    string // empty: the parameter's own; so too key
	key     string
	dropped string
}

// define makes a parameter from its rows. find gives the parts of a spec that the rows read.
func define[T any](p parameter, find func(*model.VM) []part[T], rows ...row[T]) *parameter {
	for _, r := range rows {
		p.options = append(p.options, r.option)
	}
	p.places = func(vm *model.VM) []place {
		var places []place
		for _, found := range find(vm) {
			places = append(places, bind(&p, found, rows))
		}
		return places
	}
	return &p
}

func bind[T any](p *parameter, found part[T], rows []row[T]) place {
	at := place{parameter: p, name: cmp.Or(found.name, p.name), key: cmp.Or(found.key, p.key), dropped: found.dropped}
	for _, r := range rows {
		at.values = append(at.values, r.get(found.of))
	}
	return at
}

// single is a parameter that holds one value.
func single(name, privilege string, r row[*model.VM]) *parameter {
	return define(parameter{name: name, privilege: privilege}, whole, r)
}

func whole(vm *model.VM) []part[*model.VM] { return []part[*model.VM]{{of: vm}} }

func ifSet[T any](get func(*model.VM) *T) func(*model.VM) []part[*T] {
	return func(vm *model.VM) []part[*T] {
		if of := get(vm); of != nil {
			return []part[*T]{{of: of}}
		}
		return nil
	}
}

// entries are the rows of a list, each in the parameter of its number unless it names another.
func entries[T any](family, key string, get func(*model.VM) []T, named func(T) string) func(*model.VM) []part[T] {
	return func(vm *model.VM) []part[T] {
		var parts []part[T]
		for i, of := range get(vm) {
			entry := part[T]{of: of, name: family + strconv.Itoa(i), key: rowOf(key)(i)}
			if named != nil {
				entry.name = cmp.Or(named(of), entry.name)
			}
			parts = append(parts, entry)
		}
		return parts
	}
}

func rowOf(listKey string) func(int) string {
	return func(i int) string { return listKey + "[" + strconv.Itoa(i) + "]" }
}

// find gives the place that a parameter's name stands for, without values.
func find(parameters []*parameter, name string) (place, bool) {
	for _, p := range parameters {
		if p.keyAt == nil && p.name == name {
			return p.named(name), true
		}
		if n, ok := numberIn(p.name, name); ok && p.keyAt != nil {
			return p.at(n), true
		}
	}
	return place{}, false
}

func (p *parameter) named(name string) place { return place{parameter: p, name: name, key: p.key} }

// at is a member of a family.
func (p *parameter) at(n int) place {
	return place{parameter: p, name: p.name + strconv.Itoa(n), key: p.keyAt(n)}
}

// numberIn gives 3 for the family net and the name net3.
func numberIn(family, name string) (int, bool) {
	rest, found := strings.CutPrefix(name, family)
	if !found {
		return 0, false
	}
	n, err := strconv.ParseUint(rest, 10, 8)
	return int(n), err == nil
}

// parse reads a value. That of a parameter without properties lies under the empty name.
func (p *parameter) parse(value string) proxmox.Properties {
	if p.isSingle() {
		var properties proxmox.Properties
		if value != "" {
			properties.Set("", value)
		}
		return properties
	}
	properties := proxmox.ParseProperties(value, p.bare)
	if p.unpack != nil {
		p.unpack(&properties)
	}
	return properties
}

// print gives the value to send, or "" when there is nothing to say.
func (p *parameter) print(properties proxmox.Properties) string {
	if p.isSingle() {
		return properties.Get("")
	}
	if len(properties.Keys()) == 0 {
		return ""
	}
	for _, o := range p.options {
		if o.required && !properties.Has(o.property) {
			properties.Set(o.property, o.toProxmox(o.fallback))
		}
	}
	if p.pack != nil {
		p.pack(&properties)
	}
	return properties.String()
}

func (p *parameter) isSingle() bool { return p.options[0].property == "" }

func (o option) toProxmox(value string) string {
	if o.spelling.write == nil {
		return value
	}
	return o.spelling.write(value)
}

// read gives the option's value in our spelling, "" if it is left out.
func (o option) read(properties proxmox.Properties) string {
	value := properties.Get(o.property)
	if value == "" || o.spelling.read == nil {
		return value
	}
	return o.spelling.read(value)
}

// write sets the option. Property strings have no escaping, and Settings and Diff refuse a comma;
// for callers that cannot fail, it is still kept from starting a property.
func (o option) write(properties *proxmox.Properties, value string) {
	if o.property == "" {
		properties.Set("", o.toProxmox(value))
		return
	}
	properties.Set(o.property, strings.ReplaceAll(o.toProxmox(value), ",", "%2C"))
}

func (at place) keyOf(o option) string {
	if at.key == "" || o.key == "" {
		return at.key + o.key
	}
	return at.key + "." + o.key
}

// fill adds the wanted values that Proxmox has to be told of.
func (at place) fill(properties proxmox.Properties) proxmox.Properties {
	for i, o := range at.options {
		if o.sends(at.values[i]) {
			o.write(&properties, at.values[i])
		}
	}
	return properties
}

// newValue is the value for a VM that does not have the parameter yet.
func (at place) newValue() string {
	if at.dropped != "" {
		return ""
	}
	return at.print(at.fill(at.parse("")))
}

// check refuses text that Proxmox would read as more than one value.
func check(places ...place) model.Problems {
	var problems model.Problems
	for _, at := range places {
		for i, o := range at.options {
			if at.values[i] == "" {
				continue
			}
			value := o.toProxmox(at.values[i])
			switch {
			case strings.ContainsFunc(value, breaksLine):
				problems = append(problems, model.Problem{
					Key: at.keyOf(o), Cause: "Proxmox cannot store a line break or control character here", Fix: "remove it",
				})
			case o.property != "" && strings.Contains(value, ","):
				problems = append(problems, model.Problem{
					Key: at.keyOf(o), Cause: "Proxmox would read the comma as the start of another setting", Fix: "remove it",
				})
			}
		}
	}
	return problems
}

func breaksLine(r rune) bool { return unicode.IsControl(r) && r != '\t' }

// placesOf gives every place of the parameters in a spec, in the table's order.
func placesOf(parameters []*parameter, vm *model.VM) []place {
	var places []place
	for _, p := range parameters {
		places = append(places, p.places(vm)...)
	}
	return places
}
