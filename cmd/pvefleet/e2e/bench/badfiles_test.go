package bench

import (
	"strconv"
	"strings"
	"testing"

	"pvefleet/cmd/pvefleet/e2e"
)

// BenchmarkBadFile refuses fleet files of 7 MB.
func BenchmarkBadFile(b *testing.B) {
	const vm = "fleet = 'a'\n[[vm]]\nname = 'a'\n"
	for _, shape := range []struct{ name, start, repeated, end string }{
		{"unknown_keys", "", "k% = 1\n", ""},
		{"unknown_keys_of_a_vm", vm, "k% = 1\n", ""},
		{"many_tables", "", "[t%]\n", ""},
		{"many_vms", "fleet = 'a'\n", "[[vm]]\nname = 'a%'\n", ""},
		{"duplicate_keys", vm, "name = 'a'\n", ""},
		{"bad_values", "fleet = 'a'\n", "[presets.p%]\nmemory = 'x'\n", ""},
		{"deep", "a = ", "[", ""},
		{"one_long_table", "a = {", "k%=1,", "}"},
		{"one_long_bad_list", vm + "tags = [", "'?%',", "]"},
		{"one_long_good_list", vm + "tags = [", "1,", "]"},
		{"one_long_word", "a = ", "x", ""},
	} {
		b.Run(shape.name, func(b *testing.B) {
			var text strings.Builder
			text.WriteString(shape.start)
			for i := 0; text.Len() < 7_000_000; i++ {
				text.WriteString(strings.ReplaceAll(shape.repeated, "%", strconv.Itoa(i)))
			}
			h := hosts{Program: e2e.Program{TB: b}, b: b, exitCode: 2}
			h.Program.Config = h.File("config.toml", "")
			h.measure(0, nil, nil, "validate", h.File("fleet.toml", text.String()+shape.end))
		})
	}
}
