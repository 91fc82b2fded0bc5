package source

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"pvefleet/model"
	"pvefleet/model/config"
)

// Limits on a file. The library takes about 100 bytes for each word or sign, and recurses for each operator.
const (
	maxDepth     = 32
	maxPieces    = 2_000_000
	maxOperators = 10_000
)

func parseFile(path string) (*hclsyntax.Body, model.Problems) {
	data, err := config.ReadFile(path)
	if problems, ok := errors.AsType[model.Problems](err); ok {
		return nil, problems
	}
	data = []byte(strings.ReplaceAll(string(data), "\r\n", "\n")) // or a heredoc would keep its carriage returns
	if countTokens(data) > maxPieces {
		return nil, model.Problems{{
			At: model.Position{File: path}, Cause: "the file has more than the limit of 2,000,000 words and signs",
			Fix: "split it",
		}}
	}
	tokens, _ := hclsyntax.LexConfig(data, path, hcl.InitialPos)
	if problems := checkDepth(tokens); problems != nil {
		return nil, problems
	}
	file, diagnostics := hclsyntax.ParseConfig(data, path, hcl.InitialPos)
	var problems model.Problems
	for _, d := range diagnostics { // a diagnostic's detail may repeat a secret
		fix := "correct it; `terraform validate` says more"
		if strings.Contains(d.Detail, "Curly quotes") {
			fix = "retype the curly (smart) quotes as straight ones"
		}
		problems = append(problems,
			model.Problem{At: position(*d.Subject), Cause: "not valid Terraform: " + strings.ToLower(d.Summary), Fix: fix})
	}
	if problems != nil {
		return nil, slices.Compact(problems[:min(len(problems), 20)])
	}
	return file.Body.(*hclsyntax.Body), nil
}

// countTokens estimates the number of tokens without the memory that making them takes.
func countTokens(data []byte) (count int) {
	inWord := false
	for _, r := range string(data) {
		ofWord := unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_'
		if r != ' ' && (!inWord || !ofWord) {
			count++
		}
		inWord = ofWord
	}
	return count
}

// checkDepth comes before the parser, which recurses without a limit.
func checkDepth(tokens hclsyntax.Tokens) model.Problems {
	operators := []int{0} // of the expression that is open at each level
	signs := 0
	for _, token := range tokens {
		depth := len(operators) - 1
		switch token.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus:
			signs++
			operators[depth]++
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp,
			hclsyntax.TokenTemplateControl:
			operators = append(operators, 0)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			operators = operators[:max(depth, 1)]
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			operators[depth], signs = 0, 0
		case hclsyntax.TokenQuestion, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan,
			hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			operators[depth]++
			signs = 0
		default:
			signs = 0
		}
		switch depth = len(operators) - 1; {
		case depth+signs > maxDepth:
			return model.Problems{{
				At: position(token.Range), Cause: fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth),
				Fix: "flatten it",
			}}
		case operators[depth] > maxOperators:
			return model.Problems{{
				At: position(token.Range), Cause: "an expression has more than the limit of 10,000 operators", Fix: "shorten it",
			}}
		}
	}
	return nil
}

func inOrder(body *hclsyntax.Body) []*hclsyntax.Attribute {
	var attributes []*hclsyntax.Attribute
	for _, attribute := range body.Attributes {
		attributes = append(attributes, attribute)
	}
	slices.SortFunc(attributes,
		func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte })
	return attributes
}

func position(at hcl.Range) model.Position {
	return model.Position{File: at.Filename, Line: at.Start.Line, Dir: filepath.Dir(at.Filename)}
}
