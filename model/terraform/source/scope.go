package source

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"pvefleet/model/terraform/block"
)

// scope works out the expressions of one copy of a module. It evaluates each name when it is first needed.
type scope struct {
	*evaluation
	folder  *Folder
	address string // such as module.k8s["a"]. with its dot; empty for the root
	key     string // the same as a path of names: k8s
	depth   int

	blocks map[string]*hclsyntax.Block // by how they are referred to: var.NAME, module.NAME, TYPE.NAME
	locals map[string]hcl.Expression
	given  map[string]argument // from .tfvars or the calling block, else the default
	known  map[string]cty.Value

	resources map[*hclsyntax.Block]*resource
	calls     map[*hclsyntax.Block]*call

	providers map[string]block.Provider // this module's own, by reference: proxmox, proxmox.alias, proxmox.alias[key]
	inherited func(reference string) block.Provider
	dependsOn []string
}

// argument is the value of a variable, which belongs to the scope that gave it.
type argument struct {
	expr     hcl.Expression
	evaluate func() cty.Value
}

func (e *evaluation) newScope(f *Folder) *scope {
	s := &scope{
		evaluation: e, folder: f, blocks: map[string]*hclsyntax.Block{}, locals: map[string]hcl.Expression{},
		given: map[string]argument{}, known: map[string]cty.Value{},
		resources: map[*hclsyntax.Block]*resource{}, calls: map[*hclsyntax.Block]*call{},
	}
	for _, b := range f.blocks {
		name := strings.Join(b.Labels, ".")
		switch b.Type {
		case "variable":
			s.blocks["var."+name] = b
			if fallback := b.Body.Attributes["default"]; fallback != nil {
				s.given[name] = argument{expr: fallback.Expr, evaluate: s.constant(fallback.Expr)}
			}
		case "locals":
			for name, local := range b.Body.Attributes {
				s.locals[name] = local.Expr
			}
		case "resource":
			s.blocks[name] = b
		case "module", "data":
			s.blocks[b.Type+"."+name] = b
		}
	}
	return s
}

func (s *scope) constant(expr hcl.Expression) func() cty.Value {
	return func() cty.Value { return s.evaluate(expr) }
}

func (s *scope) evaluate(expr hcl.Expression) cty.Value {
	return valueOf(expr, s.context(expr.(hclsyntax.Expression), expr.Variables()))
}

// valueOf makes an expression that fails unknown. One failing field does not take the rest of an object with it.
func valueOf(expr hcl.Expression, context *hcl.EvalContext) cty.Value {
	value, diagnostics := tryValue(expr, context)
	if !diagnostics.HasErrors() {
		return withCause(value, expr, context)
	}
	if items, notList := hcl.ExprList(expr); notList == nil && !isWrapped(expr) {
		values := make([]cty.Value, len(items))
		for i, item := range items {
			values[i] = valueOf(item, context)
		}
		return cty.TupleVal(values)
	}
	if fields, ok := fieldsOf(expr, context); ok && !isWrapped(expr) {
		values := map[string]cty.Value{}
		for name, field := range fields {
			values[name] = valueOf(field, context)
		}
		return cty.ObjectVal(values)
	}
	return failed(diagnostics, expr.Range())
}

// withCause gives an unknown value the causes of what its expression refers to, if it has none of its own.
// Some operations, such as a for in a template, drop the marks of unknown values.
func withCause(value cty.Value, expr hcl.Expression, context *hcl.EvalContext) cty.Value {
	if value.IsKnown() || len(causeMarks(value)) > 0 {
		return value
	}
	for _, reference := range expr.Variables() {
		if referred, diagnostics := reference.TraverseAbs(context); !diagnostics.HasErrors() {
			value = value.WithMarks(causeMarks(referred))
		}
	}
	return value
}

// isWrapped is true inside a dynamic block, where the parts of an expression have lost their iterator.
func isWrapped(expr hcl.Expression) bool {
	_, plain := expr.(hclsyntax.Expression)
	return !plain
}

// tryValue turns a panic into an error, since cty panics on some values that Terraform would have refused earlier.
func tryValue(expr hcl.Expression, context *hcl.EvalContext) (value cty.Value, diagnostics hcl.Diagnostics) {
	defer func() {
		if recover() != nil {
			diagnostics = hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "invalid value"}}
		}
	}()
	return expr.Value(context)
}

// failed gives only the summary of an error, since its detail may repeat a secret.
func failed(diagnostics hcl.Diagnostics, at hcl.Range) cty.Value {
	if diagnostics[0].Subject != nil {
		at = *diagnostics[0].Subject
	}
	return unknown(fmt.Sprintf("an expression that fails (%s:%d: %s)",
		filepath.Base(at.Filename), at.Start.Line, strings.ToLower(diagnostics[0].Summary)))
}

// fieldsOf returns the expressions of an object that is written out, provided that its keys are known.
func fieldsOf(expr hcl.Expression, context *hcl.EvalContext) (map[string]hcl.Expression, bool) {
	pairs, diagnostics := hcl.ExprMap(expr)
	fields := map[string]hcl.Expression{}
	for _, pair := range pairs {
		key, _ := tryValue(pair.Key, context)
		name, ok := plainText(key)
		if !ok {
			return nil, false
		}
		fields[name] = pair.Value
	}
	return fields, !diagnostics.HasErrors()
}

