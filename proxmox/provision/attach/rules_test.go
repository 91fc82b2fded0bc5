package attach

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pvefleet/model/sliceutil"
)

func portRule(port int, comment string) rule {
	return rule{Type: "in", Action: "ACCEPT", Protocol: "tcp", DestPort: strconv.Itoa(port), Comment: comment, Enabled: true}
}

// converge makes the edits as Proxmox would.
func converge(t *testing.T, start, wanted []rule) (current []rule, edits int) {
	current = slices.Clone(start)
	for ; edits <= 3*len(wanted)+len(start); edits++ {
		edit, found := nextEdit(current, wanted)
		if !found {
			return current, edits
		}
		at := edit.position
		switch edit.kind {
		case addRule:
			current = slices.Insert(current, 0, edit.rule)
		case switchRule:
			current[at].Enabled = edit.rule.Enabled
		case moveRule:
			current = slices.Insert(current, edit.aheadOf, current[at])
			if edit.aheadOf <= at {
				at++
			}
			fallthrough
		case deleteRule:
			current = slices.Delete(current, at, at+1)
		}
	}
	t.Fatalf("no end of edits from %v to %v", start, wanted)
	return nil, 0
}

func TestEditsReachTheWantedRulesAndKeepTheOthers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ours := func() rule {
		r := portRule(1+random.IntN(4), ruleTag)
		r.Enabled = random.IntN(4) > 0
		return r
	}
	theirs := func(r rule) bool { return !isOurs(r) }
	for range 3000 {
		var start, wanted []rule
		for i := range random.IntN(7) {
			start = append(start, ours())
			if random.IntN(3) == 0 {
				start[i] = portRule(100+i, "")
			}
		}
		for range random.IntN(6) {
			wanted = append(wanted, ours())
		}
		wanted = withoutRepeats(wanted)
		end, _ := converge(t, start, wanted)
		if !slices.Equal(sliceutil.Filter(end, isOurs), wanted) ||
			!slices.Equal(sliceutil.Filter(end, theirs), sliceutil.Filter(start, theirs)) {
			t.Fatalf("from %v to %v ends at %v", start, wanted, end)
		}
	}
}

func TestWhereRulesGoAndHowManyEditsThatTakes(t *testing.T) {
	a, b, c := portRule(1, ruleTag), portRule(2, ruleTag), portRule(3, ruleTag)
	theirs, theirA := portRule(9, "by hand"), portRule(1, "by hand")
	for name, test := range map[string]struct {
		start, wanted, end []rule
		edits              int
	}{
		"a new VM":            {nil, []rule{a, b, c}, []rule{a, b, c}, 3},
		"theirs stays on top": {[]rule{theirs, b}, []rule{a, b}, []rule{theirs, a, b}, 3},
		"theirs stays last":   {[]rule{a, theirs}, []rule{b}, []rule{b, theirs}, 4},
		"adopted":             {[]rule{theirA}, []rule{a}, []rule{theirA}, 0},
		"doubled by hand":     {[]rule{theirA, a}, []rule{a}, []rule{theirA, a}, 0},
	} {
		if end, edits := converge(t, test.start, test.wanted); !slices.Equal(end, test.end) || edits != test.edits {
			t.Errorf("%s: %d edits end at %v", name, edits, end)
		}
	}
}

func TestWhetherSSHGetsIn(t *testing.T) {
	dropAll := rule{Type: "in", Action: "DROP", Enabled: true}
	lowPorts := rule{Type: "in", Action: "ACCEPT", Protocol: "tcp", DestPort: "80,1:30", Enabled: true}
	for i, test := range []struct {
		rules  []rule
		policy string
		want   bool
	}{
		{nil, "", false},
		{nil, "ACCEPT", true},
		{[]rule{portRule(80, "")}, "DROP", false},
		{[]rule{lowPorts, dropAll}, "DROP", true},
		{[]rule{dropAll, portRule(22, "")}, "ACCEPT", false},
	} {
		if mayAdmitSSH(test.rules, test.policy) != test.want {
			t.Errorf("case %d should be %t", i, test.want)
		}
	}
}
