package attach

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

type rule = proxmox.FirewallRule

// ruleTag starts the comment of each rule that pvefleet adds.
const ruleTag = "[pvefleet]"

func isOurs(r rule) bool  { return strings.HasPrefix(r.Comment, ruleTag) }
func isGroup(r rule) bool { return r.Type == "group" }

func keyOf(r rule) string {
	if isGroup(r) {
		return "firewall.groups"
	}
	return "firewall.rules"
}

// wantedRules are the groups and then the rules. Where a partial spec leaves one out, those that the VM has stay.
func wantedRules(vm VM, current []rule) []rule {
	wall := vm.Spec.Firewall
	if wall == nil {
		return nil
	}
	groups := sliceutil.Map(wall.Groups, func(name string) rule {
		return rule{Type: "group", Action: name, Comment: ruleTag, Enabled: true}
	})
	if !vm.decides("firewall.groups") {
		groups = sliceutil.Filter(current, func(r rule) bool { return isOurs(r) && isGroup(r) })
	}
	rules := sliceutil.Map(wall.Rules, fromSpec)
	if !vm.decides("firewall.rules") {
		rules = sliceutil.Filter(current, func(r rule) bool { return isOurs(r) && !isGroup(r) })
	}
	return withoutRepeats(slices.Concat(groups, rules))
}

// withoutRepeats keeps the first enabled one of rules that cannot be told apart. The others have no effect.
func withoutRepeats(rules []rule) (kept []rule) {
	for i, r := range rules {
		isRepeat := slices.ContainsFunc(kept, func(other rule) bool { return isSameRule(r, other) })
		givesWay := !r.Enabled && slices.ContainsFunc(rules[i+1:], func(other rule) bool {
			return other.Enabled && isSameRule(r, other)
		})
		if !isRepeat && !givesWay {
			kept = append(kept, r)
		}
	}
	return kept
}

func isSameRule(a, b rule) bool { return sameTraffic(a, b) && a.Comment == b.Comment }

func fromSpec(r model.FirewallRule) rule {
	return rule{
		Type: r.Direction, Action: strings.ToUpper(r.Action), Macro: r.Service.Macro, Protocol: r.Service.Protocol,
		DestPort: strings.ReplaceAll(r.Service.Ports, "-", ":"), SourcePort: strings.ReplaceAll(r.SourcePort, "-", ":"),
		Source: r.From, Dest: r.To, Interface: r.Interface, Log: r.Log, Enabled: r.Enabled,
		Comment: taggedComment(r.Comment),
	}
}

// taggedComment returns a comment that Proxmox gives back unchanged. It trims the bytes 0x85 and 0xA0 as if they were
// spaces, which would cut a final letter such as à in half.
func taggedComment(text string) string {
	comment := strings.TrimSpace(ruleTag + " " + textutil.Printable(text))
	if last := comment[len(comment)-1]; last == 0x85 || last == 0xA0 {
		return comment + "."
	}
	return comment
}

// sameTraffic reports whether two rules do the same when they are enabled.
func sameTraffic(a, b rule) bool {
	essence := func(r rule) rule {
		r.Macro = strings.ToLower(r.Macro)
		r.Log = strings.TrimPrefix(r.Log, "nolog")
		r.Comment, r.Digest, r.Enabled = "", "", true
		return r
	}
	return essence(a) == essence(b)
}

// satisfies also lets someone else's rule stand for a wanted one, so that an adopted VM does not get each twice.
func satisfies(have, want rule) bool {
	return sameTraffic(have, want) && have.Enabled == want.Enabled && (!isOurs(have) || have.Comment == want.Comment)
}

// matchRules gives the position of each wanted rule, or -1. It matches as many as are in order, and prefers ours.
func matchRules(current, wanted []rule) []int {
	best := make([][]int, len(current)+1) // the score of what is left of both lists
	for i := range best {
		best[i] = make([]int, len(wanted)+1)
	}
	for i := len(current) - 1; i >= 0; i-- {
		worth := len(wanted) + 1
		if isOurs(current[i]) {
			worth++
		}
		for w := len(wanted) - 1; w >= 0; w-- {
			best[i][w] = max(best[i+1][w], best[i][w+1])
			if satisfies(current[i], wanted[w]) {
				best[i][w] = max(best[i][w], best[i+1][w+1]+worth)
			}
		}
	}
	positions := slices.Repeat([]int{-1}, len(wanted))
	for i, w := 0, 0; i < len(current) && w < len(wanted); {
		switch best[i][w] {
		case best[i][w+1]:
			w++
		case best[i+1][w]:
			i++
		default:
			positions[w] = i
			i++
			w++
		}
	}
	return positions
}

