package model

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/model/textutil"
)

func TestSuggestKey(t *testing.T) {
	for word, want := range map[string]string{
		"storage": "disk.storage", "bridge": "network.bridge", "RAM": "memory", "cores": "cpu.cores", "ip": "network.ipv4",
		"user": "cloud_init.user", "ssh-key": "cloud_init.ssh_keys", "network.gateway": "network.gateway4",
		"clone.storag": "clone.storage", "memory": "memory", "gpu": "hostpci", "nam": "name", "foo": "", "same_as": "",
	} {
		if got := SuggestKey(word); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
	if got := specScope().byKey["extra_networks"].rows.suggestKey("ip"); got != "ipv4" {
		t.Errorf("in a row: got %q", got)
	}
}

func TestEachSynonymLeadsToOneKey(t *testing.T) {
	for key, words := range synonyms {
		for word := range strings.FieldsSeq(words) {
			if got := SuggestKey(word); got != key || slices.Contains(specScope().keys, word) {
				t.Errorf("%q: got %q, want %q, and the word must be no key itself", word, got, key)
			}
		}
	}
}

func TestShortWordsAllowOneSlip(t *testing.T) {
	for word, want := range map[string]string{"ram": "", "host": "", "lsit": "list", "nme": "name"} {
		if got := textutil.Nearest(word, []string{"name", "list"}); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
