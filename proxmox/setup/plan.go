package setup

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
)

// Plan is what set-up proposes for a host.
type Plan struct {
	Version string
	Nodes   []string
	Name    string   // the cluster's or the lone node's: a name for a new host
	Changes []Change // in order; none on a host that is set up
	Notes   []string // to show beside them
	Choices Choices

	session *Session
	token   string // the name of the token that the last change issues; "" if the saved one is kept
	done    int
	issued  struct{ Value string }
}

// IssuesToken reports whether Apply gives a new secret, which needs a place to be kept.
func (p *Plan) IssuesToken() bool { return p.token != "" }

// Apply makes the changes, and gives the host with its token. A new secret is in Secret.Value and
// nowhere else, so save it. progress, which may be nil, gets the number of changes made so far.
// After an error, Apply can be called again, and goes on where it stopped.
func (p *Plan) Apply(ctx context.Context, progress func(done int)) (model.Host, error) {
	for p.done < len(p.Changes) {
		apply := p.applyOnce
		if p.IssuesToken() && p.done == len(p.Changes)-1 {
			apply = p.issueToken
		}
		change := p.Changes[p.done]
		if err := apply(ctx, change); err != nil {
			return model.Host{}, fmt.Errorf("%s: %w", change.Description, err)
		}
		if p.done++; progress != nil {
			progress(p.done)
		}
	}
	host := p.session.host
	if p.IssuesToken() {
		host.TokenID, host.Username = fleetUser+"!"+p.token, ""
		host.Secret = hostconfig.Credential{Value: p.issued.Value}
	}
	return host, nil
}

// applyOnce is content with what a second set-up, or a call whose reply was lost, has just made.
func (p *Plan) applyOnce(ctx context.Context, change Change) error {
	err := p.session.admin.Call(ctx, change.method, change.path, change.params, nil)
	if proxmox.Is(err, proxmox.Taken) {
		return nil
	}
	return err
}

// issueToken takes another name if this one was taken since the survey: that token may be another machine's.
func (p *Plan) issueToken(ctx context.Context, change Change) error {
	err := p.session.admin.Call(ctx, change.method, change.path, change.params, &p.issued)
	if proxmox.Is(err, proxmox.Taken) {
		p.token += "-" + strings.ToLower(rand.Text()[:4])
		change = addToken(p.token)
		err = p.session.admin.Call(ctx, change.method, change.path, change.params, &p.issued)
	}
	if err == nil && p.issued.Value == "" {
		return &proxmox.Error{Kind: proxmox.Lost, Message: "the reply holds no secret", Fix: "try again"}
	}
	return err
}
