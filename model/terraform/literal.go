package terraform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"pvefleet/model"
)

const setByHand = "set it in the fleet file"

// blockReader turns one block's expressions into values, and names each part that it must leave out.
type blockReader struct {
	*importer
	scope   *scope
	in      instance
	secrets bool // sensitive values are read too, by a caller that knows which of them to leave
}

// mayBeSensitive are the fields that are public, or saved only as a hash.
var mayBeSensitive = []string{"password", "user_password", "ssh_keys", "username", "user_name"}

func (r blockReader) attribute(key string, expr hclsyntax.Expression) (model.Value, bool) {
	value, diagnostics := r.scope.evaluate(expr, r.in)
	if !diagnostics.HasErrors() {
		return r.literal(key, value, expr, false)
	}
	// One failing field must not take the rest of an object with it.
	object, ok := expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return r.literal(key, cty.DynamicVal, expr, false)
	}
	table := model.Value{Kind: model.KindTable, At: position(expr.Range())}
	for _, item := range object.Items {
		name, ok := r.keyOf(item)
		if !ok {
			r.literal(key, cty.DynamicVal, item.KeyExpr, false)
		} else if field, ok := r.attribute(key+"."+name, item.ValueExpr); ok {
			table.Members = append(table.Members, model.Member{Key: name, Value: field})
		}
	}
	return table, true
}

// literal is false for what is null, empty text or left out. expr is the nearest expression that gave the value.
func (r blockReader) literal(key string, value cty.Value, expr hclsyntax.Expression, secret bool) (model.Value, bool) {
	value, marks := value.Unmark()
	secret = secret || len(marks) > 0 && !r.secrets
	out := model.Value{At: position(expr.Range())}
	switch kind := value.Type(); {
	case !value.IsKnown():
		fix := setByHand
		if strings.HasPrefix(key, "provider.") {
			fix = "set it in config.toml"
		}
		r.skip(out.At, key, "left out, because "+r.scope.whyUnknown(expr, r.in), fix)
		return out, false
	case value.IsNull():
		return out, false
	case kind.IsObjectType() || kind.IsMapType():
		out.Kind = model.KindTable
		fields := r.fieldsOf(expr)
		for name, field := range value.Elements() {
			if field, ok := r.literal(key+"."+name.AsString(), field, nearest(fields[name.AsString()], expr), secret); ok {
				out.Members = append(out.Members, model.Member{Key: name.AsString(), Value: field})
			}
		}
		return out, true
	case value.CanIterateElements():
		out.Kind = model.KindList
		for i, item := range value.AsValueSlice() {
			from := expr
			if tuple, ok := expr.(*hclsyntax.TupleConsExpr); ok && len(tuple.Exprs) == value.LengthInt() {
				from = tuple.Exprs[i]
			}
			if item, ok := r.literal(fmt.Sprintf("%s[%d]", key, i), item, from, secret); ok {
				out.Items = append(out.Items, item)
			}
		}
		return out, true
	case secret && !slices.Contains(mayBeSensitive, lastName(key)):
		r.skip(out.At, key, "left out, because it comes from a sensitive variable and a fleet file holds no secrets",
			"pass it to the guest through `secrets`, or "+setByHand)
		return out, false
	case kind == cty.Bool:
		out.Kind, out.Text = model.KindBool, fmt.Sprint(value.True())
	case kind == cty.Number:
		number, _ := value.AsBigFloat().Float64()
		out.Kind, out.Text = model.KindNumber, strconv.FormatFloat(number, 'f', -1, 64)
	default:
		out.Text = value.AsString()
	}
	return out, out.Text != "" || lastName(key) == "content"
}

func (r blockReader) fieldsOf(expr hclsyntax.Expression) map[string]hclsyntax.Expression {
	fields := map[string]hclsyntax.Expression{}
	if object, ok := expr.(*hclsyntax.ObjectConsExpr); ok {
		for _, item := range object.Items {
			if name, ok := r.keyOf(item); ok {
				fields[name] = item.ValueExpr
			}
		}
	}
	return fields
}

func (r blockReader) keyOf(item hclsyntax.ObjectConsItem) (string, bool) {
	key, _ := r.scope.evaluate(item.KeyExpr, r.in)
	return plainText(key)
}

func plainText(value cty.Value) (string, bool) {
	if value, _ = value.Unmark(); value.IsKnown() && !value.IsNull() && value.Type() == cty.String {
		return value.AsString(), true
	}
	return "", false
}

func nearest(inner, outer hclsyntax.Expression) hclsyntax.Expression {
	if inner != nil {
		return inner
	}
	return outer
}

// lastName is the last field in a key: ssh_keys in a.ssh_keys[0].
func lastName(key string) string {
	name, _, _ := strings.Cut(key[strings.LastIndex(key, ".")+1:], "[")
	return name
}
