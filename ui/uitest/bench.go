package uitest

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model/units"
	"pvefleet/proxmox/inventory"
	"pvefleet/ui/nav"
)

// KeyToFrame times, in a Large window, what the event loop does from a key to the finished frame, and reports the
// 99th percentile. The keys, which are printable, are pressed in turn. before is timed too: it stands for the work
// that a key may have to queue behind.
func KeyToFrame(b *testing.B, shell *nav.Shell, keys string, before func()) {
	shell.Update(tea.WindowSizeMsg{Width: Large.Width, Height: Large.Height})
	var times []time.Duration
	for b.Loop() {
		key := keys[len(times)%len(keys)]
		press := tea.KeyPressMsg{Code: rune(key)}
		if key >= ' ' {
			press.Text = string(key)
		}
		began := time.Now()
		before()
		shell.Update(press)
		shell.View()
		times = append(times, time.Since(began))
	}
	ReportP99(b, times)
}

// ReportP99 adds the 99th percentile to a benchmark's figures.
func ReportP99(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}

// HostWithVMs is a host's answer with this many running VMs; the same host always has the same ones.
func HostWithVMs(host string, count int) (view inventory.Overview) {
	random := rand.New(rand.NewPCG(1, uint64(crc32.ChecksumIEEE([]byte(host)))))
	for id := range count {
		view.VMs = append(view.VMs, inventory.VM{
			Name:       fmt.Sprint("web-", random.IntN(1e6)),
			Host:       host,
			Node:       host,
			VMID:       100 + id,
			Status:     "running",
			CPUs:       2,
			CPU:        random.Float64(),
			Memory:     2 * units.GiB,
			MemoryUsed: units.Size(random.IntN(2048)) * units.MiB,
			Tags:       []string{"web"},
		})
	}
	return view
}
