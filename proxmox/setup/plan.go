package setup

import (
	"cmp"
	"context"
	"net/url"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// DefaultAdmin is the administrator that every host has.
const DefaultAdmin = "root@pam"

// Plan is what set-up has found on a host after a login, and what it proposes. Close it after use.
type Plan struct {
	Caller  string  // the administrator or the token that logged in
	Name    string  // the cluster's or the only node's, as a name for a new host
	Choices Choices // set its Storage and Bridge to what the user picks

	// These come from PlanAsAdmin.
	Version string
	Nodes   []string
	Changes []Change // in order; none on a host that is set up
	Notes   []string // to show beside the changes

	// Findings come from PlanWithToken.
	Findings []Finding

	admin        *proxmox.Client
	clusterCA    string // to trust beside the pin; "" if it has not signed the host's certificate
	newTokenName string // the name of the token that the last change issues; "" if none is issued
	applied      int    // how many of the changes are made

	// tokenID and secret are the login to save. Without a tokenID, the host keeps the one it has.
	tokenID string
	secret  hostconfig.Credential
}

// AdminLogin is an administrator's login. It is never saved.
type AdminLogin struct {
	User     string // without a realm, a Linux user
	Password string
	Code     string // a TOTP code or a recovery key, if the user has a second factor
}

// PlanAsAdmin logs in, looks at the host and proposes what is missing. It changes nothing.
// A token from an earlier set-up is kept while its saved secret works; otherwise the plan issues another.
// After an error of kind proxmox.NeedCode, ask for the code and call it again.
func PlanAsAdmin(ctx context.Context, draft Draft, login AdminLogin) (*Plan, error) {
	host := draft.Host.Host
	host.TokenID = ""
	host.Username = login.User
	host.Secret = hostconfig.Credential{}
	host.ReadOnly = false // read_only limits the saved host. The user agrees to each of set-up's own changes.
	admin := proxmox.New(host, secrets.Fixed(login.Password))

	err := logIn(ctx, admin, login.Code)
	var plan *Plan
	if err == nil {
		plan, err = planChanges(ctx, admin, draft.Host, draft.Extras)
	}
	if err != nil {
		admin.Close()
		return nil, err
	}
	plan.admin = admin
	plan.clusterCA = findClusterCA(ctx, admin)
	plan.Caller = login.User
	return plan, nil
}

func logIn(ctx context.Context, admin *proxmox.Client, code string) error {
	admin.GiveCode(code)
	version, err := admin.Version(ctx)
	if err != nil {
		return err
	}
	return checkVersion(version)
}

func checkVersion(version proxmox.Version) error {
	if version.AtLeast(8, 4) {
		return nil
	}
	return &proxmox.Error{
		Kind:    proxmox.Declined,
		Message: "Proxmox VE " + version.Text + " cannot take disk images through its API; 8.4 or later is needed",
		Fix:     "upgrade the host: apt update && apt full-upgrade",
	}
}

// PlanWithToken checks the draft's token, which the user already has. The plan changes nothing on the host.
func PlanWithToken(ctx context.Context, draft Draft) (*Plan, error) {
	host := draft.Host
	store := secrets.NewStore()
	client := proxmox.New(host.Host, store)
	defer client.Close()
	resources, err := client.Resources(ctx)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Caller: host.TokenID, tokenID: host.TokenID, secret: host.Secret}
	// What the token may not read stays empty, and the findings say why.
	cluster, _ := client.Cluster(ctx)
	plan.Name = nameFor(host, cluster, resources.Nodes)
	plan.Choices, _ = readChoices(ctx, client, host.Defaults)
	plan.clusterCA = findClusterCA(ctx, client)
	// The doctor sees the host as it will be saved, so that it finds nothing which saving puts right.
	host.ClusterCA = cmp.Or(plan.clusterCA, host.ClusterCA)
	asSaved := proxmox.New(host.Host, store)
	defer asSaved.Close()
	plan.Findings = Doctor(ctx, asSaved, plan.Choices.Fill(host).Defaults)
	return plan, ctx.Err()
}

func nameFor(host model.Host, cluster proxmox.Cluster, nodes []proxmox.Node) string {
	if cluster.Name != "" {
		return cluster.Name
	}
	if len(nodes) > 0 {
		return nodes[0].Name
	}
	endpoint, err := url.Parse(host.Endpoint)
	if err != nil {
		return ""
	}
	return endpoint.Hostname()
}

// AsAdmin reports whether the plan came from PlanAsAdmin.
func (p *Plan) AsAdmin() bool { return p.admin != nil }

// IssuesToken reports whether Apply makes a token.
func (p *Plan) IssuesToken() bool {
	return len(p.Changes) > 0 && p.Changes[len(p.Changes)-1].issuesToken
}

// HasSecretToSave reports whether Apply saves a secret, so that the user has a choice of Draft.UseKeyring.
func (p *Plan) HasSecretToSave() bool { return p.IssuesToken() || !p.AsAdmin() && p.secret.Value != "" }

// NeedsReview reports whether there is a change to agree to, or anything to be warned of.
func (p *Plan) NeedsReview() bool {
	return len(p.Changes) > 0 || len(p.Notes) > 0 || Worst(p.Findings) > OK
}

// Close ends the administrator's connections.
func (p *Plan) Close() {
	if p.admin != nil {
		p.admin.Close()
	}
}
