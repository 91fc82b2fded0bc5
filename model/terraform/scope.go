package terraform

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

// sensitive marks what comes from a variable that was declared so.
type sensitive struct{}

// scope works out a folder's expressions. Whatever needs Terraform's state or providers is unknown,
// so that the rest of an object or a list still carries over.
type scope struct {
	declared  map[string]*hclsyntax.Body
	given     map[string]hclsyntax.Expression // from .tfvars, else the default
	locals    map[string]hclsyntax.Expression
	known     map[string]cty.Value // by "var.NAME" or "local.NAME", once something has asked
	functions map[string]function.Function
}

// instance holds count or each for one copy of a block.
type instance map[string]cty.Value

func newScope(f *folder) *scope {
	s := &scope{declared: map[string]*hclsyntax.Body{}, given: map[string]hclsyntax.Expression{},
		locals: map[string]hclsyntax.Expression{}, known: map[string]cty.Value{}, functions: functions()}
	for _, block := range f.blocks {
		switch {
		case block.Type == "variable" && len(block.Labels) == 1:
			s.declared[block.Labels[0]] = block.Body
			if fallback := block.Body.Attributes["default"]; fallback != nil {
				s.given[block.Labels[0]] = fallback.Expr
			}
		case block.Type == "locals":
			for name, local := range block.Body.Attributes {
				s.locals[name] = local.Expr
			}
		}
	}
	for _, value := range f.values {
		s.given[value.Name] = value.Expr
	}
	return s
}

func (s *scope) evaluate(expr hclsyntax.Expression, in instance) (cty.Value, hcl.Diagnostics) {
	here := cty.StringVal(".")
	context := &hcl.EvalContext{Functions: s.functions, Variables: map[string]cty.Value{
		"path": cty.ObjectVal(map[string]cty.Value{"module": here, "root": here, "cwd": here}),
	}}
	maps.Copy(context.Variables, in)
	named := map[string]map[string]cty.Value{"var": {}, "local": {}}
	for _, reference := range expr.Variables() {
		root, name, _ := strings.Cut(referenceName(reference[:min(2, len(reference))]), ".")
		if values, ok := named[root]; ok && name != "" {
			values[name] = s.lookUp(root, name)
			context.Variables[root] = cty.ObjectVal(values)
		} else if _, ok := context.Variables[root]; !ok {
			context.Variables[root] = cty.DynamicVal
		}
	}
	if foreign := s.foreignFunctions(expr); len(foreign) > 0 {
		context.Functions = maps.Clone(s.functions)
		for _, name := range foreign {
			context.Functions[name] = unknownFunction
		}
	}
	return expr.Value(context)
}

func (s *scope) lookUp(root, name string) cty.Value {
	key := root + "." + name
	if value, ok := s.known[key]; ok {
		return value
	}
	s.known[key] = cty.DynamicVal // which is also the answer to a cycle
	expr := s.locals[name]
	if root == "var" {
		expr = s.given[name]
	}
	if expr != nil {
		if value, diagnostics := s.evaluate(expr, nil); !diagnostics.HasErrors() {
			if root == "var" && s.declared[name] != nil {
				value = asDeclared(value, s.declared[name])
			}
			s.known[key] = value
		}
	}
	return s.known[key]
}

// asDeclared applies a variable's type, with the defaults of its optional attributes.
func asDeclared(value cty.Value, declaration *hclsyntax.Body) cty.Value {
	if written := declaration.Attributes["type"]; written != nil {
		if want, defaults, diagnostics := typeexpr.TypeConstraintWithDefaults(written.Expr); !diagnostics.HasErrors() {
			if defaults != nil && !value.IsNull() {
				value = defaults.Apply(value)
			}
			if converted, err := convert.Convert(value, want); err == nil {
				value = converted
			}
		}
	}
	if written := declaration.Attributes["sensitive"]; written != nil {
		if flag, _ := written.Expr.Value(nil); !flag.RawEquals(cty.False) {
			return value.Mark(sensitive{})
		}
	}
	return value
}

func (s *scope) foreignFunctions(expr hclsyntax.Expression) (names []string) {
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			if _, ours := s.functions[call.Name]; !ours {
				names = append(names, call.Name)
			}
		}
		return nil
	})
	return names
}

// whyUnknown names the references and functions that keep an expression from being worked out.
// It never quotes the source, in which a secret may stand.
func (s *scope) whyUnknown(expr hclsyntax.Expression, in instance) string {
	var names []string
	for _, name := range s.foreignFunctions(expr) {
		names = append(names, name+"()")
	}
	for _, reference := range expr.Variables() {
		value, _ := s.evaluate(&hclsyntax.ScopeTraversalExpr{Traversal: reference}, in)
		if name := referenceName(reference); !value.IsWhollyKnown() {
			variable, isVariable := strings.CutPrefix(name, "var.")
			if isVariable && !strings.Contains(variable, ".") && s.given[variable] == nil {
				name += " (which has no value)"
			}
			names = append(names, name)
		}
	}
	if _, diagnostics := s.evaluate(expr, in); len(names) == 0 && diagnostics.HasErrors() {
		return "its expression fails: " + strings.ToLower(diagnostics[0].Summary)
	}
	if len(names) == 0 {
		return "its expression cannot be worked out"
	}
	slices.Sort(names)
	return "it depends on " + strings.Join(slices.Compact(names), ", ")
}

// referenceName spells a reference as far as its first index.
func referenceName(reference hcl.Traversal) string {
	name := reference.RootName()
	for _, step := range reference[1:] {
		attribute, ok := step.(hcl.TraverseAttr)
		if !ok {
			break
		}
		name += "." + attribute.Name
	}
	return name
}
