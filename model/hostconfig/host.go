// Package hostconfig describes how a Proxmox host is reached: its address, login and certificate trust. The Parse
// functions read these as people paste them, and proxmox.New takes the resulting Host.
package hostconfig

// Host is one API endpoint: a single node or a whole cluster.
type Host struct {
	Name     string
	Endpoint string // an https URL with any proxy path, and without /api2/json or a final slash
	TokenID  string // user@realm!name; empty for a password login
	Username string
	Secret   Credential // of the token or the user

	Fingerprint string // SHA-256, upper case with colons
	ClusterCA   string // the cluster's own CA, as base64 DER: what it has signed is trusted, as well as the pin
	CAFile      string
	Insecure    bool
	Headers     map[string]string // for a reverse proxy

	ReadOnly bool
	Parallel int // VMs made at once on each node; 0 is the default
}

// Credential says where a host's secret is. With no field set, it is the keyring's or is asked for.
type Credential struct {
	Value   string
	Env     string
	Command string
}
