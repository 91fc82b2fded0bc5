package vmconfig

import (
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
)

// TagSet is the form in which Proxmox usually keeps tags: lower case, sorted, each once.
func TagSet(tags ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(sliceutil.Map(tags, strings.ToLower))))
}

// TagsParam is the value of the parameter tags, with pvefleet's own tag added.
// Of tags that differ only in case the first stays as it is, since a datacenter may honour case.
func TagsParam(tags ...string) string {
	var distinct []string
	for _, tag := range slices.Concat(tags, []string{model.IndexTag}) {
		if !slices.ContainsFunc(distinct, func(other string) bool { return strings.EqualFold(tag, other) }) {
			distinct = append(distinct, tag)
		}
	}
	slices.Sort(distinct)
	return strings.Join(distinct, ";")
}
