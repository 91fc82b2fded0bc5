package setup

import (
	"context"
	"net/url"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/setup"
)

// access is what a login has found out: a plan for an administrator, findings for a token.
type access struct {
	caller  string
	name    string // for a host that has none yet
	choices setup.Choices

	session *setup.Session
	plan    *setup.Plan

	tokenID, secret string
	findings        []setup.Finding
}

func (a *access) issuesToken() bool { return a.plan != nil && a.plan.IssuesToken() }

// hasSecret reports whether there will be a secret to keep.
func (a *access) hasSecret() bool { return a.plan == nil || a.plan.IssuesToken() }

// needsReading reports whether there is a change to agree to, or anything to be warned of.
func (a *access) needsReading() bool {
	if a.plan == nil {
		return setup.Worst(a.findings) > setup.OK
	}
	return len(a.plan.Changes)+len(a.plan.Notes) > 0
}

func (a *access) summary() string {
	switch {
	case a.plan == nil:
		return verdict(a.findings)
	case len(a.plan.Changes) == 0:
		return "none needed"
	default:
		return wording.Count(len(a.plan.Changes), "change")
	}
}

func asAdministrator(ctx context.Context, host model.Host, user, password, code string) (*access, error) {
	session := setup.NewSession(host, user, password)
	err := session.LogIn(ctx, "")
	if proxmox.KindOf(err) == proxmox.NeedCode && code != "" {
		err = session.LogIn(ctx, code)
	}
	var plan *setup.Plan
	if err == nil {
		// A new store knows only what is saved: a secret that was typed in for today must not count.
		plan, err = session.Survey(ctx, secrets.NewStore())
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	return &access{caller: user, name: plan.Name, choices: plan.Choices, session: session, plan: plan}, nil
}

func withToken(ctx context.Context, host model.Host, id, secret string) (*access, error) {
	a := &access{caller: id, tokenID: id, secret: secret}
	client := proxmox.New(a.tokenOn(host).Host, secrets.Fixed(secret))
	defer client.Close()
	resources, err := client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	a.findings = setup.Doctor(ctx, client, host.Defaults)
	// What the token may not read stays unset, and the findings say why.
	a.choices, _ = setup.ReadChoices(ctx, client, host.Defaults)
	if cluster, _ := client.Cluster(ctx); cluster.Name != "" {
		a.name = cluster.Name
	} else if len(resources.Nodes) > 0 {
		a.name = resources.Nodes[0].Name
	} else if endpoint, err := url.Parse(host.Endpoint); err == nil {
		a.name = endpoint.Hostname()
	}
	return a, nil
}

func (a *access) tokenOn(host model.Host) model.Host {
	host.TokenID, host.Username, host.Secret = a.tokenID, "", hostconfig.Credential{Value: a.secret}
	return host
}
