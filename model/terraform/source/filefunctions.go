package source

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
)

// locate finds a path as Terraform does: from the root module's folder, whichever module names it.
func (e *evaluation) locate(path string) string {
	path, _ = userdir.Expand(path) // without a home folder, the file is not found
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.root.Dir, path)
}

// file gives an unknown value for a file that is missing, since it may well be there for Terraform's user.
func (e *evaluation) file(args []cty.Value) (cty.Value, error) {
	written, ok := plainText(args[0])
	if !ok {
		return cty.DynamicVal.WithSameMarks(args[0]), nil
	}
	path := filepath.Clean(written)
	data, err := model.ReadFile(e.locate(path))
	isMissing := err != nil
	content := cty.StringVal(string(data))
	if block.NamesSecret(filepath.Base(path)) {
		e.Secrets.Add(content.AsString())
	}
	isSensitive := args[0].HasMark(sensitive{})
	switch {
	case isMissing:
		name := "the file " + textutil.Printable(path)
		if isSensitive {
			name = "a file with a sensitive path"
		}
		return unknown(name + " (which cannot be read)"), nil //nolint:nilerr // only the keys that use it are left out
	case isSensitive:
		return content.Mark(sensitive{}), nil
	}
	return content.Mark(fileContent{path, content.AsString()}), nil
}

func (e *evaluation) fileExists(args []cty.Value) (cty.Value, error) {
	_, err := os.Stat(e.locate(args[0].AsString()))
	return cty.BoolVal(err == nil), nil
}

func (e *evaluation) templateFile(args []cty.Value) (cty.Value, error) {
	file, err := e.functions["file"].Call(args[:1])
	if err != nil {
		return cty.NilVal, err
	}
	text, known := plainText(file)
	variables, marks := args[1].Unmark()
	if !known || !variables.IsKnown() {
		return cty.DynamicVal.WithSameMarks(file, args[1]), nil
	}
	name := "a template"
	if !args[0].HasMark(sensitive{}) {
		name, _ = plainText(args[0])
	}
	tokens, _ := hclsyntax.LexTemplate([]byte(text), name, hcl.InitialPos)
	if problems := checkDepth(tokens); problems != nil {
		return cty.NilVal, problems
	}
	template, diagnostics := hclsyntax.ParseTemplate([]byte(text), name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return failed(diagnostics, hcl.Range{}), nil
	}
	context := e.withFunctions(template, variables.AsValueMap())
	// Terraform refuses a template that calls templatefile, which could go on for ever.
	context.Functions["templatefile"] = unchecked(func([]cty.Value) (cty.Value, error) {
		return unknown("templatefile() inside a template"), nil
	})
	return valueOf(template, context).WithMarks(marks).WithSameMarks(file), nil
}

// selectedWorkspace is the one that `terraform workspace select` chose.
func selectedWorkspace(root string) string {
	data, _ := model.ReadFile(filepath.Join(root, ".terraform", "environment"))
	return cmp.Or(strings.TrimSpace(string(data)), "default")
}
