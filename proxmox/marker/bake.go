package marker

import "time"

// Bake is what the marker of a baked base has beyond that of a plain one. Until Marker.Done is set, a run is baking
// it or was killed while it did, and no VM is made from it.
type Bake struct {
	Key      string   `json:"key"`                // a slow hash of all that decides its content, but for the image
	Packages []string `json:"packages,omitempty"` // for people to read; a long list is cut short
	Upgrade  bool     `json:"upgrade,omitempty"`
	Commands int      `json:"commands,omitempty"` // only their number, since they may hold a secret

	// Time is when it was finished. Before that, the run renews it to show that it is alive.
	Time    time.Time `json:"time"`
	Seconds int       `json:"seconds"`           // its lifetime, by the spec that had it baked
	Retired bool      `json:"retired,omitempty"` // by `images refresh`

	// Only until it is finished:
	Run        Session `json:"run,omitzero"`
	SeedPrefix string  `json:"seed_prefix,omitempty"` // of the VM whose network it has
	StoppedVM  string  `json:"stopped_vm,omitempty"`  // that VM's instance, if it is shut down for the bake
}

// IsZero reports whether the marker is of anything but a baked base.
func (b Bake) IsZero() bool { return b.Key == "" }

// Lifetime is how long the spec that had it baked would use it.
func (b Bake) Lifetime() time.Duration { return time.Duration(b.Seconds) * time.Second }

// IsFresh reports whether a VM with this bake.max_age may be made from it.
func (b Bake) IsFresh(maxAge time.Duration) bool { return !b.Retired && time.Since(b.Time) < maxAge }

// IsAbandoned reports, of an unfinished bake, whether its run seems to be gone. Another machine's clock may be far
// off, so this alone is no reason to delete it.
func (b Bake) IsAbandoned() bool { return b.Run.Ended() || time.Since(b.Time) > 15*time.Minute }

// IsAlive reports, of an unfinished bake, whether its run is known to be another process of this machine. The age
// counts too, since process ids are used again.
func (b Bake) IsAlive() bool { return b.Run.isOtherLocalProcess() && !b.IsAbandoned() }
