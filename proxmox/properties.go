package proxmox

import (
	"slices"
	"strings"
)

// Properties is a property string such as "local-lvm:vm-100-disk-0,discard=on", in order.
// The zero value is empty, and a copy is independent of its original.
//
// Proxmox has no escaping here, so the caller must refuse a comma in a value.
type Properties struct {
	defaultKey string
	items      []property
}

type property struct{ key, value string }

// ParseProperties reads a property string. A part without "=" is the value of defaultKey.
// Of a repeated key, the last value counts.
func ParseProperties(text, defaultKey string) Properties {
	p := Properties{defaultKey: defaultKey}
	for part := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		key, value, named := strings.Cut(part, "=")
		if !named {
			key = defaultKey
			value = part
		}
		p.Set(key, value)
	}
	return p
}

// Get returns the value of key, or "" when it is absent.
func (p Properties) Get(key string) string {
	if i := p.index(key); i >= 0 {
		return p.items[i].value
	}
	return ""
}

// Has reports whether key is present, even with an empty value.
func (p Properties) Has(key string) bool { return p.index(key) >= 0 }

// Keys returns the keys in order.
func (p Properties) Keys() []string {
	keys := make([]string, len(p.items))
	for i, item := range p.items {
		keys[i] = item.key
	}
	return keys
}

// Set changes key where it stands, or appends it.
func (p *Properties) Set(key, value string) {
	p.items = slices.Clone(p.items)
	if i := p.index(key); i >= 0 {
		p.items[i].value = value
		return
	}
	p.items = append(p.items, property{key, value})
}

// Delete removes key.
func (p *Properties) Delete(key string) {
	if i := p.index(key); i >= 0 {
		p.items = slices.Concat(p.items[:i], p.items[i+1:])
	}
}

// String writes the properties in order. The default key's value stands bare wherever it would
// read back the same.
func (p Properties) String() string {
	parts := make([]string, len(p.items))
	for i, item := range p.items {
		parts[i] = item.key + "=" + item.value
		if item.key == p.defaultKey && strings.TrimSpace(item.value) != "" && !strings.Contains(item.value, "=") {
			parts[i] = item.value
		}
	}
	return strings.Join(parts, ",")
}

func (p Properties) index(key string) int {
	return slices.IndexFunc(p.items, func(item property) bool { return item.key == key })
}
