package terraform

import (
	"errors"
	"math/big"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// fileMark stands on both sides of a path in place of the file's content, since a fleet file can
// name the file too. No text that anyone would write holds it.
const fileMark = "\x00"

// functions are those of Terraform's that need nothing but their arguments.
func functions() map[string]function.Function {
	return map[string]function.Function{
		"can":       tryfunc.CanFunc,
		"try":       tryfunc.TryFunc,
		"chomp":     stdlib.ChompFunc,
		"trimspace": stdlib.TrimSpaceFunc,
		"lower":     withoutFiles(stdlib.LowerFunc),
		"upper":     withoutFiles(stdlib.UpperFunc),
		"format":    stdlib.FormatFunc,
		"join":      stdlib.JoinFunc,
		"split":     withoutFiles(stdlib.SplitFunc),
		"compact":   stdlib.CompactFunc,
		"concat":    stdlib.ConcatFunc,
		"contains":  stdlib.ContainsFunc,
		"distinct":  stdlib.DistinctFunc,
		"element":   stdlib.ElementFunc,
		"flatten":   stdlib.FlattenFunc,
		"keys":      stdlib.KeysFunc,
		"values":    stdlib.ValuesFunc,
		"lookup":    stdlib.LookupFunc,
		"merge":     stdlib.MergeFunc,
		"range":     stdlib.RangeFunc,
		"zipmap":    stdlib.ZipmapFunc,
		"max":       stdlib.MaxFunc,
		"min":       stdlib.MinFunc,
		"tobool":    stdlib.MakeToFunc(cty.Bool),
		"tonumber":  stdlib.MakeToFunc(cty.Number),
		"tostring":  stdlib.MakeToFunc(cty.String),
		"tolist":    stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"toset":     stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tomap":     stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"length":    withoutFiles(define(length, cty.DynamicPseudoType)),
		"cidrhost":  define(cidrHost, cty.String, cty.Number),
		// A leading ~ is kept, so that the fleet file works on other machines.
		"pathexpand": define(func(args []cty.Value) (cty.Value, error) { return args[0], nil }, cty.String),
		"file": define(func(args []cty.Value) (cty.Value, error) {
			return cty.StringVal(fileMark + args[0].AsString() + fileMark), nil
		}, cty.String),
	}
}

var unknownFunction = variadic(func([]cty.Value) (cty.Value, error) { return cty.DynamicVal, nil })

func define(body func([]cty.Value) (cty.Value, error), types ...cty.Type) function.Function {
	spec := &function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return body(args) }}
	for _, want := range types {
		spec.Params = append(spec.Params, function.Parameter{Type: want})
	}
	return function.New(spec)
}

func variadic(body func([]cty.Value) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType),
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true},
		Impl:     func(args []cty.Value, _ cty.Type) (cty.Value, error) { return body(args) }})
}

// withoutFiles keeps a function that looks inside text from working on a file's path as if it were its content.
func withoutFiles(inner function.Function) function.Function {
	return variadic(func(args []cty.Value) (cty.Value, error) {
		for _, arg := range args {
			if arg.Type() == cty.String && !arg.IsNull() && strings.Contains(arg.AsString(), fileMark) {
				return cty.DynamicVal, nil
			}
		}
		return inner.Call(args)
	})
}

func length(args []cty.Value) (cty.Value, error) {
	switch {
	case args[0].Type() == cty.String:
		return cty.NumberIntVal(int64(utf8.RuneCountInString(args[0].AsString()))), nil
	case args[0].CanIterateElements():
		return cty.NumberIntVal(int64(args[0].LengthInt())), nil
	}
	return cty.NilVal, errors.New("has no length")
}

func cidrHost(args []cty.Value) (cty.Value, error) {
	prefix, err := netip.ParsePrefix(args[0].AsString())
	offset, accuracy := args[1].AsBigFloat().Int64()
	if err != nil || accuracy != big.Exact {
		return cty.NilVal, errors.New("needs a prefix and a whole number")
	}
	number := new(big.Int).SetBytes(prefix.Masked().Addr().AsSlice())
	size := new(big.Int).Lsh(big.NewInt(1), uint(prefix.Addr().BitLen()-prefix.Bits()))
	if big.NewInt(max(offset, -offset-1)).Cmp(size) >= 0 {
		return cty.NilVal, errors.New("the prefix is too small")
	}
	number.Add(number, new(big.Int).Mod(big.NewInt(offset), size)) // a negative number counts from the end
	address, _ := netip.AddrFromSlice(number.FillBytes(make([]byte, prefix.Addr().BitLen()/8)))
	return cty.StringVal(address.String()), nil
}
