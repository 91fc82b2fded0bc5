package source

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"pvefleet/model"
	"pvefleet/model/sliceutil"
	"pvefleet/model/terraform/block"
)

// These steer Terraform, and say nothing of a resource.
var (
	metaBlocks    = []string{"lifecycle", "provisioner", "connection", "timeouts"}
	metaArguments = []string{"count", "for_each", "depends_on", "provider", "providers"}
)

// body is a block's evaluated content.
type body struct {
	at         hcl.Range
	attributes []attribute
	blocks     []nestedBlocks
}

type attribute struct {
	name  string
	value cty.Value
	expr  hcl.Expression
}

// nestedBlocks are all blocks of one type.
type nestedBlocks struct {
	name   string
	bodies []body
}

// schema is the names that blocks of one type use. It stands in for the provider's, which dynblock needs.
type schema struct {
	attributes []string
	blockTypes []string
	blocks     map[string]*schema
	first      hcl.Range
}

func (s *schema) add(written *hclsyntax.Body) {
	for _, attribute := range inOrder(written) {
		s.attributes = sliceutil.AppendUnique(s.attributes, attribute.Name)
	}
	for _, inner := range written.Blocks {
		name := inner.Type
		contents := []*hclsyntax.Block{inner}
		if name == "dynamic" && len(inner.Labels) == 1 {
			name, contents = inner.Labels[0], inner.Body.Blocks
		}
		if slices.Contains(metaBlocks, name) || name == "dynamic" {
			continue
		}
		if s.blocks[name] == nil {
			s.blockTypes = append(s.blockTypes, name)
			s.blocks[name] = &schema{blocks: map[string]*schema{}, first: inner.TypeRange}
		}
		for _, content := range contents {
			s.blocks[name].add(content.Body)
		}
	}
}

// evaluateBody evaluates one copy of a block, less the arguments that are named.
func evaluateBody(b *hclsyntax.Block, context *hcl.EvalContext, except ...string) body {
	names := &schema{blocks: map[string]*schema{}}
	names.add(b.Body)
	names.attributes = sliceutil.Filter(names.attributes, func(name string) bool {
		return !slices.Contains(metaArguments, name) && !slices.Contains(except, name)
	})
	return names.evaluate(dynblock.Expand(b.Body, context), b.TypeRange, context)
}

// unknownBody is the body of a dynamic block whose for_each is not known.
type unknownBody interface {
	Unknown() bool
	BodyValueMarks() cty.ValueMarks
}

func (s *schema) evaluate(written hcl.Body, at hcl.Range, context *hcl.EvalContext) body {
	result := body{at: at}
	content, _, _ := written.PartialContent(&hcl.BodySchema{
		Attributes: sliceutil.Map(s.attributes, func(name string) hcl.AttributeSchema {
			return hcl.AttributeSchema{Name: name}
		}),
	})
	for _, name := range s.attributes {
		if found := content.Attributes[name]; found != nil {
			result.attributes = append(result.attributes, attribute{name, valueOf(found.Expr, context), found.Expr})
		}
	}
	for _, name := range s.blockTypes {
		inner := s.blocks[name]
		// Each type is asked for by itself, so that an error in a for_each belongs to that type.
		content, _, diagnostics := written.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: name}}})
		all := nestedBlocks{name: name}
		gap := cty.NilVal
		if diagnostics.HasErrors() {
			gap = failed(diagnostics, inner.first)
		}
		for _, b := range content.Blocks {
			if open, ok := b.Body.(unknownBody); ok && open.Unknown() {
				gap = cty.DynamicVal.WithMarks(open.BodyValueMarks())
			} else {
				all.bodies = append(all.bodies, inner.evaluate(b.Body, b.DefRange, context))
			}
		}
		switch {
		case gap != cty.NilVal:
			result.attributes = append(result.attributes, attribute{name, gap, hcl.StaticExpr(gap, inner.first)})
		case len(all.bodies) > 0:
			result.blocks = append(result.blocks, all)
		}
	}
	return result
}

func (b body) get(name string) cty.Value {
	for _, attribute := range b.attributes {
		if attribute.name == name {
			return attribute.value
		}
	}
	return cty.NullVal(cty.DynamicPseudoType)
}

// object is the body as expressions see it. Each of the names that it does not set has the value computed, so that
// try() does not take an attribute that the provider fills in for one that is missing.
func (b body) object(names map[string]bool, computed cty.Value) cty.Value {
	fields := map[string]cty.Value{}
	for name := range names {
		fields[name] = computed
	}
	for _, attribute := range b.attributes {
		if !attribute.value.IsNull() {
			fields[attribute.name] = attribute.value
		}
	}
	for _, nested := range b.blocks {
		fields[nested.name] = cty.TupleVal(sliceutil.Map(nested.bodies, func(inner body) cty.Value {
			return inner.object(names, computed)
		}))
	}
	return cty.ObjectVal(fields)
}

func (e *evaluation) exportBody(b body) block.Value {
	table := block.Value{Kind: model.KindTable, At: position(b.at)}
	for _, attribute := range b.attributes {
		if value, ok := e.export(attribute.value, attribute.expr, nil); ok {
			table.Members = append(table.Members, block.Member{Key: attribute.name, Value: value})
		}
	}
	for _, nested := range b.blocks {
		items := sliceutil.Map(nested.bodies, e.exportBody)
		list := block.Value{Kind: model.KindList, Items: items, At: items[0].At}
		table.Members = append(table.Members, block.Member{Key: nested.name, Value: list})
	}
	return table
}
