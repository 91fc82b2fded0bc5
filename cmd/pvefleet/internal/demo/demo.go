// Package demo starts simulated hosts for `pvefleet demo`.
//
// [StartShowcase] runs the hosts that the UI shows, and [Start] any others. Each writes a config.toml that names them.
package demo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"pvefleet/model"
	"pvefleet/model/catalogue"
	"pvefleet/proxmox/sim"
)

const header = "# Simulated hosts of `pvefleet demo`. This file is replaced when the demo starts again.\n"

// showcase is the hosts of the demo on screen: three single nodes and a cluster, all in use by others.
func showcase() sim.Options {
	return sim.Options{Latency: 15 * time.Millisecond, Seed: 1, Hosts: []sim.HostOptions{
		{Name: "pve1", VMs: 7}, {Name: "pve2", VMs: 4}, {Name: "pve3", VMs: 2, Version: "8.4.1"},
		{Name: "cluster", VMs: 12, Nodes: []string{"node1", "node2", "node3"}},
	}}
}

// showcaseDefaults give the demo's first boots something to show, and make those on one host fail.
const showcaseDefaults = `
[hosts.pve1.defaults]
cloud_init.packages = ["nginx"]
cloud_init.runcmd = ["echo the site is up"]

[hosts.pve2.defaults]
cloud_init.packages = ["postgresql"]

[hosts.pve3.defaults]
cloud_init.packages = ["ngnix"] # misspelt, to show a first boot that fails
`

// StartShowcase is Start for the hosts of showcase, with guests that install packages.
func StartShowcase(dir string) (world *sim.World, configPath string, err error) {
	return start(dir, showcase(), showcaseDefaults)
}

// Singles is count single-node hosts, with vms of other people's shared out among them.
func Singles(count, vms int) []sim.HostOptions {
	hosts := sim.Singles(count)
	for i := range hosts {
		hosts[i].VMs = (vms + count - 1 - i) / count
	}
	return hosts
}

// Start makes the hosts. Once they listen, config.toml appears in dir in one step.
// It replaces only the config of an earlier demo.
func Start(dir string, options sim.Options) (world *sim.World, configPath string, err error) {
	return start(dir, options, "")
}

func start(dir string, options sim.Options, moreConfig string) (world *sim.World, configPath string, err error) {
	configPath = filepath.Join(dir, "config.toml")
	if err := removeOldConfig(configPath); err != nil {
		return nil, "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, "", err
	}
	if world, err = sim.Start(options); err != nil {
		return nil, "", err
	}
	if err := writeAtomically(configPath, append(demoConfig(world), moreConfig...)); err != nil {
		world.Close()
		return nil, "", err
	}
	return world, configPath, nil
}

func removeOldConfig(path string) error {
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case len(content) > 0 && !bytes.HasPrefix(content, []byte(header)):
		return model.Problems{{
			At:    model.Position{File: path},
			Cause: "this file is not a demo's, and is left alone",
			Fix:   "serve from another folder",
		}}
	}
	return os.Remove(path)
}

// demoConfig restates the catalogue without its lists of checksums, which would be fetched from the publishers.
// A simulated host only pretends to download.
func demoConfig(world *sim.World) []byte {
	text := append([]byte(header), world.ConfigTOML()...)
	for _, image := range catalogue.Images() {
		text = fmt.Appendf(text, "\n[images.%q]\nurl = %q\nprofile = %q\nuser = %q\n",
			image.Written, image.Location, image.Profile, image.User)
		if image.CPULevel != 0 {
			text = fmt.Appendf(text, "cpu_level = %d\n", image.CPULevel)
		}
		if image.MinSize != 0 {
			text = fmt.Appendf(text, "min_size = %q\n", image.MinSize)
		}
	}
	return text
}

func writeAtomically(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".config-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
