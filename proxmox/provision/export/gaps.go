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
	unknownImage
	unreadable
	maybeSecret
	inexpressible
)

// gapSentences take the keys.
var gapSentences = [...]string{
	differs:       "a plan will show a change of %s, which the file cannot hold as it is; see the defaults in config.toml",
	unknownImage:  "the %s is unknown, so a rebuild would get the default one",
	unreadable:    "cannot be read back, so a rebuild would lack: %s",
	maybeSecret:   "may hold a secret, so left out: %s",
	inexpressible: "no key can express, so left alone on the VM: %s",
}

// gaps are the keys and parameters of one VM that the file lacks.
type gaps [len(gapSentences)][]string

func (g *gaps) add(kind gapKind, keys ...string) { g[kind] = sliceutil.AppendUnique(g[kind], keys...) }

// sharedGap is what several VMs lack alike.
type sharedGap struct {
	kind gapKind
	keys string
	vms  []string
}

type gapList []sharedGap

func (list *gapList) add(vm string, found gaps) {
	for kind, keys := range found {
		if len(keys) == 0 {
			continue
		}
		gap := sharedGap{kind: gapKind(kind), keys: strings.Join(keys, ", ")}
		i := slices.IndexFunc(*list, func(other sharedGap) bool { return other.kind == gap.kind && other.keys == gap.keys })
		if i < 0 {
			i = len(*list)
			*list = append(*list, gap)
		}
		(*list)[i].vms = append((*list)[i].vms, vm)
	}
}

func (list gapList) sentences() []string {
	sorted := slices.SortedStableFunc(slices.Values(list), func(a, b sharedGap) int { return cmp.Compare(a.kind, b.kind) })
	return sliceutil.Map(sorted, func(gap sharedGap) string {
		return someNames(gap.vms) + ": " + fmt.Sprintf(gapSentences[gap.kind], gap.keys)
	})
}

func someNames(names []string) string {
	const most = 12
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
