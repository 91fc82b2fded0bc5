package model_test

import (
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/tree"
)

var form = model.Position{File: "form"}

func with(t testing.TB, layer model.Layer, key, text string) model.Layer {
	t.Helper()
	layer, problems := layer.With(key, text, form)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return layer
}

func textOf(layer model.Layer, key string) string {
	if text, set := layer.Text(key); set {
		return text
	}
	return "<unset>"
}

func TestFlags(t *testing.T) {
	layer := flags(t, "cpu=2", " cpu.cores = 4", "tags=a,b", "tags=[c, d]", `hosts=["x","y"]`, "host=lab", "serial_devices=",
		"cloud_init.runcmd=a=b, c", "cloud_init.runcmd=[ -f x ]\nls", "extra_disks=5", "extra_disks=6G", "extra_disks[0].interface=IDE",
		"vars.site=a=b", "secrets.A.env=TOKEN", "secrets.B=file:token", "usb=[]")
	for key, want := range map[string]string{
		"cpu.cores": "4", "tags": "a, b, c, d", "hosts": "<unset>", "host": "lab", "serial_devices": "[]", "usb": "[]",
		"cloud_init.runcmd": `["a=b, c","[ -f x ]\nls"]`, "extra_disks[0].interface": "ide", "extra_disks[1].size": "6G",
		"vars.site": "a=b", "secrets": "A=env:TOKEN\nB=file:token", "extra_disks[2].size": "<unset>",
	} {
		same(t, key, textOf(layer, key), want)
	}
	for flag, words := range map[string]string{
		"cpu.croes=1": "did you mean cpu.cores?", "extra_disks.size=1": "extra_disks[0].size", "usb[14].usb3=1": "[0] to [13]",
		"network=vmbr0": "network.bridge", "hostpci=gpu": "hostpci[0].mapping", "vars.a/b=1": "variable's name", "=1": "table",
	} {
		if _, problems := model.ParseSettings([]string{flag}, form); len(problems) != 1 ||
			!strings.Contains(problems.Error(), words) {
			t.Errorf("%s: no %q in %v", flag, words, problems)
		}
	}
}

func TestEditingLeavesTheOldLayerAlone(t *testing.T) {
	before := flags(t, "extra_disks=1", "extra_disks=2", "extra_disks=3", "vars.a=1", "cpu=2", "tags=a")
	snapshot := before.Table()
	after := with(t, before.Without("extra_disks[0]").WithRow("extra_disks"), "extra_disks[0].size", "9")
	after = with(t, with(t, with(t, after, "vars", "b=2\n\nc = 3"), "cpu.cores", ""), "tags", "b")
	for key, want := range map[string]string{
		"extra_disks[0].size": "9G", "extra_disks[1].size": "3G", "vars": "b=2\nc=3", "cpu.cores": "<unset>", "tags": "b",
	} {
		same(t, key, textOf(after, key), want)
	}
	same(t, "rows", after.Rows("extra_disks"), 3)
	same(t, "a cell removed", textOf(before.Without("extra_disks[1].size"), "extra_disks[1].size"), "<unset>")
	same(t, "the old layer", before.Table(), snapshot)
	same(t, "the last row unsets the list", model.Layer{}.WithRow("usb").Without("usb[0]").Empty(), true)
}

func TestWrongTextStaysInTheLayer(t *testing.T) {
	layer, problems := flags(t, "name=web", "cloud_init.ssh_keys=[]").With("memory.size", "8 GX", form)
	_, again := draft(layer)
	same(t, "text", textOf(layer, "memory.size"), "8 GX")
	same(t, "keys", keysOf(problems), []string{"memory.size"})
	same(t, "reported again", again, problems)
}

func TestEveryKeySurvivesTheFormAndTheFile(t *testing.T) {
	for key, field := range leaves() {
		taken := 0
		for _, sample := range slices.Concat(model.Samples, field.Choices) {
			layer, problems := model.Layer{}.With(key, sample, form)
			if len(problems) > 0 {
				if slices.Contains(field.Choices, sample) {
					t.Errorf("%s refuses its own choice: %v", key, problems)
				}
				continue
			}
			taken++
			read, problems := model.NewLayer("again", layer.Table())
			retyped := with(t, model.Layer{}, key, textOf(layer, key))
			if len(problems) > 0 || !tree.Equal(read.Table(), layer.Table()) || !tree.Equal(retyped.Table(), layer.Table()) {
				t.Errorf("%s = %q changed on the way: %v", key, sample, problems)
			}
			if vm, _ := draft(layer); vm == nil {
				t.Errorf("%s = %q has no draft", key, sample)
			}
		}
		if found, ok := model.Lookup(key); taken == 0 || !ok || found.Label == "" || found.Section == "" ||
			!strings.HasSuffix(found.Help, ".") {
			t.Errorf("%s takes %d samples, and is declared as %+v", key, taken, found)
		}
	}
}

const wholeFleet = `
[defaults]
tags = ["a"]
vars = { site = "ams", port = 80 }
[presets.big]
memory = "8G"
[[vm]]
name = "db-{each}"
each.dev = { host = "lab", cpu = "{vars.port}" }
each.prod = {}
on."pve*".network.bridge = "vmbr1"
secrets.TOKEN = { env = "TOKEN" }
extra_disks = ["5G", { size = 6, speed.read = 1.5, discard = "on" }]
cloud_init.runcmd = ["a\nb"]
cloud_init.extra.ntp.enabled = true
[[vm]]
name = "web-{each}"
each = ["a", "b"]
preset = "big"
vm_id = "200+"
tpm = true
`

func TestAFleetReadsBackFromItsTable(t *testing.T) {
	hosts, fleet, problems := setup{fleet: wholeFleet}.load(t)
	same(t, "problems", problems, nil)
	again, problems := model.ReadFleet(fleet.Table())
	same(t, "problems", problems, nil)
	before, _ := model.Expand(hosts, fleet, model.Options{})
	after, problems := model.Expand(hosts, again, model.Options{})
	same(t, "problems", problems, nil)
	same(t, "desired VMs", names(after), "db-dev@lab db-prod@pve1 web-a@pve1 web-b@pve1")
	for i, desired := range after {
		place := model.Location{Host: desired.Hosts[0]}
		same(t, desired.Name, resolve(t, desired, place).Spec, resolve(t, before[i], place).Spec)
	}
}
