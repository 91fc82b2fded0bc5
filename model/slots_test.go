package model_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
)

// slotsOf lists the primary disk, the extra ones and cloud-init; "-" has no slot.
func slotsOf(vm *model.VM) string {
	slots := []string{cmp.Or(vm.Disk.Slot.String(), "-")}
	for _, disk := range vm.ExtraDisks {
		slots = append(slots, cmp.Or(disk.Slot.String(), "-"))
	}
	return strings.Join(append(slots, cmp.Or(vm.CloudInit.Slot.String(), "-")), " ")
}

// layout is the interfaces as written; "" is unset, and for the CD-ROM, absent.
type layout struct {
	primary, cdrom, seed string
	extras               []string
}

func (l layout) draft(more ...string) (*model.VM, model.Problems) {
	settings := append([]string{
		"name=web", "cloud_init.ssh_keys=[]", "disk.interface=" + l.primary, "cdrom.interface=" + l.cdrom, "cloud_init.interface=" + l.seed,
	}, more...)
	for i, extra := range l.extras {
		settings = append(settings, fmt.Sprintf("extra_disks[%d].size=1", i),
			fmt.Sprintf("extra_disks[%d].interface=%s", i, extra))
	}
	layer, _ := model.ParseSettings(settings, model.Position{})
	return draft(layer)
}

func TestSlots(t *testing.T) {
	for _, c := range []struct {
		layout
		want string
	}{
		{layout{primary: "virtio", extras: []string{"", "virtio3", ""}}, "virtio0 virtio1 virtio3 virtio2 scsi30"},
		{layout{primary: "scsi0", extras: []string{"", "scsi1"}}, "scsi0 scsi2 scsi1 virtio15"},
		{layout{primary: "sata2", extras: []string{"", "", ""}}, "sata2 sata0 sata1 sata3 virtio15"},
		{layout{primary: " SCSI ", extras: []string{"virtio", "ide", ""}}, "scsi0 virtio0 ide0 scsi1 virtio15"},
		{layout{extras: []string{"virtio15"}}, "scsi0 virtio15 virtio14"},
		{layout{primary: "virtio", cdrom: "scsi30"}, "virtio0 scsi29"},
		{layout{primary: "virtio", extras: []string{"scsi1"}}, "virtio0 scsi1 virtio15"},
		{layout{extras: []string{""}, cdrom: "scsi1", seed: "scsi2"}, "scsi0 scsi3 scsi2"},
	} {
		vm, problems := c.draft()
		same(t, "problems", problems, nil)
		same(t, "slots", slotsOf(vm), c.want)
	}
}

func TestSlotRefusals(t *testing.T) {
	for _, c := range []struct {
		layout
		keys, words string
	}{
		{layout{primary: "virtio0", extras: []string{"virtio"}}, "extra_disks[0].interface disk.interface", "leave the interface out"},
		{layout{extras: []string{"ide3"}, cdrom: "ide3"}, "cdrom.interface extra_disks[0].interface", "ide3 is also taken"},
		{layout{primary: "sata", seed: "sata0"}, "cloud_init.interface disk.interface", "sata0 is also taken"},
		{layout{primary: "sata0", extras: make([]string, 6)}, "extra_disks[5].interface", "sata bus is full"},
		{layout{primary: "virtio16"}, "disk.interface", "virtio0 to virtio15"},
		{layout{primary: "ide"}, "disk.interface", "cannot be on ide"},
		{layout{cdrom: "virtio1"}, "cdrom.interface", "cannot be on virtio"},
	} {
		_, problems := c.draft()
		same(t, "keys", strings.Join(keysOf(problems), " "), c.keys)
		if !strings.Contains(problems.Error(), c.words) {
			t.Errorf("no %q in %v", c.words, problems)
		}
	}
	vm, problems := layout{extras: make([]string, 30)}.draft("cloud_init.mode=native")
	same(t, "the native drive can leave a full bus", fmt.Sprint(vm.CloudInit.Slot, len(problems)), "sata5 0")
	_, problems = layout{extras: make([]string, 30)}.draft("os_type=win11")
	same(t, "a seed for Windows stays on scsi", keysOf(problems), []string{"cloud_init.interface"})
}

var busSizes = map[string]int{"ide": 4, "sata": 6, "scsi": 31, "virtio": 16}

// reference assigns slots straight from the rules, with nothing of the package. It gives "" for a layout that is
// refused.
func (l layout) reference() string {
	var used []string
	refused := false
	reserve := func(written, forbidden string) string {
		if written == "" {
			return ""
		}
		slot := strings.ToLower(strings.TrimSpace(written))
		if busSizes[slot] > 0 {
			slot += "0"
		}
		exists := false
		for bus, size := range busSizes {
			for index := range size {
				exists = exists || bus != forbidden && slot == fmt.Sprint(bus, index)
			}
		}
		refused = refused || !exists || slices.Contains(used, slot)
		used = append(used, slot)
		return slot
	}
	take := func(bus string, index, step int) string {
		for slices.Contains(used, fmt.Sprint(bus, index)) {
			index += step
		}
		return reserve(fmt.Sprint(bus, index), "")
	}
	slots := []string{reserve(cmp.Or(l.primary, "scsi"), "ide")}
	for _, extra := range l.extras {
		slots = append(slots, reserve(extra, ""))
	}
	reserve(l.cdrom, "virtio")
	seed := reserve(l.seed, "")
	for i := range slots {
		if slots[i] == "" {
			slots[i] = take(strings.TrimRight(slots[0], "0123456789"), 0, 1)
		}
	}
	onlyVirtio := !slices.ContainsFunc(slots, func(slot string) bool { return !strings.HasPrefix(slot, "virtio") })
	if seed == "" && onlyVirtio {
		seed = take("scsi", 30, -1)
	} else if seed == "" {
		seed = take("virtio", 15, -1)
	}
	if refused {
		return ""
	}
	return strings.Join(append(slots, seed), " ")
}

func TestSlotsAgreeWithThePlainRules(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 7))
	written := func(oneIn int) string {
		if random.IntN(oneIn) > 0 {
			return ""
		}
		bus := []string{"ide", "sata", "scsi", "scsi", "virtio"}[random.IntN(5)]
		index := fmt.Sprint(random.IntN(busSizes[bus] + 1))
		return []string{bus, bus + index, bus + index, " " + strings.ToUpper(bus) + index}[random.IntN(4)]
	}
	const rounds = 1500
	accepted := 0
	for range rounds {
		l := layout{primary: written(2), cdrom: written(4), seed: written(4)}
		for range random.IntN([]int{5, 9, 36}[random.IntN(3)]) {
			l.extras = append(l.extras, written(5))
		}
		got := ""
		vm, problems := l.draft()
		if len(problems) == 0 {
			got = slotsOf(vm)
			accepted++
		}
		if want := l.reference(); got != want {
			t.Fatalf("%+v: got %q, want %q\n%v", l, got, want, problems)
		}
	}
	if accepted < rounds/4 || accepted > rounds*3/4 {
		t.Errorf("%d of %d layouts were valid: the test is lopsided", accepted, rounds)
	}
}
