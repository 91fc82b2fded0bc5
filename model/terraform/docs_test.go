package terraform

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/terraform/source"
	"pvefleet/model/testenv"
)

func code(text string) string { return "`" + text + "`" }

func codes(texts []string) string { return code(strings.Join(texts, "`, `")) }

func inputRows() string {
	text := "| Input | Key | Notes |\n| --- | --- | --- |\n"
	for _, in := range slices.SortedFunc(slices.Values(moduleInputs),
		func(a, b input) int { return strings.Compare(a.name, b.name) }) {
		key, note := code(in.key), in.note
		switch {
		case in.list:
			key = code(in.key + "[]")
		case in.key == "" && in.fields != nil:
			key = "see [fields](#fields-of-objects)"
		case in.key == "":
			key, note = "none", "Not needed: "+note
		case in.fields != nil:
			key = code(in.key + ".*")
		}
		text += fmt.Sprintf("| %s | %s | %s |\n", code(in.name), key, note)
	}
	return text
}

func fieldRows() string {
	text := "| Field | Key |\n| --- | --- |\n"
	for _, in := range moduleInputs {
		name, prefix := in.name, in.key
		if in.list {
			name, prefix = name+"[]", prefix+"[]"
		}
		for _, field := range in.fields {
			key := code(strings.TrimPrefix(prefix+"."+field.key, "."))
			if field.key == "" {
				key = "none: " + field.note
			}
			if field.key != field.name {
				text += fmt.Sprintf("| %s | %s |\n", code(name+"."+field.name), key)
			}
		}
	}
	return text
}

func machineRows() string {
	text := "| Field | Key |\n| --- | --- |\n"
	var names []string
	for i, field := range machineFields {
		if names = append(names, field.name); i+1 == len(machineFields) || machineFields[i+1].key != field.key {
			text, names = text+fmt.Sprintf("| %s | %s |\n", codes(names), code(field.key)), nil
		}
	}
	return text
}

func TestPageIsCurrent(t *testing.T) {
	const path = "../../docs/terraform.md"
	page := read(t, path)
	for name, text := range map[string]string{"inputs": inputRows(), "fields": fieldRows(), "machines": machineRows(),
		"functions": codes(source.FunctionNames()) + "\n"} {
		opening := "<!-- " + name + " -->\n"
		part := regexp.MustCompile(`(?s)` + opening + `.*?<!-- end -->`)
		if !part.MatchString(page) {
			t.Errorf("%s has no part %s", path, name)
		}
		page = part.ReplaceAllLiteralString(page, opening+text+"<!-- end -->")
	}
	wantFile(t, path, page)
}

func TestEveryInputLeadsToAKey(t *testing.T) {
	var walk func(prefix string, inputs []input)
	walk = func(prefix string, inputs []input) {
		for _, in := range inputs {
			if in.list {
				in.key += "[0]"
			}
			if in.fields != nil {
				walk(strings.TrimPrefix(strings.TrimSuffix(prefix+in.key, ".")+".", "."), in.fields)
				continue
			}
			for _, key := range []string{in.key, in.fileKey} {
				_, isKey := model.Lookup(prefix + key)
				isTable := slices.ContainsFunc(model.Fields(), func(field model.Field) bool {
					return in.convert != nil && strings.HasPrefix(field.Key, prefix+key+".")
				})
				if !isKey && !isTable && key != "" {
					t.Errorf("%s leads to %s, which is no key", in.name, prefix+key)
				}
			}
		}
	}
	walk("", slices.Concat(moduleInputs, machineFields, bpgInputs(), bpgInitializationFields(), telmateInputs()))
	walk("network.", slices.Concat(bpgNICFields(), bpgAddressFields(), telmateNICFields()))
	walk("extra_disks[0].", telmateDiskFields())
}

func TestAllNinetyInputsAreKnown(t *testing.T) {
	_, table, _ := strings.Cut(read(t, testenv.SharedFile(t, "proxmox/module-inputs.md")), "## All 90 inputs")
	table, _, _ = strings.Cut(table, "###")
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(table, -1)
	if len(rows) != 90 || len(moduleInputs) != 90 {
		t.Errorf("%d inputs are listed and %d are known", len(rows), len(moduleInputs))
	}
	sample := read(t, "testdata/every-input.tf")
	for _, row := range rows {
		if !slices.ContainsFunc(moduleInputs, func(in input) bool { return in.name == row[1] }) ||
			!strings.Contains(sample, "\n  "+row[1]+" ") {
			t.Errorf("%s is not known, or not in the sample", row[1])
		}
	}
}
