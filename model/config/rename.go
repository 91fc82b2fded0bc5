package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// CheckHostName says why a host cannot have a name, or is nil.
func CheckHostName(name string) error {
	var r reader
	r.checkName(entry{}, name, "a host")
	return r.problems.Err()
}

// RenameHost changes a host's name where it stands in config.toml, and in default_host.
func RenameHost(path, from, to string) error {
	if err := CheckHostName(to); err != nil {
		return err
	}
	target, err := followLinks(path)
	if err != nil {
		return err
	}
	unlock, err := lockFolder(filepath.Dir(target))
	if err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	defer unlock()
	old, err := ReadFile(path)
	if err != nil {
		return err
	}
	before, problems := configFile.meaning(path, old)
	if problems != nil {
		return problems
	}
	wanted, err := withHostRenamed(before, from, to)
	if err != nil {
		return err
	}
	// The name follows "hosts.", or starts a line under [hosts]. A spelling counts only if it reads back as wanted.
	for _, lead := range []string{`\[{0,2}\s*hosts\s*\.\s*`, `(?:\[{0,2}\s*hosts\s*\.\s*)?`} {
		data := respelled(old, lead, from, to)
		if got, problems := configFile.meaning(path, data); problems != nil || !tree.Equal(got, wanted) {
			continue
		}
		if err := configFile.replace(target, data, true, holdsSecret(wanted)); err != nil {
			return fmt.Errorf("cannot save %s: %w", path, err)
		}
		return nil
	}
	return fmt.Errorf("%s cannot be renamed safely in the layout of %s; rename it in an editor", from, path)
}

func withHostRenamed(root model.Value, from, to string) (model.Value, error) {
	hosts, _ := tree.Get(root, "hosts")
	at := slices.IndexFunc(hosts.Members, func(host model.Member) bool { return host.Key == from })
	if at < 0 {
		return root, fmt.Errorf("no host is named %q", from)
	}
	if _, taken := tree.Get(hosts, to); taken {
		return root, fmt.Errorf("another host is named %q", to)
	}
	hosts.Members = slices.Clone(hosts.Members)
	hosts.Members[at].Key = to
	if chosen, _ := tree.Get(root, "default_host"); chosen.Text == from {
		root = tree.With(root, "default_host", tree.Text(to))
	}
	return tree.With(root, "hosts", hosts), nil
}

func respelled(text []byte, lead, from, to string) []byte {
	key := to
	if strings.Contains(to, ".") {
		key = strconv.Quote(to)
	}
	const lineStart = `(?m)^(\x{FEFF}?[ \t]*`
	name := `["']?` + regexp.QuoteMeta(from) + `["']?`
	text = regexp.MustCompile(lineStart+lead+`)`+name+`([ \t]*[.=\]])`).ReplaceAll(text, []byte("${1}"+key+"${2}"))
	return regexp.MustCompile(lineStart+`default_host\s*=\s*["'])`+regexp.QuoteMeta(from)+`(["'])`).ReplaceAll(text, []byte("${1}"+to+"${2}"))
}
