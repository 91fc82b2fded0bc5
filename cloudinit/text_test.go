package cloudinit

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/testenv"
)

var awkward = []string{
	"yes", "No", "on", "y", "null", "~", "0644", "0x_", "1_000", "1.10", "1e3", ".inf", "52:54:00:12:34:56", "2027-01-01", "=", "<<",
	": ", " #", "- ", "? ", "|", ">", "*a", "&a", "!a", "%", "@", "{", "}", "[", "]", ",", "+", "---", "...", "{{ a }}",
	"'", `"`, `\`, "`id`", "$(id)", "$HOME", ";", " ", "  ", "\t", "\n", "\n", "\n\n", "\r\n", "\r", "\nruncmd:\n",
	"\x1b[2J", "\x7f", "\u0085", "\u00a0", "\u2028", "\uFEFF", "\uFFFE", "é", "日本語", "🙂", "word", "/bin/sh", "MIME-Version:",
}

// awkwardTexts gives each piece alone, then seeded mixtures.
func awkwardTexts(count int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	values := append([]string{strings.Repeat("long line ", 300)}, awkward...)
	for len(values) < count {
		var value string
		for range 2 + random.IntN(6) {
			value += awkward[random.IntN(len(awkward))]
		}
		values = append(values, value)
	}
	return values
}

func guestWithText(value string) Guest {
	return testGuest(func(vm *model.VM) {
		settings := &vm.CloudInit
		settings.RunCmd, settings.Packages, settings.Groups = []string{value}, []string{value}, []string{value}
		settings.SSHKeys, settings.Timezone = []string{value}, value
		settings.WriteFiles = []model.GuestFile{{Path: value, Content: value}}
	})
}

func textArrived(t *testing.T, config cloudConfig, value string) {
	t.Helper()
	for _, got := range []string{
		config.RunCmd[3], config.Packages[0], config.Users[0].Groups[0], config.Users[0].Keys[0], config.Timezone,
		config.Files[1].Path, config.Files[1].Content,
	} {
		equal(t, "text", got, value)
	}
	equal(t, "commands", len(config.RunCmd), 4)
}

func TestTextStaysText(t *testing.T) {
	for _, value := range awkwardTexts(500) {
		textArrived(t, configOf(t, guestWithText(value)), value)
	}
}

// PyYAML is the reader in the guest.
func TestTextStaysTextInPyYAML(t *testing.T) {
	testenv.RequireProgram(t, "python3")
	if exec.Command("python3", "-c", "import yaml").Run() != nil {
		testenv.Missing(t, "python3 has no PyYAML")
	}
	values := awkwardTexts(1500)
	document, err := encode(newMapping().add("values", texts(values)).Node)
	equal(t, "error", err, nil)
	python := exec.Command("python3", "-c", "import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin.buffer)['values'], sys.stdout)")
	var failure bytes.Buffer
	python.Stdin, python.Stderr = strings.NewReader(document), &failure
	out, err := python.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &failure)
	}
	var got []any
	equal(t, "error", json.Unmarshal(out, &got), nil)
	for i, value := range values {
		equal(t, "text", got[i], any(value))
	}
}

func TestTextStaysOneShellWord(t *testing.T) {
	values := awkwardTexts(300)
	guest := testGuest(custom("#!/bin/sh\n"))
	guest.VM.Vars, guest.Secrets = map[string]string{}, map[string]string{}
	script, want := ". ./pvefleet.env\n. ./pvefleet.secrets\n", ""
	for i, value := range values {
		name := strings.Repeat("A", i+1)
		guest.VM.Vars[name], guest.Secrets[name] = value, value+"\xff"
		script += `printf '%s\0' "$PVEFLEET_VAR_` + name + `" "$` + name + "\"\n"
		want += value + "\x00" + value + "\xff\x00"
	}
	dir, files := t.TempDir(), rendered(t, guest)
	runHook(t, dir, files[vendorDataFile])
	got, err := shell(t, dir, script)
	equal(t, "error", err, nil)
	equal(t, "values", strings.Split(got, "\x00"), strings.Split(want, "\x00"))

	type meta struct {
		PVEFleet struct{ Vars map[string]string }
	}
	equal(t, "meta-data", decode[meta](t, files[metaDataFile]).PVEFleet.Vars, guest.VM.Vars)
}
