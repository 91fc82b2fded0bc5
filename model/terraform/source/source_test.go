package source

import (
	"maps"
	"slices"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func TestTheNamesOfBlocksAreNoAttributes(t *testing.T) {
	const text = `resource "some_vm" "web" {
  all = [some_vm.web.a, data.some_file.iso.b, local.vms.c, module.k8s.d, var.size, [for some_vm in [] : some_vm.e]]
}`
	file, diagnostics := hclsyntax.ParseConfig([]byte(text), "main.tf", hcl.InitialPos)
	if diagnostics.HasErrors() {
		t.Fatal(diagnostics)
	}
	e := &evaluation{attributes: map[string]bool{}}
	e.scan(&Folder{blocks: file.Body.(*hclsyntax.Body).Blocks}, "", 0)
	if got := slices.Sorted(maps.Keys(e.attributes)); !slices.Equal(got, []string{"a", "b", "c", "d", "e"}) {
		t.Errorf("the attributes are %v", got)
	}
}
