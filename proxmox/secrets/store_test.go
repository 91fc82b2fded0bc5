package secrets_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/zalando/go-keyring"

	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

func hostWith(secret hostconfig.Credential) hostconfig.Host {
	return hostconfig.Host{Name: "pve1", Endpoint: "https://pve1.example:8006", TokenID: "ops@pve!fleet", Secret: secret}
}

func TestSources(t *testing.T) {
	t.Setenv("PVE_TEST_SECRET", "from env\r\n")
	for want, from := range map[string]hostconfig.Credential{
		"inline":   {Value: "inline"},
		"from env": {Env: "PVE_TEST_SECRET"},
		"first":    {Command: `echo noise >&2; printf 'first\r\nuser: ops\n'`},
	} {
		if got, err := secrets.NewStore().Secret(t.Context(), hostWith(from)); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestAMissingSecretIsAskedFor(t *testing.T) {
	keyring.MockInit()
	for words, from := range map[string]hostconfig.Credential{
		"PVE_TEST_UNSET is not set": {Env: "PVE_TEST_UNSET"},
		"exit status 3":             {Command: "echo hunter2; echo hunter2 >&2; exit 3"},
		"printed nothing":           {Command: "true hunter2"},
		"nor the keyring":           {},
	} {
		store, host := secrets.NewStore(), hostWith(from)
		_, err := store.Secret(t.Context(), host)
		if proxmox.KindOf(err) != proxmox.NeedSecret || !strings.Contains(err.Error(), words) ||
			strings.Contains(err.Error()+proxmox.FixOf(err), "hunter2") {
			t.Errorf("got %v; %s; want %q", err, proxmox.FixOf(err), words)
		}
		store.Give(host.Name, "typed")
		if got, err := store.Secret(t.Context(), host); got != "typed" || err != nil {
			t.Errorf("after Give: %q, %v", got, err)
		}
	}
}

func TestACommandRunsOnce(t *testing.T) {
	runs := filepath.Join(t.TempDir(), "runs")
	t.Setenv("RUNS", runs)
	store, host := secrets.NewStore(), hostWith(hostconfig.Credential{Command: `echo s | tee -a "$RUNS"`})
	var all sync.WaitGroup
	for range 10 {
		all.Go(func() {
			if got, err := store.Secret(t.Context(), host); got != "s" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	all.Wait()
	if got, _ := os.ReadFile(runs); string(got) != "s\n" {
		t.Errorf("runs: %q", got)
	}
}

func TestKeyring(t *testing.T) {
	keyring.MockInit()
	ctx, host := t.Context(), hostWith(hostconfig.Credential{})
	found := func(host hostconfig.Host) string {
		secret, _ := secrets.NewStore().Secret(ctx, host)
		return secret
	}
	if err := secrets.SaveToKeyring(ctx, host, "kept"); err != nil {
		t.Fatal(err)
	}
	renamed, moved := host, host
	renamed.Name, moved.Endpoint = "other", "https://other.example:8006"
	if found(renamed) != "kept" || found(moved) != "" {
		t.Errorf("renamed finds %q, moved finds %q", found(renamed), found(moved))
	}
	if err := errors.Join(secrets.Forget(ctx, host), secrets.Forget(ctx, host)); err != nil || found(host) != "" {
		t.Errorf("after Forget: %q, %v", found(host), err)
	}
	keyring.MockInitWithError(errors.New("no session bus"))
	if secrets.KeyringAvailable(ctx) || secrets.SaveToKeyring(ctx, host, "kept") == nil ||
		secrets.Forget(ctx, host) != nil {
		t.Error("a missing keyring is handled wrongly")
	}
}
