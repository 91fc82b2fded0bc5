package sim_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"pvefleet/proxmox/sim"
)

// BenchmarkHundredHosts starts 100 hosts with 10,000 VMs, 50 ms away, and lists each and makes ten VMs on it.
func BenchmarkHundredHosts(b *testing.B) {
	hosts := sim.Singles(100)
	for i := range hosts {
		hosts[i].VMs = 100
	}
	for b.Loop() {
		world := startWorld(b, sim.Options{Hosts: hosts, Latency: 50 * time.Millisecond, Fast: true})
		var clients sync.WaitGroup
		for _, host := range world.Hosts() {
			c, guests := connect(b, host), "/nodes/"+host.Name+"/qemu"
			clients.Go(func() {
				c.ok("GET /cluster/resources")
				for number := range 10 {
					vmid := strconv.Itoa(1000 + number)
					c.expect("OK", "POST "+guests, "vmid", vmid, "scsi0", importDemo, "net0", "virtio,bridge=vmbr0")
					c.expect("OK", "POST "+guests+"/"+vmid+"/status/start")
				}
			})
		}
		clients.Wait()
		world.Close()
	}
}
