package proxmox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	pve "github.com/luthermonson/go-proxmox"
)

const (
	apiRoot  = "/api2/json"
	maxReply = 64 << 20
)

var (
	errSilent   = errors.New("no answer in time")
	errTooLarge = errors.New("the reply is larger than the limit of 64 MiB")
	errNoData   = errors.New("the reply has no data")
)

// exchange is one request and its reply. It is go-proxmox's transport for that request alone, which
// gives uploads a context and shows us what the library does not report: whether the request left,
// and the reply as it came.
type exchange struct {
	client  *Client
	request request
	proof   credentials

	ctx      context.Context
	watchdog *time.Timer
	patience time.Duration

	sent  atomic.Bool
	reply *http.Response // set once its body is read whole
	body  []byte
}

func (c *Client) exchange(ctx context.Context, r request, proof credentials) *Error {
	if _, err := parseEndpoint(c.host); err != nil {
		return new(asError(err))
	}
	x := &exchange{client: c, request: r, proof: proof, patience: c.readTimeout}
	if r.writes() {
		x.patience = c.writeTimeout
	}
	err := c.calls.Acquire(ctx, 1)
	if err == nil {
		err = x.run(ctx)
		c.calls.Release(1)
	}
	if err == nil {
		return nil
	}
	failure := x.explain(err)
	failure.URL = c.host.Endpoint + apiRoot + r.path
	if x.reply == nil {
		failure.cause = ctx.Err()
	}
	return failure
}

func (x *exchange) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	x.watchdog = time.AfterFunc(x.patience, func() { cancel(errSilent) })
	defer x.watchdog.Stop()
	x.ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// net/http takes a second connection for a write only if the first carried none of it.
		GetConn:      func(string) { x.sent.Store(false) },
		WroteHeaders: func() { x.sent.Store(true) },
	})

	began := time.Now()
	if err := x.callLibrary(); err != nil {
		return err
	}
	if !bytes.Contains(x.body, []byte(`"data"`)) {
		return errNoData
	}
	x.client.pace.sawRoundTrip(time.Since(began))
	return nil
}

func (x *exchange) callLibrary() error {
	api := pve.NewClient(x.client.host.Endpoint+apiRoot,
		pve.WithUserAgent("pvefleet"),
		pve.WithLogger(&pve.LeveledLogger{}), // level 0 prints nothing
		pve.WithHTTPClient(&http.Client{
			Transport:     x,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}))
	r := x.request
	if r.into == nil {
		r.into = new(any) // so that the reply must still be JSON
	}
	params := Params{}
	maps.Copy(params, r.params)
	switch {
	case r.upload != nil:
		content := r.upload.reader(func() { x.watchdog.Reset(x.patience) })
		return api.UploadReader(r.path, params, r.upload.Name, content, r.upload.Size, r.into)
	case r.method == http.MethodPost:
		return api.Post(x.ctx, r.path, params, r.into)
	case r.method == http.MethodPut:
		return api.Put(x.ctx, r.path, params, r.into)
	}
	return api.Req(x.ctx, r.method, r.path+query(params), nil, r.into)
}

func query(params Params) string {
	if len(params) == 0 {
		return ""
	}
	values := url.Values{}
	for key, value := range params {
		values.Set(key, value)
	}
	return "?" + values.Encode()
}

// RoundTrip adds the headers, and reads the reply whole and within the limit.
func (x *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(x.ctx)
	for name, value := range x.client.host.Headers {
		if strings.EqualFold(name, "Host") {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	x.proof.addTo(request)

	reply, err := x.client.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.ContentLength > maxReply {
		return nil, errTooLarge
	}
	if x.body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply+1)); err != nil {
		return nil, err
	}
	if len(x.body) > maxReply {
		return nil, errTooLarge
	}
	x.reply = reply
	whole := *reply
	whole.Body = io.NopCloser(bytes.NewReader(x.body))
	return &whole, nil
}
