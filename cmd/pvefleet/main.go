// Command pvefleet creates cloud-init VMs on any number of Proxmox VE hosts.
package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"pvefleet/cmd/pvefleet/internal/cli"
)

// version is set with -ldflags "-X main.version=...".
var version string

func main() {
	postponeFirstCollection()
	os.Exit(cli.Program{Version: version, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}.Run(os.Args[1:]))
}

// postponeFirstCollection lets the heap reach 16 MiB, not 4, before it is first collected. Most commands end before
// that, and would spend a sixth of their CPU time on collections.
func postponeFirstCollection() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
