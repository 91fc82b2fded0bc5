package config

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/model/tree"
)

// MaxHosts is the most that one config may have.
const MaxHosts = 1000

var configKeys = []string{"version", "default_host", "hosts", "defaults", "presets", "images"}

// Load reads config.toml. The error is model.Problems; for a missing file it is also fs.ErrNotExist.
func Load(path string) (*model.Config, error) {
	config, err := loadFile(path, readConfig)
	if err != nil {
		return nil, err
	}
	if len(config.Hosts) == 1 {
		config.DefaultHost = config.Hosts[0].Name
	}
	return config, nil
}

func readConfig(root model.Value) (*model.Config, model.Problems) {
	if isFleet(root) && !isConfig(root) {
		return nil, model.Problems{{
			At:    model.Position{File: root.At.File},
			Cause: "this is a fleet file, not a config.toml",
			Fix:   "give it to plan or apply, and let --config name the file that has your [hosts.NAME] tables",
		}}
	}
	config := &model.Config{Path: root.At.File, Presets: map[string]model.Layer{}, Images: map[string]catalogue.Image{}}
	var r reader
	var defaultHost entry
	for _, e := range r.members(entry{Value: root}) {
		if r.problems.Overflows() {
			return nil, r.problems.Sorted()
		}
		switch e.name {
		case "default_host":
			defaultHost = e
			config.DefaultHost = r.text(e)
		case "hosts":
			config.Hosts = r.hosts(e)
		case "defaults":
			config.Defaults = r.layer("config defaults", e)
		case "presets":
			for _, preset := range r.members(e) {
				config.Presets[preset.name] = r.layer("preset "+preset.name, preset)
			}
		case "images":
			for _, image := range r.members(e) {
				config.Images[image.name] = r.image(image)
			}
		default:
			r.misplaced(e)
		}
	}
	r.checkDefaultHost(defaultHost, config)
	return config, r.problems.Sorted()
}

// misplaced reports a key that does not belong at the top of config.toml.
func (r *reader) misplaced(e entry) {
	switch {
	case e.name == "fleet" || e.name == "vm":
		r.fail(e, "VMs are not declared in config.toml", "move them to a fleet file")
	case isHostKey(e.name):
		r.fail(e, "this key belongs to a host", "put it under [hosts.NAME]")
	case e.name != "host" && isSpecKey(e.name):
		r.fail(e, "this is a setting of a VM", "put it under [defaults]")
	default:
		r.unknown(e, configKeys)
	}
}

func (r *reader) hosts(table entry) []model.Host {
	if table.Kind != model.KindTable {
		r.fail(table, "must hold one table for each host", "start each with [hosts.NAME], in single brackets")
		return nil
	}
	if len(table.Members) > MaxHosts {
		r.fail(table, fmt.Sprintf("%d hosts are more than the limit of 1,000", len(table.Members)),
			"split them over several files and choose one with --config")
		return nil
	}
	var hosts []model.Host
	for _, e := range r.members(table) {
		hosts = append(hosts, r.host(e))
	}
	return hosts
}

func (r *reader) checkDefaultHost(e entry, config *model.Config) {
	if _, ok := config.Host(config.DefaultHost); ok || config.DefaultHost == "" {
		return
	}
	var names []string
	for _, host := range config.Hosts {
		names = append(names, host.Name)
	}
	fix := "write the NAME of a [hosts.NAME] table, or remove the line"
	if near := textutil.Nearest(config.DefaultHost, names); near != "" {
		fix = "did you mean " + textutil.Printable(near) + "?"
	}
	r.fail(e, fmt.Sprintf("no host is named %.80q", config.DefaultHost), fix)
}

// checkName allows no glob character, "@" or "/", since those have a meaning where hosts and groups are chosen.
func (r *reader) checkName(e entry, name, what string) {
	if !hostconfig.IsPlainName(name) || utf8.RuneCountInString(name) > 63 {
		r.fail(e, fmt.Sprintf("%.80q cannot be the name of %s", name, what),
			`use up to 63 letters, digits, "-", "_" and "."`)
	}
}

func isSpecKey(key string) bool {
	for _, field := range model.Fields() {
		if first, _, _ := strings.Cut(field.Key, "."); first == key {
			return true
		}
	}
	return false
}

func isFleet(root model.Value) bool {
	_, hasName := tree.Get(root, "fleet")
	_, hasVMs := tree.Get(root, "vm")
	return hasName || hasVMs
}

func isConfig(root model.Value) bool {
	_, hasDefault := tree.Get(root, "default_host")
	hosts, _ := tree.Get(root, "hosts")
	return hasDefault || len(hosts.Members) > 0
}
