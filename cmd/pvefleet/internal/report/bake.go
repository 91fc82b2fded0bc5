package report

import (
	"cmp"
	"time"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/marker"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/kit"
)

// bakeJSON is what a baked base holds.
type bakeJSON struct {
	Packages list[string] `json:"packages"`
	Upgrade  bool         `json:"upgrade"`
	Commands int          `json:"commands"`
	MaxAge   int          `json:"max_age_seconds"`
	Baked    time.Time    `json:"baked,omitzero"`
}

func newBakeJSON(record marker.Bake, baked time.Time) bakeJSON {
	return bakeJSON{record.Packages, record.Upgrade, record.Commands, record.Seconds, baked}
}

// vmBakeJSON is the base that a VM is made from.
type vmBakeJSON struct {
	bakeJSON
	Cached   bool `json:"cached"` // it was there before the run
	BaseVMID int  `json:"base_vm_id"`
	Linked   bool `json:"linked"`
}

func newVMBakeJSON(bake *plan.Bake) *vmBakeJSON {
	if bake == nil {
		return nil
	}
	described := &vmBakeJSON{bakeJSON: newBakeJSON(bake.Record, bake.BakedAt), Linked: !bake.FullCopy}
	if bake.Base != nil {
		described.Cached, described.BaseVMID = true, bake.Base.Ref.VMID
	}
	return described
}

type imageBakeJSON struct {
	bakeJSON
	State inventory.BakeState `json:"state"`
}

func isFinished(base inventory.CachedImage) bool {
	return base.State == inventory.BakeCurrent || base.State == inventory.BakeExpired
}

func newImageBakeJSON(image inventory.CachedImage) *imageBakeJSON {
	switch {
	case image.Bake.IsZero():
		return nil
	case isFinished(image):
		return &imageBakeJSON{newBakeJSON(image.Bake, image.Bake.Time), image.State}
	default:
		return &imageBakeJSON{newBakeJSON(image.Bake, time.Time{}), image.State}
	}
}

// writeBakedBases gives each base a line, and its contents and users below that, since those can be long.
func (r *Report) writeBakedBases(bases []inventory.CachedImage) {
	s := r.Out
	for i, base := range bases {
		if i > 0 {
			s.Line("")
		}
		state := string(base.State)
		if isFinished(base) {
			state += ", baked " + units.FormatAge(time.Since(base.Bake.Time)) + " ago, " +
				"lifetime " + units.FormatAge(base.Bake.Lifetime())
		}
		s.Line("%s  %s  VM %d  %s", s.Strong.Paint(base.BaseName), location(base.Host, base.Node), base.BaseVMID, state)
		for _, row := range [][2]string{
			{"  from     ", base.Name + ", on " + base.Volume},
			{"  holds    ", inventory.DescribeBake(base.Bake)},
			{"  used by  ", cmp.Or(textutil.List(base.UsedBy), "no VM")},
		} {
			s.Hang(s.Muted.Paint(row[0]), kit.Style{}, row[1])
		}
	}
}

func splitBaked(images []inventory.CachedImage) (plain, baked []inventory.CachedImage) {
	plain = sliceutil.Filter(images, func(image inventory.CachedImage) bool { return image.Bake.IsZero() })
	return plain, sliceutil.Filter(images, func(image inventory.CachedImage) bool { return !image.Bake.IsZero() })
}
