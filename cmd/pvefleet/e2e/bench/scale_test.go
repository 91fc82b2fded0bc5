package bench

import (
	"testing"

	"pvefleet/proxmox/sim"
)

// BenchmarkStaticAddresses shows how the work grows with a fleet whose VMs are all each other's peers.
// Tasks and the network take no time, so that it is the program's own.
func BenchmarkStaticAddresses(b *testing.B) {
	sizes := []size{{10, 10}, {100, 10}, {100, 100}}
	b.Run("render", func(b *testing.B) {
		eachSize(b, sizes, func(b *testing.B, s size) {
			h := simulated(b, sim.Options{Hosts: sim.Singles(s.hosts), Fast: true})
			h.measure(s.vms(), nil, nil, "render", h.fleet(s.hosts, s.each, ""), "--out", b.TempDir())
		})
	})
	b.Run("apply", func(b *testing.B) {
		eachSize(b, sizes, func(b *testing.B, s size) {
			h := simulated(b, sim.Options{Hosts: sim.Singles(s.hosts), Fast: true})
			h.measureApply(s, "--no-wait")
		})
	})
}

// BenchmarkApplyMemory makes 1,200 VMs in mode builtin, on hosts whose tasks and boots take time.
func BenchmarkApplyMemory(b *testing.B) {
	s := size{100, 12}
	options := sim.Options{Hosts: sim.Singles(s.hosts), Latency: distantLatency}
	b.Run("no_wait", func(b *testing.B) { simulated(b, options).measureApply(s, "--no-wait") })
	b.Run("following_boots", func(b *testing.B) { simulated(b, options).measureApply(s) })
}

// measureApply removes the VMs before each run but the first. The last run's go with the simulator.
func (h hosts) measureApply(s size, flags ...string) {
	args := append([]string{"apply", h.fleet(s.hosts, s.each, ""), "--yes"}, flags...)
	h.measure(s.vms(), unlessFirst(h.clear), nil, args...)
}

// BenchmarkCommands runs each command on a fleet that exists.
func BenchmarkCommands(b *testing.B) {
	eachSize(b, []size{{3, 4}, {100, 10}, {100, 100}}, func(b *testing.B, s size) {
		h := simulated(b, sim.Options{Hosts: sim.Singles(s.hosts), Latency: distantLatency, Fast: true})
		h.Env = []string{"XDG_STATE_HOME=" + b.TempDir()} // so that logs finds the run
		file := h.fleet(s.hosts, s.each, "")
		create := func() { h.Succeed("apply", file, "--yes", "--no-wait") }
		create()
		run := func(name string, before func(), args ...string) {
			b.Run(name, func(b *testing.B) {
				h.b, h.TB = b, b
				h.measure(s.vms(), before, nil, args...)
			})
		}
		for _, args := range [][]string{
			{"--version"}, {"validate", file}, {"render", file, "--out", b.TempDir()}, {"logs"},
			{"hosts"}, {"doctor"}, {"plan", file}, {"list"}, {"show", "bench-pve1-1"}, {"inventory"}, {"images"},
			{"ssh-config"}, {"export", "--fleet", fleetName},
		} {
			run(args[0], nil, args...)
		}
		run("completion", nil, "__complete", "show", "bench-pve1-")
		run("set", unlessFirst(create), "set", "bench-*", "on_boot=true", "--yes")
		run("destroy", unlessFirst(create), "destroy", "--fleet", fleetName, "--yes")
	})
}

// unlessFirst returns a function that does the work on every call but the first.
func unlessFirst(work func()) func() {
	called := false
	return func() {
		if called {
			work()
		}
		called = true
	}
}
