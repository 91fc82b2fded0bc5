package apply

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/sliceutil"
)

// functions returns the functions and methods with a name that the package in a folder declares.
func functions(t *testing.T, dir, name string) (found []*ast.FuncDecl) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if function, is := declaration.(*ast.FuncDecl); is && function.Name.Name == name {
				found = append(found, function)
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s has no function %s", dir, name)
	}
	return found
}

// The compiler cannot tell whether a type switch is complete, so this reads the source.
func TestEveryOperationIsCarriedOut(t *testing.T) {
	var handled []string
	ast.Inspect(functions(t, ".", "execute")[0], func(node ast.Node) bool {
		if clause, is := node.(*ast.CaseClause); is {
			handled = append(handled, sliceutil.Map(clause.List, types.ExprString)...)
		}
		return true
	})
	for _, method := range functions(t, "../plan", "Losses") {
		operation := "*plan." + strings.TrimPrefix(types.ExprString(method.Recv.List[0].Type), "*")
		if !slices.Contains(handled, operation) {
			t.Errorf("job.execute has no case for %s", operation)
		}
	}
}
