// Package terraform converts Terraform files into a fleet and host entries. It understands blocks of the module
// GingerGraham/terraform-bgp-proxmox-vm-cloudimage, and lists of hosts and machines in .tfvars files. Import reads the
// files and returns the result, with what it could not convert. It never runs Terraform.
package terraform

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// Result is what was imported, and everything that was not.
type Result struct {
	Fleet   *model.Fleet // has no entries if only hosts were found
	Hosts   []model.Host // without their secrets
	Skipped model.Problems
}

// machine is one VM on its way into the fleet.
type machine struct {
	label string // such as module.web
	dir   string // of the configuration, which relative paths start from
	spec  model.Value
	needs []string // labels in depends_on
}

type importer struct {
	hosts    []model.Host
	machines []machine
	skipped  model.Problems
	said     map[model.Problem]bool
	listed   map[hcl.Range]bool // values of variables that are already accounted for
}

// Import reads folders, .tf files and .tfvars files. Without a fleet name, the first path gives one.
// A file that cannot be read or parsed gives model.Problems.
func Import(paths []string, fleetName string) (*Result, error) {
	if len(paths) == 0 {
		return nil, errors.New("name a folder, or .tf and .tfvars files, to import")
	}
	im := &importer{said: map[model.Problem]bool{}, listed: map[hcl.Range]bool{}}
	folders, problems := im.readPaths(paths)
	if problems != nil {
		return nil, problems
	}
	scopes := make([]*scope, len(folders))
	for i, f := range folders {
		scopes[i] = im.blocks(f)
	}
	for i, f := range folders {
		im.lists(scopes[i], f)
	}
	fleet, problems := im.fleet(cmp.Or(fleetName, nameFrom(paths[0])))
	if problems != nil {
		return nil, problems
	}
	im.skipped = im.skipped.Sorted()
	if len(fleet.Entries) == 0 && len(im.hosts) == 0 {
		return nil, append(im.skipped,
			model.Problem{At: model.Position{File: strings.Join(paths, ", ")}, Cause: "nothing to import was found",
				Fix: "pvefleet reads blocks of the proxmox-vm-cloudimage module, proxmox providers, and lists of hosts or " +
					"machines in .tfvars"})
	}
	return &Result{Fleet: fleet, Hosts: im.hosts, Skipped: im.skipped}, nil
}

func (im *importer) blocks(f *folder) *scope {
	s := newScope(f)
	providers := im.providers(s, f.blocks)
	for _, block := range f.blocks {
		if block.Type == "module" && len(block.Labels) == 1 && isReferenceModule(block) {
			im.module(s, block, providers)
		} else {
			im.otherBlock(block)
		}
	}
	for name, expr := range s.given {
		if _, used := s.known["var."+name]; used {
			im.listed[expr.Range()] = true
		}
	}
	return s
}

func (im *importer) otherBlock(block *hclsyntax.Block) {
	at, label := position(block.TypeRange), strings.Join(append([]string{block.Type}, block.Labels...), ".")
	switch block.Type {
	case "terraform", "variable", "locals":
	case "provider":
		if !slices.Equal(block.Labels, []string{"proxmox"}) {
			im.skip(at, label, "left out, because it is not the proxmox provider", "")
		}
	case "output":
		im.skip(at, label, "left out, because a fleet file has no outputs",
			"`pvefleet list --json` gives each VM's id, node and addresses")
	case "module":
		im.skip(at, label, "left out, because it is not the proxmox-vm-cloudimage module",
			"if it wraps that module, import its own folder")
	default:
		im.skip(at, label, fmt.Sprintf("left out, because %s blocks are not read", textutil.Printable(block.Type)), "")
	}
}

// skip notes something that was not carried over, once however many copies of its block there are.
func (im *importer) skip(at model.Position, key, cause, fix string) {
	problem := model.Problem{At: at, Key: textutil.Printable(key), Cause: cause, Fix: fix}
	if !im.said[problem] {
		im.said[problem] = true
		im.skipped = append(im.skipped, problem)
	}
}

// nameFrom gives a .tfvars file's own name, such as prod, or else the folder's.
func nameFrom(path string) string {
	path, _ = filepath.Abs(path)
	name, isValues := strings.CutSuffix(filepath.Base(path), ".tfvars")
	if ending := filepath.Ext(name); ending == ".tf" || ending == ".tofu" || isValues && name == "terraform" {
		name = filepath.Base(filepath.Dir(path))
	}
	words := strings.FieldsFunc(strings.ToLower(name),
		func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name = strings.Join(words, "-")
	return cmp.Or(strings.TrimRight(name[:min(len(name), 40)], "-"), "imported")
}
