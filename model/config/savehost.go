package config

import (
	"fmt"
	"os"
	"strings"

	"pvefleet/model"
	"pvefleet/model/tree"
)

// HostUpdate decides what to save, given the config as it is under the lock. It returns the name of the host to
// replace, or "" to add one, and the host that takes its place. If the two names differ, the host is renamed.
type HostUpdate func(current *model.Config) (replaces string, host model.Host, err error)

// UpdateHost adds, changes or renames one host of config.toml in a single write.
func UpdateHost(path string, update HostUpdate) error {
	return configFile.update(path, update.rewrite, os.Rename)
}

// TryUpdateHost reports whether UpdateHost would work. It writes the new text beside the file, and then discards it.
func TryUpdateHost(path string, update HostUpdate) error {
	return configFile.update(path, update.rewrite, dryRun)
}

// AddHost adds a host to config.toml. It fails if the name is taken.
func AddHost(path string, host model.Host) error {
	return UpdateHost(path, func(*model.Config) (string, model.Host, error) { return "", host, nil })
}

func (update HostUpdate) rewrite(path string, text []byte) (content, error) {
	current, problems := decodeFile(path, text, readConfig)
	if problems != nil {
		return content{}, alreadyInvalid(path, problems)
	}
	replaces, host, err := update(current)
	if err != nil {
		return content{}, err
	}
	if err := CheckHostName(host.Name); err != nil {
		return content{}, err
	}
	if _, taken := current.Host(host.Name); taken && host.Name != replaces {
		return content{}, fmt.Errorf("another host in %s is named %q", path, host.Name)
	}
	if _, found := current.Host(replaces); !found && replaces != "" {
		return content{}, NoSuchHost(path, replaces)
	}
	if replaces != "" && replaces != host.Name {
		if text, err = renameHost(path, text, replaces, host.Name); err != nil {
			return content{}, err
		}
	}
	table, err := hostTableForFile(host, path)
	if err != nil {
		return content{}, err
	}
	return configFile.patch(path, text, func(root model.Value) (model.Value, error) {
		return withHost(root, host.Name, table), nil
	})
}

func hostTableForFile(host model.Host, path string) (model.Value, error) {
	var err error
	if host.CAFile, err = resolvePath(host.CAFile, "."); err != nil {
		return model.Value{}, err
	}
	return forFile(hostTable(host), folderOf(path), "hosts", host.Name)
}

func withHost(root model.Value, name string, table model.Value) model.Value {
	hosts, _ := tree.Get(root, "hosts")
	_, hasDefault := tree.Get(root, "default_host")
	// A config's only host is its default without saying so. It stays the default when a second one is added.
	if len(hosts.Members) == 1 && hosts.Members[0].Key != name && !hasDefault {
		root = tree.With(root, "default_host", tree.Text(hosts.Members[0].Key))
	}
	return tree.With(root, "hosts", tree.With(hosts, name, table))
}

// RemoveHost takes a host out of config.toml, and out of default_host.
func RemoveHost(path, name string) error {
	return configFile.edit(path, func(root model.Value) (model.Value, error) {
		hosts, _ := tree.Get(root, "hosts")
		if _, found := tree.Get(hosts, name); !found {
			return root, NoSuchHost(path, name)
		}
		if defaultHost, _ := tree.Get(root, "default_host"); defaultHost.Text == name {
			root = tree.Without(root, "default_host")
		}
		root = tree.With(root, "hosts", tree.Without(hosts, name))
		return tree.Filled(root.Members...), nil
	})
}

// NoSuchHost is the error for a name that the config at path lacks.
func NoSuchHost(path, name string) error {
	return model.Problems{{
		At:    model.Position{File: path},
		Cause: fmt.Sprintf("no host is named %q", name),
		Fix:   "`pvefleet hosts` lists them",
	}}
}

// CheckHostName returns an error if no host can have this name.
func CheckHostName(name string) error {
	var r reader
	r.checkName(entry{}, name, "a host")
	return r.problems.Err()
}

// CheckHost holds a host to the rules of config.toml, without touching a file.
// The error is model.Problems, with keys that start inside the host's table.
func CheckHost(host model.Host) error {
	const path = "config.toml"
	table, err := hostTableForFile(host, path)
	if err != nil {
		return err
	}
	_, problems := configFile.validate(path, withHost(model.Value{}, host.Name, table))
	for i := range problems {
		problems[i].Key = strings.TrimPrefix(problems[i].Key, "hosts."+host.Name+".")
	}
	return problems.Err()
}
