package plan

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/proxmox/provision/diff"
)

func TestVMsWithAMarkerOfFormat1AreKept(t *testing.T) {
	f, file := newFormat1Fixture(t)
	p := f.plan(file)
	if len(p.Items) != 8 || p.Acts() {
		t.Fatal(planText(p))
	}
	for _, item := range p.Items {
		madeOtherwise := slices.ContainsFunc(item.Notes, func(note string) bool { return strings.Contains(note, "made with") })
		if item.Action != Keep || item.Unsettled() || madeOtherwise {
			t.Errorf("%s is not simply kept:\n%s", item.Name, planText(p))
		}
	}
}

func TestEditsShowOnVMsWithAMarkerOfFormat1(t *testing.T) {
	f, file := newFormat1Fixture(t)
	for _, c := range []struct {
		vm, from, to string
		action       Action
		key          string
	}{
		{"f1-builtin-1", "echo one", "echo 1", Replace, "cloud_init.runcmd"},
		{"f1-builtin-1", `hello\n`, `bye\n`, Replace, "cloud_init.write_files"},
		{"f1-builtin-1", "echo early", "echo late", Replace, "cloud_init.extra"},
		{"f1-builtin-2", "203.0.113.59/24", "203.0.113.59/25", Update, "network.ipv4"},
		{"f1-builtin-2", `"1G" }, {`, `"3G" }, {`, Update, "extra_disks[0].size"},
		{"f1-builtin-2", `stop = "1m"`, `stop = "4m"`, Update, "timeouts.stop"},
		{"f1-custom", `packages: [jq]`, `packages: [git]`, Replace, "cloud_init.user_data"},
		{"f1-custom", `packages: [jq]\n`, `packages: [jq]`, Keep, ""},
		{"f1-custom", "pre_enrolled_keys = true", "pre_enrolled_keys = false", Replace, "efi_disk.pre_enrolled_keys"},
		{"f1-custom", `cloud_init.storage = "vmdata2"`, `cloud_init.storage = "vmdata"`, Update, "cloud_init.storage"},
		{"f1-native", `"native", user = "ops"`, `"native", user = "dev"`, Replace, "cloud_init.user"},
		{"f1-linked", "linked_clone = true", "linked_clone = false", Replace, "linked_clone"},
		{"f1-clone", `{ name = "f1-template"`, `{ name = "f1-native"`, Replace, "image"},
		{"f1-adopted", "cpu.cores = 1", "cpu.cores = 2", Update, "cpu.cores"},
	} {
		p := f.plan(f.replace(file, c.from, c.to))
		if item := f.item(p, c.vm); item.Action != c.action || !hasOnlyChange(item.Changes, c.key) {
			t.Errorf("with %s, %s should be %s for %q:\n%s", c.to, c.vm, c.action, c.key, planText(p))
		}
	}
}

func hasOnlyChange(changes []diff.Change, key string) bool {
	return len(changes) == 0 && key == "" || len(changes) == 1 && changes[0].Key == key
}
