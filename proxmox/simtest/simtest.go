// Package simtest starts simulated hosts for a test, and holds the test's requests to Proxmox's API schema.
package simtest

import (
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/testenv"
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

// schemaFile is the API schema's name in ../shared.
const schemaFile = "proxmox/api-schema.json"

// apiSchema is loaded once for all the tests of a package.
var apiSchema struct {
	once   sync.Once
	schema *schema.Schema
	err    error
}

func checkRequests(t testing.TB, world *sim.World) {
	path, found := testenv.OptionalSharedFile(t, schemaFile)
	if !found {
		return
	}
	apiSchema.once.Do(func() { apiSchema.schema, apiSchema.err = schema.Load(path) })
	api := apiSchema.schema
	err := apiSchema.err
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
