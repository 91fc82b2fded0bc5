package proxmox

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"pvefleet/model/hostconfig"
)

const testSecret = "5ec2e700-0000-4000-8000-000000000000"

type secretOf string

func (s secretOf) Secret(context.Context, hostconfig.Host) (string, error) { return string(s), nil }

// server is an HTTPS server that counts what reaches it.
type server struct {
	*httptest.Server
	host                  hostconfig.Host // with a token and the right pin
	requests, connections atomic.Int32
}

func serve(t *testing.T, handle http.HandlerFunc) *server {
	t.Helper()
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handle(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.TLS = &tls.Config{}
	s.StartTLS()
	t.Cleanup(s.Close)
	s.host = hostconfig.Host{
		Name:        "pve1",
		Endpoint:    s.URL,
		TokenID:     "ops@pve!fleet",
		Fingerprint: fingerprint(s.Certificate()),
	}
	return s
}

func (s *server) client() *Client { return New(s.host, secretOf(testSecret)) }

func data(json string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"data":`+json+`}`) }
}

// raw answers with these very bytes, and hangs up.
func raw(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, reply)
		_ = conn.Close()
	}
}

func status(line, body string) http.HandlerFunc {
	return raw("HTTP/1.1 " + line + "\r\nConnection: close\r\n\r\n" + body)
}

func stall(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
	// A handler that returns sends an empty 200, which a client that is hanging up may still read.
	panic(http.ErrAbortHandler)
}

func wantKind(t *testing.T, err error, kind ErrorKind) {
	t.Helper()
	if KindOf(err) != kind {
		t.Fatalf("got kind %d (%v), want %d", KindOf(err), err, kind)
	}
}

func errOf[T any](_ T, err error) error { return err }

var vm100 = Ref{Node: "pve1", VMID: 100}
