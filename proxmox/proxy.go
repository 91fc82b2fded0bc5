package proxmox

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"pvefleet/model/units"
)

// Proxy is what a reverse proxy in front of a host holds back. The zero value is nothing, as without a proxy.
type Proxy struct {
	DropsWebSockets bool
	// RefusedSize is the smallest request that it refuses as too large, to a power of two. 0 means none.
	RefusedSize units.Size
}

// The range of request sizes that ProbeProxy tries: from a small seed to a large image.
const (
	smallestProbe = 256 * units.KiB
	largestProbe  = 8 * units.GiB
)

// ProbeProxy finds the limits of a reverse proxy. It changes nothing, and sends no request body.
func (c *Client) ProbeProxy(ctx context.Context) (Proxy, error) {
	// Proxmox complains of the version before it looks at the rest, so the complaint shows that the upgrade arrived.
	console := Ref{Node: "localhost", VMID: 100}.path("vncwebsocket") + "?port=5900&vncticket=none"
	request, err := c.newProbe(ctx, http.MethodGet, console)
	if err != nil {
		return Proxy{}, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "websocket")
	request.Header.Set("Sec-WebSocket-Version", "0")
	reply, err := c.sendProbe(request)
	if err != nil {
		return Proxy{}, networkError(err)
	}
	// A proxy that speaks WebSocket itself answers with the version that it wants.
	upgrades := strings.Contains(reply.text, "websocket-version") || reply.header.Get("Sec-WebSocket-Version") != ""
	proxy := Proxy{DropsWebSockets: !upgrades}
	if strings.HasPrefix(reply.header.Get("Server"), "pve-api-daemon") {
		return proxy, nil // It is Proxmox itself, or a proxy such as Apache that would pass the probes on to it.
	}
	for size := largestProbe; size >= smallestProbe && c.refusesSize(ctx, size); size /= 2 {
		proxy.RefusedSize = size
	}
	return proxy, ctx.Err()
}

// refusesSize announces a body, and hangs up if it is asked to send it.
func (c *Client) refusesSize(ctx context.Context, size units.Size) bool {
	request, err := c.newProbe(ctx, http.MethodPost, "/version") // there is no such call
	if err != nil {
		return false
	}
	request.Header.Set("Expect", "100-continue")
	request.ContentLength = int64(size)
	request.Body = io.NopCloser(withheldBody{})
	reply, err := c.sendProbe(request)
	return err == nil && reply.status == http.StatusRequestEntityTooLarge
}

type withheldBody struct{}

func (withheldBody) Read([]byte) (int, error) { return 0, errors.New("the probe sends no body") }

func (c *Client) newProbe(ctx context.Context, method, path string) (*http.Request, error) {
	creds, err := c.login.credentials(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.host.Endpoint+apiRoot+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "pvefleet")
	c.addHeaders(request, creds)
	return request, nil
}

// sendProbe returns the reply, and its status line and the start of its body as one text.
func (c *Client) sendProbe(request *http.Request) (probeReply, error) {
	transport := c.api.transport.Clone()
	transport.ExpectContinueTimeout = 2 * time.Second
	defer transport.CloseIdleConnections()
	client := http.Client{Transport: transport, CheckRedirect: refuseRedirect, Timeout: c.readTimeout}
	reply, err := client.Do(request)
	if err != nil {
		return probeReply{}, err
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(reply.Body, maxMessageRunes)) // what did arrive is enough
	return probeReply{status: reply.StatusCode, header: reply.Header, text: reply.Status + string(body)}, nil
}

type probeReply struct {
	status int
	header http.Header
	text   string // the status line and the start of the body
}
