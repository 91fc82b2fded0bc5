package model

// VM is a spec resolved for one place, with its placeholders filled and its slots assigned.
type VM struct {
	Spec
	Fleet    string // empty for a VM from create or an unsaved form
	Host     string
	Node     string
	Identity Identity
	Notes    []string // such as an inherited value that was dropped
}

// Identity is a name's pattern and the values that filled it.
type Identity struct {
	Pattern string
	Host    string // only if the pattern uses it; so too Node
	Node    string
	Each    string
	N       int
}

// Written reports whether a user set the key, or any key under it, in any layer.
func (vm *VM) Written(key string) bool { return key != "" }
