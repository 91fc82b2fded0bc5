package source

import (
	"fmt"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"pvefleet/model"
)

// copies are what count or for_each makes of a block.
type copies struct {
	repeat  string // "count", "for_each" or ""
	each    []blockCopy
	unknown []string // what the number of copies depends on, if it is not known
}

type blockCopy struct {
	key     string // of for_each
	index   string // as in an address: [0] or ["key"]
	context *hcl.EvalContext
}

// copiesOf returns a block's copies, each with a context in which its whole body can be evaluated.
func (s *scope) copiesOf(b *hclsyntax.Block) copies {
	return s.copiesIn(b, s.context(b.Body, references(b.Body)))
}

func (s *scope) copiesIn(b *hclsyntax.Block, context *hcl.EvalContext) copies {
	repeat := b.Body.Attributes["count"]
	if repeat == nil {
		repeat = b.Body.Attributes["for_each"]
	}
	if repeat == nil {
		return s.counted(copies{each: []blockCopy{{context: context}}})
	}
	marked := s.evaluate(repeat.Expr)
	value, marks := marked.Unmark()
	all := copies{repeat: repeat.Name}
	add := func(key, index, name string, fields map[string]cty.Value) {
		child := context.NewChild()
		child.Variables = map[string]cty.Value{name: cty.ObjectVal(fields)}
		all.each = append(all.each, blockCopy{key: key, index: "[" + index + "]", context: child})
	}
	invalid := copies{unknown: []string{
		fmt.Sprintf("a %s that is not a map, a set or a count of at most %d", repeat.Name, model.MaxVMs),
	}}
	isSet := value.Type().IsSetType()
	switch {
	case !value.IsKnown() || isSet && !value.IsWhollyKnown():
		return copies{unknown: causes(marked)}
	case value.IsNull():
		return invalid
	case repeat.Name == "count":
		number, err := convert.Convert(value, cty.Number)
		if err != nil {
			return invalid
		}
		count, _ := number.AsBigFloat().Int64()
		if count < 0 || count > model.MaxVMs {
			return invalid
		}
		for i := range count {
			add("", strconv.FormatInt(i, 10), "count", map[string]cty.Value{"index": cty.NumberIntVal(i)})
		}
	case !value.CanIterateElements() || value.LengthInt() > model.MaxVMs:
		return invalid
	case isSet && marks.Has(sensitive{}): // its keys would stand in addresses
		return copies{unknown: []string{"a sensitive for_each"}}
	default:
		for key, item := range value.Elements() {
			asText, _ := convert.Convert(key, cty.String)
			name, ok := plainText(asText)
			if !ok {
				return invalid
			}
			add(name, strconv.Quote(name), "each", map[string]cty.Value{"key": key, "value": item.WithMarks(marks)})
		}
	}
	return s.counted(all)
}

func (s *scope) counted(all copies) copies {
	if s.instances+len(all.each) > maxInstances {
		return copies{unknown: []string{fmt.Sprintf("more than the limit of %d copies of blocks", maxInstances)}}
	}
	s.instances += len(all.each)
	return all
}

// combine returns what a reference to the block gives: one object, or a list or a map of them.
func (c copies) combine(valueOf func(i int) cty.Value) cty.Value {
	if c.unknown != nil {
		value := cty.DynamicVal
		for _, text := range c.unknown {
			value = value.Mark(cause{text: text})
		}
		return value
	}
	list := make([]cty.Value, len(c.each))
	byKey := map[string]cty.Value{}
	for i, one := range c.each {
		list[i] = valueOf(i)
		byKey[one.key] = list[i]
	}
	switch c.repeat {
	case "count":
		return cty.TupleVal(list)
	case "for_each":
		return cty.ObjectVal(byKey)
	default:
		return list[0]
	}
}
