package proxmox

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"
)

const (
	// Proxmox closes a connection after 5 idle seconds. We close ours sooner, so that no write is cut off.
	idleTimeout = 4 * time.Second
	// connectTimeout covers the TLS handshake too.
	connectTimeout = 8 * time.Second
	// nearRoundTrip is the round trip below which a host answers several calls in the time that it needs for
	// as many TLS handshakes.
	nearRoundTrip = 20 * time.Millisecond
	// nearWaits is how many times nearRoundTrip a call waits for a busy connection to such a host.
	nearWaits = 3
)

// errDialNotNeeded reaches no caller, since the request that it is for has a connection.
var errDialNotNeeded = errors.New("the request no longer needs a new connection")

func dialTLS(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}, Config: config}
	return dialer.DialContext(ctx, "tcp", address)
}

// newTransport speaks HTTP/1.1 alone, since Proxmox puts its errors in the reason phrase.
func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			if x, isCall := ctx.Value(exchangeKey{}).(*exchange); isCall && x.awaitBusyConnection() {
				return nil, errDialNotNeeded
			}
			conn, err := dialTLS(ctx, address, config)
			if err != nil {
				return nil, err
			}
			return keepAliveConn{conn}, nil
		},
		IdleConnTimeout:     idleTimeout,
		MaxConnsPerHost:     maxCalls,
		MaxIdleConnsPerHost: maxCalls,
	}
}

// awaitBusyConnection puts off a dial, and reports whether the exchange has meanwhile got another call's connection
// or has ended. A distant host gets its connections at once, and one that has not answered yet after one wait.
func (x *exchange) awaitBusyConnection() bool {
	if x.isAlone {
		return false
	}
	for waits := range nearWaits {
		roundTrip := x.client.polling.quickestRoundTrip()
		if roundTrip > nearRoundTrip || roundTrip == 0 && waits > 0 {
			return false
		}
		if sleep(x.ctx, nearRoundTrip) != nil || x.hasConnection.Load() {
			return true
		}
	}
	return false
}

// keepAliveConn saves a TLS handshake on every privileged call. Proxmox's proxy passes on its daemon's
// "Connection: close" and then adds its own "Keep-Alive", which is the true one. net/http would obey
// the first and has no setting against that, so the first is renamed before it is parsed.
type keepAliveConn struct{ net.Conn }

var (
	bothHeaders   = []byte("\r\nConnection: close\r\nConnection: Keep-Alive\r\n")
	renamedHeader = []byte("\r\nPVE-Daemon: close")
)

func (c keepAliveConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer)
	read := buffer[:count]
	if !bytes.HasPrefix(read, []byte("HTTP/1.")) {
		return count, err
	}
	position := bytes.Index(read, bothHeaders)
	headersEnd := bytes.Index(read, []byte("\r\n\r\n"))
	if position >= 0 && position < headersEnd {
		copy(read[position:], renamedHeader)
	}
	return count, err
}
