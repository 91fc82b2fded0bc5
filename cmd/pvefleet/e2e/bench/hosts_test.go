// Package bench times the real program as a whole process. With PVEFLEET_LIVE_CONFIG the
// benchmarks of single hosts use those hosts; all others use the simulator.
package bench

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"pvefleet/cmd/pvefleet/e2e"
	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/sim"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const fleetName = "pvefleet-bench"

// hosts are what a benchmark runs on.
type hosts struct {
	e2e.Program
	*model.Config
	b     *testing.B
	world *sim.World // nil for real hosts

	exitCode int // that measured commands must end with
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func simulated(b *testing.B, options sim.Options) hosts {
	h := hosts{Program: e2e.Program{TB: b}, b: b, world: must(sim.Start(options))(b)}
	b.Cleanup(h.world.Close)
	h.Program.Config = h.File("config.toml", string(h.world.ConfigTOML()))
	h.Config = must(config.Load(h.Program.Config))(b)
	return h
}

func realOrSimulated(b *testing.B) hosts {
	if os.Getenv("PVEFLEET_LIVE_CONFIG") == "" {
		return simulated(b, sim.Options{Hosts: sim.Singles(3)})
	}
	h := hosts{Program: e2e.Live(b), b: b}
	h.Config = must(config.Load(h.Program.Config))(b)
	b.Cleanup(h.clear)
	return h
}

func (h hosts) clear() { h.Succeed("destroy", "--fleet", fleetName, "--yes") }

// fleet has the VMs of the peer's benchmark: an imported and grown disk, a static address, no agent.
func (h hosts) fleet(hostCount, eachHost int, settings string) string {
	if hostCount > len(h.Hosts) {
		h.Skipf("needs %d hosts", hostCount)
	}
	var names []string
	for _, host := range h.Hosts[:hostCount] {
		names = append(names, strconv.Quote(host.Name))
	}
	return h.File("fleet.toml", fmt.Sprintf(`fleet = %q
		[[vm]]
		name = "bench-{host}-{n}"
		hosts = [%s]
		count = %d
		agent = false
		on_boot = false
		network = { ipv4 = "198.18.0.10-198.18.255.250/16", gateway4 = "198.18.0.1" }
		cloud_init.user = "ops"
		%s`, fleetName, strings.Join(names, ", "), eachHost, settings))
}

func (h hosts) requests() (count int) {
	if h.world != nil {
		for _, host := range h.world.Hosts() {
			count += len(host.Requests())
		}
	}
	return count
}

// measure times a command, and returns the CPU time of one run. before and after, which may be nil, are not timed.
func (h hosts) measure(vms int, before, after func(), args ...string) time.Duration {
	var cpu time.Duration
	var memory int64
	var requests int
	untimed := func(work func()) {
		h.b.StopTimer()
		if work != nil {
			work()
		}
		h.b.StartTimer()
	}
	h.Command() // builds the program
	for h.b.Loop() {
		untimed(before)
		requests -= h.requests()
		command := h.Command(args...)
		var output bytes.Buffer
		command.Stdout, command.Stderr = &output, &output
		err := command.Start()
		if err == nil {
			peak := watchMemory(command.Process.Pid)
			err = command.Wait()
			memory = max(memory, peak())
		}
		if command.ProcessState.ExitCode() != h.exitCode {
			h.Fatalf("%v: %v\n%.4000s", args, err, &output)
		}
		requests += h.requests()
		cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
		untimed(after)
	}
	runs := float64(h.b.N)
	h.b.ReportMetric(cpu.Seconds()*1000/runs, "cpu-ms")
	if memory > 0 {
		h.b.ReportMetric(float64(memory)/1024, "MiB")
	}
	if requests > 0 && vms > 0 {
		h.b.ReportMetric(float64(requests)/runs/float64(vms), "requests/VM")
	}
	return cpu / time.Duration(h.b.N)
}

// watchMemory reads a process's peak from /proc, until peak is called and gives it in KiB. The figure in
// its rusage would include this process, which holds the simulator.
func watchMemory(pid int) (peak func() int64) {
	result := make(chan int64)
	go func() {
		var highest int64
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(rest, &highest)
			}
			select {
			case result <- highest:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	return func() int64 { return <-result }
}
