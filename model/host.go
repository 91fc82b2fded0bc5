package model

// Config is config.toml: where the hosts are, and the user's own defaults.
type Config struct {
	Path        string
	DefaultHost string // with one host, that one
	Hosts       []Host // in the order written
	Defaults    Layer
	Presets     map[string]Layer
	Images      map[string]Image // additions to the catalogue
}

// Host is one API endpoint: a single node or a whole cluster.
type Host struct {
	Name     string
	Endpoint string // an https URL with any proxy path, and without /api2/json or a final slash
	TokenID  string // user@realm!name; empty for a password login
	Username string
	Secret   Credential // of the token or the user

	Fingerprint string // SHA-256, upper case with colons
	CAFile      string
	Insecure    bool
	Headers     map[string]string // for a reverse proxy

	ReadOnly bool
	Parallel int // VMs made at once on each node; 0 is the default
	Groups   []string
	Vars     map[string]string
	Defaults Layer
	At       Position
}

// Credential says where a host's secret is. With no field set, it is the keyring's or is asked for.
type Credential struct {
	Value   string
	Env     string
	Command string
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
