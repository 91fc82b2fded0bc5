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
	"strconv"
	"strings"
	"syscall"

	pve "github.com/luthermonson/go-proxmox"

	"pvefleet/model/textutil"
)

const (
	maxMessageRunes = 1000
	mask            = "***"
	// Masking a shorter secret would give it away by the holes that it leaves in known words.
	minMaskedLength = 6

	endpointFix = "check the endpoint's address, port (Proxmox uses 8006) and path, and any proxy in between"
)

// toError turns what ended an exchange into an Error.
func (x *exchange) toError(err error) *Error {
	failure, outcomeUnknown := x.classify(err)
	if x.reply != nil {
		failure.Status = x.reply.StatusCode
	}
	if outcomeUnknown && x.request.writes() {
		failure.Kind = Lost
		failure.Message += "; the change may still have been made"
		failure.Fix = "run it again: it looks at the host first"
		if x.request.upload != nil {
			failure.Fix = "Proxmox also hangs up on an upload without Datastore.AllocateTemplate on the storage, " +
				"or without room in /var/tmp: `pvefleet doctor` checks the first"
		}
	}
	failure.Message = textutil.Printable(fmt.Sprintf("%.*s", maxMessageRunes, x.maskSecrets(failure.Message)))
	return failure
}

// classify also reports whether the request may have reached Proxmox without our learning the outcome.
func (x *exchange) classify(err error) (failure *Error, outcomeUnknown bool) {
	if own, ok := errors.AsType[*Error](err); ok {
		return new(*own), false
	}
	if reply, ok := pve.AsAPIError(err); ok {
		return x.classifyStatus(reply)
	}
	if x.reply != nil {
		cause := err.Error()
		if x.replyIsHTML() {
			cause = "it is a web page"
		}
		message := "the reply is not the Proxmox API's: " + cause
		return &Error{Kind: Unreachable, Message: message, Fix: endpointFix, transient: true}, true
	}
	// net/http has no exported error for a connection that closed before the request was written.
	closedFirst := strings.HasSuffix(err.Error(), "server closed idle connection")
	failure = networkError(err)
	failure.transient = failure.transient || closedFirst
	return failure, x.sent.Load() && !closedFirst
}

func (x *exchange) replyIsHTML() bool { return bytes.HasPrefix(bytes.TrimSpace(x.body), []byte("<")) }

// classifyStatus is classify for a reply whose status is not a success.
func (x *exchange) classifyStatus(reply *pve.APIError) (failure *Error, outcomeUnknown bool) {
	text := x.errorText(reply)
	status := reply.StatusCode
	proxyText := fmt.Sprintf("a proxy or another server answered %d %s", status, text)
	gatewayFailed := status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
	switch {
	case status == pve.StatusNodeConnectFailed:
		return &Error{
			Kind:    NodeDown,
			Message: "the host cannot reach the node: " + text,
			Fix:     "check that the node is on and in the cluster: pvecm status",
		}, false
	case status >= pve.StatusNodeRequestFailed:
		return &Error{
			Kind:      NodeDown,
			Message:   "the host got no answer from the node: " + text,
			Fix:       "the node is overloaded or going down: try again later",
			transient: true,
		}, true
	case status < http.StatusBadRequest:
		return &Error{
			Kind:    Unreachable,
			Message: proxyText + ", and redirects are never followed",
			Fix:     "set endpoint to the address that serves the API itself",
		}, false
	case status == http.StatusUnauthorized:
		return &Error{
			Kind:    Unauthorized,
			Message: fmt.Sprintf("the login as %s was refused: %s", x.client.Caller(), text),
			Fix:     loginFix(x.client.host),
		}, false
	case status == http.StatusForbidden && x.replyIsHTML():
		return &Error{Kind: Forbidden, Message: proxyText, Fix: "give this host the headers that the proxy asks for"}, false
	case pve.IsForbidden(reply):
		fix := "`pvefleet doctor` gives the line that grants the privilege"
		return &Error{Kind: Forbidden, Message: text, Fix: fix}, false
	case status == http.StatusRequestEntityTooLarge:
		return &Error{Kind: Refused, Message: proxyText, Fix: "raise the proxy's limit on the size of a request"}, false
	case gatewayFailed, status >= http.StatusInternalServerError && x.replyIsHTML():
		return &Error{Kind: Unreachable, Message: proxyText, Fix: endpointFix, transient: true}, true
	case pve.IsRateLimited(reply):
		return &Error{Kind: Unreachable, Message: proxyText, Fix: endpointFix, transient: true}, false
	case x.replyIsHTML(), status == http.StatusNotFound:
		return &Error{Kind: Unreachable, Message: proxyText, Fix: endpointFix}, false
	case text == lostUserText:
		fix := "the node mixed this call up with another: try again"
		return &Error{Kind: Refused, Message: text, Fix: fix, transient: true}, false
	}
	return &Error{Kind: Refused, Message: text, Fix: fixFor(text)}, false
}

// errorText is what Proxmox said. A proxy may have replaced the reason phrase, leaving only the body.
func (x *exchange) errorText(reply *pve.APIError) string {
	if len(reply.Errors) > 0 {
		var problems []string
		for _, name := range slices.Sorted(maps.Keys(reply.Errors)) {
			problems = append(problems, name+": "+reply.Errors[name])
		}
		return strings.TrimSuffix(reply.Message, ".") + ": " + strings.Join(problems, "; ")
	}
	body := strings.TrimSpace(string(x.body))
	standardPhrase := reply.Message == "" || reply.Message == http.StatusText(reply.StatusCode)
	if standardPhrase && body != "" && !x.replyIsHTML() && body[0] != '{' {
		return body
	}
	return reply.Message
}

// maskSecrets masks the request's secrets wherever the other side has echoed them: as sent, or escaped.
func (x *exchange) maskSecrets(text string) string {
	secrets := []string{x.credentials.secret, x.credentials.ticket, x.credentials.csrf}
	secrets = slices.AppendSeq(secrets, maps.Values(x.client.host.Headers))
	for name, value := range x.request.params {
		if secretName.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	for _, secret := range secrets {
		if len(secret) < minMaskedLength {
			continue
		}
		quoted := strconv.Quote(secret)
		for _, form := range []string{secret, quoted[1 : len(quoted)-1], url.QueryEscape(secret)} {
			text = strings.ReplaceAll(text, form, mask)
		}
	}
	return text
}

// networkError describes an error from below HTTP.
func networkError(err error) *Error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	failure := &Error{Kind: Unreachable, Message: err.Error(), Fix: endpointFix}
	lookup, lookupFailed := errors.AsType[*net.DNSError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case errors.Is(err, context.Canceled):
		failure.Message = "interrupted"
		failure.Fix = ""
	case lookupFailed:
		failure.Message = fmt.Sprintf("cannot look up %s: %s", lookup.Name, lookup.Err)
	case errors.Is(err, syscall.ECONNREFUSED):
		failure.Message = "connection refused"
	case errors.Is(err, errTimeout), os.IsTimeout(err):
		failure.Message = errTimeout.Error()
		failure.Fix = "check that the host is on, and that no firewall or VPN is in the way"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		failure.Message = "the port does not speak HTTPS"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, net.ErrClosed),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		failure.Message = "the connection broke before the answer was whole"
		failure.transient = true
	}
	return failure
}

// notSentError is the error of a call whose context ended before it was sent.
func (c *Client) notSentError(ctx context.Context) *Error {
	failure := networkError(ctx.Err())
	failure.URL = c.host.Endpoint
	failure.cause = ctx.Err()
	return failure
}
