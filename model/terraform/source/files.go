package source

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"pvefleet/model"
)

// Folder is the files of one directory, which Terraform reads as one module.
type Folder struct {
	Dir    string
	States []string       // the paths of state files
	Unread model.Problems // files that are there and were not read

	blocks []*hclsyntax.Block
	values []*hclsyntax.Attribute // from .tfvars files, weakest first
}

const defaultState = "terraform.tfstate"

// ReadPaths reads folders as Terraform would, and files as they are named. A .tfvars file that is named gives its
// values to every folder, like -var-file. A state that is named takes the place of the first folder's own.
func ReadPaths(paths []string) ([]*Folder, model.Problems) {
	var folders []*Folder
	var named Folder
	var problems model.Problems
	folderAt := func(dir string) *Folder {
		i := slices.IndexFunc(folders, func(f *Folder) bool { return f.Dir == dir })
		if i < 0 {
			i = len(folders)
			folders = append(folders, &Folder{Dir: dir})
		}
		return folders[i]
	}
	read := map[string]bool{}
	for _, path := range paths {
		path = filepath.Clean(path)
		info, err := os.Stat(path)
		switch ending := endingOf(path); {
		case err == nil && info.IsDir():
			problems = append(problems, folderAt(path).readDir(paths, read)...)
		case ending == ".tfvars":
			problems = append(problems, named.readFile(path, read)...)
		case ending == ".tfstate", ending == ".json", err == nil && info.Mode()&fs.ModeNamedPipe != 0:
			named.States = append(named.States, path)
		case ending == ".tf", ending == ".tofu", errors.Is(err, fs.ErrNotExist):
			problems = append(problems, folderAt(filepath.Dir(path)).readFile(path, read)...)
		default:
			problems = append(problems, model.Problem{
				At: model.Position{File: path}, Cause: "not a Terraform source file",
				Fix: "give a folder, or .tf, .tfvars, .tfstate and .json files",
			})
		}
	}
	if len(folders) == 0 {
		folderAt(filepath.Dir(paths[0]))
	}
	for _, f := range folders {
		f.values = append(f.values, named.values...)
	}
	if len(named.States) > 0 {
		folders[0].States = named.States
	}
	return folders, problems
}

// readDir reads the files that Terraform would. named are the paths on the command line.
func (f *Folder) readDir(named []string, read map[string]bool) (problems model.Problems) {
	entries, err := os.ReadDir(f.Dir)
	if err != nil {
		return model.Problems{model.Unreadable(f.Dir, err)}
	}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		file := filepath.Join(f.Dir, name)
		at := model.Position{File: file}
		replacedByTofu := slices.ContainsFunc(entries, func(other fs.DirEntry) bool {
			return other.Name() == strings.TrimSuffix(name, ".tf")+".tofu"
		})
		switch ending := filepath.Ext(name); {
		case entry.IsDir() || strings.HasPrefix(name, ".") && !strings.HasSuffix(name, ".auto.tfvars"):
		case ending == ".tf" && replacedByTofu:
		case name == "terraform.tfvars":
			files = slices.Insert(files, 0, file)
		case name == defaultState:
			f.States = []string{file}
		case name == "override.tf", strings.HasSuffix(name, "_override.tf"), strings.HasSuffix(name, ".tf.json"),
			strings.HasSuffix(name, ".tfvars.json"):
			f.Unread = append(f.Unread, model.Problem{
				At: at, Cause: "override files and JSON are not read", Fix: "copy what they say into the fleet file",
			})
		case name == "terragrunt.hcl":
			f.Unread = append(f.Unread, model.Problem{
				At: at, Cause: "Terragrunt's files are not read", Fix: "import what `terragrunt show -json` writes",
			})
		case ending == ".tf", ending == ".tofu", strings.HasSuffix(name, ".auto.tfvars"):
			files = append(files, file)
		case ending == ".tfvars" && !slices.ContainsFunc(named, func(p string) bool { return filepath.Clean(p) == file }):
			f.Unread = append(f.Unread, model.Problem{
				At: at, Cause: "not read, as Terraform reads it only with -var-file",
				Fix: "to use it, give its path to `pvefleet import` too",
			})
		}
	}
	for _, file := range files {
		problems = append(problems, f.readFile(file, read)...)
	}
	return problems
}

func (f *Folder) readFile(path string, read map[string]bool) model.Problems {
	isValues := endingOf(path) == ".tfvars"
	if read[path] && !isValues {
		return nil
	}
	read[path] = true
	body, problems := parseFile(path)
	if body != nil {
		f.blocks = append(f.blocks, body.Blocks...)
		f.values = append(f.values, inOrder(body)...)
	}
	return problems
}

func endingOf(path string) string { return strings.ToLower(filepath.Ext(path)) }
