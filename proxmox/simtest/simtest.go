// Package simtest starts simulated hosts for a test, and holds the test's requests to Proxmox's API schema.
package simtest

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/sim/schema"
)

// Start runs fast hosts, or else one called pve1, until the test ends, and returns them with their loaded config.toml.
// Any request that breaks the API schema then fails the test.
func Start(t testing.TB, hosts ...sim.HostOptions) (*sim.World, *model.Config) {
	t.Helper()
	if len(hosts) == 0 {
		hosts = sim.Singles(1)
	}
	world, err := sim.Start(sim.Options{Hosts: hosts, Fast: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		world.Close()
		checkRequests(t, world)
	})
	path := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(path, world.ConfigTOML(), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return world, loaded
}

// apiSchema lies beside the repository, not in it.
var apiSchema = sync.OnceValues(func() (*schema.Schema, error) {
	_, here, _, _ := runtime.Caller(0)
	return schema.Load(filepath.Join(filepath.Dir(here), "../../../shared/proxmox/api-schema.json"))
})

func checkRequests(t testing.TB, world *sim.World) {
	api, err := apiSchema()
	if errors.Is(err, fs.ErrNotExist) {
		t.Log("requests were not checked: there is no API schema in ../shared")
		return
	}
	if err != nil {
		t.Error(err)
		return
	}
	reported := map[string]bool{}
	for _, host := range world.Hosts() {
		for _, request := range host.Requests() {
			// The schema file leaves out this one call; the simulator's own rules check it.
			if request.Method == http.MethodPost && request.Path == "/storage" {
				continue
			}
			if err := api.Check(request.Method, request.Path, request.Params); err != nil && !reported[err.Error()] {
				reported[err.Error()] = true
				t.Errorf("a request to %s breaks the API schema: %v", host.Name, err)
			}
		}
	}
}
