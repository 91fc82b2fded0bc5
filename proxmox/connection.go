package proxmox

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

const (
	// Proxmox closes a connection after 5 idle seconds. We close ours sooner, so that no write is cut off.
	idleTimeout = 4 * time.Second
	// connectTimeout covers the TLS handshake too.
	connectTimeout = 8 * time.Second
)

func dialTLS(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: connectTimeout}, Config: config}
	return dialer.DialContext(ctx, "tcp", address)
}

// newTransport speaks HTTP/1.1 alone, since Proxmox puts its errors in the reason phrase.
func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, address string) (net.Conn, error) {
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
