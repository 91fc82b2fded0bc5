package export

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model/sliceutil"
)

// gapKind is why something of a VM is not in the file. The most important is first.
type gapKind int

const (
	differs gapKind = iota
	unrecorded
	unknownImage
	forbidden
	unreadable
	onlyOnHost
	maybeSecret
	inexpressible
)

// gapSentences take the keys.
var gapSentences = [...]string{
	differs:       "the file cannot hold it as it is, so a plan will show a change of %s",
	unrecorded:    "the first plan is an update that only records the disks added by hand: %s",
	unknownImage:  "the %s is unknown, so write it before a rebuild; a new VM would get the default one",
	forbidden:     "this login may not read, so left out: %s",
	onlyOnHost:    "the URL or path of %s cannot be read back, and another host will lack that file",
	unreadable:    "a rebuild would lack what cannot be read back from a VM: %s",
	maybeSecret:   "may hold a secret, so left out: %s",
	inexpressible: "no key can express, so left alone on the VM: %s",
}

// gaps are the keys and parameters of one VM that the file lacks.
type gaps [len(gapSentences)][]string

func (g *gaps) add(kind gapKind, keys ...string) { g[kind] = sliceutil.AppendUnique(g[kind], keys...) }

// sharedGap is what several VMs lack alike.
type sharedGap struct {
	kind     gapKind
	sentence string
	vms      []string
}

// gapList has the gaps of all VMs, in the order in which they were found.
type gapList struct {
	gaps       []*sharedGap
	bySentence map[string]*sharedGap
}

func (list *gapList) add(vm string, found gaps) {
	if list.bySentence == nil {
		list.bySentence = map[string]*sharedGap{}
	}
	for kind, keys := range found {
		if len(keys) == 0 {
			continue
		}
		sentence := fmt.Sprintf(gapSentences[kind], strings.Join(keys, ", "))
		gap := list.bySentence[sentence]
		if gap == nil {
			gap = &sharedGap{kind: gapKind(kind), sentence: sentence}
			list.bySentence[sentence] = gap
			list.gaps = append(list.gaps, gap)
		}
		gap.vms = append(gap.vms, vm)
	}
}

func (list *gapList) sentences() []string {
	byKind := func(a, b *sharedGap) int { return cmp.Compare(a.kind, b.kind) }
	sorted := slices.SortedStableFunc(slices.Values(list.gaps), byKind)
	return sliceutil.Map(sorted, func(gap *sharedGap) string { return someNames(gap.vms) + ": " + gap.sentence })
}

func someNames(names []string) string {
	const most = 12
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
