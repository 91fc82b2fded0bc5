// Package block is what the readers of Terraform's source and state hand to the converter: each copy of a resource,
// module or provider block, with its values worked out as far as possible.
package block

import (
	"regexp"
	"slices"
	"strings"

	"pvefleet/model"
)

// Instance is one copy of a block.
type Instance struct {
	Type      string // a resource's type, with "data." before that of a data source; ModuleType for a module
	Address   string // as Terraform spells it: module.k8s["a"].proxmox_vm_qemu.node[0]
	Dir       string // of the root module, which relative paths start from
	Body      Value  // a table; nested blocks are lists of tables
	Recorded  Value  // the same from the state; empty without one
	Provider  Provider
	DependsOn []string // addresses without their last key
}

// ModuleType is the Type of a module block that was not looked into.
const ModuleType = "module"

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// Label is the address without keys, which all copies of a block share.
func (i Instance) Label() string { return Label(i.Address) }

// Label takes the keys out of an address.
func Label(address string) string { return instanceKey.ReplaceAllString(address, "") }

// Provider is the provider configuration that an instance uses.
type Provider struct {
	Name    string // the alias, or the key of its for_each; empty for the default one
	Body    *Value // nil if its block was not read
	Unknown bool   // it cannot be told which one is meant
}

// Secrecy says whether a value may be written down.
type Secrecy int

const (
	Public    Secrecy = iota
	Sensitive         // from a sensitive variable, or text that holds a password
	Withheld          // a secret of the state; its text is not kept
)

// Value is a model.Value that may be unknown or secret. A null is left out of its table or list.
type Value struct {
	Kind    model.Kind
	Text    string
	Items   []Value
	Members []Member
	At      model.Position

	Secrecy Secrecy
	Unknown []string // what it depends on, if it could not be worked out
	Needs   []string // the addresses of the resources among those
	File    string   // the file whose content it is, relative to Instance.Dir
}

// Member is one attribute, or all nested blocks of one type.
type Member struct {
	Key   string
	Value Value
}

// Known is false for a value that could not be worked out. It says nothing of the parts of a table or a list.
func (v Value) Known() bool { return v.Unknown == nil }

// Usable reports whether the value is known and no secret.
func (v Value) Usable() bool { return v.Known() && v.Secrecy == Public }

// Empty is true of what Terraform's providers take as not set: "", [] and a missing value.
func (v Value) Empty() bool {
	return v.Usable() && v.Text == "" && len(v.Items) == 0 && len(v.Members) == 0
}

// Lookup finds one member.
func (v Value) Lookup(key string) (Value, bool) {
	for _, m := range v.Members {
		if m.Key == key {
			return m.Value, true
		}
	}
	return Value{At: v.At}, false
}

// Get follows a dotted path, through the first of any nested blocks. It stops at an unknown value and returns that.
func (v Value) Get(path string) Value {
	for key := range strings.SplitSeq(path, ".") {
		if len(v.Items) > 0 {
			v = v.Items[0]
		}
		if !v.Known() {
			return v
		}
		v, _ = v.Lookup(key)
	}
	return v
}

// With returns a copy of a table in which the key has the value.
func (v Value) With(key string, value Value) Value {
	v.Kind = model.KindTable
	v.Members = slices.Clone(v.Members)
	if i := slices.IndexFunc(v.Members, func(m Member) bool { return m.Key == key }); i >= 0 {
		v.Members[i].Value = value
	} else {
		v.Members = append(v.Members, Member{key, value})
	}
	return v
}

// Without returns a copy of a table that lacks the keys.
func (v Value) Without(keys ...string) Value {
	v.Members = slices.DeleteFunc(slices.Clone(v.Members), func(m Member) bool { return slices.Contains(keys, m.Key) })
	return v
}

// Map returns a copy in which each scalar, and each unknown value, is what change makes of it.
// A path leaves out positions in lists.
func (v Value) Map(path string, change func(path string, leaf Value) Value) Value {
	if v.Kind != model.KindList && v.Kind != model.KindTable {
		return change(path, v)
	}
	v.Items = slices.Clone(v.Items)
	v.Members = slices.Clone(v.Members)
	for i, item := range v.Items {
		v.Items[i] = item.Map(path, change)
	}
	for i, m := range v.Members {
		v.Members[i].Value = m.Value.Map(strings.TrimPrefix(path+"."+m.Key, "."), change)
	}
	return v
}

// Filled returns the value with its unknown parts taken from what the state recorded.
func (v Value) Filled(recorded Value) Value {
	if !v.Known() {
		// What a resource computes is never empty: the provider has not recorded it.
		if v.Secrecy != Public || v.Needs != nil && recorded.Empty() {
			return v
		}
		return recorded.Map("", func(_ string, leaf Value) Value {
			leaf.At = v.At
			return leaf
		})
	}
	v.Items = slices.Clone(v.Items)
	v.Members = slices.Clone(v.Members)
	for i, item := range v.Items {
		if other, ok := v.Counterpart(i, recorded); ok {
			v.Items[i] = item.Filled(other)
		}
	}
	for i, m := range v.Members {
		if other, ok := recorded.Lookup(m.Key); ok {
			v.Members[i].Value = m.Value.Filled(other)
		}
	}
	return v
}

// Counterpart finds an item of this list in the same list of the state, which may have its disks in another order.
func (v Value) Counterpart(index int, recorded Value) (Value, bool) {
	for _, key := range []string{"interface", "slot"} {
		slot, _ := v.Items[index].Lookup(key)
		if slot.Text == "" {
			continue
		}
		for _, other := range recorded.Items {
			if other.Get(key).Text == slot.Text {
				return other, true
			}
		}
		return Value{}, false
	}
	if len(recorded.Items) != len(v.Items) {
		return Value{}, false
	}
	return recorded.Items[index], true
}
