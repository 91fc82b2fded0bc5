package source

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math/big"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// FunctionNames lists the functions that are worked out.
func FunctionNames() []string { return sortedKeys(new(evaluation).allFunctions()) }

// allFunctions are those of Terraform's that need nothing but their arguments and files. Terraform keeps some of its
// own in internal packages, so those are written out here.
func (e *evaluation) allFunctions() map[string]function.Function {
	anything := cty.DynamicPseudoType
	return map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "pow": stdlib.PowFunc,
		"signum": stdlib.SignumFunc, "sum": define(sum, anything),

		"chomp": stdlib.ChompFunc, "format": stdlib.FormatFunc, "formatlist": stdlib.FormatListFunc,
		"indent": stdlib.IndentFunc, "join": stdlib.JoinFunc, "lower": stdlib.LowerFunc, "regex": stdlib.RegexFunc,
		"regexall": stdlib.RegexAllFunc, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc, "replace": define(replace, cty.String, cty.String, cty.String),
		"startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix),
		"strcontains": textTest(strings.Contains),

		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
		"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc,
		"range": stdlib.RangeFunc, "reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
		"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
		"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
		"coalesce": unchecked(coalesce), "lookup": unchecked(lookup), "length": unchecked(length), "one": unchecked(one),
		"index": define(index, anything, anything), "alltrue": define(allTrue, cty.List(cty.Bool)),
		"anytrue": define(anyTrue, cty.List(cty.Bool)),

		"can": withCauses(tryfunc.CanFunc), "try": withCauses(tryfunc.TryFunc),
		"sensitive":    unchecked(markSensitive),
		"nonsensitive": unchecked(unmarkSensitive),
		"tobool":       stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
		"tostring": stdlib.MakeToFunc(cty.String), "tolist": stdlib.MakeToFunc(cty.List(anything)),
		"toset": stdlib.MakeToFunc(cty.Set(anything)), "tomap": stdlib.MakeToFunc(cty.Map(anything)),

		"csvdecode": stdlib.CSVDecodeFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
		"yamldecode": ctyyaml.YAMLDecodeFunc, "yamlencode": ctyyaml.YAMLEncodeFunc,
		"base64encode": textFunction(base64Encode), "base64decode": define(base64Decode, cty.String),
		"sha256": textFunction(sha256Hex), "urlencode": textFunction(url.QueryEscape),

		"cidrhost":    define(cidrHost, cty.String, cty.Number),
		"cidrnetmask": define(cidrNetmask, cty.String),
		"cidrsubnet":  define(cidrSubnet, cty.String, cty.Number, cty.Number),

		"basename": textFunction(filepath.Base), "dirname": textFunction(filepath.Dir),
		// Paths stay as they are written, so that the fleet file works on other machines.
		"abspath": textFunction(filepath.Clean), "pathexpand": textFunction(filepath.Clean),
		"file": unchecked(e.file), "fileexists": define(e.fileExists, cty.String),
		"templatefile": unchecked(e.templateFile),
	}
}

// withFunctions returns a context in which each function under node that we lack gives an unknown value.
func (e *evaluation) withFunctions(node hclsyntax.Node, variables map[string]cty.Value) *hcl.EvalContext {
	context := (&hcl.EvalContext{Functions: e.functions}).NewChild()
	context.Variables = variables
	context.Functions = map[string]function.Function{}
	_ = hclsyntax.VisitAll(node, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
			if _, ours := e.functions[call.Name]; !ours {
				context.Functions[call.Name] = unchecked(func([]cty.Value) (cty.Value, error) {
					return unknown(call.Name + "()"), nil
				})
			}
		}
		return nil
	})
	return context
}

type functionBody func(args []cty.Value) (cty.Value, error)

// define makes a function that runs only on arguments that are wholly known. cty moves their marks to the result.
func define(body functionBody, types ...cty.Type) function.Function {
	spec := &function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType)}
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if !cty.TupleVal(args).IsWhollyKnown() {
			return cty.DynamicVal, nil
		}
		return body(args)
	}
	for _, want := range types {
		spec.Params = append(spec.Params, function.Parameter{Type: want})
	}
	return function.New(spec)
}

// unchecked makes a function that takes any arguments, and sees to nulls, unknown values and marks itself.
// cty turns a panic, as on too few arguments, into an error.
func unchecked(body functionBody) function.Function {
	return function.New(&function.Spec{
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		VarParam: &function.Parameter{
			Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true,
		},
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return body(args) },
	})
}

