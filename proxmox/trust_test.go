package proxmox

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pvefleet/model/hostconfig"
)

func TestTrust(t *testing.T) {
	s := serve(t, data(`"100"`))
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(
		caFile,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}),
		0o600,
	); err != nil {
		t.Fatal(err)
	}
	pin, other := s.host.Fingerprint, strings.Repeat("AB:", 31)+"AB"
	for name, c := range map[string]struct {
		host    hostconfig.Host
		refusal string
	}{
		"pin":                {hostconfig.Host{Fingerprint: pin}, ""},
		"CA file":            {hostconfig.Host{CAFile: caFile}, ""},
		"insecure":           {hostconfig.Host{Insecure: true}, ""},
		"system CAs":         {hostconfig.Host{}, "its fingerprint is " + pin},
		"changed":            {hostconfig.Host{Fingerprint: other}, "is now " + pin},
		"pin beats insecure": {hostconfig.Host{Fingerprint: other, Insecure: true}, "has changed"},
		"no CA file":         {hostconfig.Host{CAFile: caFile + ".gone"}, "ca_file"},
		"CA for other name":  {hostconfig.Host{CAFile: caFile, Endpoint: strings.Replace(s.URL, "127.0.0.1", "localhost", 1)}, "localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.host.TokenID = s.host.TokenID; c.host.Endpoint == "" {
				c.host.Endpoint = s.URL
			}
			before := s.requests.Load()
			certificate, err := Probe(t.Context(), c.host)
			if err != nil || certificate.Fingerprint != pin || certificate.Trusted != (c.refusal == "") {
				t.Errorf("Probe = %+v, %v", certificate, err)
			}
			err = New(c.host, secretOf(testSecret)).SetConfig(t.Context(), vm100, nil)
			if c.refusal == "" {
				if err != nil {
					t.Fatal(err)
				}
				return
			}
			wantKind(t, err, Untrusted)
			if !strings.Contains(err.Error(), c.refusal) || FixOf(err) == "" || s.requests.Load() != before {
				t.Errorf("got %v, fix %q, after %d requests", err, FixOf(err), s.requests.Load()-before)
			}
		})
	}
}

func TestCredentialsGoNowhereElse(t *testing.T) {
	plain := httptest.NewServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went over plain HTTP") }),
	)
	defer plain.Close()
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	for endpoint, words := range map[string]string{
		s.URL:     "redirects are never followed",
		plain.URL: "not a plain https URL",
		strings.Replace(plain.URL, "http", "https", 1): "does not speak HTTPS",
	} {
		s.host.Endpoint = endpoint
		_, err := s.client().Create(t.Context(), vm100, nil)
		wantKind(t, err, Unreachable)
		if !strings.Contains(err.Error(), words) {
			t.Errorf("%s: %v", endpoint, err)
		}
	}
	if s.requests.Load() != 1 {
		t.Errorf("%d requests, want 1", s.requests.Load())
	}
}

func TestSessionsAreResumed(t *testing.T) {
	var resumed []bool
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		resumed = append(resumed, r.TLS.DidResume)
		data("100")(w, r)
	})
	c := s.client()
	for range 2 {
		if _, err := c.NextID(t.Context()); err != nil {
			t.Fatal(err)
		}
		c.Close()
	}
	if resumed[0] || !resumed[1] {
		t.Errorf("resumed = %v", resumed)
	}
}
