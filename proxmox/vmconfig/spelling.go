package vmconfig

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/units"
	"pvefleet/proxmox"
)

// spelling translates between Proxmox's text for a value and ours. A missing function changes nothing.
type spelling struct {
	read  func(theirs string) string
	write func(ours string) string
	same  func(have, want string) bool // beyond being equal
}

var (
	asFlag      = spelling{read: readFlag, write: choose("1", "0")}
	asDiscard   = spelling{read: readFlag, write: choose("on", "ignore")}
	asNumber    = spelling{read: readNumber}
	asMebibytes = spelling{read: readMebibytes, write: writeMebibytes}
	asSequence  = spelling{read: rejoin(", "), write: rejoin(";")}
	asSet       = spelling{read: rejoin(", "), write: rejoin(";"), same: sameBy(sortedItems)}
	asRangeList = spelling{read: rejoin(", "), write: rejoin(";"), same: sameBy(mergedRanges)}
	asRanges    = spelling{same: sameBy(mergedRanges)}
	asWords     = spelling{read: rejoin(", "), write: rejoin(" ")}
	asHotplug   = spelling{read: readHotplug, write: writeHotplug, same: sameBy(sortedItems)}
	asAnyCase   = spelling{same: strings.EqualFold}
	asPCIIDs    = spelling{same: sameBy(withPCIDomains)}
	asUSBID     = spelling{same: sameBy(withoutHexPrefixes)}
	asMachine   = spelling{same: sameMachine}
	asVIOMMU    = spelling{read: func(kind string) string { return viommu + kind }, write: afterEquals}
	asCPUUnits  = spelling{read: readNumber, same: sameBy(clampedUnits)}
	asBase64    = spelling{read: readBase64, write: writeBase64}
	asEscaped   = spelling{read: unescape, write: escape}
)

func sameBy(canonical func(string) string) func(have, want string) bool {
	return func(have, want string) bool { return canonical(have) == canonical(want) }
}

func readFlag(theirs string) string {
	return strconv.FormatBool(slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(theirs)))
}

func choose(yes, no string) func(string) string {
	return func(ours string) string {
		if ours == "true" {
			return yes
		}
		return no
	}
}

func readNumber(theirs string) string {
	if n, err := strconv.ParseFloat(theirs, 64); err == nil {
		return digits(n)
	}
	return theirs
}

func readMebibytes(theirs string) string {
	if n, err := strconv.ParseFloat(theirs, 64); err == nil {
		return units.Size(n * float64(units.MiB)).String()
	}
	return theirs
}

// writeMebibytes rounds up, as Proxmox takes whole MiB only.
func writeMebibytes(ours string) string {
	size, err := units.ParseSize(ours, units.MiB)
	if err != nil {
		return ours
	}
	return strconv.FormatInt(int64((size+units.MiB-1)/units.MiB), 10)
}

func rejoin(separator string) func(string) string {
	return func(list string) string { return strings.Join(proxmox.SplitList(list), separator) }
}

func sortedItems(list string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(proxmox.SplitList(list)))), ";")
}

// mergedRanges gives "0;1;2-3" and "0-3" the same text.
func mergedRanges(list string) string {
	type span struct{ first, last int }
	var spans []span
	for _, item := range proxmox.SplitList(list) {
		from, to, _ := strings.Cut(item, "-")
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(cmp.Or(to, from))
		if errFirst != nil || errLast != nil {
			return list
		}
		spans = append(spans, span{first, last})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var merged []string
	for i := 0; i < len(spans); {
		run := spans[i]
		for i++; i < len(spans) && spans[i].first <= run.last+1; i++ {
			run.last = max(run.last, spans[i].last)
		}
		merged = append(merged, strconv.Itoa(run.first)+"-"+strconv.Itoa(run.last))
	}
	return strings.Join(merged, ";")
}

const (
	defaultHotplug = "network, disk, usb"
	emptyList      = "[]" // a list without items, which is not the same as unset
)

func readHotplug(theirs string) string {
	switch theirs {
	case "0":
		return emptyList
	case "1":
		return defaultHotplug
	}
	return rejoin(", ")(theirs)
}

func writeHotplug(ours string) string {
	if ours == emptyList {
		return "0"
	}
	return rejoin(",")(ours)
}

func withPCIDomains(list string) string {
	ids := proxmox.SplitList(strings.ToLower(list))
	for i, id := range ids {
		if strings.Count(id, ":") == 1 {
			ids[i] = "0000:" + id
		}
	}
	return strings.Join(ids, ";")
}

const viommu = "viommu="

func afterEquals(property string) string {
	_, value, _ := strings.Cut(property, "=")
	return value
}

var pinnedMachine = regexp.MustCompile(`^(?:pc-(q35)|(pc)(?:-i440fx)?|(virt))-(\d+(?:\.\d+)+)(.*)$`)

// sameMachine accepts a VM pinned more narrowly than the spec asks: Proxmox pins Windows guests by itself.
func sameMachine(have, want string) bool {
	had := pinnedMachine.FindStringSubmatch(have)
	if had == nil {
		return false
	}
	wanted := pinnedMachine.FindStringSubmatch(want)
	if wanted == nil {
		return want == had[1]+had[2]+had[3]
	}
	return slices.Equal(had[1:5], wanted[1:5]) && (wanted[5] == "" || wanted[5] == had[5])
}

// clampedUnits is what Proxmox stores for a CPU weight: cgroup v2 ends at 10000.
func clampedUnits(units string) string {
	n, _ := strconv.Atoi(units)
	return strconv.Itoa(min(n, 10000))
}

func readBase64(theirs string) string {
	plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(theirs, "="))
	if err != nil {
		return theirs
	}
	return string(plain)
}

func writeBase64(ours string) string { return base64.StdEncoding.EncodeToString([]byte(ours)) }

// escape is Proxmox's "urlencoded" format, which has no "+" for a space.
func escape(ours string) string { return strings.ReplaceAll(url.QueryEscape(ours), "+", "%20") }

func unescape(theirs string) string {
	if plain, err := url.PathUnescape(theirs); err == nil {
		return plain
	}
	return theirs
}

func withoutHexPrefixes(id string) string { return strings.ReplaceAll(strings.ToLower(id), "0x", "") }

// onStorage spells a storage as the request for a new volume on it.
func onStorage(request string) spelling {
	return spelling{read: proxmox.StorageOf, write: func(storage string) string { return storage + ":" + request }}
}
