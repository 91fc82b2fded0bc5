// Command pvefleet creates cloud-init VMs on any number of Proxmox VE hosts.
package main

import (
	"os"

	"pvefleet/cmd/pvefleet/internal/cli"
)

// version is set with -ldflags "-X main.version=...".
var version string

func main() {
	os.Exit(cli.Program{Version: version, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}.Run(os.Args[1:]))
}
