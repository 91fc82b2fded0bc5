package terraform

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// folder is the .tf files of one directory, which Terraform reads as one configuration.
type folder struct {
	dir    string
	blocks []*hclsyntax.Block
	values []*hclsyntax.Attribute // from .tfvars files, weakest first
}

// readPaths reads folders as Terraform would, and files as they are named. A .tfvars file that is
// named gives its values to every folder, like -var-file.
func (im *importer) readPaths(paths []string) ([]*folder, model.Problems) {
	var folders []*folder
	var named []*hclsyntax.Attribute
	var problems model.Problems
	read := map[string]bool{}
	for _, path := range paths {
		files, problem := im.filesOf(filepath.Clean(path), paths)
		problems = append(problems, problem...)
		for _, file := range files {
			isValues := endingOf(file) == ".tfvars"
			if read[file] && !isValues {
				continue
			}
			read[file] = true
			body, problem := parseFile(file)
			if problems = append(problems, problem...); body == nil {
				continue
			}
			if isValues && len(files) == 1 && file == filepath.Clean(path) {
				named = append(named, inOrder(body)...)
				continue
			}
			i := slices.IndexFunc(folders, func(f *folder) bool { return f.dir == filepath.Dir(file) })
			if i < 0 {
				i, folders = len(folders), append(folders, &folder{dir: filepath.Dir(file)})
			}
			folders[i].blocks = append(folders[i].blocks, body.Blocks...)
			folders[i].values = append(folders[i].values, inOrder(body)...)
		}
	}
	if len(folders) == 0 {
		folders = []*folder{{dir: filepath.Dir(paths[0])}}
	}
	for _, f := range folders {
		f.values = append(f.values, named...)
	}
	return folders, problems
}

func (im *importer) filesOf(path string, named []string) ([]string, model.Problems) {
	entries, err := os.ReadDir(path)
	if err != nil {
		ending := endingOf(path)
		if ending != ".tf" && ending != ".tofu" && ending != ".tfvars" && !errors.Is(err, fs.ErrNotExist) {
			return nil, model.Problems{{
				At: model.Position{File: path}, Cause: "not a Terraform source file",
				Fix: "give a folder, or .tf and .tfvars files",
			}}
		}
		return []string{path}, nil
	}
	var files []string
	for _, entry := range entries {
		name, file := entry.Name(), filepath.Join(path, entry.Name())
		switch ending := filepath.Ext(name); {
		case entry.IsDir() || strings.HasPrefix(name, "."):
		case name == "terraform.tfvars":
			files = slices.Insert(files, 0, file)
		case strings.HasSuffix(name, "override.tf"), strings.HasSuffix(name, ".tf.json"),
			strings.HasSuffix(name, ".tfvars.json"):
			im.skip(model.Position{File: file}, "", "override files and JSON are not read",
				"copy what they say into the fleet file")
		case ending == ".tf", ending == ".tofu", strings.HasSuffix(name, ".auto.tfvars"):
			files = append(files, file)
		case ending == ".tfvars" && !slices.ContainsFunc(named, func(p string) bool { return filepath.Clean(p) == file }):
			im.skip(model.Position{File: file}, "", "not read, as Terraform reads it only with -var-file",
				"to use it, give its path to `pvefleet import` too")
		}
	}
	return files, nil
}

func endingOf(path string) string { return strings.ToLower(filepath.Ext(path)) }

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
	if problems := checkDepth(path, data); problems != nil {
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
func checkDepth(path string, data []byte) model.Problems {
	tokens, _ := hclsyntax.LexConfig(data, path, hcl.InitialPos)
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
