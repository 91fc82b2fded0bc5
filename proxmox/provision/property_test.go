package provision

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/vmconfig"
)

// draft is a [[vm]] that a test edits at random.
type draft struct {
	name          string
	count, memory int
	disk          int
	hosts         []string
	extra         []int
}

func (d draft) String() string {
	return fmt.Sprintf("[[vm]]\nname = \"%s-{host}-{n}\"\nhosts = [\"%s\"]\ncount = %d\nmemory = \"%dG\"\ndisk = %d\nextra_disks = [%s]\n",
		d.name, strings.Join(d.hosts, `", "`), d.count, d.memory, d.disk,
		strings.Join(sliceutil.Map(d.extra, func(size int) string { return fmt.Sprintf("{ size = %d }", size) }), ", "))
}

func edit(random *rand.Rand, drafts []draft) []draft {
	random.Shuffle(len(drafts), func(i, j int) { drafts[i], drafts[j] = drafts[j], drafts[i] })
	d := &drafts[0]
	switch random.IntN(9) {
	case 0:
		d.count = 1 + random.IntN(3)
	case 1:
		d.hosts = sliceutil.Map(random.Perm(3)[:1+random.IntN(3)], func(i int) string { return fmt.Sprint("pve", i+1) })
	case 2:
		d.memory, d.disk = 1+random.IntN(4), max(d.disk+random.IntN(7)-2, 1)
	case 3, 4:
		d.extra = slices.Insert(d.extra, random.IntN(len(d.extra)+1), 1+random.IntN(5))
	case 5:
		random.Shuffle(len(d.extra), func(i, j int) { d.extra[i], d.extra[j] = d.extra[j], d.extra[i] })
	case 6:
		if len(d.extra) > 0 {
			if d.extra[0] += random.IntN(3); random.IntN(2) == 0 {
				d.extra = d.extra[1:]
			}
		}
	case 7:
		if len(drafts) > 1 {
			return drafts[1:]
		}
	default:
		if name := string(rune('a' + random.IntN(3))); !slices.ContainsFunc(drafts, func(d draft) bool { return d.name == name }) {
			return append(drafts, draft{name, 1, 1, 4, []string{"pve2"}, nil})
		}
	}
	return drafts
}

func TestRandomEditsNeverDoubleOrLoseAnything(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			b, random := newFixture(t, sim.Singles(3)...), rand.New(rand.NewPCG(seed, 1))
			drafts := []draft{{"a", 2, 1, 4, []string{"pve1"}, []int{1, 2}}}
			known := map[string]sim.VM{}
			for range 15 {
				drafts = edit(random, drafts)
				file := "fleet = \"test\"\n[defaults]\nnetwork.ipv4 = \"192.0.2.10-192.0.2.99/24\"\n" + strings.Join(sliceutil.Map(drafts, draft.String), "")
				p := b.plan(file)
				for i, outcome := range b.run(p).Outcomes {
					if outcome.Err != nil && outcome.WaitsFor == "" && p.Items[i].Acts() || outcome.Status != "running" {
						t.Fatalf("%s is %q: %v\n%s", outcome.Name, outcome.Status, outcome.Err, file)
					}
				}
				if again := b.plan(file); again.Acts() {
					t.Fatalf("it did not converge:\n%s\n%s", planText(again), file)
				}
				b.wantNothingLost(known)
			}
		})
	}
}

// wantNothingLost holds every VM ever seen to its id, MAC, address and disks, and adds new ones to known.
func (b *fixture) wantNothingLost(known map[string]sim.VM) {
	b.Helper()
	addresses := map[string]bool{}
	for _, vm := range b.vms() {
		name := vm.Config["name"]
		address := fmt.Sprint(b.marker(name).Addresses) // fails on a duplicate name
		if addresses[address] {
			b.Fatalf("%s is handed out twice", address)
		}
		addresses[address] = true
		if was, seen := known[name]; seen {
			old := new(inventory.Host).NewRecord(was.VMID, was.Config, nil)
			if was.VMID != vm.VMID || was.Config["net0"] != vm.Config["net0"] || fmt.Sprint(old.Marker.Addresses) != address {
				b.Fatalf("%v became %v", was, vm)
			}
			now := vmconfig.Describe(vm.Config).Drives
			for _, drive := range old.Facts.Drives {
				if !slices.ContainsFunc(now, func(d vmconfig.Drive) bool {
					return d.Slot == drive.Slot && d.Volume == drive.Volume && d.Size >= drive.Size
				}) {
					b.Fatalf("%s lost %v: %v", name, drive, now)
				}
			}
		}
		known[name] = vm
	}
	if len(addresses) != len(known) {
		b.Fatalf("%d of %d VMs are left", len(addresses), len(known))
	}
	b.wantNoStrays()
}
