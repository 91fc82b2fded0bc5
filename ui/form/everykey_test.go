package form

import (
	"slices"
	"testing"

	"pvefleet/model"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

// sample is the first of some values that a key takes without a fault.
func sample(t *testing.T, key string) string {
	field, _ := model.Lookup(key)
	for _, text := range slices.Concat(field.Choices,
		[]string{"abc", "4", "600", "2G", "sata2", "0-3", "+aes", "192.0.2.3", "2001:db8::3", "dhcp",
			"02:00:00:00:00:01", "local:iso/x.iso", "/dev/ttyS0", "Europe/Oslo", "q35", "numa1", "hostpci1", "0000:01:00.0",
			"env:TOKEN", "/srv/data", "net5", "3d",
			"sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "123e4567-e89b-12d3-a456-426614174000"}) {
		if layer, problems := (model.Layer{}).With(key, text, model.Position{}); len(problems) == 0 {
			spelled, _ := layer.Text(key)
			return spelled
		}
	}
	t.Fatalf("no sample fits %s", key)
	return ""
}

func TestEveryKeyCanBeSet(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, nav.FormStart{})
	want := map[string]string{}
	set := func(key string) {
		field, _ := model.Lookup(key)
		r.Press("ctrl+f")
		r.Paste(key)
		r.Press("enter")
		switch field.Type {
		case model.TypeMap:
			key += ".NAME"
			r.Type("\rNAME\r")
		case model.TypeBool:
			r.Press("space")
			want[key] = "either"
			return
		}
		want[key] = sample(t, key)
		r.Paste(want[key])
	}
	for _, field := range model.Fields() {
		if field.Type != model.TypeTables {
			set(field.Key)
		}
		for _, column := range field.Fields {
			set(field.Key + "[0]." + column.Key)
		}
	}
	r.Press("ctrl+c", "y")
	r.WaitExit()

	delete(want, keyHosts) // host took its place
	layer := r.screen.doc.layer()
	for key, text := range want {
		if got, _ := layer.Text(key); got != text && (text != "either" || got != "true" && got != "false") {
			t.Errorf("%s = %q, want %q", key, got, text)
		}
	}
}

func TestASwitchGoesRound(t *testing.T) {
	r := newFormTest(t).open(uitest.Small, onPVE1)
	r.Type("web")
	for key, round := range map[string][]string{"on_boot": {"false", "true", ""}, "tpm.enabled": {"true", "false", ""}} {
		r.find(key)
		for _, want := range round {
			r.Press("space")
			wantLayer(t, r.review().Entries[0].Layer, map[string]string{key: want})
			r.Press("esc")
		}
	}
}
