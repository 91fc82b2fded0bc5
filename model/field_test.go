package model

import (
	"encoding/json"
	"slices"
	"testing"
)

// Samples are texts of which every key takes at least one.
var Samples = []string{
	"true", "200", "4", "ab", "scsi1", "a\nb \"c\"", "/dev/example", "+aes", "q35", "local:import/a.raw", "192.0.2.1", "2001:db8::1", "dhcp", "1500",
	"02:00:00:00:00:01", "01:00", "1-2", "644", "UTC", "env:A", "md5:00000000000000000000000000000000", "00000000-0000-0000-0000-000000000001",
	"net2", "/srv/data", "3d",
}

// specAfterSample is an empty spec, with one row of list if that is not nil, after the first sample that a field takes.
func specAfterSample(list, field *Field) string {
	for _, sample := range slices.Concat(field.Choices, Samples) {
		read := func(string) ([]byte, error) { return []byte(field.Key), nil }
		to := target{Spec: &Spec{Vars: map[string]string{}, Secrets: map[string]SecretSource{}}, files: &files{read: read}}
		if list != nil {
			list.prepare(&to)
		}
		if item := field.item(sample, Position{}); item.set != nil && item.set(&to) == nil {
			text, _ := json.Marshal(to.Spec)
			return string(text)
		}
	}
	return ""
}

// A row that was copied from another and still points at its field would pass every other test.
func TestEveryKeySetsAFieldOfItsOwn(t *testing.T) {
	elsewhere := []string{"preset", "image_checksum", "host", "cloud_init.ssh_keys"}
	owners := map[string]string{"": "no sample", specAfterSample(nil, specScope().byKey["preset"]): "nothing"}
	check := func(key string, list, field *Field) {
		spec := specAfterSample(list, field)
		if owner, taken := owners[spec]; taken && !slices.Contains(elsewhere, key) {
			t.Errorf("%s does the same as %s", key, owner)
		}
		owners[spec] = key
	}
	for _, field := range Fields() {
		if field.Type != TypeTables {
			check(field.Key, nil, &field)
		}
		for _, cell := range field.Fields {
			check(field.Key+"[]."+cell.Key, &field, &cell)
		}
	}
}
