package sim_test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// changeable matches what differs from run to run: Perl's line numbers, ids, hashes, MAC addresses and temporary names.
var changeable = regexp.MustCompile(
	` at /usr/share/perl5/.*\n?|UPID:\w+(:[0-9A-F]{8}){3}|[0-9a-f]{32,}|[0-9a-f]{8}-[0-9a-f-]{27}|` +
		`(?i:bc:24:11)(:\w\w){3}|tmp_dwnl\.\d+|creation-qemu=.*|\$5\$.*`,
)

func steady(text string) string { return strings.TrimSpace(changeable.ReplaceAllString(text, "")) }

func compare(want, got answer) string {
	switch {
	case want.Status != got.Status:
		return "another status"
	case steady(want.Reason) != steady(got.Reason):
		return "another reason"
	}
	// Errors, configs, ids and generated text must be the same. Listings hold figures, and must have the same shape.
	fields, _ := want.data().(map[string]any)
	_, isText := want.data().(string)
	return difference("body", want.Body, got.Body, want.Status != http.StatusOK || isText || fields["digest"] != nil)
}

// unsimulated are the keys of real replies that the simulator leaves out: QEMU's statistics, and the totals of a pool.
var unsimulated = regexp.MustCompile(
	`^body\.data\.(blockstat|nics|pressure\w+|running-machine|diskread|diskwrite)$|\[pool\]\.(cpu|mem|max\w+|uptime)$`,
)

// difference says where got lacks something of want. With exact, values count, and so do keys that only got has.
func difference(path string, want, got any, exact bool) string {
	if fmt.Sprintf("%T", want) != fmt.Sprintf("%T", got) {
		return fmt.Sprintf("%s is %T, want %T", path, got, want)
	}
	switch want := want.(type) {
	case map[string]any:
		got := got.(map[string]any)
		if exact && len(got) != len(want) {
			return path + " has other keys"
		}
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if _, present := got[key]; !present && !unsimulated.MatchString(path+"."+key) {
				return path + " lacks " + key
			} else if problem := difference(path+"."+key, want[key], got[key], exact); present && problem != "" {
				return problem
			}
		}
	case []any:
		return listDifference(path, want, got.([]any))
	default:
		if exact && steady(fmt.Sprint(want)) != steady(fmt.Sprint(got)) {
			return fmt.Sprintf("%s is %q, want %q", path, got, want)
		}
	}
	return ""
}

// listDifference wants a row of the same shape for each recorded one, in any order.
func listDifference(path string, want, got []any) string {
	if len(want) != len(got) && (len(want) <= 50 || len(got) == 0) && !strings.Contains(fmt.Sprint(want), "transferred") {
		return fmt.Sprintf("%s has %d rows, want %d", path, len(got), len(want))
	}
	for _, row := range want {
		fields, _ := row.(map[string]any)
		problem := ""
		if !slices.ContainsFunc(got, func(other any) bool {
			problem = difference(fmt.Sprintf("%s[%v]", path, fields["type"]), row, other, false)
			return problem == ""
		}) {
			return fmt.Sprintf("no row is like %v: %s", row, problem)
		}
	}
	return ""
}