// ruleEdit is one change to a list of rules.
type ruleEdit struct {
	kind     editKind
	rule     rule // as it is to be; for a deletion, as it is
	position int  // of the rule; for an addition, in the wanted list
	aheadOf  int  // for a move
}

type editKind string

const (
	addRule    editKind = "add"
	moveRule   editKind = "move"
	switchRule editKind = "switch"
	deleteRule editKind = "delete"
)

// nextEdit brings our rules one step closer to the wanted ones, and keeps their place among other people's.
// Rules are added from the last to the first, and before any is deleted. Proxmox adds each at the top, so one that
// belongs further down stays disabled until it has been moved there.
func nextEdit(current, wanted []rule) (edit ruleEdit, found bool) {
	positions := matchRules(current, wanted)
	isSurplus := func(i int) bool { return isOurs(current[i]) && !slices.Contains(positions, i) }
	for w, want := range slices.Backward(wanted) {
		if positions[w] >= 0 {
			continue
		}
		spare := -1
		for i, have := range current {
			if isSurplus(i) && isSameRule(have, want) {
				spare = i
			}
		}
		place := placeFor(w, current, positions, spare)
		previous := slices.Max(append([]int{-1}, positions[:w]...))
		isAheadOfNext := w == len(wanted)-1 || spare < place
		switch {
		case spare < 0:
			want.Enabled = want.Enabled && place == 0
			return ruleEdit{kind: addRule, rule: want, position: w}, true
		case spare > previous && isAheadOfNext && (spare > 0 || place <= 1):
			return ruleEdit{kind: switchRule, rule: want, position: spare}, true
		default:
			return ruleEdit{kind: moveRule, rule: want, position: spare, aheadOf: place}, true
		}
	}
	for i, have := range slices.Backward(current) {
		if isSurplus(i) {
			return ruleEdit{kind: deleteRule, rule: have, position: i}, true
		}
	}
	return ruleEdit{}, false
}

// placeFor gives the position ahead of which a wanted rule belongs, once all that follow it have theirs.
func placeFor(w int, current []rule, positions []int, spare int) int {
	if w+1 < len(positions) {
		return positions[w+1]
	}
	for i, have := range slices.Backward(current) {
		if i != spare && (isOurs(have) || slices.Contains(positions, i)) {
			return i + 1
		}
	}
	return len(current)
}

func (d *Difference) compareRules(vm VM, current []rule) {
	wanted := wantedRules(vm, current)
	edit, differs := nextEdit(current, wanted)
	d.After.FirewallRules = len(wanted) > 0 && (differs || vm.Record.FirewallRules)
	if !differs {
		return
	}
	d.During.FirewallRules = true
	positions := matchRules(current, wanted)
	for i, have := range current {
		if !isOurs(have) || slices.Contains(positions, i) {
			continue
		}
		d.change(keyOf(have), describeRule(have), "")
		if !slices.ContainsFunc(wanted, func(want rule) bool { return sameTraffic(have, want) }) {
			d.Losses = append(d.Losses, have.String())
		}
	}
	for w, want := range wanted {
		if positions[w] < 0 {
			d.change(keyOf(want), "", describeRule(want))
		}
	}
	text := fmt.Sprintf("firewall: %s rule %d, %s", edit.kind, edit.position, edit.rule)
	if edit.kind == deleteRule || edit.kind == moveRule {
		text += fmt.Sprintf(" (%d in place, of %d)", len(sliceutil.Filter(positions, isPlaced)), len(current))
	}
	d.then(text, func(ctx context.Context, client *proxmox.Client) error {
		ref := vm.Guest.Ref
		switch edit.kind {
		case addRule:
			return client.AddFirewallRule(ctx, ref, edit.rule)
		case moveRule:
			return client.MoveFirewallRule(ctx, ref, edit.position, edit.aheadOf, current[0].Digest)
		case switchRule:
			return client.EnableFirewallRule(ctx, ref, edit.position, edit.rule.Enabled, current[0].Digest)
		default:
			return client.DeleteFirewallRule(ctx, ref, edit.position, current[0].Digest)
		}
	})
}

func isPlaced(position int) bool { return position >= 0 }

func describeRule(r rule) string {
	if comment := strings.TrimPrefix(r.Comment, ruleTag); comment != "" {
		return r.String() + " #" + comment
	}
	return r.String()
}
