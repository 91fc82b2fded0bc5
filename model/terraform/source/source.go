// Package source works out Terraform's source files without Terraform. ReadPaths parses them, and Evaluate returns each
// copy of each block of a Proxmox provider, through count, for_each, dynamic blocks and local modules. What only a
// provider could tell is unknown, and says what it depends on.
package source

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty/function"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
)

// Configuration is a root module with all that it calls.
type Configuration struct {
	Instances []block.Instance // of the Proxmox providers' resources, and of the modules that Options.Keep chose
	Providers []block.Provider
	Unread    []Unread
	Unused    []block.Member // the values of the variables that no block refers to
}

// Unread is a block that gave no instances.
type Unread struct {
	Type  string // as in block.Instance, or "output", "provider" or "provisioner"
	Label string
	At    model.Position
	Why   []string // what its count or for_each depends on; nil if that is not the reason
}

// Options are what the caller knows about the providers.
type Options struct {
	// Keep chooses the modules to return as they are called, without looking into them.
	Keep    func(call ModuleCall) bool
	Secrets block.Secrets // is added to, and used to find text that holds a secret
}

// ModuleCall describes a module block.
type ModuleCall struct {
	Source   string
	Inputs   []string
	Readable bool // its files are at hand
}

// maxInstances bounds the copies of all blocks together, since modules multiply them.
const maxInstances = 10 * model.MaxVMs

// evaluation is what all modules of one root module share.
type evaluation struct {
	Options
	root       *Folder
	folders    map[string]*Folder // of the called modules, nil where one cannot be read
	downloaded map[string]string  // the folders that `terraform init` filled, by the path of module names
	attributes map[string]bool    // every attribute name that any expression uses
	functions  map[string]function.Function
	workspace  string
	instances  int
	result     Configuration
	problems   model.Problems
}

// Evaluate works out a root module. The problems are those of called modules that cannot be parsed.
func Evaluate(root *Folder, options Options) (Configuration, model.Problems) {
	e := &evaluation{
		Options: options, root: root, folders: map[string]*Folder{}, downloaded: downloadedModules(root.Dir),
		attributes: map[string]bool{}, workspace: selectedWorkspace(root.Dir),
	}
	e.functions = e.allFunctions()
	e.scan(root, "", 0)
	s := e.newScope(root)
	for _, value := range root.values {
		s.given[value.Name] = argument{expr: value.Expr, evaluate: s.constant(value.Expr)}
	}
	s.collect()
	used := usedVariables(root)
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		if !used[name] {
			value, _ := e.export(s.variable(name), s.given[name].expr, nil)
			e.result.Unused = append(e.result.Unused, block.Member{Key: name, Value: value})
		}
	}
	return e.result, e.problems
}

// scan reads the modules that a folder calls, and notes the attribute names that they all use.
func (e *evaluation) scan(f *Folder, key string, depth int) {
	resources := map[string]bool{}
	for _, b := range f.blocks {
		resources[strings.Join(b.Labels, ".")] = true
	}
	for _, b := range f.blocks {
		_ = hclsyntax.VisitAll(b, func(node hclsyntax.Node) hcl.Diagnostics {
			e.noteAttributes(node, resources)
			return nil
		})
		if b.Type != "module" || len(b.Labels) != 1 || depth >= maxDepth {
			continue
		}
		childKey := strings.TrimPrefix(key+"."+b.Labels[0], ".")
		dir := e.moduleDir(f, b, childKey)
		if _, seen := e.folders[dir]; seen || dir == "" {
			continue
		}
		child := &Folder{Dir: dir}
		problems := child.readDir(nil, map[string]bool{})
		e.folders[dir] = nil
		if len(child.blocks) > 0 {
			e.problems = append(e.problems, problems...)
			e.folders[dir] = child
			e.scan(child, childKey, depth+1)
		}
	}
}

// noteAttributes passes over the names of blocks and locals. Every resource's value has each noted name, so these would
// make the work grow with the square of the number of blocks.
func (e *evaluation) noteAttributes(node hclsyntax.Node, resources map[string]bool) {
	var steps hcl.Traversal
	switch node := node.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		names := namesOf(node.Traversal)
		steps = node.Traversal
		switch {
		case names[0] == "data":
			steps = steps[min(3, len(names)):]
		case slices.Contains([]string{"var", "local", "module"}, names[0]),
			len(names) > 1 && resources[names[0]+"."+names[1]]:
			steps = steps[min(2, len(names)):]
		}
	case *hclsyntax.RelativeTraversalExpr:
		steps = node.Traversal
	}
	for _, step := range steps {
		if attribute, ok := step.(hcl.TraverseAttr); ok {
			e.attributes[attribute.Name] = true
		}
	}
}

// moduleDir is where a called module's files would be, or "".
func (e *evaluation) moduleDir(caller *Folder, call *hclsyntax.Block, key string) string {
	source := literalText(call.Body, "source")
	if source == "." || source == ".." || strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
		return filepath.Join(caller.Dir, source)
	}
	return e.downloaded[key]
}

func downloadedModules(root string) map[string]string {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	data, _ := model.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json"))
	_ = json.Unmarshal(data, &manifest) // without it, each remote module is named as left out
	dirs := map[string]string{}
	for _, module := range manifest.Modules {
		dirs[module.Key] = filepath.Join(root, module.Dir)
	}
	return dirs
}

func usedVariables(f *Folder) map[string]bool {
	used := map[string]bool{}
	for _, b := range f.blocks {
		if b.Type == "variable" || b.Type == "output" {
			continue
		}
		for _, reference := range references(b.Body) {
			if names := namesOf(reference); names[0] == "var" && len(names) > 1 {
				used[names[1]] = true
			}
		}
	}
	return used
}

// collect adds a module's blocks to the result, in the order written.
func (s *scope) collect() {
	for _, b := range s.folder.blocks {
		switch {
		case b.Type == "provider" && len(b.Labels) == 1 && s.isProxmox(b.Labels[0]):
			s.ownProviders()
		case b.Type == "module" && len(b.Labels) == 1:
			s.collectModule(b)
		case (b.Type == "resource" || b.Type == "data") && len(b.Labels) == 2:
			s.collectResource(b)
		case b.Type == "provider", b.Type == "output" && s.address == "":
			s.leaveOut(b.Type, b.Type+"."+strings.Join(b.Labels, "."), b, nil)
		}
	}
}

func (s *scope) leaveOut(blockType, name string, b *hclsyntax.Block, why []string) {
	s.result.Unread = append(s.result.Unread,
		Unread{Type: blockType, Label: block.Label(s.address + name), At: position(b.TypeRange), Why: why})
}