// context has the values of the references, and a function for each call under node.
func (s *scope) context(node hclsyntax.Node, references []hcl.Traversal) *hcl.EvalContext {
	modulePath, _ := filepath.Rel(s.root.Dir, s.folder.Dir)
	here := cty.StringVal(".")
	tree := valueTree{
		"path":      cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(modulePath), "root": here, "cwd": here}),
		"terraform": cty.ObjectVal(map[string]cty.Value{"workspace": cty.StringVal(s.workspace)}),
	}
	for _, reference := range references {
		names := namesOf(reference)
		length := 2
		if names[0] == "data" {
			length = 3
		}
		if len(names) >= length && names[0] != "path" && names[0] != "terraform" {
			tree.put(names[:length], s.lookUp(strings.Join(names[:length], ".")))
		}
	}
	return s.withFunctions(node, tree.values())
}

// valueTree collects values under names such as var.a or data.TYPE.NAME. Each entry is a cty.Value or a valueTree.
type valueTree map[string]any

func (t valueTree) put(names []string, value cty.Value) {
	if len(names) == 1 {
		t[names[0]] = value
		return
	}
	inner, ok := t[names[0]].(valueTree)
	if !ok {
		inner = valueTree{}
		t[names[0]] = inner
	}
	inner.put(names[1:], value)
}

func (t valueTree) values() map[string]cty.Value {
	values := map[string]cty.Value{}
	for name, entry := range t {
		if inner, ok := entry.(valueTree); ok {
			values[name] = cty.ObjectVal(inner.values())
		} else {
			values[name] = entry.(cty.Value)
		}
	}
	return values
}

// lookUp returns the value of a name such as var.a, local.b, module.c or TYPE.NAME.
func (s *scope) lookUp(reference string) cty.Value {
	if value, ok := s.known[reference]; ok {
		return value
	}
	value := unknown(reference)
	s.known[reference] = value // A reference to itself finds this.
	b := s.blocks[reference]
	switch root, name, _ := strings.Cut(reference, "."); {
	case root == "var":
		value = s.variable(name)
	case root == "local" && s.locals[name] != nil:
		value = s.evaluate(s.locals[name])
	case b == nil:
	case root == "module":
		value = s.call(b).outputs()
	default:
		value = s.resource(b).value(s)
	}
	s.known[reference] = value
	return value
}

func (s *scope) variable(name string) cty.Value {
	declaration := &hclsyntax.Body{}
	if b := s.blocks["var."+name]; b != nil {
		declaration = b.Body
	}
	value := cty.DynamicVal.Mark(cause{text: "var." + name + " (which has no value)", secret: block.NamesSecret(name)})
	if given, ok := s.given[name]; ok {
		value = given.evaluate()
	}
	fallback := declaration.Attributes["default"]
	if value.IsNull() && fallback != nil && literal(declaration, "nullable").RawEquals(cty.False) {
		value = s.evaluate(fallback.Expr)
	}
	if written := declaration.Attributes["type"]; written != nil {
		value = asDeclared(value, written.Expr)
	}
	s.noteSecrets(name, value)
	if declaration.Attributes["sensitive"] != nil && !literal(declaration, "sensitive").RawEquals(cty.False) {
		return value.Mark(sensitive{})
	}
	return value
}

// noteSecrets remembers the texts that a variable, or a field of it, names as a password or the like.
func (s *scope) noteSecrets(name string, value cty.Value) {
	value, _ = value.Unmark()
	if text, ok := plainText(value); ok && block.NamesSecret(name) {
		s.Secrets.Add(text)
	}
	if value.IsKnown() && !value.IsNull() && value.CanIterateElements() {
		for key, item := range value.Elements() {
			field, isField := plainText(key)
			if !isField || value.Type().IsSetType() {
				field = name
			}
			s.noteSecrets(field, item)
		}
	}
}

// asDeclared applies a variable's type, with the defaults of its optional attributes.
func asDeclared(value cty.Value, written hcl.Expression) cty.Value {
	want, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(written)
	if diagnostics.HasErrors() || !value.IsKnown() {
		return value
	}
	if defaults != nil && !value.IsNull() {
		value = defaults.Apply(value)
	}
	if converted, err := convert.Convert(value, want); err == nil {
		return converted
	}
	return value
}

// references lists what a body and its nested blocks refer to, but for blocks that only steer Terraform.
func references(body *hclsyntax.Body) (found []hcl.Traversal) {
	for _, attribute := range inOrder(body) {
		if !slices.Contains([]string{"depends_on", "provider", "providers"}, attribute.Name) {
			found = append(found, attribute.Expr.Variables()...)
		}
	}
	for _, inner := range body.Blocks {
		if !slices.Contains(metaBlocks, inner.Type) {
			found = append(found, references(inner.Body)...)
		}
	}
	return found
}

// namesOf returns the names of a reference as far as its first index.
func namesOf(reference hcl.Traversal) []string {
	names := []string{reference.RootName()}
	for _, step := range reference[1:] {
		attribute, ok := step.(hcl.TraverseAttr)
		if !ok {
			break
		}
		names = append(names, attribute.Name)
	}
	return names
}

// literal is the value of an attribute that may refer to nothing, such as a module's source.
func literal(body *hclsyntax.Body, name string) cty.Value {
	if body.Attributes[name] == nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return valueOf(body.Attributes[name].Expr, nil)
}

func literalText(body *hclsyntax.Body, name string) string {
	text, _ := plainText(literal(body, name))
	return text
}

func plainText(value cty.Value) (string, bool) {
	if value, _ = value.Unmark(); value.IsKnown() && !value.IsNull() && value.Type() == cty.String {
		return value.AsString(), true
	}
	return "", false
}

func sortedKeys[T any](table map[string]T) []string { return slices.Sorted(maps.Keys(table)) }
