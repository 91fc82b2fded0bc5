package ui

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/uitest"
)

// outputChunks passes on what a program writes, without the cost of an emulator.
type outputChunks chan string

func (w outputChunks) Write(data []byte) (int, error) {
	w <- string(data)
	return len(data), nil
}

func (w outputChunks) until(text string) {
	for written := range w {
		if strings.Contains(written, text) {
			return
		}
	}
}

func runWithoutEmulator(b *testing.B, cfg *model.Config) (out outputChunks, stop func()) {
	in, keys, err := os.Pipe()
	if err != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithCancel(b.Context())
	out = make(outputChunks, 4096)
	ended := make(chan error)
	go func() {
		_, err := Run(ctx, Options{Config: cfg, Stdin: in, Stdout: out,
			Program: []tea.ProgramOption{tea.WithWindowSize(200, 50)}})
		ended <- err
	}()
	return out, func() {
		cancel()
		if err := <-ended; err != nil {
			b.Error(err)
		}
		_ = keys.Close()
	}
}

// BenchmarkFirstFrame is from Run to the first list of hosts on the terminal, with hosts that never answer.
func BenchmarkFirstFrame(b *testing.B) {
	for _, count := range []int{1, 200} {
		b.Run(fmt.Sprint(count, "-silent-hosts"), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				silent, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					b.Fatal(err)
				}
				cfg := &model.Config{}
				for i := range count {
					cfg.Hosts = append(cfg.Hosts, model.Host{Host: hostconfig.Host{
						Name:     fmt.Sprint("pve", i),
						Endpoint: "https://" + silent.Addr().String(),
						TokenID:  "ops@pve!t",
						Secret:   hostconfig.Credential{Value: "secret"},
						Insecure: true,
					}})
				}
				b.StartTimer()
				out, stop := runWithoutEmulator(b, cfg)
				out.until("pve0")
				b.StopTimer()
				stop()
				_ = silent.Close()
				time.Sleep(50 * time.Millisecond) // for its connections to die away
				b.StartTimer()
			}
		})
	}
}

// BenchmarkKeyToTerminal is from a key to the bytes of its frame, with 10,000 VMs listed. It includes the wait for the
// renderer's next tick.
func BenchmarkKeyToTerminal(b *testing.B) {
	hosts := sim.Singles(50)
	for i := range hosts {
		hosts[i].VMs = 200
	}
	_, cfg := simtest.Start(b, hosts...)
	a := launch(b, uitest.Large, Options{Config: cfg})
	a.WaitFor("50 of 50 hosts online")
	a.Press("v")
	a.WaitFor("1/10000")
	time.Sleep(time.Second) // the simulated hosts share this process, and opening the list asks them all
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		a.Press("j")
		a.WaitFor(fmt.Sprintf(" %d/10000", len(times)+2))
		times = append(times, time.Since(began))
		time.Sleep(time.Duration(len(times)%9) * time.Millisecond) // keys do not keep step with frames
	}
	uitest.ReportP99(b, times)
}

// BenchmarkLogLineToScreen makes 1,000 VMs on 100 hosts that are 50 ms away, and times ten lines from the moment that
// a task writes them until the terminal shows them. The hosts share this process, and its CPU.
func BenchmarkLogLineToScreen(b *testing.B) {
	for _, mode := range []string{"native", "builtin"} {
		b.Run(mode, func(b *testing.B) {
			timeLogLines(b, strings.Replace(webFleet, "count = 2", "count = 10\ncloud_init.mode = '"+mode+"'", 1))
		})
	}
}

func timeLogLines(b *testing.B, fleet string) {
	var times []time.Duration
	for b.Loop() {
		world, err := sim.Start(sim.Options{Hosts: sim.Singles(100), Latency: 50 * time.Millisecond, Fast: true})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(world.Close)
		cfg, err := config.Load(writeFile(b, filepath.Join(b.TempDir(), "config.toml"), string(world.ConfigTOML())))
		if err != nil {
			b.Fatal(err)
		}
		release := holdStarts(b, world.Host("pve100")) // or the results could take the screen before the last line
		type probe struct {
			line  string
			write func()
		}
		probes := make(chan probe, 10)
		world.Host("pve1").Intercept(func(request sim.Request) sim.Fault {
			if !isPost(request, "/status/start") {
				return sim.Fault{}
			}
			held, write := context.WithCancel(b.Context())
			next := probe{"probe of " + request.Path, write}
			probes <- next
			return sim.Fault{HoldTask: held.Done(), WarnTask: next.line}
		})
		a := launch(b, uitest.Window{Width: 100, Height: 120}, Options{Config: cfg, FleetPath: fleetFile(b, fleet)})
		a.WaitFor("1000 create")
		applyFleet(a)
		a.WaitFor("z zoom")
		a.Press("z") // pve1's pane is then tall enough that no line passes unseen between two frames
		for range cap(probes) {
			next := <-probes
			time.Sleep(100 * time.Millisecond) // until the task is being followed
			began := time.Now()
			next.write()
			a.WaitFor(next.line)
			times = append(times, time.Since(began))
		}
		release()
		a.WaitFor("1000 VMs created")
		a.Press("q")
		a.WaitExit()
	}
	uitest.ReportP99(b, times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
}

// BenchmarkAtRest watches three seconds between two refreshes.
func BenchmarkAtRest(b *testing.B) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	_, cfg := simtest.Start(b, sim.Singles(3)...)
	for b.Loop() {
		a := launch(b, uitest.Small, Options{Config: cfg})
		a.WaitFor("3 of 3 hosts online")
		debug.FreeOSMemory()
		time.Sleep(time.Second) // the renderer parks after half of one
		written, used := len(a.Output()), cpu()
		time.Sleep(3 * time.Second)
		b.ReportMetric(float64(len(a.Output())-written), "bytes")
		b.ReportMetric((cpu()-used).Seconds()*1000, "cpu-ms")
		a.Press("q")
	}
}