// withCauses makes try and can say why their result is unknown, as other functions do.
func withCauses(inner function.Function) function.Function {
	return function.New(&function.Spec{
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		VarParam: &function.Parameter{Type: customdecode.ExpressionClosureType},
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			result, err := inner.Call(args)
			if err != nil || result.IsKnown() {
				return result, err
			}
			for _, arg := range args {
				value, _ := customdecode.ExpressionClosureFromVal(arg).Value()
				_, marks := value.UnmarkDeep()
				result = result.WithMarks(marks)
			}
			return result, nil
		},
	})
}

func textFunction(change func(string) string) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.StringVal(change(args[0].AsString())), nil
	}, cty.String)
}

func textTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

var errNoValue = errors.New("no such value")

func replace(args []cty.Value) (cty.Value, error) {
	if pattern := args[1].AsString(); len(pattern) > 1 && pattern[0] == '/' && strings.HasSuffix(pattern, "/") {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern[1:len(pattern)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}

func sum(args []cty.Value) (cty.Value, error) {
	total := cty.Zero
	for _, item := range args[0].AsValueSlice() {
		total = total.Add(item)
	}
	return total, nil
}

// coalesce skips empty text too, which cty's does not.
func coalesce(args []cty.Value) (cty.Value, error) {
	for _, arg := range args {
		if text, isText := plainText(arg); !arg.IsNull() && (!isText || text != "") {
			return arg, nil
		}
	}
	return cty.NilVal, errNoValue
}

// lookup takes a null default, or none, which cty's does not.
func lookup(args []cty.Value) (cty.Value, error) {
	if !args[0].IsKnown() || !args[1].IsKnown() {
		return cty.DynamicVal.WithSameMarks(args[0], args[1]), nil
	}
	value, diagnostics := hcl.Index(args[0], args[1], nil)
	switch {
	case !diagnostics.HasErrors():
		return value.WithSameMarks(args[0], args[1]), nil
	case len(args) == 3 && !args[0].IsNull():
		return args[2], nil
	}
	return cty.NilVal, errNoValue
}

func length(args []cty.Value) (cty.Value, error) {
	value, marks := args[0].Unmark()
	switch {
	case !value.IsKnown():
		return cty.DynamicVal.WithMarks(marks), nil
	case value.Type() == cty.String:
		return stdlib.Strlen(args[0])
	}
	return value.Length().WithMarks(marks), nil
}

func one(args []cty.Value) (cty.Value, error) {
	list, marks := args[0].Unmark()
	switch {
	case !list.IsKnown():
		return cty.DynamicVal.WithMarks(marks), nil
	case list.LengthInt() == 0:
		return cty.NullVal(cty.DynamicPseudoType), nil
	case list.LengthInt() == 1:
		return list.AsValueSlice()[0].WithMarks(marks), nil
	}
	return cty.NilVal, errors.New("more than one value")
}

func index(args []cty.Value) (cty.Value, error) {
	i := slices.IndexFunc(args[0].AsValueSlice(), args[1].RawEquals)
	if i < 0 {
		return cty.NilVal, errNoValue
	}
	return cty.NumberIntVal(int64(i)), nil
}

func allTrue(args []cty.Value) (cty.Value, error) {
	isNotTrue := func(item cty.Value) bool { return !item.RawEquals(cty.True) }
	return cty.BoolVal(!slices.ContainsFunc(args[0].AsValueSlice(), isNotTrue)), nil
}

func anyTrue(args []cty.Value) (cty.Value, error) {
	return cty.BoolVal(slices.ContainsFunc(args[0].AsValueSlice(), cty.True.RawEquals)), nil
}

func markSensitive(args []cty.Value) (cty.Value, error) { return args[0].Mark(sensitive{}), nil }

func unmarkSensitive(args []cty.Value) (cty.Value, error) {
	value, marks := args[0].Unmark()
	delete(marks, sensitive{})
	return value.WithMarks(marks), nil
}

func base64Encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func base64Decode(args []cty.Value) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(args[0].AsString())
	return cty.StringVal(string(data)), err
}

func sha256Hex(text string) string {
	hash := sha256.Sum256([]byte(text))
	return hex.EncodeToString(hash[:])
}

func wholeNumber(value cty.Value) *big.Int {
	number, _ := value.AsBigFloat().Int64()
	return big.NewInt(number)
}

func cidrHost(args []cty.Value) (cty.Value, error) {
	_, network, err := net.ParseCIDR(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	address, err := cidr.HostBig(network, wholeNumber(args[1]))
	return cty.StringVal(address.String()), err
}

func cidrNetmask(args []cty.Value) (cty.Value, error) {
	_, network, err := net.ParseCIDR(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(net.IP(network.Mask).String()), nil
}

func cidrSubnet(args []cty.Value) (cty.Value, error) {
	_, network, err := net.ParseCIDR(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	subnet, err := cidr.SubnetBig(network, int(wholeNumber(args[1]).Int64()), wholeNumber(args[2]))
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(subnet.String()), nil
}
