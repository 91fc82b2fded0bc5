package setup

import (
	"fmt"
	"slices"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// Extra is a feature whose privileges are so broad that set-up grants them only when asked.
type Extra string

const (
	ExtraHA Extra = "ha"
)

// Extras lists them all.
var Extras = []string{string(ExtraHA)}

// ParseExtras reads the names that a user gave.
func ParseExtras(names []string) (extras []Extra, err error) {
	for _, name := range names {
		if !slices.Contains(Extras, name) {
			return nil, model.UsageError(fmt.Sprintf("%q cannot be allowed; there are %s", name, textutil.List(Extras)))
		}
		extras = append(extras, Extra(name))
	}
	return extras, nil
}

var (
	haRole = role{name: "FleetHA", purpose: "manage high availability", privileges: []string{"Sys.Console"}}
)

// extraGrants returns the grants that were asked for, now or in an earlier set-up, and notes on all that they allow.
// Those on / do not reach below it, where Sys.Console would open the nodes' consoles.
func (s hostState) extraGrants() (grants []grant, notes []string) {
	wants := func(extra Extra, g grant) bool {
		return slices.Contains(s.extras, extra) || slices.ContainsFunc(s.acl, func(row aclRow) bool { return row.gives(g) })
	}
	if g := (grant{role: haRole, path: "/", noPropagate: true}); wants(ExtraHA, g) {
		grants = append(grants, g)
		notes = append(notes, "For ha, Sys.Console on / also lets the token start, stop and move any guest through HA, "+
			"change all HA rules, and give a VM a node's CD drive.")
	}
	return grants, notes
}
