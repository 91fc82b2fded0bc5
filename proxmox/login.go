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

// login supplies valid credentials, from a token or from a password.
type login interface {
	credentials(ctx context.Context) (credentials, error)
	// accepted takes note of a call that succeeded.
	accepted()
	// refused takes note of a 401, and reports whether to make the call again. It never does on the last try.
	refused(used credentials, failure *Error, lastTry bool) (again bool)
}

func loginFix(host hostconfig.Host) string {
	if host.TokenID != "" {
		return "check the token's id and secret, and that it has not expired or been removed; " +
			"`pvefleet hosts add` issues a new one"
	}
	return "check the user, its realm (@pam or @pve) and the password"
}

// refusedTokenPause is how long a refused token is not tried. Each try costs 3 s and a line in the host's log.
const refusedTokenPause = time.Minute

type tokenLogin struct {
	host    hostconfig.Host
	secrets SecretSource

	mu            sync.Mutex
	hasWorked     bool
	refusedSecret string
	refusal       *Error
	refusedAt     time.Time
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
	if secret == l.refusedSecret && time.Since(l.refusedAt) < refusedTokenPause {
		return credentials{}, l.refusal
	}
	return credentials{tokenID: l.host.TokenID, secret: secret}, nil
}

func (l *tokenLogin) accepted() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hasWorked = true
}

// refused gives a token that has worked a second try, because a node refuses every token while its
// cluster file system restarts.
func (l *tokenLogin) refused(used credentials, failure *Error, lastTry bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hasWorked && !lastTry {
		return true
	}
	l.hasWorked = false
	l.refusedSecret = used.secret
	l.refusal = failure
	l.refusedAt = time.Now()
	return false
}
