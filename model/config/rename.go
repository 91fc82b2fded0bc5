package config

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// A host's name follows "hosts.", or starts a line under [hosts].
const (
	afterHostsKey    = `\[{0,2}\s*hosts\s*\.\s*`
	alsoUnderSection = `(?:` + afterHostsKey + `)?`
)

// renameHost changes a host's name wherever it stands in the text of config.toml, so that the host keeps its place
// and its comments. A result counts only if it reads back as the same config under the new name.
func renameHost(path string, old []byte, from, to string) ([]byte, error) {
	before, problems := configFile.decode(path, old)
	if problems != nil {
		return nil, problems
	}
	wanted := withHostRenamed(before, from, to)
	for _, prefix := range []string{afterHostsKey, alsoUnderSection} {
		data := replaceName(old, prefix, from, to)
		if configFile.readsAs(path, data, wanted) {
			return data, nil
		}
	}
	return nil, fmt.Errorf("%s cannot be renamed safely in the layout of %s; rename it in an editor", from, path)
}

func withHostRenamed(root model.Value, from, to string) model.Value {
	hosts, _ := tree.Get(root, "hosts")
	hosts.Members = slices.Clone(hosts.Members)
	for i, host := range hosts.Members {
		if host.Key == from {
			hosts.Members[i].Key = to
		}
	}
	if defaultHost, _ := tree.Get(root, "default_host"); defaultHost.Text == from {
		root = tree.With(root, "default_host", tree.Text(to))
	}
	return tree.With(root, "hosts", hosts)
}

func replaceName(text []byte, prefix, from, to string) []byte {
	const lineStart = `(?m)^(\x{FEFF}?[ \t]*`
	name := regexp.QuoteMeta(from)
	asKey := regexp.MustCompile(lineStart + prefix + `)["']?` + name + `["']?([ \t]*[.=\]])`)
	asDefaultHost := regexp.MustCompile(lineStart + `default_host\s*=\s*["'])` + name + `(["'])`)

	key := to
	if strings.Contains(to, ".") {
		key = strconv.Quote(to)
	}
	text = asKey.ReplaceAll(text, []byte("${1}"+key+"${2}"))
	return asDefaultHost.ReplaceAll(text, []byte("${1}"+to+"${2}"))
}
