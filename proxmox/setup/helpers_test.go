package setup_test

import (
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

func pinnedHost(t *testing.T, address string) model.Host {
	t.Helper()
	host, err := setup.HostFor(nil, address)
	if err != nil {
		t.Fatal(err)
	}
	certificate, err := proxmox.Probe(t.Context(), host.Host)
	if err != nil {
		t.Fatal(err)
	}
	return setup.Pin(host, certificate)
}

func survey(t *testing.T, host model.Host, rootPassword string) *setup.Plan {
	t.Helper()
	session := setup.NewSession(host, "root", rootPassword)
	t.Cleanup(session.Close)
	if err := session.LogIn(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	plan, err := session.Survey(t.Context(), secrets.NewStore())
	if err != nil {
		t.Fatal(err)
	}
	return plan
}
