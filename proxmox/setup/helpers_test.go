package setup_test

import (
	"os"
	"path/filepath"
	"testing"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/proxmox/setup"
)

// newDraft starts a host at an address in an empty config, and pins its certificate.
func newDraft(t *testing.T, address string) setup.Draft {
	t.Helper()
	return draftIn(t, &model.Config{Path: filepath.Join(t.TempDir(), "config.toml")}, address)
}

func draftIn(t *testing.T, saved *model.Config, address string) setup.Draft {
	t.Helper()
	draft, err := setup.DraftForAddress(saved, address)
	check(t, err)
	certificate, err := draft.Probe(t.Context())
	check(t, err)
	draft.Trust(certificate)
	return draft
}

func planAsRoot(t *testing.T, draft setup.Draft, password string) *setup.Plan {
	t.Helper()
	plan, err := setup.PlanAsAdmin(t.Context(), draft, setup.AdminLogin{User: "root", Password: password})
	check(t, err)
	t.Cleanup(plan.Close)
	return plan
}

func apply(t *testing.T, plan *setup.Plan, draft setup.Draft) model.Host {
	t.Helper()
	host, err := plan.Apply(t.Context(), draft, nil)
	check(t, err)
	return host
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, path string) *model.Config {
	t.Helper()
	saved, err := config.Load(path)
	check(t, err)
	return saved
}

func writeConfig(t *testing.T, text string) *model.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.toml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return load(t, path)
}
