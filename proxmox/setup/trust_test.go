package setup

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pvefleet/model"
	"pvefleet/model/config"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/sim"
	"pvefleet/proxmox/simtest"
)

func TestARenewedCertificateChangesNothing(t *testing.T) {
	world, loaded := simtest.Start(t, sim.Singles(2)...)
	draft := Draft{Host: loaded.Hosts[0], config: &model.Config{Path: filepath.Join(t.TempDir(), "config.toml")}}
	plan, err := PlanWithToken(t.Context(), draft)
	if err == nil {
		_, err = plan.Apply(t.Context(), draft, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	saved, err := config.Load(draft.config.Path)
	if err != nil {
		t.Fatal(err)
	}
	world.Hosts()[0].ChangeCertificate()
	otherCluster := saved.Hosts[0].Host
	otherCluster.Endpoint = world.Hosts()[1].URL
	for name, c := range map[string]struct {
		host hostconfig.Host
		want proxmox.ErrorKind
	}{
		"after set-up":    {saved.Hosts[0].Host, 0},
		"only pinned":     {loaded.Hosts[0].Host, proxmox.Untrusted},
		"another cluster": {otherCluster, proxmox.Untrusted},
	} {
		if _, err := proxmox.New(c.host, secrets.NewStore()).Version(t.Context()); proxmox.KindOf(err) != c.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAPubliclyTrustedCertificateIsNotPinned(t *testing.T) {
	var draft Draft
	draft.Host.Fingerprint, draft.Host.ClusterCA = "AA", "old"
	draft.Trust(proxmox.Certificate{Fingerprint: "BB", Public: true})
	if draft.Host.Fingerprint != "" || draft.Host.ClusterCA != "" {
		t.Errorf("got %+v", draft.Host.Host)
	}
}

func TestDoctorWarnsBeforeAPinBreaks(t *testing.T) {
	now := time.Now()
	pinned := model.Host{Host: hostconfig.Host{Fingerprint: "AA"}}
	for _, c := range []struct {
		certificate proxmox.Certificate
		level       Level
		text        string
	}{
		{proxmox.Certificate{NotAfter: now.AddDate(1, 0, 0)}, OK, "matches the pinned"},
		{proxmox.Certificate{NotAfter: now.AddDate(0, 0, 40)}, Warning, "hosts add"},
		{proxmox.Certificate{NotAfter: now.AddDate(0, 0, 40), FromCluster: true}, OK, "cluster's own CA"},
		{proxmox.Certificate{NotAfter: now.AddDate(0, 0, 80), Public: true}, Warning, "remove fingerprint"},
	} {
		if got := checkCertificate(pinned, c.certificate, now); got.Level != c.level ||
			!strings.Contains(got.Detail+got.Fix, c.text) {
			t.Errorf("%+v: got %+v", c.certificate, got)
		}
	}
}
