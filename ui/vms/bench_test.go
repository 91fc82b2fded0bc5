package vms

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/provision"
	"pvefleet/ui/nav"
	"pvefleet/ui/survey"
	"pvefleet/ui/uitest"
)

// BenchmarkKeyToFrame has 10,000 VMs on 50 hosts.
func BenchmarkKeyToFrame(b *testing.B) {
	cfg, random := &model.Config{}, rand.New(rand.NewPCG(1, 2))
	for i := range 50 {
		cfg.Hosts = append(cfg.Hosts, model.Host{Name: fmt.Sprint("pve", i), Endpoint: "https://pve.example"})
	}
	for _, test := range []struct {
		name, keys string
		answering  int // hosts whose answer is taken in before each key
	}{{"move", "j", 0}, {"filter", "/web-12\x1b", 0}, {"sort", "o", 0}, {"move-while-hosts-answer", "j", 5}} {
		b.Run(test.name, func(b *testing.B) {
			env := uitest.Env(b, cfg)
			hosts := survey.New(env)
			for _, host := range hosts.Hosts {
				var view provision.HostView
				for id := range 200 {
					view.VMs = append(view.VMs, provision.VM{Name: fmt.Sprint("web-", random.IntN(1e6)), Host: host.Name, Node: host.Name, VMID: 100 + id,
						Status: "running", CPUs: 2, CPU: random.Float64(), Memory: 2 * model.GiB, MemoryUsed: model.Size(random.IntN(2048)) * model.MiB, Tags: []string{"web"}})
				}
				host.Take(view)
			}
			shell := nav.NewShell(env, New(env, hosts, nil))
			uitest.KeyToFrame(b, shell, test.keys, func() {
				if test.answering > 0 {
					shell.Update(survey.Changed{Hosts: hosts.Hosts[:test.answering]})
				}
			})
		})
	}
}
