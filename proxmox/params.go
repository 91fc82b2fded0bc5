package proxmox

import "strings"

// Params are the parameters of an API call, each as text. A boolean is "1" or "0".
type Params map[string]string

// Config is a VM's configuration, every value as text, with its "digest". The values are the
// host's own: pass them through textutil.Printable before showing them.
type Config map[string]string

// HasConsole reports whether the VM has the serial port that OpenConsole attaches to.
func (c Config) HasConsole() bool { return c["serial0"] == "socket" }

// Ref names a VM on its host.
type Ref struct {
	Node string
	VMID int
}

// Flag is a boolean as Proxmox takes it.
func Flag(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

// SplitList splits a list at any of Proxmox's separators.
func SplitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
}
