package proxmox

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	ticketLifetime   = 2 * time.Hour
	ticketRenewalAge = time.Hour
)

// passwordLogin gets one ticket for all goroutines, and renews it.
type passwordLogin struct {
	client  *Client
	secrets SecretSource
	flight  singleflight.Group

	mu      sync.Mutex
	current credentials
	issued  time.Time
	code    string
	// A password that was refused, or that waits for a code, is not sent again: failed logins
	// lock accounts and get addresses banned.
	blockedPassword string
	blockedBy       *Error
}

type ticketReply struct {
	Ticket  string `json:"ticket"`
	CSRF    string `json:"CSRFPreventionToken"`
	NeedTFA number `json:"NeedTFA"`
}

func (l *passwordLogin) ticketAndAge() (ticket credentials, age time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current, time.Since(l.issued)
}

func (l *passwordLogin) credentials(ctx context.Context) (credentials, error) {
	if ticket, age := l.ticketAndAge(); age < ticketRenewalAge {
		return ticket, nil
	}
	// Others may be waiting for the same login, so this caller's leaving must not end it.
	shared := context.WithoutCancel(ctx)
	select {
	case result := <-l.flight.DoChan("", func() (any, error) { return l.refresh(shared) }):
		return result.Val.(credentials), result.Err
	case <-ctx.Done():
		return credentials{}, l.client.notSentError(ctx)
	}
}

func (l *passwordLogin) refresh(ctx context.Context) (credentials, error) {
	ticket, age := l.ticketAndAge()
	if age < ticketRenewalAge {
		return ticket, nil
	}
	if age < ticketLifetime {
		// Proxmox takes a ticket in place of the password, and needs no second factor.
		reply, failure := l.post(ctx, Params{"password": ticket.ticket})
		if failure == nil {
			return l.store(reply), nil
		}
		if failure.Kind != Unauthorized {
			return credentials{}, failure
		}
		l.drop(ticket)
	}
	password, err := l.secrets.Secret(ctx, l.client.host)
	if err != nil {
		return credentials{}, err
	}
	reply, failure := l.logIn(ctx, password)
	if failure != nil {
		return credentials{}, failure
	}
	return l.store(reply), nil
}

func (l *passwordLogin) logIn(ctx context.Context, password string) (ticketReply, *Error) {
	l.mu.Lock()
	code := l.code
	l.code = ""
	blockedBy := l.blockedBy
	isBlocked := blockedBy != nil && password == l.blockedPassword
	l.mu.Unlock()
	if isBlocked && (blockedBy.Kind != NeedCode || code == "") {
		return ticketReply{}, blockedBy
	}

	reply, failure := l.post(ctx, Params{"password": password})
	if failure == nil && reply.NeedTFA != 0 {
		reply, failure = l.sendCode(ctx, reply.Ticket, code)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blockedPassword = ""
	l.blockedBy = nil
	if failure != nil && (failure.Kind == Unauthorized || failure.Kind == NeedCode) {
		l.blockedPassword = password
		l.blockedBy = failure
	}
	return reply, failure
}

func (l *passwordLogin) sendCode(ctx context.Context, challenge, code string) (ticketReply, *Error) {
	need := needSecondFactor(l.client.Caller(), challenge)
	if code == "" || need.Kind != NeedCode {
		return ticketReply{}, need
	}
	factor := "totp:"
	if strings.Count(code, "-") > 1 {
		factor = "recovery:"
	}
	reply, failure := l.post(ctx, Params{"tfa-challenge": challenge, "password": factor + code})
	if failure != nil && failure.Kind == Unauthorized {
		need.Status = failure.Status
		need.Message = "the code for " + l.client.Caller() + " was refused"
		return ticketReply{}, need
	}
	return reply, failure
}

func (l *passwordLogin) post(ctx context.Context, params Params) (ticketReply, *Error) {
	var reply ticketReply
	params["username"] = l.client.Caller()
	r := request{method: http.MethodPost, path: "/access/ticket", params: params, into: &reply, login: true}
	_, r.noRetry = params["tfa-challenge"] // repeated codes lock the factor
	failure := l.client.send(ctx, r, credentials{})
	if failure == nil && reply.Ticket == "" {
		failure = &Error{
			Kind:    Unreachable,
			Message: "the login gave no ticket",
			URL:     l.client.host.Endpoint,
			Fix:     endpointFix,
		}
	}
	return reply, failure
}

func (l *passwordLogin) store(reply ticketReply) credentials {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = credentials{ticket: reply.Ticket, csrf: reply.CSRF}
	l.issued = time.Now().Round(0) // the wall clock, since a ticket ages while a laptop sleeps
	return l.current
}

func (l *passwordLogin) drop(ticket credentials) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == ticket {
		l.current = credentials{}
		l.issued = time.Time{}
	}
}

func (l *passwordLogin) giveCode(code string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.code = strings.Join(strings.Fields(code), "")
}

func (l *passwordLogin) accepted() {}

func (l *passwordLogin) refused(used credentials, _ *Error, lastTry bool) bool {
	l.drop(used)
	return !lastTry
}
