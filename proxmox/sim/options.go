package sim

import (
	"cmp"
	"strconv"
)

// Datacenter is the datacenter's options for new guests. A zero field is Proxmox's default.
type Datacenter struct {
	MACPrefix        string
	LowerID, UpperID int // the upper one is the first id that is not handed out
}

// SetDatacenter replaces these options.
func (h *Host) SetDatacenter(options Datacenter) {
	h.lock()
	defer h.unlock()
	h.datacenter = options
}

func (d Datacenter) lowerID() int { return cmp.Or(d.LowerID, 100) }

func (d Datacenter) upperID() int { return cmp.Or(d.UpperID, 1_000_000) }

// addTo writes the options as /cluster/options has them.
func (d Datacenter) addTo(options object) {
	options["mac_prefix"] = cmp.Or(d.MACPrefix, "BC:24:11")
	if d.LowerID != 0 || d.UpperID != 0 {
		options["next-id"] = object{"lower": strconv.Itoa(d.lowerID()), "upper": strconv.Itoa(d.upperID())}
	}
}
