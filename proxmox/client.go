// Package proxmox speaks to one Proxmox VE host: trust, login, inventory, changes and tasks.
//
// Reads retry briefly what is transient. A write reaches the host at most once, and its error says
// whether it may have acted (Lost) or certainly did not. Text from the host has passed
// textutil.Printable, except the values of a Config.
package proxmox

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/model/hostconfig"

	"golang.org/x/sync/semaphore"
)

const (
	// maxCalls bounds the calls under way to one host, and so its connections.
	maxCalls = 32
	// A 401 takes 3 s, and a busy node keeps a call waiting for a worker.
	readTimeout = 20 * time.Second
	// Proxmox gives up on a forwarded call after 30 s, and its answer says more than ours could.
	writeTimeout = 40 * time.Second
)

// SecretSource gives a host's token secret or password. It is asked often, so it should remember.
type SecretSource interface {
	Secret(ctx context.Context, host hostconfig.Host) (string, error)
}

// Client is one host's API. It is safe for use by many goroutines.
type Client struct {
	host      hostconfig.Host
	transport *http.Transport
	login     login
	calls     *semaphore.Weighted
	pace      pace

	readTimeout, writeTimeout time.Duration

	version  atomic.Pointer[Version]
	identity atomic.Pointer[string]
}

// New makes a client without any I/O.
func New(host hostconfig.Host, secrets SecretSource) *Client {
	c := &Client{
		host:         host,
		calls:        semaphore.NewWeighted(maxCalls),
		readTimeout:  readTimeout,
		writeTimeout: writeTimeout,
		transport:    newTransport(newTrust(host).tlsConfig()),
	}
	if host.TokenID != "" {
		c.login = &tokenLogin{host: host, secrets: secrets}
	} else {
		c.login = &passwordLogin{client: c, secrets: secrets}
	}
	return c
}

// Host is the host that the client was made for.
func (c *Client) Host() hostconfig.Host { return c.host }

// Caller is who the host takes us for: user@realm, or user@realm!token.
func (c *Client) Caller() string { return CallerOf(c.host) }

// CallerOf is the token or user that logs in to host. A user without a realm is a Linux user.
func CallerOf(host hostconfig.Host) string {
	switch {
	case host.TokenID != "":
		return host.TokenID
	case strings.Contains(host.Username, "@"):
		return host.Username
	}
	return host.Username + "@pam"
}

// IsRoot reports whether root-only options are open to us. A token never is root, not even root's.
func (c *Client) IsRoot() bool { return c.Caller() == "root@pam" }

// GiveCode hands over a TOTP code or recovery key after a NeedCode error. It is sent once.
func (c *Client) GiveCode(code string) {
	if password, ok := c.login.(*passwordLogin); ok {
		password.giveCode(code)
	}
}

// Close drops the idle connections. The client still works afterwards.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
