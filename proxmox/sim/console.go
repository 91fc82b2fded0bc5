package sim

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"pvefleet/proxmox/sim/param"
)

// terminalProxy is the process behind one termproxy call. It serves one client.
type terminalProxy struct {
	task         *task
	port         int
	user, ticket string
	serial       string
	connected    bool
	ended        chan struct{}
	failure      error
}

const (
	firstProxyPort = 5900
	proxyPorts     = 100
)

func consoleRoutes() []*route {
	return []*route{
		newRoute("POST "+atVM+"/termproxy", withGuest((*call).startTerminalProxy)).requires(onVM, "VM.Console").
			withParams(param.Rules{"serial": param.OneOf("serial0 serial1 serial2 serial3")}),
		newRoute("GET "+atVM+"/vncwebsocket", withGuest((*call).claimTerminalProxy)).requires(onVM, "VM.Console").
			withParams(param.Rules{
				"vncticket": param.Text.MaxLen(512).Mandatory(),
				"port":      param.Integer.AtLeast(firstProxyPort).AtMost(firstProxyPort + proxyPorts - 1).Mandatory(),
			}),
		newRoute("PUT "+atVM+"/sendkey", withGuest((*call).sendKey)).requires(onVM, "VM.Console").
			withParams(param.Rules{"key": param.Text.Mandatory()}),
	}
}

// sendKey has no effect, since a simulated guest has neither firmware nor keyboard.
func (*call) sendKey(g *guest) (any, error) {
	if !g.running() {
		return nil, refuse("VM %d not running", g.vmid)
	}
	return nil, nil
}

func (c *call) startTerminalProxy(*guest) (any, error) {
	h := c.host
	t := c.newTask("vncproxy", c.path["vmid"])
	proxy := &terminalProxy{
		task:   t,
		port:   firstProxyPort + t.pid%proxyPorts,
		user:   c.caller,
		ticket: fmt.Sprintf("PVEVNC:%08X::%s", time.Now().Unix(), rand.Text()),
		serial: c.params["serial"],
		ended:  make(chan struct{}),
	}
	h.terminalProxies[proxy.ticket] = proxy
	upid := t.launch(func(t *task) error {
		defer delete(h.terminalProxies, proxy.ticket)
		// Even a fast world leaves a busy test machine the time to connect.
		timeout := max(h.world.scaleTimeout(10*time.Second), 2*time.Second)
		if h.sleep(timeout, proxy.ended) && !proxy.connected {
			t.logf("failed waiting for client: timed out")
			return errProxyExited
		}
		h.sleep(forever, proxy.ended)
		return proxy.failure
	})
	return object{"user": proxy.user, "ticket": proxy.ticket, "port": strconv.Itoa(proxy.port), "upid": upid}, nil
}

var errProxyExited = refuse("command '/usr/bin/termproxy' failed: exit code 1")

func (c *call) claimTerminalProxy(g *guest) (any, error) {
	proxy := c.host.terminalProxies[c.params["vncticket"]]
	if proxy == nil || proxy.connected || proxy.user != c.caller || proxy.task.vmid() != g.vmid ||
		proxy.port != c.number("port", 0) {
		return nil, statusOnlyError(http.StatusUnauthorized, "permission denied - invalid PVEVNC ticket")
	}
	c.terminalProxy = proxy
	return object{"port": strconv.Itoa(proxy.port)}, nil
}

// upgrader lets the WebSocket library answer on a connection that net/http does not serve.
type upgrader struct {
	connection
	header http.Header
}

func (u upgrader) Header() http.Header { return u.header }

func (u upgrader) WriteHeader(status int) {
	var head strings.Builder
	_ = u.header.Write(&head)
	_, _ = fmt.Fprintf(u, "HTTP/1.1 %d %s\r\n%s\r\n", status, http.StatusText(status), &head)
}

func (u upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return u.Conn, bufio.NewReadWriter(u.reader, bufio.NewWriter(u.Conn)), nil
}

