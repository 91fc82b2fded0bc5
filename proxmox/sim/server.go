package sim

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const idleTimeout = 5 * time.Second

// server is a host's socket. It speaks HTTP/1.1 itself, since Proxmox puts its errors in the status line
// and net/http cannot.
type server struct {
	authority   *tls.Certificate
	certificate atomic.Pointer[tls.Certificate]
	silent      atomic.Bool

	mu          sync.Mutex
	address     string
	listener    net.Listener // nil while the host refuses connections
	connections map[net.Conn]bool
}

func (h *Host) listen() error {
	s := &h.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		return nil
	}
	listener, err := net.Listen("tcp", cmp.Or(s.address, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	if s.address == "" {
		s.address = listener.Addr().String()
		s.connections = map[net.Conn]bool{}
		h.URL = "https://" + s.address
	}
	s.listener = listener
	h.world.running.Go(func() { h.accept(listener) })
	return nil
}

func (h *Host) accept(listener net.Listener) {
	s := &h.server
	config := &tls.Config{
		GetCertificate:   func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.Load(), nil },
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256},
	}
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		s.mu.Lock()
		s.connections[socket] = true
		open := s.listener == listener
		s.mu.Unlock()
		h.world.running.Go(func() {
			if open {
				h.serveConnection(socket, config)
			}
			_ = socket.Close()
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.connections, socket)
		})
	}
}

// connection is one client's TLS stream and the socket under it.
type connection struct {
	*tls.Conn
	reader *bufio.Reader
}

func (h *Host) serveConnection(socket net.Conn, config *tls.Config) {
	if h.server.silent.Load() {
		_, _ = io.Copy(io.Discard, socket)
		return
	}
	h.world.sleep(2*h.world.options.Latency, nil)
	stream := tls.Server(socket, config)
	client := connection{stream, bufio.NewReader(stream)}
	if stream.Handshake() != nil {
		return
	}
	for {
		_ = socket.SetReadDeadline(time.Now().Add(idleTimeout))
		request, err := http.ReadRequest(client.reader)
		if err != nil {
			return
		}
		_ = socket.SetReadDeadline(time.Time{})
		if h.server.silent.Load() {
			client.stall()
			return
		}
		if !h.exchange(client, request) || request.Close {
			return
		}
	}
}

// stall says nothing until the client gives up.
func (c connection) stall() { _, _ = io.Copy(io.Discard, c.reader) }

// reset makes the coming close a TCP reset.
func (c connection) reset() {
	if socket, ok := c.NetConn().(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
}

func (s *server) closeConnections() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for socket := range s.connections {
		_ = socket.Close()
	}
}

// Silence makes the host accept connections and never answer, until Restore.
func (h *Host) Silence() { h.server.silent.Store(true) }

// Refuse closes the host's port and its connections, until Restore. Tasks go on.
func (h *Host) Refuse() {
	s := &h.server
	s.mu.Lock()
	if s.listener != nil {
		_ = s.listener.Close()
		s.listener = nil
	}
	s.mu.Unlock()
	s.closeConnections()
}

// Restore undoes Silence and Refuse.
func (h *Host) Restore() {
	if h.server.silent.Swap(false) {
		h.server.closeConnections()
	}
	must(h.listen())
}
