package run

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pvefleet/model/config"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
	"pvefleet/ui/nav"
	"pvefleet/ui/uitest"
)

// BenchmarkKeyToFrame has 50 hosts, each of which logs four lines before every key.
func BenchmarkKeyToFrame(b *testing.B) {
	_, cfg := simtest.Start(b, sim.Singles(50)...)
	path := filepath.Join(b.TempDir(), "fleet.toml")
	if err := os.WriteFile(path, []byte("fleet = 'f'\n[[vm]]\nname = 'web-{host}-{n}'\nhosts = ['*']\ncount = 4\n"), 0o600); err != nil {
		b.Fatal(err)
	}
	fleet, err := config.LoadFleet(path)
	if err != nil {
		b.Fatal(err)
	}
	env := uitest.Env(b, cfg)
	plan, err := env.Engine.Plan(b.Context(), provision.Request{Fleet: fleet})
	if err != nil {
		b.Fatal(err)
	}
	screen, events := New(env, plan, Options{}), make([]provision.Event, len(plan.Items))
	for i := range events {
		events[i] = provision.Event{Kind: provision.Logged, Item: i, Text: fmt.Sprintf("transferred %d.0 MiB of 3.0 GiB (12.50%%)", i)}
	}
	uitest.KeyToFrame(b, nav.NewShell(env, screen), "j", func() { screen.take(events) })
}

func TestGrid(t *testing.T) {
	for _, test := range []struct{ panes, width, height, columns, rows int }{
		{3, 78, 20, 1, 3}, {4, 78, 20, 2, 2}, {7, 78, 20, 0, 0}, {3, 198, 46, 3, 1}, {4, 198, 46, 2, 2}, {20, 198, 46, 3, 7}, {50, 198, 46, 0, 0},
	} {
		if columns, rows := grid(test.panes, test.width, test.height); columns != test.columns || rows != test.rows {
			t.Errorf("%+v: got %d columns and %d rows", test, columns, rows)
		}
	}
}
