package bench

import (
	"fmt"
	"os"
	"testing"
)

// BenchmarkReady times one VM from the command until cloud-init has ended, with four packages: the guest agent, nginx,
// chrony and a firewall. It needs a real host with DHCP, a package mirror and a default image that boots.
func BenchmarkReady(b *testing.B) {
	if os.Getenv("PVEFLEET_LIVE_CONFIG") == "" {
		b.Skip("a simulated boot takes pretend time: set PVEFLEET_LIVE_CONFIG")
	}
	for _, bake := range []bool{false, true} {
		b.Run(fmt.Sprint("bake=", bake), func(b *testing.B) {
			h := realOrSimulated(b)
			file := h.File("fleet.toml", fmt.Sprintf(`fleet = %q
				[[vm]]
				name = "bench-ready"
				bake = %t
				cloud_init = { packages = ["nginx"], chrony = true, firewall = true }`, fleetName, bake))
			if bake { // the base stays, as it does for users
				h.Succeed("apply", file, "--yes", "--no-wait")
				h.clear()
			}
			h.measure(1, nil, h.clear, "apply", file, "--yes")
		})
	}
}
