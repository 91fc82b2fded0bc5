package proxmox

import (
	"slices"
	"testing"
)

func TestProperties(t *testing.T) {
	original := ParseProperties("file=local:1,,ssd=1,serial=a=b,cache=none", "file")
	changed := original
	changed.Set("ssd", "0")
	changed.Delete("cache")
	changed.Set("discard", "on")
	if got := changed.String(); got != "local:1,ssd=0,serial=a=b,discard=on" {
		t.Errorf("changed: %s", got)
	}
	if got := original.String(); got != "local:1,ssd=1,serial=a=b,cache=none" {
		t.Errorf("original: %s", got)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add("local:1,ssd=1", "file")
	f.Add("file=a=b,file= ,=x", "file")
	f.Add("virtio=BC:24:11:00:00:01,bare", "")
	f.Fuzz(func(t *testing.T, text, defaultKey string) {
		first := ParseProperties(text, defaultKey)
		if again := ParseProperties(first.String(), defaultKey); !slices.Equal(again.items, first.items) {
			t.Errorf("%q reads as %v, and written out as %v", text, first.items, again.items)
		}
	})
}
