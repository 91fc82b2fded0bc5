package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pvefleet/model"
)

// repeated writes a line count times, with its number in place of "%".
func repeated(line string, count int) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.ReplaceAll(line, "%", fmt.Sprint(i)))
	}
	return text.String()
}

func TestLongBadFileIsRefusedByItsBeginning(t *testing.T) {
	const vm = "fleet = 'a'\n[[vm]]\nname = 'a'\n"
	for _, c := range []struct{ text, first string }{
		{repeated("k% = 1\n", 600_000), "f.toml:1: k0: unknown key"},
		{vm + repeated("k% = 1\n", 600_000), "f.toml:4: k0: unknown key"},
		{vm + "k = [" + strings.Repeat("1,", 3_000_000) + "]", "f.toml:4: k: unknown key"},
		{vm + "[vm.vars]\n" + repeated("'k %' = 1\n", 500_000), "f.toml:5: vars.k 0: this cannot be"},
		{vm + "tags = [" + strings.Repeat("'?',", 900_000) + "]", `f.toml:4: tags: "?" is not a tag`},
		{"fleet = 'a'\n" + strings.Repeat("[[vm]]\nname = 'a'\n", 400_000), "f.toml:20002: vm: this is past the limit"},
	} {
		data := []byte(c.text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		fleet, problems := decodeFile("f.toml", data, readFleet)
		runtime.ReadMemStats(&after)
		if fleet != nil || len(problems) == 0 || !strings.HasPrefix(problems[0].Error(), c.first) {
			t.Fatalf("got %.200v; want %q", problems, c.first)
		}
		if last := problems[len(problems)-1]; !strings.Contains(last.Cause, "may have more problems") {
			t.Errorf("%s: the last problem is %v", c.first, last)
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 150 {
			t.Errorf("%s: allocated %d MiB", c.first, allocated)
		}
	}
}

func TestLongFileIsReadToItsEnd(t *testing.T) {
	// The beginning alone names a host that it does not have.
	text := "default_host = 'last'\n[defaults]\ncloud_init.runcmd = [" + strings.Repeat("'true',", firstValues) + "]\n" +
		"[hosts.last]\nendpoint = 'https://localhost:8006'\ntoken_id = 'a@pve!b'\ntoken_secret_env = 'TOKEN'\n"
	config, problems := decodeFile("config.toml", []byte(text), readConfig)
	if problems != nil || len(config.Hosts) != 1 {
		t.Fatalf("got %.300v", problems)
	}
	_, problems = decodeFile("config.toml", []byte(text+"colour = 1\n"), readConfig)
	if len(problems) != 1 || problems[0].Kind != model.UnknownKey || problems[0].At.Line != 8 {
		t.Errorf("an unknown key at the end gives %.300v", problems)
	}
}
