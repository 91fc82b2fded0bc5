package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/config/tomldoc"
	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

// formatVersion is the highest `version` that this program reads, in either file.
const formatVersion = 1

// unreadableError is both the problem to show and the system's error, for errors.Is.
type unreadableError struct {
	model.Problems
	cause error
}

func (u unreadableError) Unwrap() []error { return []error{u.Problems, u.cause} }

// ReadFile reads a file that people write.
// The error is model.Problems; for a missing file it is also fs.ErrNotExist.
func ReadFile(path string) ([]byte, error) {
	data, err := model.ReadFile(path)
	if err != nil {
		return nil, unreadableError{model.Problems{model.Unreadable(path, err)}, err}
	}
	return data, nil
}

func loadFile[T any](path string, read func(root model.Value) (*T, model.Problems)) (*T, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	loaded, problems := decodeFile(path, data, read)
	return loaded, problems.Err()
}

// firstValues is how many keys and list items are read before the rest. Nearly every file has fewer.
const firstValues = 120_000

// decodeFile reads the beginning of a long file first, so that one which is not ours is refused at little cost.
func decodeFile[T any](path string, data []byte, read func(model.Value) (*T, model.Problems)) (*T, model.Problems) {
	document, root, problems := parseUpTo(path, data, firstValues)
	if problems == nil && document.CutAt() > 0 {
		cutAt := model.Position{File: path, Line: document.CutAt()}
		_, found := read(root)
		if certain := sliceutil.Filter(found, isCertainInPartialFile); len(certain) > 0 {
			return nil, append(certain, model.Problem{
				At: cutAt, Cause: "the file is very long, and may have more problems", Fix: "put these right first",
			})
		}
		_, root, problems = parse(path, data)
	}
	if problems != nil {
		return nil, problems
	}
	return read(root)
}

// isCertainInPartialFile reports whether a problem in a file's beginning is surely one of the whole file.
func isCertainInPartialFile(problem model.Problem) bool {
	return problem.Kind == model.UnknownKey || problem.Kind == model.BadScalar || problem.Kind == model.TooManyVMs
}

// parse returns a file's document, and its keys without `version`.
func parse(path string, data []byte) (*tomldoc.Document, model.Value, model.Problems) {
	return parseUpTo(path, data, tomldoc.WholeFile)
}

func parseUpTo(path string, data []byte, values int) (*tomldoc.Document, model.Value, model.Problems) {
	document, problems := tomldoc.Parse(data, model.Position{File: path, Dir: folderOf(path)}, values)
	if problems != nil {
		return nil, model.Value{}, problems
	}
	root := document.Value()
	version, found := tree.Get(root, "version")
	if !found {
		return document, root, nil
	}
	if problems := checkVersion(version); problems != nil {
		return nil, model.Value{}, problems
	}
	return document, tree.Without(root, "version"), nil
}

func checkVersion(version model.Value) model.Problems {
	problem := model.Problem{At: version.At, Key: "version"}
	number, err := strconv.ParseFloat(strings.TrimSpace(version.Text), 64)
	switch {
	case number == formatVersion:
		return nil
	case err == nil && number > formatVersion:
		problem.Cause = fmt.Sprintf("this file is for a newer pvefleet: its format is version %v, and this one reads %d",
			number, formatVersion)
		problem.Fix = "upgrade pvefleet"
	default:
		problem.Cause = "not a version of this file's format"
		problem.Fix = "write version = 1, or leave it out"
	}
	return model.Problems{problem}
}

// reader reads the tables that are not specs, and gathers every problem.
type reader struct{ problems model.Problems }

// entry is a value with the names that messages call it by.
type entry struct {
	model.Value
	name string // the last part of its key, such as endpoint
	key  string // its whole key, such as hosts.pve1.endpoint
}

func (r *reader) fail(e entry, cause, fix string) {
	r.problems = append(r.problems, model.Problem{At: e.At, Key: textutil.Printable(e.key), Cause: cause, Fix: fix})
}

// check reports a parser's error, if there is one.
func (r *reader) check(e entry, err error) {
	if err != nil {
		cause, fix := textutil.CauseAndFix(err)
		r.fail(e, cause, fix)
	}
}

func (r *reader) unknown(e entry, known []string) {
	if r.problems.Overflows() {
		return
	}
	fix := "the keys here are " + strings.Join(known, ", ")
	if near := textutil.Nearest(e.name, known); near != "" {
		fix = "did you mean " + near + "?"
	}
	r.fail(e, "unknown key", fix)
	r.problems[len(r.problems)-1].Kind = model.UnknownKey
}

func (r *reader) failNotTable(e entry) {
	r.fail(e, "must be a table", "write ["+textutil.Printable(e.key)+"] with its keys on the lines below")
}

func (r *reader) members(table entry) []entry {
	if table.Kind != model.KindTable {
		r.failNotTable(table)
	}
	entries := make([]entry, len(table.Members))
	for i, m := range table.Members {
		entries[i] = entry{m.Value, m.Key, strings.TrimPrefix(table.key+"."+m.Key, ".")}
	}
	return entries
}

// verbatim returns a scalar with the spaces around it.
func (r *reader) verbatim(e entry) string {
	if e.Kind == model.KindList || e.Kind == model.KindTable {
		r.fail(e, "must be one text, not a list or a table", `write it as "text"`)
	}
	return e.Text
}

func (r *reader) text(e entry) string { return strings.TrimSpace(r.verbatim(e)) }

func (r *reader) boolean(e entry) bool {
	word := strings.ToLower(strings.TrimSpace(e.Text))
	value := slices.Contains([]string{"true", "yes", "on", "1"}, word)
	if !value && !slices.Contains([]string{"false", "no", "off", "0"}, word) {
		r.fail(e, "must be true or false", "write one of them")
	}
	return value
}

func (r *reader) integer(e entry, least, most int) int {
	number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(e.Text), ".0"))
	if err != nil || number < least || number > most {
		r.fail(e, "must be a whole number", fmt.Sprintf("write one from %d to %d", least, most))
	}
	return number
}

// words reads a list of names, or one text that has commas between them.
func (r *reader) words(e entry) []string {
	items := e.Items
	if e.Kind != model.KindList {
		items = []model.Value{e.Value}
	}
	var words []string
	for _, item := range items {
		for word := range strings.SplitSeq(r.text(entry{item, e.name, e.key}), ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, word)
			}
		}
	}
	return words
}

func (r *reader) layer(name string, table entry) model.Layer {
	if table.Kind != model.KindTable {
		r.failNotTable(table)
		return model.Layer{}
	}
	if r.problems.Overflows() {
		return model.Layer{}
	}
	layer, problems := model.NewLayer(name, table.Value)
	r.problems = append(r.problems, problems...)
	return layer
}
