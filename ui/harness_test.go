package ui

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/ui/uitest"
)

const webFleet = `fleet = "shop"

[[vm]]
name = "web-{host}-{n}"
hosts = ["pve*"]
count = 2
tags = ["web"]
cloud_init.user = "ops"
`

// app is the real program on an emulated terminal. exit is set once WaitExit has returned.
type app struct {
	*uitest.Terminal
	exit Exit
}

func launch(t testing.TB, window uitest.Window, options Options) *app {
	t.Helper()
	if options.Config != nil {
		options.ConfigPath = options.Config.Path
	}
	if options.StateDir == "" {
		options.StateDir = t.TempDir()
	}
	a := &app{}
	a.Terminal = uitest.Start(t, window,
		func(ctx context.Context, in io.Reader, out io.Writer, program []tea.ProgramOption) (err error) {
			options.Stdin, options.Stdout, options.Program = in, out, program
			a.exit, err = Run(ctx, options)
			return err
		})
	a.WaitFor("pvefleet")
	return a
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func fleetFile(t testing.TB, text string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "fleet.toml"), text)
}

// editConfig changes the text of config.toml and loads it again.
func editConfig(t testing.TB, cfg *model.Config, edit func(string) string) *model.Config {
	t.Helper()
	text, err := os.ReadFile(cfg.Path)
	if err != nil {
		t.Fatal(err)
	}
	if cfg, err = config.Load(writeFile(t, cfg.Path, edit(string(text)))); err != nil {
		t.Fatal(err)
	}
	return cfg
}

// createFleet makes a fleet's VMs without the screen.
func createFleet(t testing.TB, cfg *model.Config, text string) {
	t.Helper()
	fleet, err := config.LoadFleet(fleetFile(t, text))
	if err != nil {
		t.Fatal(err)
	}
	applyRequest(t, cfg, plan.Request{Fleet: fleet})
}

// applyRequest carries a request out as another shell would.
func applyRequest(t testing.TB, cfg *model.Config, request plan.Request) {
	t.Helper()
	engine := provision.New(cfg, secrets.NewStore())
	defer engine.Close()
	plan, err := engine.Plan(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	if result := engine.Start(plan, apply.Options{NoWait: true}).Wait(); result.Failed() {
		t.Fatalf("the fleet was not made: %+v", result)
	}
}

func isPost(request sim.Request, suffix string) bool {
	return request.Method == http.MethodPost && strings.HasSuffix(request.Path, suffix)
}

// holdStarts keeps these hosts' start tasks from ending, until the function is called.
func holdStarts(t testing.TB, hosts ...*sim.Host) (release func()) {
	held := make(chan struct{})
	for _, host := range hosts {
		host.Intercept(func(request sim.Request) sim.Fault {
			if isPost(request, "/status/start") {
				return sim.Fault{HoldTask: held}
			}
			return sim.Fault{}
		})
	}
	release = sync.OnceFunc(func() { close(held) })
	context.AfterFunc(t.Context(), release) // before the clean-ups, one of which waits for the run
	return release
}

func vmNamed(host *sim.Host, name string) sim.VM {
	for _, vm := range host.VMs() {
		if vm.Config["name"] == name {
			return vm
		}
	}
	return sim.VM{}
}

func countRunning(world *sim.World) (count int) {
	for _, host := range world.Hosts() {
		for _, vm := range host.VMs() {
			if vm.Status == "running" {
				count++
			}
		}
	}
	return count
}
