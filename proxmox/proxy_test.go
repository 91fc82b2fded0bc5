package proxmox

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pvefleet/model/units"
)

func TestProbeProxyFindsTheLimits(t *testing.T) {
	for want, limit := range map[Proxy]units.Size{
		{RefusedSize: 2 * units.MiB, DropsWebSockets: true}: units.MiB,
		{RefusedSize: 128 * units.MiB}:                      100 * units.MiB,
		{}:                                                  100 * units.GiB,
	} {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case units.Size(r.ContentLength) > limit:
				w.WriteHeader(http.StatusRequestEntityTooLarge)
			case r.Header.Get("Upgrade") != "" && !want.DropsWebSockets:
				http.Error(w, "unsupported websocket-version '0'", http.StatusInternalServerError)
			default:
				w.WriteHeader(http.StatusBadRequest)
			}
		})
		if got, err := s.client().ProbeProxy(t.Context()); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestVolumePathHasNoEscapedSlash(t *testing.T) {
	for volume, want := range map[string]string{
		"local:import/a b.qcow2":   "local:import/a%20b.qcow2",
		"local:import/../../a.raw": "local:import%2F..%2F..%2Fa.raw",
		"local:import//a.raw":      "local:import%2F%2Fa.raw",
	} {
		if got := volumePath("n", volume); got != "/nodes/n/storage/local/content/"+want {
			t.Errorf("%s: got %s", volume, got)
		}
	}
}

func TestASecurityKeyIsNotAskedForATOTPCode(t *testing.T) {
	const webAuthn = `"webauthn":{"publicKey":{"challenge":"a:b"}}`
	for challenge, want := range map[string]struct {
		kind         ErrorKind
		recoveryOnly bool
		fix          string
	}{
		`{"totp":true,` + webAuthn + `}`:      {NeedCode, false, "authenticator app"},
		`{"recovery":[0,3],` + webAuthn + `}`: {NeedCode, true, "enter a recovery key, or make an API token"},
		`{` + webAuthn + `}`:                  {Declined, false, "make an API token"},
	} {
		s := serve(t, data(fmt.Sprintf(`{"NeedTFA":1,"ticket":"PVE:!tfa!%s:6500::sig"}`, url.QueryEscape(challenge))))
		s.host.TokenID, s.host.Username = "", "root@pam"
		_, err := s.client().Version(t.Context())
		if KindOf(err) != want.kind || NeedsRecoveryKey(err) != want.recoveryOnly || !strings.Contains(FixOf(err), want.fix) {
			t.Errorf("%s: kind %d, %s", challenge, KindOf(err), Explain(err))
		}
	}
}
