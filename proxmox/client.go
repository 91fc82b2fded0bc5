// Package proxmox is the client for one Proxmox VE host's API. It checks the certificate, logs in, reads
// the inventory, makes changes and follows their tasks.
//
// Make one Client for each host with New, and share it. A change returns a UPID to pass to Follow:
//
//	upid, err := client.Power(ctx, vm, "start", nil)
//	...
//	warnings, err := client.Follow(ctx, upid, nil)
//
// A read is retried briefly after a passing fault. A write acts at most once, and MayHaveActed tells from
// its error whether it may have. Use KindOf and Is to tell errors apart, never their text. Text from the
// host has passed textutil.Printable, except the values of a Config.
package proxmox

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"pvefleet/model/hostconfig"

	"golang.org/x/sync/semaphore"
)

const (
	// maxCalls bounds the calls under way to one host, and so its connections.
	maxCalls = 32
	// readTimeout allows for a 401, which takes 3 s, and for a busy node on which a call waits for a worker.
	readTimeout = 20 * time.Second
	// writeTimeout is longer than Proxmox's own 30 s for a forwarded call, whose error says more than ours.
	writeTimeout = 40 * time.Second
)

// SecretSource gives a host's token secret or password. It is asked often, so it should remember.
type SecretSource interface {
	Secret(ctx context.Context, host hostconfig.Host) (string, error)
}

// Client is one host's API. It is safe for use by many goroutines.
type Client struct {
	host    hostconfig.Host
	api     *apiClient
	login   login
	calls   *semaphore.Weighted
	polling polling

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
		api:          newAPIClient(host.Endpoint, newTransport(newTrust(host).tlsConfig())),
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

// Caller is the identity that the client logs in as: user@realm, or user@realm!token.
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

// IsRoot reports whether the caller may set root-only options. A token never is root, not even root's.
func (c *Client) IsRoot() bool { return c.Caller() == "root@pam" }

// GiveCode hands over a TOTP code or recovery key after a NeedCode error. It is sent once.
func (c *Client) GiveCode(code string) {
	if password, ok := c.login.(*passwordLogin); ok {
		password.giveCode(code)
	}
}

// Close drops the idle connections. The client still works afterwards.
func (c *Client) Close() { c.api.transport.CloseIdleConnections() }
