package cli

import (
	"fmt"
	"regexp"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox/provision/plan"
)

// assumeHosts gives a config without hosts one for each name, glob or group that a fleet asks for. The patterns are
// taken from the fleet's problems, because layers and placeholders can all change them.
func assumeHosts(config *model.Config, request plan.Request) {
	config.DefaultHost = "host"
	config.Hosts = []model.Host{{Host: hostconfig.Host{Name: config.DefaultHost}}}
	tried := map[string]bool{}
	// A new host can bring more patterns into play, so this repeats until none is new.
	for foundNew := true; foundNew; {
		foundNew = false
		_, problems := model.Expand(config, request.Fleet, request.Options)
		for _, problem := range problems {
			pattern := problem.HostPattern
			if problem.Kind != model.NoHostMatches || tried[pattern] {
				continue
			}
			tried[pattern] = true
			foundNew = true
			if _, err := config.Select([]string{pattern}); err != nil {
				config.Hosts = append(config.Hosts, hostMatching(pattern, len(config.Hosts)))
			}
		}
	}
}

// hostMatching makes up a host that a pattern matches.
func hostMatching(pattern string, number int) model.Host {
	name := fmt.Sprint("host", number)
	if group, isGroup := strings.CutPrefix(pattern, "@"); isGroup {
		return model.Host{Host: hostconfig.Host{Name: name}, Groups: []string{textMatching(group)}}
	}
	if key, value, isVariable := strings.Cut(strings.TrimPrefix(pattern, "vars."), "="); isVariable {
		return model.Host{Host: hostconfig.Host{Name: name}, Vars: map[string]string{key: textMatching(value)}}
	}
	return model.Host{Host: hostconfig.Host{Name: textMatching(pattern)}}
}

// textMatching makes up a text that a glob matches.
func textMatching(glob string) string {
	characterClass := regexp.MustCompile(`\[(.)[^\]]*\]`)
	glob = characterClass.ReplaceAllString(glob, "$1")
	return strings.NewReplacer("*", "1", "?", "1").Replace(glob)
}