// serveTerminal speaks the terminal proxy's protocol until either side hangs up.
func (h *Host) serveTerminal(client connection, request *http.Request, proxy *terminalProxy) {
	h.lock()
	wasConnected := proxy.connected
	proxy.connected = true
	h.unlock()
	if wasConnected {
		return
	}
	defer close(proxy.ended)
	options := &websocket.AcceptOptions{Subprotocols: []string{"binary"}}
	socket, err := websocket.Accept(upgrader{client, http.Header{}}, request, options)
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	stream := websocket.NetConn(ctx, socket, websocket.MessageBinary)
	input := bufio.NewReader(stream)

	login, _ := input.ReadString('\n')
	takesTokens := h.version.atLeast(9, 1) || h.version.major == 8 && h.version.minor >= 4
	if login != proxy.user+":"+proxy.ticket+"\n" || strings.Contains(proxy.user, "!") && !takesTokens {
		proxy.failure = errProxyExited
		return
	}
	_, _ = io.WriteString(stream, "OK")

	typed := make(chan []byte)
	h.world.running.Go(func() {
		defer hangUp()
		readTerminalInput(ctx, input, typed)
	})
	h.attachSerial(ctx, proxy, stream, typed)
}

// readTerminalInput passes on what is typed. A resize and a ping mean nothing to a serial port.
func readTerminalInput(ctx context.Context, input *bufio.Reader, typed chan<- []byte) {
	for {
		kind, err := input.ReadByte()
		var length, rows int
		switch {
		case err != nil:
		case kind == '0':
			_, err = fmt.Fscanf(input, ":%d:", &length)
		case kind == '1':
			_, err = fmt.Fscanf(input, ":%d:%d:", new(int), &rows)
		}
		text := make([]byte, min(max(length, 0), int(maxBodySize)))
		if err == nil {
			_, err = io.ReadFull(input, text)
		}
		if err != nil {
			return
		}
		select {
		case typed <- text:
		case <-ctx.Done():
			return
		}
	}
}

// attachSerial is `qm terminal`. QEMU serves one reader, and leaves the next one waiting without a word.
func (h *Host) attachSerial(ctx context.Context, proxy *terminalProxy, out io.Writer, typed <-chan []byte) {
	serial := proxy.serial
	if serial == "" {
		serial = "serial0"
	}
	h.lock()
	g, err := proxy.task.guest()
	switch {
	case err != nil:
	case g.config[serial] == "":
		err = refuse("serial interface '%s' is not configured", serial)
	case !g.running():
		err = refuse("VM %d not running", g.vmid)
	}
	if err != nil {
		h.unlock()
		_, _ = fmt.Fprintf(out, "%v\r\n", err)
		return
	}
	port := g.serial
	h.unlock()

	_, _ = fmt.Fprintf(out, "starting serial terminal on interface %s\r\n", serial)
	select {
	case port.reader <- struct{}{}:
		defer func() { <-port.reader }()
		h.runSerial(ctx, g, port, out, typed)
	case <-port.closed:
	case <-ctx.Done():
	}
}

// serialPort is the socket of one QEMU process.
type serialPort struct {
	reader  chan struct{} // full while someone is attached
	closed  chan struct{}
	wasRead bool
	shell   loginShell
}

func newSerialPort() *serialPort {
	return &serialPort{reader: make(chan struct{}, 1), closed: make(chan struct{})}
}

// runSerial prints what is left of the boot as it falls due, and answers at the login prompt.
func (h *Host) runSerial(ctx context.Context, g *guest, port *serialPort, out io.Writer, typed <-chan []byte) {
	h.lock()
	system, started := h.guestOS(g), g.started
	var lines []bootLine
	if !system.Silent {
		lines = h.newBoot(g).lines()
	}
	// A boot that takes no time could never be seen, so it waits for its first reader.
	keptForUs := system.BootTime == 0 && !port.wasRead && time.Since(started) < time.Minute
	port.wasRead = true
	h.unlock()
	due := func(line bootLine) time.Duration {
		return time.Until(started.Add(system.BootTime * line.percent / 100))
	}
	for len(lines) > 0 && due(lines[0]) < 0 && !keptForUs {
		lines = lines[1:]
	}

	for {
		var text strings.Builder
		for ; len(lines) > 0 && due(lines[0]) <= 0; lines = lines[1:] {
			text.WriteString(lines[0].text)
		}
		if text.Len() > 0 {
			_, _ = io.WriteString(out, text.String())
		}
		wait := forever
		if len(lines) > 0 {
			wait = due(lines[0])
		}
		select {
		case <-time.After(wait):
		case keys := <-typed:
			h.lock()
			var answer string
			if !system.Silent && g.serial == port && h.booted(g, loginPercent) {
				answer = port.shell.answer(h.newBoot(g), keys)
			}
			h.unlock()
			_, _ = io.WriteString(out, answer)
		case <-port.closed:
			return
		case <-ctx.Done():
			return
		}
	}
}
