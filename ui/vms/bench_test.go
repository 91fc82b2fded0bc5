package vms

import (
	"fmt"
	"testing"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/ui/hostpoll"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

// BenchmarkKeyToFrame has 10,000 VMs on 50 hosts.
func BenchmarkKeyToFrame(b *testing.B) {
	cfg := &model.Config{}
	for i := range 50 {
		cfg.Hosts = append(cfg.Hosts, model.Host{Host: hostconfig.Host{Name: fmt.Sprint("pve", i),
			Endpoint: "https://pve.example"}})
	}
	for _, test := range []struct {
		name, keys string
		answering  int // hosts whose answer is taken in before each key
	}{{"move", "j", 0}, {"filter", "/web-12\x1b", 0}, {"sort", "O", 0}, {"move-while-hosts-answer", "j", 5}} {
		b.Run(test.name, func(b *testing.B) {
			env := uitest.Env(b, cfg)
			hosts := hostpoll.New(env)
			for _, host := range hosts.Hosts {
				host.Record(uitest.HostWithVMs(host.Name, 200))
			}
			shell := nav.NewShell(env, New(env, hosts, nil))
			uitest.KeyToFrame(b, shell, test.keys, func() {
				if test.answering > 0 {
					shell.Update(hostpoll.Changed{Hosts: hosts.Hosts[:test.answering]})
				}
			})
		})
	}
}
