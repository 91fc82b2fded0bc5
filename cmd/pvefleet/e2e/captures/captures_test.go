// Package captures_test takes the README's tour of the demo. `make captures` keeps its screens as pictures.
package captures_test

import (
	"context"
	"io"
	"os"
	"testing"

	tea "charm.land/bubbletea/v2"

	"pvefleet/cmd/pvefleet/internal/demo"
	"pvefleet/model/config"
	"pvefleet/ui"
	"pvefleet/ui/uitest"
)

func TestTourOfTheDemo(t *testing.T) {
	if os.Getenv("PVEFLEET_CAPTURES") == "" {
		t.Skip("`make captures` runs this: it catches the demo in mid-run, at its real pace")
	}
	term := startDemo(t)
	term.WaitFor("4 of 4 hosts online")
	term.Check("hosts")

	term.Type("nweb")
	term.Press("tab", "enter", "down", "space", "space", "enter", "tab", "2")
	term.WaitFor("6 VMs: web-pve1-1")
	find(term, "disk.interface")
	term.Type("virtio0")
	for _, size := range []string{"10G", "20G", "30G"} {
		find(term, "extra_disks")
		term.Type("\r" + size)
	}
	term.Press("up", "tab", "tab")
	term.Type("virtio3")
	term.WaitFor("›virtio3", "virtio2  30G", "ready")
	term.Check("form")

	term.Press("ctrl+r")
	term.WaitFor("6 create", "The checks passed")
	term.Check("review")

	term.Press("enter")
	term.WaitFor("$ echo the site is up", "ngnix")
	term.Check("run")
	term.WaitFor("2 VMs failed", "4 VMs")
	term.Check("results")
}

func startDemo(t *testing.T) *uitest.Terminal {
	world, path, err := demo.StartShowcase(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Close)
	cfg, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	options := ui.Options{Config: cfg, ConfigPath: path, StateDir: t.TempDir(), Demo: true}
	return uitest.Start(t, uitest.Small,
		func(ctx context.Context, in io.Reader, out io.Writer, program []tea.ProgramOption) error {
			options.Stdin, options.Stdout, options.Program = in, out, program
			_, err := ui.Run(ctx, options)
			return err
		})
}

func find(term *uitest.Terminal, key string) {
	term.Press("ctrl+f")
	term.Type(key + "\r")
}
