package proxmox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/coder/websocket"
)

const (
	// consoleKeepAlive is far below Proxmox's 5 minutes, because proxies in front of it drop a quiet connection after one.
	consoleKeepAlive = 25 * time.Second
	// maxConsoleInput keeps each message within the terminal proxy's buffer.
	maxConsoleInput = 2048
	consoleAccepted = "OK"
	handshakeBuffer = 512
)

// Console is a terminal on a VM's serial port. What it reads comes straight from the guest, and is not safe to draw.
// One goroutine may read while others write.
//
// It shows nothing from before it was opened. The port serves one reader at a time: a second Console opens
// without an error, and stays silent until the first is closed.
type Console struct {
	socket *websocket.Conn
	stream net.Conn
	stop   context.CancelFunc
}

// OpenConsole attaches to the first serial port of a running VM, which needs VM.Console. ctx bounds only the opening.
// For a VM that is stopped or has no serial port, the Console gives Proxmox's complaint as its text.
func (c *Client) OpenConsole(ctx context.Context, vm Ref) (*Console, error) {
	slots := c.polling.node(vm.Node).consoles
	if err := slots.Acquire(ctx, 1); err != nil {
		return nil, c.notSentError(ctx)
	}
	defer slots.Release(1)

	var proxy struct {
		User, Ticket string
		Port         number
	}
	if err := c.Call(ctx, http.MethodPost, vm.path("termproxy"), Params{"serial": "serial0"}, &proxy); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.readTimeout, errTimeout)
	defer cancel()
	query := url.Values{"port": {strconv.Itoa(int(proxy.Port))}, "vncticket": {proxy.Ticket}}
	address := c.host.Endpoint + apiRoot + vm.path("vncwebsocket")
	socket, err := c.dialWebSocket(ctx, address, query)
	if err != nil {
		return nil, err
	}

	open, stop := context.WithCancel(context.Background())
	stream := websocket.NetConn(open, socket, websocket.MessageBinary)
	console := &Console{socket: socket, stream: stream, stop: stop}
	if failure := console.logIn(ctx, proxy.User, proxy.Ticket); failure != nil {
		console.Close()
		failure.URL = address
		return nil, failure
	}
	console.keepAlive(open)
	return console, nil
}

// dialWebSocket connects with the client's trust, headers and login. No error shows the query, which holds a ticket.
func (c *Client) dialWebSocket(ctx context.Context, address string, query url.Values) (*websocket.Conn, error) {
	creds, err := c.login.credentials(ctx)
	if err != nil {
		return nil, err
	}
	template := &http.Request{Header: http.Header{"User-Agent": {"pvefleet"}}}
	c.addHeaders(template, creds)
	// A console holds its connection for long, so it must not count against those of the calls.
	transport := c.api.transport.Clone()
	// The WebSocket has buffers of its own, and would keep these too.
	transport.ReadBufferSize, transport.WriteBufferSize = handshakeBuffer, handshakeBuffer
	defer transport.CloseIdleConnections()
	//nolint:bodyclose // the library closes it
	socket, reply, err := websocket.Dial(ctx, address+"?"+query.Encode(), &websocket.DialOptions{
		HTTPClient:   &http.Client{Transport: transport, CheckRedirect: refuseRedirect},
		HTTPHeader:   template.Header,
		Host:         template.Host,
		Subprotocols: []string{"binary"},
	})
	if err == nil {
		return socket, nil
	}
	failure, known := errors.AsType[*Error](err)
	switch {
	case known:
		failure = new(*failure)
	case reply == nil:
		failure = networkError(err)
		failure.cause = ctx.Err()
	default:
		failure = &Error{
			Kind:    Refused,
			Status:  reply.StatusCode,
			Message: fmt.Sprintf("the console's WebSocket was answered with status %d", reply.StatusCode),
			Fix:     "if a proxy is in front of the host, let it pass WebSocket upgrades on",
		}
	}
	failure.URL = address
	return nil, failure
}

// logIn hands the ticket to the terminal proxy, which hangs up if it does not accept it.
func (c *Console) logIn(ctx context.Context, user, ticket string) *Error {
	defer context.AfterFunc(ctx, c.stop)()
	answer := make([]byte, len(consoleAccepted))
	err := c.send(user + ":" + ticket + "\n")
	if err == nil {
		_, err = io.ReadFull(c.stream, answer)
	}
	switch {
	case ctx.Err() != nil:
		failure := networkError(context.Cause(ctx))
		failure.cause = ctx.Err()
		return failure
	case err != nil || string(answer) != consoleAccepted:
		return &Error{
			Kind:    Forbidden,
			Message: "the host's terminal proxy did not accept " + user,
			Fix:     "consoles take tokens from qemu-server 8.4.7 and proxmox-termproxy 2.0.3 on: update the host",
		}
	}
	return nil
}

// keepAlive uses a timer and no goroutine, since a run may hold a thousand consoles.
func (c *Console) keepAlive(open context.Context) {
	time.AfterFunc(consoleKeepAlive, func() {
		if open.Err() == nil && c.send("2") == nil {
			c.keepAlive(open)
		}
	})
}

func (c *Console) send(message string) error {
	_, err := io.WriteString(c.stream, message)
	return err
}

// Read gives what the guest prints, and io.EOF once the host hangs up. After the VM has stopped, the host may do
// that only when something is typed.
func (c *Console) Read(buffer []byte) (int, error) {
	count, err := c.stream.Read(buffer)
	if errors.Is(err, io.EOF) { // Proxmox sends no closing frame, which the library reports as a wrapped EOF
		err = io.EOF
	}
	return count, err
}

// Write types on the console.
func (c *Console) Write(input []byte) (int, error) {
	written := 0
	for part := range slices.Chunk(input, maxConsoleInput) {
		if err := c.send(fmt.Sprintf("0:%d:%s", len(part), part)); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

// Resize tells the host the terminal's size. A serial line does not carry it on to the guest.
func (c *Console) Resize(cols, rows int) error { return c.send(fmt.Sprintf("1:%d:%d:", cols, rows)) }

// Close frees the serial port at once, and ends a Read that waits.
func (c *Console) Close() error {
	c.stop()
	if err := c.socket.CloseNow(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
