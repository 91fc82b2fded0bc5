package source

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"pvefleet/model/terraform/block"
)

// call is a module block, with a scope for each copy unless the module is kept or cannot be read.
type call struct {
	copies
	label  string
	kept   bool
	scopes []*scope
}

func (s *scope) call(b *hclsyntax.Block) *call {
	if c := s.calls[b]; c != nil {
		return c
	}
	name := "module." + b.Labels[0]
	key := strings.TrimPrefix(s.key+"."+b.Labels[0], ".")
	folder := s.folders[s.moduleDir(s.folder, b, key)]
	c := &call{label: s.label(name)}
	c.kept = s.Keep(ModuleCall{
		Source: literalText(b.Body, "source"), Inputs: sortedKeys(b.Body.Attributes), Readable: folder != nil,
	})
	s.calls[b] = &call{copies: copies{unknown: []string{c.label}}} // A reference to itself finds this.
	defer func() { s.calls[b] = c }()
	switch {
	case s.depth >= maxDepth:
		c.unknown = []string{fmt.Sprintf("modules nested deeper than the limit of %d levels", maxDepth)}
	case c.kept:
		c.copies = s.copiesOf(b)
	case folder != nil:
		// Each input is evaluated when the module needs it, so that two modules can use each other's outputs.
		c.copies = s.copiesIn(b, &hcl.EvalContext{})
		for _, one := range c.each {
			child := s.newChild(b, folder, one)
			child.address = s.address + name + one.index + "."
			child.key = key
			c.scopes = append(c.scopes, child)
		}
	default:
		c.each = []blockCopy{{}}
	}
	return c
}

func (s *scope) newChild(b *hclsyntax.Block, folder *Folder, one blockCopy) *scope {
	child := s.newScope(folder)
	child.depth = s.depth + 1
	child.dependsOn = s.dependencies(b)
	inCopy := func(expr hclsyntax.Expression) *hcl.EvalContext {
		context := s.context(expr, expr.Variables()).NewChild()
		context.Variables = one.context.Variables
		return context
	}
	for name, input := range b.Body.Attributes {
		child.given[name] = argument{input.Expr, func() cty.Value { return valueOf(input.Expr, inCopy(input.Expr)) }}
	}
	child.inherited = func(reference string) block.Provider { return s.passedProvider(b, reference, one) }
	return child
}

func (c *call) outputs() cty.Value {
	if len(c.scopes) != len(c.each) {
		return unknown(c.label)
	}
	return c.combine(func(i int) cty.Value {
		outputs := map[string]cty.Value{}
		for _, b := range c.scopes[i].folder.blocks {
			if value := b.Body.Attributes["value"]; b.Type == "output" && len(b.Labels) == 1 && value != nil {
				outputs[b.Labels[0]] = c.scopes[i].evaluate(value.Expr)
			}
		}
		return cty.ObjectVal(outputs)
	})
}

func (s *scope) collectModule(b *hclsyntax.Block) {
	c := s.call(b)
	name := "module." + b.Labels[0]
	switch {
	case c.unknown != nil:
		s.leaveOut(block.ModuleType, name, b, c.unknown)
	case c.kept:
		for _, one := range c.each {
			s.result.Instances = append(s.result.Instances, block.Instance{
				Type: block.ModuleType, Address: s.address + name + one.index, Dir: s.root.Dir,
				Body:     s.exportBody(evaluateBody(b, one.context, "source", "version")),
				Provider: s.passedProvider(b, "proxmox", one), DependsOn: s.dependencies(b),
			})
		}
	case len(c.scopes) != len(c.each):
		s.leaveOut(block.ModuleType, name, b, nil)
	}
	for _, child := range c.scopes {
		child.collect()
	}
}
