package proxmox

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"

	"pvefleet/model/textutil"

	pve "github.com/luthermonson/go-proxmox"
)

const (
	maxMessage    = 1000 // runes
	checkEndpoint = "check the endpoint's address, port (Proxmox uses 8006) and path, and any proxy in between"
)

// explain turns what ended an exchange into an Error.
func (x *exchange) explain(err error) *Error {
	failure, outcomeUnknown := x.classify(err)
	if x.reply != nil {
		failure.Status = x.reply.StatusCode
	}
	if outcomeUnknown && x.request.writes() {
		failure.Kind = Lost
		failure.Message += "; the change may still have been made"
		failure.Fix = "run the same command again: it looks at the host first"
		if x.request.upload != nil {
			failure.Fix = "Proxmox also hangs up on an upload without Datastore.AllocateTemplate on the storage, or without room in /var/tmp: `pvefleet doctor` checks the first"
		}
	}
	failure.Message = x.scrub(failure.Message)
	return failure
}

func (x *exchange) classify(err error) (failure *Error, outcomeUnknown bool) {
	if own, ok := errors.AsType[*Error](err); ok {
		return new(*own), false
	}
	if refusal, ok := pve.AsAPIError(err); ok {
		return x.refusal(refusal)
	}
	if x.reply != nil {
		return &Error{Kind: Unreachable, Message: "the reply is not the Proxmox API's: " + x.describeBody(err), Fix: checkEndpoint, transient: true}, true
	}
	// net/http has no exported error for a connection that closed before the request was written.
	closedFirst := strings.HasSuffix(err.Error(), "server closed idle connection")
	failure = networkFailure(err)
	failure.transient = failure.transient || closedFirst
	return failure, x.sent.Load() && !closedFirst
}

func (x *exchange) isPage() bool { return bytes.HasPrefix(bytes.TrimSpace(x.body), []byte("<")) }

func (x *exchange) describeBody(err error) string {
	if x.isPage() {
		return "it is a web page"
	}
	return err.Error()
}

func (x *exchange) refusal(reply *pve.APIError) (failure *Error, outcomeUnknown bool) {
	words, status := x.words(reply), reply.StatusCode
	fromProxy := fmt.Sprintf("a proxy or another server answered %d %s", status, words)
	switch {
	case status == pve.StatusNodeConnectFailed:
		return &Error{Kind: NodeDown, Message: "the host cannot reach the node: " + words, Fix: "check that the node is on and in the cluster: pvecm status"}, false
	case status >= pve.StatusNodeRequestFailed:
		return &Error{Kind: NodeDown, Message: "the host got no answer from the node: " + words, Fix: "the node is overloaded or going down: try again later", transient: true}, true
	case status < http.StatusBadRequest:
		return &Error{Kind: Unreachable, Message: fromProxy + ", and redirects are never followed", Fix: "set endpoint to the address that serves the API itself"}, false
	case status == http.StatusUnauthorized:
		return &Error{Kind: Unauthorized, Message: fmt.Sprintf("the login as %s was refused: %s", x.client.Caller(), words), Fix: loginFix(x.client.host)}, false
	case status == http.StatusForbidden && x.isPage():
		return &Error{Kind: Forbidden, Message: fromProxy, Fix: "give this host the headers that the proxy asks for"}, false
	case status == http.StatusForbidden:
		return &Error{Kind: Forbidden, Message: words, Fix: "`pvefleet doctor` gives the line that grants the privilege"}, false
	case status == http.StatusRequestEntityTooLarge:
		return &Error{Kind: Refused, Message: fromProxy, Fix: "raise the proxy's limit on the size of a request"}, false
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout, status >= http.StatusInternalServerError && x.isPage():
		return &Error{Kind: Unreachable, Message: fromProxy, Fix: checkEndpoint, transient: true}, true
	case x.isPage(), status == http.StatusNotFound, status == http.StatusTooManyRequests:
		return &Error{Kind: Unreachable, Message: fromProxy, Fix: checkEndpoint, transient: status == http.StatusTooManyRequests}, false
	case words == lostUserText:
		return &Error{Kind: Refused, Message: words, Fix: "the node mixed this call up with another: try again", transient: true}, false
	}
	return &Error{Kind: Refused, Message: words, Fix: fixFor(words)}, false
}

// words is what Proxmox said. A proxy may have replaced the reason phrase, leaving only the body.
func (x *exchange) words(reply *pve.APIError) string {
	if len(reply.Errors) > 0 {
		var faults []string
		for _, name := range slices.Sorted(maps.Keys(reply.Errors)) {
			faults = append(faults, name+": "+reply.Errors[name])
		}
		return strings.TrimSuffix(reply.Message, ".") + ": " + strings.Join(faults, "; ")
	}
	body := strings.TrimSpace(string(x.body))
	stockPhrase := reply.Message == "" || reply.Message == http.StatusText(reply.StatusCode)
	if stockPhrase && body != "" && !x.isPage() && body[0] != '{' {
		return body
	}
	return reply.Message
}

// scrub takes out any secret of the request that the other side echoed, and makes the rest printable.
func (x *exchange) scrub(message string) string {
	params := x.request.params
	secrets := []string{x.proof.secret, x.proof.ticket, x.proof.csrf, params["password"], params["tfa-challenge"], params["cipassword"]}
	for _, secret := range slices.AppendSeq(secrets, maps.Values(x.client.host.Headers)) {
		// Masking a very short one would give it away by the holes that it leaves in known words.
		if len(secret) >= 6 {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	return textutil.Printable(fmt.Sprintf("%.*s", maxMessage, message))
}

// networkFailure words an error from below HTTP.
func networkFailure(err error) *Error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	failure := &Error{Kind: Unreachable, Message: err.Error(), Fix: checkEndpoint}
	lookup, lookupFailed := errors.AsType[*net.DNSError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, context.Canceled):
		failure.Message, failure.Fix = "interrupted", ""
	case lookupFailed:
		failure.Message = fmt.Sprintf("cannot look up %s: %s", lookup.Name, lookup.Err)
	case errors.Is(err, syscall.ECONNREFUSED):
		failure.Message = "connection refused"
	case errors.Is(err, errSilent), os.IsTimeout(err):
		failure.Message, failure.Fix = errSilent.Error(), "check that the host is on, and that no firewall or VPN is in the way"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		failure.Message = "the port does not speak HTTPS"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		failure.Message, failure.transient = "the connection broke before the answer was whole", true
	}
	return failure
}

// abandoned is the error of a call whose context ended before it was sent.
func (c *Client) abandoned(ctx context.Context) *Error {
	failure := networkFailure(ctx.Err())
	failure.URL, failure.cause = c.host.Endpoint, ctx.Err()
	return failure
}
