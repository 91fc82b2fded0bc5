// Package setup takes a host from an address and a root password to a saved, pinned,
// least-privilege token, and finds what is wrong with a host that is already saved.
//
// Guided set-up is these calls, with a question to the user between them. Errors from the host are
// *proxmox.Error, so proxmox.FixOf applies.
//
//	host, err := setup.HostFor(config, address)
//	certificate, err := proxmox.Probe(ctx, host)           // show its Fingerprint; ask
//	session := setup.NewSession(setup.Pin(host, certificate), "root@pam", password)
//	defer session.Close()
//	err = session.LogIn(ctx, "")                           // proxmox.NeedCode: ask, then LogIn(ctx, code)
//	plan, err := session.Survey(ctx, store)                // show Changes and Notes; ask
//	host, err = plan.Apply(ctx, nil)
//	host = plan.Choices.Fill(host)                         // after letting the user pick others
//	if host.Name == "" { host.Name = setup.FreeName(config, plan.Name) }
//	err = setup.Save(ctx, path, host, setup.InFile)        // InKeyring where secrets.KeyringAvailable
//
// With a token that the user already has, set TokenID and Secret on the pinned host, and use Doctor,
// ReadChoices and Save.
package setup

import (
	"context"

	"pvefleet/model"
	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
	"pvefleet/proxmox/secrets"
)

// Session is an administrator's login. Its password stays in memory.
type Session struct {
	host  model.Host
	admin *proxmox.Client
}

// NewSession does no I/O. A user without a realm is a Linux user.
func NewSession(host model.Host, user, password string) *Session {
	login := host
	// read_only is about what the saved host may do: set-up's own changes are agreed to one by one.
	login.TokenID, login.Username, login.Secret, login.ReadOnly = "", user, hostconfig.Credential{}, false
	return &Session{host: host, admin: proxmox.New(login.Host, secrets.Fixed(password))}
}

// LogIn is first called without a code. After an error of kind proxmox.NeedCode, call it again with
// a TOTP code or a recovery key. After proxmox.Unauthorized, start a new session.
func (s *Session) LogIn(ctx context.Context, code string) error {
	s.admin.GiveCode(code)
	version, err := s.admin.Version(ctx)
	if err != nil {
		return err
	}
	return checkVersion(version)
}

// Close drops the session's connections.
func (s *Session) Close() { s.admin.Close() }

func checkVersion(version proxmox.Version) error {
	if version.AtLeast(8, 4) {
		return nil
	}
	return &proxmox.Error{
		Kind:    proxmox.Refused,
		Message: "Proxmox VE " + version.Text + " cannot take disk images through its API; 8.4 or later is needed",
		Fix:     "upgrade the host: apt update && apt full-upgrade",
	}
}
