package marker

import "slices"

// Reseed records the latest change of the first-boot data of a VM that had been made already.
type Reseed struct {
	// Instance is cloud-init's instance id since the network last changed. It is empty while that is the marker's own.
	Instance string `json:"instance,omitempty"`
	// Changed lists the keys whose new values only the seed has, for a guest that may not have booted from it yet.
	Changed []string `json:"changed,omitempty"`
	// AddedKeys is a digest of the SSH keys, where that change only adds them to those of the guest.
	AddedKeys string `json:"added_keys,omitempty"`
	// Ever lists the keys that have changed since the system was made.
	Ever []string `json:"ever,omitempty"`
	// OldSeeds are the volumes of earlier seeds that have yet to be deleted.
	OldSeeds []string `json:"old_seeds,omitempty"`

	Unfinished bool `json:"unfinished,omitempty"`
	WasRunning bool `json:"was_running,omitempty"` // so it is started again
}

func (r Reseed) copy() Reseed {
	r.Changed = slices.Clone(r.Changed)
	r.Ever = slices.Clone(r.Ever)
	r.OldSeeds = slices.Clone(r.OldSeeds)
	return r
}

// DNS is what a spec wrote of a guest's name servers and search domains.
type DNS struct {
	Servers string `json:"servers,omitempty"` // with spaces between them
	Domains string `json:"domains,omitempty"`
}
