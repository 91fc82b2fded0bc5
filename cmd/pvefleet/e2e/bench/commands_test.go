package bench

import (
	"fmt"
	"testing"
	"time"

	"pvefleet/proxmox/sim"
)

const native = `cloud_init.mode = "native"`

type size struct{ hosts, each int }

func (s size) vms() int { return s.hosts * s.each }

func eachSize(b *testing.B, sizes []size, run func(*testing.B, size)) {
	for _, s := range sizes {
		b.Run(fmt.Sprintf("%d_on_%d", s.vms(), s.hosts), func(b *testing.B) { run(b, s) })
	}
}

var usualSizes = []size{{1, 1}, {3, 4}}

func BenchmarkCreate(b *testing.B) {
	for _, kind := range [][2]string{{"native", native}, {"builtin", ""}, {"linked", native + "\nlinked_clone = true"}} {
		b.Run(kind[0], func(b *testing.B) {
			eachSize(b, usualSizes, func(b *testing.B, s size) {
				h := realOrSimulated(b)
				if kind[0] == "linked" { // the bases stay, as they do for users
					h.Succeed("apply", h.fleet(s.hosts, 1, kind[1]), "--yes", "--no-wait")
					h.clear()
				}
				h.measure(s.vms(), nil, h.clear, "apply", h.fleet(s.hosts, s.each, kind[1]), "--yes", "--no-wait")
			})
		})
	}
}

func BenchmarkPlanWithNoChanges(b *testing.B) {
	eachSize(b, usualSizes, func(b *testing.B, s size) {
		h := realOrSimulated(b)
		file := h.fleet(s.hosts, s.each, native)
		h.Succeed("apply", file, "--yes")
		h.measure(s.vms(), nil, nil, "plan", file)
	})
}

func BenchmarkDestroy(b *testing.B) {
	eachSize(b, usualSizes, func(b *testing.B, s size) {
		h := realOrSimulated(b)
		file := h.fleet(s.hosts, s.each, native)
		h.measure(s.vms(), func() { h.Succeed("apply", file, "--yes") }, nil, "destroy", "--fleet", fleetName, "--yes")
	})
}

const distantLatency = 50 * time.Millisecond

func BenchmarkCreateFarAway(b *testing.B) {
	eachSize(b, []size{{1, 10}, {10, 10}, {100, 10}}, func(b *testing.B, s size) {
		h := simulated(b, sim.Options{Hosts: sim.Singles(s.hosts), Latency: distantLatency})
		h.measure(s.vms(), nil, h.clear, "apply", h.fleet(s.hosts, s.each, native), "--yes")
	})
}

// BenchmarkAmongOtherVMs measures what the search for VMs without our tag costs, and which commands are spared it.
func BenchmarkAmongOtherVMs(b *testing.B) {
	const ours = 10
	h := simulated(b, sim.Options{Hosts: []sim.HostOptions{{Name: "pve1", VMs: 10_000}}, Fast: true})
	file := h.fleet(1, ours, "")
	h.Succeed("apply", file, "--yes")
	for _, command := range []struct {
		name string
		args []string
	}{
		{"plan", []string{"plan", file}},
		{"plan_prune", []string{"plan", file, "--prune"}},
		{"plan_create", []string{"plan", file, "--set", fmt.Sprint("count=", ours+1)}},
		{"list", []string{"list"}},
		{"list_tagged_only", []string{"list", "--tagged-only"}},
	} {
		b.Run(command.name, func(b *testing.B) {
			h.b, h.TB = b, b
			h.measure(ours, nil, nil, command.args...)
		})
	}
}
