package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// Fault says what goes wrong with one request. The zero value lets it through.
type Fault struct {
	// Before runs before the host acts and After when it has, before any reply. Both may block and call the Host.
	Before, After func()

	// Reset, Stall and Status each replace the reply. The host then does not act, unless Act is set.
	Act     bool
	Reset   bool   // the connection is reset
	Stall   bool   // nothing is sent until the client gives up
	Status  int    // such as 500, 595 or 596
	Message string // with Status; there is a default
	HTML    bool   // with Status, or else as a 502: a reverse proxy's page
	CutOff  bool   // the host acts, and the connection ends half-way through the body

	// These affect the task that the request starts, once it holds its locks and before it has its effect.
	HoldTask  <-chan struct{} // it waits until this is closed
	HangTask  bool            // it never ends, unless it is stopped
	FailTask  string          // it cleans up and ends with this exit status
	CrashTask bool            // its worker dies: nothing is cleaned up
	WarnTask  string          // it logs this warning, and so ends with "WARNINGS: 1"
}

// Intercept has decide called for every request from now on, from many goroutines at once. Nil ends that.
func (h *Host) Intercept(decide func(Request) Fault) {
	h.lock()
	defer h.unlock()
	h.intercept = decide
}

// exchange answers one request, and reports whether the connection can take another.
func (h *Host) exchange(client connection, r *http.Request) bool {
	request, file, err := readRequest(r)
	h.world.sleep(h.world.options.Latency/2, nil)
	fault := h.record(request)
	if fault.Before != nil {
		fault.Before()
	}
	var answer reply
	c := &call{host: h, fault: fault, file: file}
	version := r.Header.Get("Sec-WebSocket-Version")
	replaced := fault.Reset || fault.Stall || fault.Status != 0 || fault.HTML
	switch {
	case replaced && !fault.Act:
	case err != nil:
		answer = replyWithError(err)
	case r.Header.Get("Upgrade") != "" && strings.HasSuffix(request.Path, "websocket") && version != "13":
		answer = replyWithError(plainTextError(http.StatusInternalServerError,
			fmt.Sprintf("unsupported websocket-version '%s'", version)))
	default:
		answer = c.answer(request, r.Header)
	}
	if fault.After != nil {
		fault.After()
	}
	h.world.sleep(h.world.options.Latency/2, nil)
	// Proxmox refuses an upload without reading it, so the sender of a large one never sees why.
	refusedUnread := answer.status == http.StatusForbidden && r.ContentLength > 2*mib
	switch {
	case fault.Reset || refusedUnread:
		client.reset()
		return false
	case fault.Stall:
		client.stall()
		return false
	case replaced:
		answer = fault.reply()
	case c.terminalProxy != nil && r.Header.Get("Upgrade") != "" && !fault.CutOff:
		h.serveTerminal(client, r, c.terminalProxy)
		return false
	}
	wire := answer.encode()
	if fault.CutOff {
		wire = wire[:len(wire)-(len(answer.body)+1)/2]
	}
	_, err = client.Write(wire)
	return err == nil && !fault.CutOff && answer.keepsConnection()
}

const (
	statusNodeDown    = 595
	statusNodeTimeout = 596
)

var nodeErrorTexts = map[int]string{statusNodeDown: "No route to host", statusNodeTimeout: "Connection timed out"}

func (f Fault) reply() reply {
	status := cmp.Or(f.Status, http.StatusBadGateway)
	text := cmp.Or(f.Message, nodeErrorTexts[status], http.StatusText(status))
	if f.HTML {
		page := fmt.Sprintf("<html>\r\n<head><title>%d %s</title></head>\r\n<body><h1>%[1]d %[2]s</h1></body>\r\n</html>\r\n",
			status, text)
		return reply{status, text, "text/html", []byte(page)}
	}
	return replyWithError(&apiError{
		status: status,
		text:   text,
		early:  status > http.StatusInternalServerError || status == http.StatusUnauthorized,
	})
}
