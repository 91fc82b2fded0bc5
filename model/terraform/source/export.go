package source

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
)

// These are the marks that a cty.Value carries through expressions.
type (
	// sensitive marks what comes from a variable that was declared so.
	sensitive struct{}
	// cause says why a value is unknown. It never quotes the source, in which a secret may stand.
	cause struct {
		text     string
		resource string // the address, if the cause is an attribute that a provider computes
		secret   bool
	}
	// fileContent marks what was read from a file, so that a fleet file can name the file too.
	fileContent struct{ path, content string }
)

func unknown(text string) cty.Value { return cty.DynamicVal.Mark(cause{text: text}) }

func causeMarks(value cty.Value) cty.ValueMarks {
	_, marks := value.UnmarkDeep()
	maps.DeleteFunc(marks, func(mark any, _ struct{}) bool {
		_, isCause := mark.(cause)
		return !isCause
	})
	return marks
}

// causes lists why a value, or any part of it, is unknown.
func causes(value cty.Value) []string {
	_, marks := value.UnmarkDeep()
	return exportUnknown(block.Value{}, marks).Unknown
}

// export is false for a null. expr is the nearest expression that gave the value, and outer are the marks of what
// contains it.
func (e *evaluation) export(value cty.Value, expr hcl.Expression, outer cty.ValueMarks) (block.Value, bool) {
	value, marks := value.WithMarks(outer).Unmark()
	out := block.Value{At: position(expr.Range())}
	switch kind := value.Type(); {
	case !value.IsKnown():
		return exportUnknown(out, marks), true
	case value.IsNull():
		return out, false
	case kind.IsObjectType() || kind.IsMapType():
		out.Kind = model.KindTable
		fields, _ := fieldsOf(expr, nil)
		for key, field := range value.Elements() {
			name := key.AsString()
			from, written := fields[name]
			if !written {
				from = expr
			}
			if field, ok := e.export(field, from, marks); ok {
				out.Members = append(out.Members, block.Member{Key: name, Value: field})
			}
		}
		return out, true
	case value.CanIterateElements():
		out.Kind = model.KindList
		items, _ := hcl.ExprList(expr)
		for i, item := range value.AsValueSlice() {
			from := expr
			if len(items) == value.LengthInt() {
				from = items[i]
			}
			if item, ok := e.export(item, from, marks); ok {
				out.Items = append(out.Items, item)
			}
		}
		return out, true
	case kind == cty.Bool:
		out.Kind = model.KindBool
		out.Text = strconv.FormatBool(value.True())
	case kind == cty.Number:
		number, _ := value.AsBigFloat().Float64()
		out.Kind = model.KindNumber
		out.Text = strconv.FormatFloat(number, 'f', -1, 64)
	default:
		out.Text = value.AsString()
		out.File = fileOf(out.Text, marks)
	}
	if marks.Has(sensitive{}) || e.Secrets.In(out.Text) {
		out.Secrecy = block.Sensitive
	}
	return out, true
}

func exportUnknown(out block.Value, marks cty.ValueMarks) block.Value {
	if marks.Has(sensitive{}) {
		out.Secrecy = block.Sensitive
	}
	for mark := range marks {
		reason, ok := mark.(cause)
		if !ok {
			continue
		}
		out.Unknown = append(out.Unknown, reason.text)
		if reason.resource != "" {
			out.Needs = append(out.Needs, reason.resource)
		}
		if reason.secret {
			out.Secrecy = block.Sensitive
		}
	}
	if out.Unknown == nil {
		out.Unknown = []string{"a value that only Terraform knows"}
	}
	slices.Sort(out.Unknown)
	out.Unknown = slices.Compact(out.Unknown)
	return out
}

// fileOf returns the file that has this text, apart from white space around it.
func fileOf(text string, marks cty.ValueMarks) string {
	var paths []string
	for mark := range marks {
		if file, ok := mark.(fileContent); ok && strings.TrimSpace(file.content) == strings.TrimSpace(text) {
			paths = append(paths, file.path)
		}
	}
	if len(paths) == 0 {
		return ""
	}
	return slices.Min(paths)
}
