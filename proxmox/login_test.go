package proxmox

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const testPassword = "ab[c&d%e"

// gate is a host's login desk. It notes the password of each login.
type gate struct {
	mu     sync.Mutex
	code   string // the second factor, if there is one
	valid  string
	logins []string
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	refuse := status("401 authentication failure", "")
	if !strings.HasSuffix(r.URL.Path, "/access/ticket") {
		if cookie, err := r.Cookie(
			"PVEAuthCookie",
		); err != nil || cookie.Value != g.valid ||
			r.Header.Get("CSRFPreventionToken") != "csrf" {
			refuse(w, r)
			return
		}
		data("null")(w, r)
		return
	}
	var form Params
	_ = json.NewDecoder(r.Body).Decode(&form)
	given := form["password"]
	g.logins = append(g.logins, given)
	switch {
	case given == testPassword && g.code != "":
		data(`{"ticket":"challenge","NeedTFA":1}`)(w, r)
	case given == testPassword, given == g.valid, form["tfa-challenge"] == "challenge" && given == "totp:"+g.code:
		g.valid = "ticket" + strconv.Itoa(len(g.logins))
		data(`{"ticket":"`+g.valid+`","CSRFPreventionToken":"csrf"}`)(w, r)
	default:
		refuse(w, r)
	}
}

func (g *gate) client(t *testing.T, password string) *Client {
	host := serve(t, g.ServeHTTP).host
	host.TokenID, host.Username = "", "root@pam"
	return New(host, secretOf(password))
}

func (g *gate) wantLogins(t *testing.T, want ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Equal(g.logins, want) {
		t.Fatalf("logins = %q, want %q", g.logins, want)
	}
}

// crowd makes several writes at once, and wants each to end with kind.
func crowd(t *testing.T, c *Client, kind ErrorKind) {
	t.Helper()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if err := c.SetConfig(t.Context(), vm100, nil); KindOf(err) != kind || kind == 0 && err != nil {
				t.Errorf("got %v, want kind %d", err, kind)
			}
		})
	}
	all.Wait()
}

func TestOneLoginServesAllAndIsRenewed(t *testing.T) {
	g := &gate{}
	c := g.client(t, testPassword)
	crowd(t, c, 0)
	g.wantLogins(t, testPassword)

	c.login.(*passwordLogin).issued = time.Now().Add(-61 * time.Minute)
	crowd(t, c, 0)
	g.wantLogins(t, testPassword, "ticket1")

	g.valid = "the host has new keys"
	crowd(t, c, 0)
	g.wantLogins(t, testPassword, "ticket1", testPassword)
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	g := &gate{}
	c := g.client(t, "wrong-password")
	crowd(t, c, Unauthorized)
	crowd(t, c, Unauthorized)
	g.wantLogins(t, "wrong-password")

	c.login.(*passwordLogin).secrets = secretOf(testPassword)
	crowd(t, c, 0)
}

func TestACodeIsSentOnce(t *testing.T) {
	g := &gate{code: "123456"}
	c := g.client(t, testPassword)
	crowd(t, c, NeedCode)
	c.GiveCode("999999")
	crowd(t, c, NeedCode)
	crowd(t, c, NeedCode)
	c.GiveCode("123 456\n")
	crowd(t, c, 0)
	g.wantLogins(t, testPassword, testPassword, "totp:999999", testPassword, "totp:123456")
}

func TestReadOnlyHostStillLogsIn(t *testing.T) {
	c := (&gate{}).client(t, testPassword)
	c.host.ReadOnly = true
	if _, err := c.Pools(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAWrongTokenRests(t *testing.T) {
	s := serve(t, status("401 Authentication failed!", ""))
	c := s.client()
	for range 3 {
		wantKind(t, errOf(c.NextID(t.Context())), Unauthorized)
	}
	if s.requests.Load() != 1 {
		t.Errorf("%d requests, want 1", s.requests.Load())
	}
	c.login.(*tokenLogin).refusedAt = time.Now().Add(-refusedTokenPause)
	if wantKind(t, errOf(c.NextID(t.Context())), Unauthorized); s.requests.Load() != 2 {
		t.Error("the token was not tried after its rest")
	}
}
