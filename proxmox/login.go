package proxmox

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"pvefleet/model/hostconfig"
)

// credentials prove who we are in one request: a token and its secret, or a ticket.
type credentials struct {
	tokenID, secret string
	ticket, csrf    string
}

func (c credentials) addTo(request *http.Request) {
	switch {
	case c.tokenID != "":
		request.Header.Set("Authorization", "PVEAPIToken="+c.tokenID+"="+c.secret)
	case c.ticket != "":
		request.AddCookie(&http.Cookie{Name: "PVEAuthCookie", Value: c.ticket})
		request.Header.Set("CSRFPreventionToken", c.csrf)
	}
}

// login keeps a client's credentials good.
type login interface {
	credentials(ctx context.Context) (credentials, error)
	accepted()
	// refused takes note of a 401, and reports whether to make the call again. last forbids that.
	refused(used credentials, failure *Error, last bool) (again bool)
}

func loginFix(host hostconfig.Host) string {
	if host.TokenID != "" {
		return "check the token's id and secret, and that it has not expired or been removed; `pvefleet hosts add` issues a new one"
	}
	return "check the user, its realm (@pam or @pve) and the password"
}

// tokenRest is how long a refused token is not tried. Each try costs 3 s and a line in the host's log.
const tokenRest = time.Minute

type tokenLogin struct {
	host    hostconfig.Host
	secrets SecretSource

	mu        sync.Mutex
	hasWorked bool
	wrong     string // the secret that was refused
	refusal   *Error
	refusedAt time.Time
}

func (l *tokenLogin) credentials(ctx context.Context) (credentials, error) {
	secret, err := l.secrets.Secret(ctx, l.host)
	if err != nil {
		return credentials{}, err
	}
	secret = strings.TrimSpace(secret)
	if _, bare, err := hostconfig.ParseToken(secret); err == nil && bare != "" {
		secret = bare
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if secret == l.wrong && time.Since(l.refusedAt) < tokenRest {
		return credentials{}, l.refusal
	}
	return credentials{tokenID: l.host.TokenID, secret: secret}, nil
}

func (l *tokenLogin) accepted() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hasWorked = true
}

// A token that has worked gets a second chance: a node refuses all while its cluster file system restarts.
func (l *tokenLogin) refused(used credentials, failure *Error, last bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasWorked && !last {
		return true
	}
	l.hasWorked, l.wrong, l.refusal, l.refusedAt = false, used.secret, failure, time.Now()
	return false
}
