package vmconfig

import (
	"strconv"
	"strings"

	"pvefleet/model/units"
)

// option ties one of our keys to a property of a parameter. Its values are text as a user would
// type it, "" being unset; the spelling translates to and from Proxmox's.
type option struct {
	key      string // relative to the key of the parameter's place
	property string // empty when the parameter is a single value
	spelling spelling

	fallback string                      // Proxmox's default, which is not sent
	implied  func(config current) string // what absence amounts to, for a value that is sent all the same
	always   bool                        // sent even when it is the default
	required bool                        // Proxmox wants it beside any other property

	forcingKey string // a key that, when written, makes this value count as written too
	identity   bool   // another value means another device
	unique     bool   // belongs to one VM: kept unless written, and never copied
	need       func(value string) []Need
}

// row is an option and the way to its value in a part of the spec.
type row[T any] struct {
	option
	get func(T) string
}

func text[T any](key, property string, get func(T) string) row[T] {
	return row[T]{option{key: key, property: property}, get}
}

func flag[T any](key, property string, get func(T) bool) row[T] {
	return text(key, property, func(t T) string { return strconv.FormatBool(get(t)) }).or("false").spelled(asFlag)
}

// number is unset at zero.
func number[T any, N int | float64](key, property string, get func(T) N) row[T] {
	return text(key, property, func(t T) string { return digits(float64(get(t))) }).spelled(asNumber)
}

// optional is a number whose zero means something.
func optional[T any](key, property string, get func(T) *int) row[T] {
	return text(key, property, func(t T) string {
		if n := get(t); n != nil {
			return strconv.Itoa(*n)
		}
		return ""
	})
}

// mebibytes is unset at zero.
func mebibytes[T any](key, property string, get func(T) units.Size) row[T] {
	return text(key, property, func(t T) string {
		if get(t) == 0 {
			return ""
		}
		return get(t).String()
	}).spelled(asMebibytes)
}

func list[T any](key, property string, get func(T) []string) row[T] {
	return text(key, property, func(t T) string { return strings.Join(get(t), ", ") }).spelled(asSet)
}

func (r row[T]) spelled(s spelling) row[T]  { r.spelling = s; return r }
func (r row[T]) or(fallback string) row[T]  { r.fallback = fallback; return r }
func (r row[T]) sentAlways() row[T]         { r.always = true; return r }
func (r row[T]) requiredByProxmox() row[T]  { r.required = true; return r }
func (r row[T]) forcedBy(key string) row[T] { r.forcingKey = key; return r }
func (r row[T]) identifying() row[T]        { r.identity = true; return r }
func (r row[T]) uniqueToVM() row[T]         { r.unique = true; return r }

func (r row[T]) needing(need func(value string) []Need) row[T] { r.need = need; return r }

func (r row[T]) implying(implied func(current) string) row[T] { r.implied = implied; return r }

func (r row[T]) absentIs(value string) row[T] {
	return r.implying(func(current) string { return value })
}

// sends reports whether Proxmox has to be told of the value.
func (o option) sends(value string) bool {
	return value != "" && (o.always || value != o.fallback)
}

// same reports whether a VM that has one value needs no change to have the other.
func (o option) same(config current, have, want string) bool {
	absent := o.fallback
	if o.implied != nil {
		absent = o.implied(config)
	}
	if have == "" {
		have = absent
	}
	if want == "" {
		want = absent
	}
	return have == want || o.spelling.same != nil && o.spelling.same(have, want)
}

// digits writes a number without an exponent, and zero as unset.
func digits(n float64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}
