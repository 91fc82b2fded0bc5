package form

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

// cpuTime is what the process has used, which other load on the machine hardly changes.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkKeystroke is a key, the checks that follow it and the next frame, with ten extra disks and two VMs a host.
func BenchmarkKeystroke(b *testing.B) {
	settings := []string{"name=web", "count=2", "hosts=*", "cloud_init.ssh_keys=[]"}
	for range 10 {
		settings = append(settings, "extra_disks=50G")
	}
	layer, problems := model.ParseSettings(settings, model.Position{})
	if problems != nil {
		b.Fatal(problems)
	}
	for _, hosts := range []int{3, 100} {
		cfg := &model.Config{}
		for i := range hosts {
			cfg.Hosts = append(cfg.Hosts, model.Host{Host: hostconfig.Host{Name: fmt.Sprint("pve", i)}})
		}
		for _, window := range []uitest.Window{uitest.Small, uitest.Large} {
			b.Run(fmt.Sprintf("%d hosts %dx%d", hosts, window.Width, window.Height), func(b *testing.B) {
				env := uitest.Env(b, cfg)
				s := New(env, nav.FormStart{Layer: layer})
				s.goTo("extra_disks[4].size")
				shell := nav.NewShell(env, s) // its commands are never run, so no host is dialled
				shell.Update(tea.WindowSizeMsg{Width: window.Width, Height: window.Height})
				keys := []tea.KeyPressMsg{{Code: tea.KeyBackspace}, {Code: 'G', Text: "G"}}
				before := cpuTime(b)
				for i := 0; b.Loop(); i++ {
					shell.Update(keys[i%2])
					shell.View()
				}
				b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}
