package model_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"pvefleet/model"
	"pvefleet/model/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md")

const referenceHead = "# Keys\n\n" +
	"Every key of a VM's spec. Each works in a `[[vm]]`, in `[defaults]`, in a preset, with `--set KEY=VALUE` and in the form.\n" +
	"[Fleet files](fleet-files.md) explains layers, placeholders and fan-out; `pvefleet schema` prints the same keys for an editor.\n\n" +
	"The column \"On change\" says what happens when you change the key for a VM that exists:\n\n" +
	"| On change | Meaning |\n| --- | --- |\n" +
	"| in place | The VM takes the change at once, even while it runs. |\n" +
	"| reboot | A running VM may need a reboot. If a feature is named, it needs none while `hotplug` has that feature. |\n" +
	"| rebuild | The value is fixed when the VM or its disk is made, so the change needs a new one. " +
	"For `vars`, see [Variables](fleet-files.md#variables). |\n" +
	"| note | The plan mentions the difference and changes nothing. |\n" +
	"| selects VMs | The key decides which VMs there are, or which other keys apply. |\n\n" +
	"`go test ./model -run KeyReference -update` writes this page from the field table.\n"

var typeNames = map[model.FieldType]string{
	model.TypeText: "text", model.TypeInteger: "integer", model.TypeNumber: "number", model.TypeBool: "true or false",
	model.TypeSize:     "size",
	model.TypeDuration: "duration", model.TypeList: "list", model.TypeTables: "list of tables",
	model.TypeMap: "table of names",
}

var effectNames = map[model.Effect]string{
	model.InPlace: "in place", model.NeedsReboot: "reboot", model.NeedsRebuild: "rebuild",
	model.NoteOnly: "note", model.SelectsVMs: "selects VMs",
}

func referenceRow(key string, field model.Field) string {
	kind := typeNames[field.Type]
	if choices := "`" + strings.Join(field.Choices, "`, `") + "`"; field.Choices != nil && field.Type == model.TypeList {
		kind += " of " + choices
	} else if field.Choices != nil {
		kind = choices
	}
	if field.Appends {
		kind += "; layers append"
	}
	effect := effectNames[field.OnChange]
	if field.Reseeded {
		effect = "reboot, by [new first-boot data](changing.md#keys-password-and-network)"
	}
	if field.Hotplug != "" {
		effect += ", or hotplug `" + field.Hotplug + "`"
	}
	return fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", key, kind, field.Default, effect, field.Help+field.Rules())
}

func TestKeyReferenceIsCurrent(t *testing.T) {
	const path = "../docs/keys.md"
	page, section := referenceHead, ""
	for _, field := range model.Fields() {
		if field.Section != section {
			section = field.Section
			page += "\n## " + section + "\n\n| Key | Value | Default | On change | Meaning |\n| --- | --- | --- | --- | --- |\n"
		}
		page += referenceRow(field.Key, field)
		for _, cell := range field.Fields {
			page += referenceRow(field.Key+"[]."+cell.Key, cell)
		}
	}
	if *update {
		write(t, path, page)
	}
	if saved, err := os.ReadFile(path); err != nil || string(saved) != page {
		t.Errorf("docs/keys.md is stale (%v); run go test ./model -run KeyReference -update", err)
	}
}

func TestSchemaJudgesFleetFiles(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(model.Schema()))
	compiler := jsonschema.NewCompiler()
	if err == nil {
		err = compiler.AddResource("fleet.json", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("fleet.json")
	judge := func(text string) error {
		var file map[string]any
		if err := toml.Unmarshal([]byte(text), &file); err != nil {
			t.Fatal(err)
		}
		encoded, _ := json.Marshal(file)
		instance, _ := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		return schema.Validate(instance)
	}
	const head = "version = 1\nfleet = \"test\"\n"
	valid := append(manualExamples(t), head+wholeFleet, head+"[[vm]]\n"+benchmarkSpec)
	for _, text := range valid {
		if err := judge(text); err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	}
	for _, wrong := range []string{"cpu.croes = 1", `bios = "efi"`, "network.vlan = 5000", "extra_disks = [{ szie = 1 }]", "on.a.each = []"} {
		if judge(head+"[[vm]]\n"+wrong) == nil {
			t.Errorf("the schema takes %s", wrong)
		}
	}
}

// manualExamples are the whole fleet files that the manual shows.
func manualExamples(t *testing.T) (files []string) {
	t.Helper()
	page, err := os.ReadFile("../docs/fleet-files.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```toml\n(fleet = .*?)```").FindAllSubmatch(page, -1) {
		files = append(files, string(block[1]))
	}
	return files
}

func TestTheManualsExamplesExpand(t *testing.T) {
	var got []string
	for _, file := range manualExamples(t) {
		_, rest, _ := strings.Cut(file, "\n")
		got = append(got, names(setup{fleet: rest}.desiredVMs(t)))
	}
	same(t, "desired VMs", got, []string{
		"cp@pve1 worker-pve1-1@pve1 worker-pve1-2@pve1 worker-pve2-1@pve2 worker-pve2-2@pve2",
		"db-dev@lab db-prod@pve1",
	})
}

// inProxmoxCase spells a choice as it is sent.
func inProxmoxCase(key, choice string) string {
	if strings.HasPrefix(key, "firewall.policy_") {
		return strings.ToUpper(choice)
	}
	return choice
}

func TestChoicesAreProxmoxs(t *testing.T) {
	text, err := os.ReadFile(testenv.SharedFile(t, "proxmox/api-schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	var enums [][]string
	for _, list := range regexp.MustCompile(`"enum":\s*(\[[^\]]*\])`).FindAllSubmatch(text, -1) {
		var enum []string
		if json.Unmarshal(list[1], &enum) == nil {
			enums = append(enums, enum)
		}
	}
	// These are ours, or belong to formats that the schema only names.
	unlisted := regexp.MustCompile(`^(placement|hotplug|.*\.filesystem|cloud_init\.(mode|profile)|amd_sev\.type|watchdog\..*|rng\.source)$`)
	for key, field := range leaves() {
		holdsAll := func(enum []string) bool {
			return !slices.ContainsFunc(field.Choices, func(choice string) bool { return !slices.Contains(enum, inProxmoxCase(key, choice)) })
		}
		if !unlisted.MatchString(key) && !slices.ContainsFunc(enums, holdsAll) {
			t.Errorf("%s: Proxmox has no parameter that takes all of %v", key, field.Choices)
		}
	}
}
