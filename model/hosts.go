package model

import (
	"pvefleet/model/catalogue"
	"pvefleet/model/hostconfig"
)

// Config is config.toml: where the hosts are, and the user's own defaults.
type Config struct {
	Path        string
	DefaultHost string // with one host, that one
	Hosts       []Host // in the order written
	Defaults    Layer
	Presets     map[string]Layer
	Images      map[string]catalogue.Image // additions to the catalogue
}

// Host is a host of config.toml: how it is reached, and what it adds to the VMs that go there.
type Host struct {
	hostconfig.Host

	Groups   []string
	Vars     map[string]string
	Defaults Layer
	At       Position
}

// Host finds a host by name.
func (c *Config) Host(name string) (Host, bool) {
	for _, host := range c.Hosts {
		if host.Name == name {
			return host, true
		}
	}
	return Host{}, false
}
