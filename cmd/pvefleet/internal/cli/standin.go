package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox/provision"
)

// inventHosts gives a config without hosts one for each name, glob or group that a fleet asks for. They are learnt
// from the fleet's problems, since layers and placeholders all have a say in them.
func inventHosts(config *model.Config, request provision.Request) {
	config.DefaultHost = "host"
	config.Hosts = []model.Host{{Host: hostconfig.Host{Name: config.DefaultHost}}}
	var tried []string
	for before := -1; len(tried) > before; {
		before = len(tried)
		_, problems := model.Expand(config, request.Fleet, request.Options)
		var patterns []string
		for _, problem := range problems {
			quoted, unmatched := strings.CutPrefix(problem.Cause, "no host matches ")
			if pattern, err := strconv.Unquote(quoted); unmatched && err == nil && !slices.Contains(tried, pattern) {
				tried, patterns = append(tried, pattern), append(patterns, pattern)
			}
		}
		for _, pattern := range patterns {
			if _, err := config.Select([]string{pattern}); err != nil {
				config.Hosts = append(config.Hosts, hostFor(pattern, len(config.Hosts)))
			}
		}
	}
}

// hostFor makes up a host that a pattern matches.
func hostFor(pattern string, number int) model.Host {
	example := func(glob string) string {
		glob = regexp.MustCompile(`\[(.)[^\]]*\]`).ReplaceAllString(glob, "$1")
		return strings.NewReplacer("*", "1", "?", "1").Replace(glob)
	}
	name := fmt.Sprint("host", number)
	if group, isGroup := strings.CutPrefix(pattern, "@"); isGroup {
		return model.Host{Host: hostconfig.Host{Name: name}, Groups: []string{example(group)}}
	}
	if key, value, isVariable := strings.Cut(strings.TrimPrefix(pattern, "vars."), "="); isVariable {
		return model.Host{Host: hostconfig.Host{Name: name}, Vars: map[string]string{key: example(value)}}
	}
	return model.Host{Host: hostconfig.Host{Name: example(pattern)}}
}
