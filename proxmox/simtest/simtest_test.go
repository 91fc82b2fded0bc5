package simtest

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pvefleet/model/testenv"
	"pvefleet/proxmox/sim"
)

func TestStartLoadsTheConfig(t *testing.T) {
	world, config := Start(t, sim.HostOptions{Name: "pve1"}, sim.HostOptions{Name: "new", Fresh: true})
	for _, host := range world.Hosts() {
		if !strings.Contains(fmt.Sprint(config.Hosts), host.URL) {
			t.Errorf("%s is not in the config", host.Name)
		}
	}
}

// witness takes the place of a test that is meant to fail.
type witness struct {
	testing.TB
	failures []string
}

func (w *witness) Errorf(format string, values ...any) {
	w.failures = append(w.failures, fmt.Sprintf(format, values...))
}

func TestARequestThatBreaksTheSchemaFailsTheTest(t *testing.T) {
	testenv.SharedFile(t, schemaFile)
	w := &witness{}
	t.Run("client", func(t *testing.T) {
		w.TB = t
		world, _ := Start(w)
		host, roots := world.Host("pve1"), x509.NewCertPool()
		roots.AppendCertsFromPEM(host.CA)
		client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		for _, query := range []string{"type=vm", "type=vms"} {
			response, err := client.Get(host.URL + "/api2/json/cluster/resources?" + query)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
		}
	})
	if len(w.failures) != 1 || !strings.Contains(w.failures[0], "'vms'") {
		t.Errorf("got %q", w.failures)
	}
}
