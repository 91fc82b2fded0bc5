package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// UnsavedTokenError means that a token was issued, but the host could not be saved. Proxmox shows a secret only once,
// so the caller must call Apply again, hand the secret to the user, or call Plan.RevokeToken.
type UnsavedTokenError struct {
	TokenID string
	Secret  string
	Err     error
}

// Error says why saving failed. It leaves out the secret.
func (e *UnsavedTokenError) Error() string { return e.Err.Error() }

// Unwrap returns why saving failed.
func (e *UnsavedTokenError) Unwrap() error { return e.Err }

// placeholderSecret stands in for a secret that is not issued yet. It is as long as Proxmox's own.
const placeholderSecret = "00000000-0000-0000-0000-000000000000"

// CheckSavable returns an error if the config file would not take the host. Apply checks this before it changes the
// host; call it earlier to spare the user a question.
func (p *Plan) CheckSavable(draft Draft) error {
	draft = p.complete(draft)
	if p.IssuesToken() {
		draft.SetToken(fleetTokenID(p.newTokenName))
	}
	if p.HasSecretToSave() {
		draft.Host.Secret = hostconfig.Credential{Value: placeholderSecret}
	}
	return draft.checkSavable()
}

// Applied returns how many of the changes are made. Do not call it while Apply runs.
func (p *Plan) Applied() int { return p.applied }

// complete gives the draft the plan's login, name, storage and bridge.
func (p *Plan) complete(draft Draft) Draft {
	if p.tokenID != "" {
		draft.SetToken(p.tokenID)
		draft.Host.Secret = p.secret
	}
	if p.clusterCA != "" && draft.Host.Fingerprint != "" {
		draft.Host.ClusterCA = p.clusterCA
	}
	draft.SuggestName(p.Name)
	draft.Host = p.Choices.Fill(draft.Host)
	return draft
}

// Apply makes the changes on the host, saves the draft, and returns the saved host. progress, which may be nil, gets
// the number of changes made so far. After an error, Apply can be called again and goes on where it stopped.
func (p *Plan) Apply(ctx context.Context, draft Draft, progress func(applied int)) (model.Host, error) {
	if p.applied < len(p.Changes) {
		if err := p.CheckSavable(draft); err != nil {
			return model.Host{}, err
		}
	}
	for p.applied < len(p.Changes) {
		change := p.Changes[p.applied]
		if err := p.applyChange(ctx, change); err != nil {
			return model.Host{}, &ChangeError{Change: change, Err: err}
		}
		p.applied++
		if progress != nil {
			progress(p.applied)
		}
	}
	// A new secret exists nowhere else, so Ctrl-C does not stop its being saved.
	host, err := p.complete(draft).Save(context.WithoutCancel(ctx))
	if err != nil && p.IssuesToken() {
		return model.Host{}, &UnsavedTokenError{TokenID: p.tokenID, Secret: p.secret.Value, Err: err}
	}
	return host, err
}

// ChangeError is a change that failed on the host.
type ChangeError struct {
	Change Change
	Err    error
}

func (e *ChangeError) Error() string { return fmt.Sprintf("%s: %v", e.Change.Description, e.Err) }

// Unwrap returns the host's error.
func (e *ChangeError) Unwrap() error { return e.Err }

func (p *Plan) applyChange(ctx context.Context, change Change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if change.issuesToken {
		// The reply holds the only copy of the secret, so Ctrl-C does not cut it off.
		return p.issueToken(context.WithoutCancel(ctx))
	}
	err := change.send(ctx, p.admin, nil)
	if proxmox.Is(err, proxmox.Taken) {
		return nil // Another set-up has just made it, or an earlier call whose reply was lost.
	}
	return err
}

// issueToken takes another name if this one was taken since the plan was made: that token may be another machine's.
func (p *Plan) issueToken(ctx context.Context) error {
	var reply struct{ Value string }
	err := addToken(p.newTokenName).send(ctx, p.admin, &reply)
	if proxmox.Is(err, proxmox.Taken) {
		p.newTokenName += "-" + strings.ToLower(rand.Text()[:4])
		err = addToken(p.newTokenName).send(ctx, p.admin, &reply)
	}
	if err != nil {
		return err
	}
	if reply.Value == "" {
		return &proxmox.Error{Kind: proxmox.Lost, Message: "the reply holds no secret", Fix: "try again"}
	}
	p.tokenID = fleetTokenID(p.newTokenName)
	p.secret = hostconfig.Credential{Value: reply.Value}
	return nil
}

// RevokeToken deletes the token of an UnsavedTokenError from the host. A later Apply issues a new one.
func (p *Plan) RevokeToken(ctx context.Context) error {
	if !p.IssuesToken() || p.tokenID == "" {
		return errors.New("this set-up has issued no token")
	}
	if err := p.admin.Call(ctx, http.MethodDelete, tokenPath(p.newTokenName), nil, nil); err != nil {
		return err
	}
	// The keyring may have taken the secret before the config failed. It is of no use to anyone now.
	_ = secrets.Forget(ctx, hostconfig.Host{Endpoint: p.admin.Host().Endpoint, TokenID: p.tokenID})
	p.tokenID = ""
	p.secret = hostconfig.Credential{}
	p.applied--
	return nil
}

// RevokeCommand returns the line that deletes a token on its node. It returns "" for a password login's empty id.
func RevokeCommand(tokenID string) string {
	user, name, isToken := strings.Cut(tokenID, "!")
	if !isToken {
		return ""
	}
	return shellLine("pveum", "user", "token", "remove", user, name)
}
