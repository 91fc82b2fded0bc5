package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/nav"
	"pvefleet/ui/run"
	"pvefleet/ui/uitest"
	"pvefleet/ui/vms"
)

// BenchmarkKeyToFrame has 10,000 VMs listed and 50 logs streaming, with either screen in view. Before every key, each
// log gains a line and a host's list of VMs comes in. peak-MiB is all that the runtime has taken from the system.
func BenchmarkKeyToFrame(b *testing.B) {
	_, cfg := simtest.Start(b, sim.Singles(50)...)
	path := filepath.Join(b.TempDir(), "fleet.toml")
	if err := os.WriteFile(path, []byte("fleet = 'f'\n[[vm]]\nname = 'web-{host}'\nhosts = ['*']\n"), 0o600); err != nil {
		b.Fatal(err)
	}
	fleet, err := config.LoadFleet(path)
	if err != nil {
		b.Fatal(err)
	}
	env := uitest.Env(b, cfg)
	p, err := env.Engine.Plan(b.Context(), plan.Request{Fleet: fleet})
	if err != nil {
		b.Fatal(err)
	}
	for _, inView := range []string{"logs", "list"} {
		b.Run(inView, func(b *testing.B) {
			hosts := hostpoll.New(env)
			for _, host := range hosts.Hosts {
				host.Record(uitest.HostWithVMs(host.Name, 200))
			}
			list := vms.New(env, hosts, nil)
			logs := run.New(env, p, run.Options{})
			screens := map[string][]nav.Screen{"logs": {list, logs}, "list": {logs, list}}
			shell := nav.NewShell(env, screens[inView]...)
			round := 0
			events := make([]apply.Event, len(p.Items))
			uitest.KeyToFrame(b, shell, "j", func() {
				round++
				for i := range events {
					text := fmt.Sprintf("Logical volume \"vm-%d-disk-0\" created.", round)
					events[i] = apply.Event{Kind: apply.Logged, Item: i, Text: text}
				}
				logs.AddEvents(events)
				shell.Update(hostpoll.Changed{Hosts: hosts.Hosts[round%50:][:1]})
			})
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/(1<<20), "peak-MiB")
		})
	}
}

// BenchmarkKeyToFrameWhileBooting has 1,000 guests booting on 100 hosts. Before every key, each guest prints a line on
// its console, and a fifth of them one that is shown.
func BenchmarkKeyToFrameWhileBooting(b *testing.B) {
	_, cfg := simtest.Start(b, sim.Singles(100)...)
	layer, _ := model.ParseSettings([]string{"name=web", "hosts=*", "count=10", "memory=128M"}, model.Position{})
	env := uitest.Env(b, cfg)
	p, err := env.Engine.Plan(b.Context(), plan.Request{Fleet: model.Single(cfg, layer)})
	if err != nil || len(p.Items) != 1000 {
		b.Fatal(err)
	}
	screen := run.New(env, p, run.Options{})
	round := 0
	uitest.KeyToFrame(b, nav.NewShell(env, screen), "j", func() {
		round++
		var events []apply.Event
		for i := range p.Items {
			text := fmt.Sprintf("Unpacking libexample%d (1.2.3-4) ...", round)
			events = append(events, apply.Event{Kind: apply.ConsoleLine, Item: i, Text: text})
			if (i+round)%5 == 0 {
				events = append(events, apply.Event{Kind: apply.BootOutput, Item: i, Text: text})
			}
		}
		screen.AddEvents(events)
	})
}
