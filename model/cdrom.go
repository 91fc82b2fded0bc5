package model

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/sliceutil"
)

// DefaultCDROMSlot is where the drive of the key cdrom goes.
const DefaultCDROMSlot = "ide3"

// ExtraCDROMSlots are those that the drives of extra_cdroms take, in order. They leave DefaultCDROMSlot to the key
// cdrom, which may be written later.
func ExtraCDROMSlots() []Slot {
	return []Slot{{IDE, 2}, {IDE, 1}, {IDE, 0}, {SATA, 5}, {SATA, 4}, {SATA, 3}, {SATA, 2}, {SATA, 1}, {SATA, 0}}
}

// Insert names the volume that holds the drive's ISO.
func (c *CDROM) Insert(volume string) {
	c.File = volume
	c.ISO = catalogue.Image{}
}

// CDROMs yields every optical drive with its key, such as cdrom or extra_cdroms[0].
func (vm *VM) CDROMs() iter.Seq2[string, *CDROM] {
	return func(yield func(string, *CDROM) bool) {
		if vm.CDROM != nil && !yield("cdrom", vm.CDROM) {
			return
		}
		for i := range vm.ExtraCDROMs {
			if !yield(rowKey("extra_cdroms", i), &vm.ExtraCDROMs[i]) {
				return
			}
		}
	}
}

// HasCDROMIn reports whether an optical drive takes the slot.
func (vm *VM) HasCDROMIn(slot Slot) bool {
	inSlot := func(drive CDROM) bool { return drive.Slot == slot }
	return vm.CDROM != nil && inSlot(*vm.CDROM) || slices.ContainsFunc(vm.ExtraCDROMs, inSlot)
}

var volumeOrKeyword = withKeywords(
	matching(volumeID, "none, cdrom, a URL, a path or a volume id such as local:iso/x.iso"), "none", "cdrom")

// disc is what goes in a drive. A URL or a path is checked when it is set, since only then is its folder known.
var disc = func() kind[string] {
	k := volumeOrKeyword
	k.parse = func(text string) (string, string, error) {
		switch {
		case !catalogue.LooksLikeFile(text):
			return volumeOrKeyword.parse(text)
		case strings.Contains(catalogue.WithoutQuery(text), ","):
			return "", "", withFix(errors.New("an ISO's name cannot hold a comma"), "rename the file, or write %%2C in a URL")
		default:
			return singleLine.parse(text)
		}
	}
	return k
}()

func discField(label string, drive func(*target) *CDROM) Field {
	const help = "An ISO as a volume, a URL or a local file; none for an empty drive, or cdrom for the node's own."
	return scalarFunc("file", label, help, disc, func(t *target, written string) (err error) {
		c := drive(t)
		c.Insert(written)
		c.IsFetched = catalogue.LooksLikeFile(written)
		if c.IsFetched {
			c.ISO, err = catalogue.ResolveISO(written, t.dir)
			c.File = c.ISO.DisplayName()
		}
		return err
	}).
		from(SourceISOs).byDefault("none").shorthand().onChange(InPlace)
}

func discChecksumField(label string, drive func(*target) *CDROM) Field {
	return scalar("checksum", label, "Such as sha256:HEX, for a URL or a local file.",
		checksum, func(t *target) *catalogue.Checksum { return &drive(t).Checksum }).
		onChange(InPlace)
}

func cdromFields() []Field {
	first := func(t *target) *CDROM { return ensure(&t.CDROM) }
	extra := func(t *target) *CDROM { return &t.ExtraCDROMs[t.row] }
	slot := func(label string, drive func(*target) *CDROM) Field {
		return scalar("interface", label, "ide, sata or scsi, with an index if wanted. It takes a disk slot.",
			diskInterface("a CD-ROM", IDE, SATA, SCSI), func(t *target) *string { return &drive(t).Interface }).
			onChange(NeedsReboot)
	}
	const maxExtraCDROMs = 8
	return slices.Concat(
		[]Field{
			enableSwitch("cdrom.enabled", "CD-ROM", "An optical drive.", func(t *target) **CDROM { return &t.CDROM }).
				onChange(NeedsReboot),
		},
		inTable("cdrom", []Field{
			discField("CD-ROM: file", first),
			slot("CD-ROM: interface", first).byDefault(DefaultCDROMSlot),
			discChecksumField("CD-ROM: checksum", first),
		}),
		[]Field{
			tables("extra_cdroms", "Extra CD-ROMs", "More optical drives, as for drivers or an answer file.",
				maxExtraCDROMs, func(t *target) *[]CDROM { return &t.ExtraCDROMs },
				discField("File", extra),
				slot("Interface", extra).describeDefault("a free one on ide, then on sata"),
				discChecksumField("Checksum", extra)).
				onChange(NeedsReboot),
		},
	)
}

// placeCDROM gives an extra drive a free slot.
func (r *resolver) placeCDROM(d drive, taken map[Slot]drive) {
	free, found := sliceutil.Find(ExtraCDROMSlots(), func(slot Slot) bool {
		_, used := taken[slot]
		return !used
	})
	if !found {
		r.fail(d.key, "ide and sata are full", "give this drive an interface on scsi")
		return
	}
	*d.slot, taken[free] = free, d
}

func (r *resolver) resolveCDROMs() {
	for key, drive := range r.vm.CDROMs() {
		if drive.IsFetched {
			drive.ISO.Checksum = drive.Checksum
		} else if drive.Checksum.Hex != "" {
			r.ruleOut(key+".checksum", "only a URL or a local file can be verified", "remove it", key+".file")
		}
	}
}

// defaultBootOrder starts with the disk. While that is empty, the firmware goes on to the installer, or without one
// to the network. Once a system is installed, it starts from the disk although the ISO is still in its drive.
func (vm *VM) defaultBootOrder() []string {
	order := []string{vm.Disk.Slot.String()}
	if !vm.Image.IsEmptyDisk() {
		return order
	}
	hasDisc := false
	for _, drive := range vm.CDROMs() {
		order = append(order, drive.Slot.String())
		hasDisc = hasDisc || drive.File != "none"
	}
	for number := range vm.NICs() {
		if !hasDisc {
			return append(order, "net"+strconv.Itoa(number))
		}
	}
	return order
}
