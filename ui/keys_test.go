package ui

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"pvefleet/proxmox/simtest"
	"pvefleet/ui/kit"
	"pvefleet/ui/uitest"
)

func TestALetterMeansOneThingEverywhere(t *testing.T) {
	for i, letter := range kit.Letters {
		if slices.ContainsFunc(kit.Letters[:i], func(other kit.Letter) bool { return other.Key == letter.Key }) {
			t.Errorf("%s is in kit.Letters twice", letter.Key)
		}
	}
	for _, table := range keyTables(t) {
		for _, binding := range table.keys {
			words := strings.ToLower(binding.Label + " " + binding.Help)
			for _, key := range binding.Keys {
				answersYes := key == "y" && binding.Keys[0] == "enter"
				if len(key) > 1 || !unicode.IsLetter(rune(key[0])) || answersYes {
					continue
				}
				letter, found := kit.LetterOf(key)
				if !found {
					t.Errorf("%s: %s (%s) is not in kit.Letters", table.title, key, binding.Help)
				} else if !strings.Contains(words, strings.ToLower(letter.Name)) {
					t.Errorf("%s: %s means %q everywhere, but here it is %q", table.title, key, letter.Name, words)
				}
			}
		}
	}
}

func TestHelpIsGroupedAndActionsAreFoundByName(t *testing.T) {
	uitest.AtBothSizes(t, func(t *testing.T, window uitest.Window) {
		_, cfg := simtest.Start(t)
		createFleet(t, cfg, dbFleet)
		a := launch(t, window, Options{Config: cfg})
		a.Press("v")
		a.WaitFor("192.0.2.7")
		a.Press("?")
		a.WaitFor("This screen ──", "Connect ──", "Power ──")
		a.Check("keys-vms")
		a.Press("esc", ":")
		a.WaitFor("Actions")
		a.Check("actions")
		a.Type("start\r")
		a.WaitFor("! It is running already")
		a.WaitGone("Actions")
		a.Type(":shut\r")
		a.WaitFor("Shut down db?")
	})
}
