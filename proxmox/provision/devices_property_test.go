package provision

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/sliceutil"
	"pvefleet/proxmox"
)

// deviceEntry is an entry of extra_disks or extra_networks, with an identity that the fleet file does not show.
type deviceEntry struct {
	identity string // the volume or the MAC that it got; empty until it is applied
	key      string // such as `name = "d1", `; empty for most
	value    int    // a disk's size in GiB, or a NIC's VLAN
	limit    int    // an option
}

// deviceKind is what differs between disks and NICs in the test.
type deviceKind struct {
	list, entry string // the list's key, and the format of an entry
	keys        []string
	parameter   *regexp.Regexp
	identity    string // the property that holds it
	stored      func(deviceEntry) map[string]string
	staysAfter  bool // the device stays when its entry goes
}

var deviceKinds = []deviceKind{
	{
		list: "extra_disks", entry: "{ %ssize = %d, speed.iops_read = %d }", identity: "file", staysAfter: true,
		keys: []string{`name = "d%d", `, `serial = "s%d", `}, parameter: regexp.MustCompile(`^scsi[1-9]`),
		stored: func(e deviceEntry) map[string]string {
			return map[string]string{"size": fmt.Sprint(e.value, "G"), "iops_rd": fmt.Sprint(e.limit)}
		},
	},
	{
		list: "extra_networks", entry: "{ %svlan = %d, rate_limit = %d }", identity: "virtio",
		keys: []string{`mac = "02:00:00:00:00:%02d", `, `interface = "net%d", `}, parameter: regexp.MustCompile(`^net[1-9]`),
		stored: func(e deviceEntry) map[string]string {
			return map[string]string{"tag": fmt.Sprint(e.value), "rate": fmt.Sprint(e.limit)}
		},
	},
}

func (k deviceKind) text(e deviceEntry) string { return fmt.Sprintf(k.entry, e.key, e.value, e.limit) }

func (k deviceKind) spec(entries []deviceEntry) string {
	return "name = \"db\"\nstarted = false\n" + k.list + " = [" + strings.Join(sliceutil.Map(entries, k.text), ", ") + "]\n"
}

// devices returns the VM's devices by their identity.
func (k deviceKind) devices(b *fixture) map[string]string {
	devices := map[string]string{}
	for parameter, value := range b.vm("db").Config {
		if k.parameter.MatchString(parameter) {
			devices[proxmox.ParseProperties(value, "file").Get(k.identity)] = value
		}
	}
	return devices
}

// edit makes one random edit. A plain one must never be refused.
func (k deviceKind) edit(random *rand.Rand, step int, entries []deviceEntry) (edited []deviceEntry, plain bool) {
	edited = slices.Clone(entries)
	added := deviceEntry{value: 1 + random.IntN(4), limit: 1 + random.IntN(2)}
	if random.IntN(3) == 0 {
		added.key = fmt.Sprintf(k.keys[random.IntN(len(k.keys))], 31-step)
	}
	if len(entries) == 0 {
		return append(edited, added), true
	}
	at := random.IntN(len(entries))
	switch random.IntN(7) {
	case 0:
		return append(edited, added), true
	case 1:
		edited = slices.Insert(edited, at, added)
	case 2:
		return slices.Delete(edited, at, at+1), false
	case 3:
		random.Shuffle(len(edited), func(i, j int) { edited[i], edited[j] = edited[j], edited[i] })
	case 4:
		edited[at].value += 1 + random.IntN(2)
		return edited, true
	case 5:
		edited[at].limit = 3 - edited[at].limit
		return edited, true
	default:
		for i := range edited {
			if k.staysAfter { // a NIC is known by its VLAN
				edited[i].value *= 2
			}
		}
		return edited, true
	}
	// Nothing can tell in which order two entries with the same text stand.
	if texts := slices.Sorted(slices.Values(sliceutil.Map(edited, k.text))); len(slices.Compact(texts)) < len(edited) {
		return entries, true
	}
	return edited, false
}

// check holds the devices to the entries, and gives a new entry its identity.
func (k deviceKind) check(b *fixture, entries []deviceEntry, before map[string]string) {
	b.Helper()
	rest := k.devices(b)
	for i := range entries {
		entry := &entries[i]
		for identity := range rest {
			if entry.identity == "" && before[identity] == "" {
				entry.identity = identity
			}
		}
		got := proxmox.ParseProperties(rest[entry.identity], "file")
		for property, want := range k.stored(*entry) {
			if got.Get(property) != want {
				b.Fatalf("%s stands for %q, which is now %q", k.text(*entry), entry.identity, rest[entry.identity])
			}
		}
		delete(rest, entry.identity)
		delete(before, entry.identity)
	}
	if !k.staysAfter {
		clear(before)
	}
	if !maps.Equal(rest, before) {
		b.Fatalf("the devices without an entry are %v, want %v", rest, before)
	}
}

func TestEachEditReachesTheDeviceThatWasMeantOrIsRefused(t *testing.T) {
	const seeds, steps = 8, 16
	for _, kind := range deviceKinds {
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint(kind.list, " ", seed), func(t *testing.T) {
				t.Parallel()
				b, random := newFixture(t), rand.New(rand.NewPCG(seed, 11))
				var entries []deviceEntry
				b.apply(kind.spec(entries))
				for step := range steps {
					edited, plain := kind.edit(random, step, entries)
					t.Log(kind.spec(edited))
					before := kind.devices(b)
					// A new order is no change, so only a run with other work records it.
					p := b.plan(kind.spec(edited) + fmt.Sprintf("description = \"step %d\"", step))
					if refusal := p.Items[0].Skipped; refusal != "" {
						b.wantText(refusal, "can be read in two ways", "fleet.toml:", "interface = ")
						if plain && !kind.mayBringBack(edited, before) {
							t.Fatalf("a plain edit is refused: %s", refusal)
						}
						continue
					}
					b.succeed(p)
					kind.check(b, edited, before)
					entries = edited
				}
			})
		}
	}
}

// mayBringBack reports whether a new entry has the size of a disk whose entry has gone, and so may mean that disk.
func (k deviceKind) mayBringBack(entries []deviceEntry, devices map[string]string) bool {
	added, found := sliceutil.Find(entries, func(e deviceEntry) bool { return e.identity == "" })
	for identity, value := range devices {
		listed := slices.ContainsFunc(entries, func(e deviceEntry) bool { return e.identity == identity })
		if found && !listed && strings.Contains(value, "size="+k.stored(added)["size"]) {
			return true
		}
	}
	return false
}
