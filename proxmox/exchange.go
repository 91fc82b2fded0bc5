package proxmox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	pve "github.com/luthermonson/go-proxmox"
)

const (
	apiRoot      = "/api2/json"
	maxReplySize = 64 << 20
)

var (
	errTimeout  = errors.New("no answer in time")
	errTooLarge = errors.New("the reply is larger than the limit of 64 MiB")
	errNoData   = errors.New("the reply has no data")
)

// lastExchangeID numbers the exchanges of all clients, so that the debug log can pair requests with replies.
var lastExchangeID atomic.Uint64

// exchange is one HTTP request and its reply. go-proxmox encodes and decodes them. The exchange records
// what the library does not report: whether the request left, and the reply as it came.
type exchange struct {
	id          string
	client      *Client
	request     request
	credentials credentials

	ctx     context.Context
	timeout time.Duration
	timer   *time.Timer // cancels ctx; an upload resets it while bytes flow

	isAlone       bool // no other call to the host was under way when it began
	hasConnection atomic.Bool

	sent  atomic.Bool
	reply *http.Response // set once its body is read whole
	body  []byte
}

// exchange sends a request once.
func (c *Client) exchange(ctx context.Context, r request, creds credentials) *Error {
	if _, err := parseEndpoint(c.host); err != nil {
		return new(asError(err))
	}
	x := &exchange{
		id:          strconv.FormatUint(lastExchangeID.Add(1), 10),
		client:      c,
		request:     r,
		credentials: creds,
		timeout:     c.readTimeout,
	}
	if r.writes() {
		x.timeout = c.writeTimeout
	}
	err := c.calls.Acquire(ctx, 1)
	if err == nil {
		err = x.run(ctx)
		c.calls.Release(1)
	}
	if err == nil {
		return nil
	}
	failure := x.toError(err)
	failure.URL = c.host.Endpoint + apiRoot + r.path
	if x.reply == nil {
		failure.cause = ctx.Err()
	}
	return failure
}

func (x *exchange) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	x.timer = time.AfterFunc(x.timeout, func() { cancel(errTimeout) })
	defer x.timer.Stop()
	x.isAlone = x.client.api.underWay.Add(1) == 1
	defer x.client.api.underWay.Add(-1)
	x.ctx = httptrace.WithClientTrace(context.WithValue(ctx, exchangeKey{}, x), &httptrace.ClientTrace{
		GetConn: func(string) {
			x.hasConnection.Store(false)
			x.sent.Store(false) // net/http takes a second connection for a write only if the first carried none of it
		},
		GotConn:      func(httptrace.GotConnInfo) { x.hasConnection.Store(true) },
		WroteHeaders: func() { x.sent.Store(true) },
	})

	x.logRequest()
	began := time.Now()
	err := x.client.api.send(x)
	took := time.Since(began)
	x.logReply(took, err)
	if err != nil {
		return err
	}
	if !bytes.Contains(x.body, []byte(`"data"`)) {
		return errNoData
	}
	x.client.polling.recordRoundTrip(took)
	return nil
}

// apiClient is a host's one go-proxmox client, with the hooks that tie each of its requests to an exchange.
type apiClient struct {
	library   *pve.Client
	transport *http.Transport
	underWay  atomic.Int32 // exchanges
	// uploads holds the uploads in flight, by exchange id. Other requests carry their exchange in their
	// context, but go-proxmox's upload takes none.
	uploads sync.Map
}

type exchangeKey struct{}

func newAPIClient(endpoint string, transport *http.Transport) *apiClient {
	api := &apiClient{transport: transport}
	api.library = pve.NewClient(endpoint+apiRoot,
		pve.WithUserAgent("pvefleet"),
		pve.WithLogger(&pve.LeveledLogger{}), // its log would show secrets, and level 0 prints nothing
		pve.WithRequestInterceptor(api.addHeaders),
		pve.WithHTTPClient(&http.Client{
			Transport:     api,
			CheckRedirect: refuseRedirect,
		}))
	return api
}

func (a *apiClient) send(x *exchange) error {
	r := x.request
	if r.into == nil {
		r.into = new(any) // so that the reply must still be JSON
	}
	params := Params{} // never nil, which would be sent as null
	maps.Copy(params, r.params)

	if r.upload != nil {
		a.uploads.Store(x.id, x)
		defer a.uploads.Delete(x.id)
		content := r.upload.reader(func() { x.timer.Reset(x.timeout) })
		// The id travels as the URL's fragment, which is never sent.
		return a.library.UploadReader(r.path+"#"+x.id, params, r.upload.Name, content, r.upload.Size, r.into)
	}
	ctx := x.ctx
	switch {
	case r.method == http.MethodPost:
		return a.library.Post(ctx, r.path, params, r.into)
	case r.method == http.MethodPut:
		return a.library.Put(ctx, r.path, params, r.into)
	case len(params) == 0:
		return a.library.Req(ctx, r.method, r.path, nil, r.into)
	case r.method == http.MethodDelete:
		return a.library.DeleteWithParams(ctx, r.path, params, r.into)
	default:
		return a.library.GetWithParams(ctx, r.path, params, r.into)
	}
}

// exchangeOf finds the exchange for which send made a request.
func (a *apiClient) exchangeOf(request *http.Request) *exchange {
	if upload, found := a.uploads.Load(request.URL.Fragment); found {
		return upload.(*exchange)
	}
	return request.Context().Value(exchangeKey{}).(*exchange)
}

// addHeaders adds the host's configured headers and the credentials.
func (a *apiClient) addHeaders(request *http.Request) error {
	x := a.exchangeOf(request)
	x.client.addHeaders(request, x.credentials)
	return nil
}

func (c *Client) addHeaders(request *http.Request, creds credentials) {
	for name, value := range c.host.Headers {
		if strings.EqualFold(name, "Host") {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	creds.addTo(request)
}

func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// RoundTrip sends a request under its exchange's context, and reads the reply whole and within the size limit.
func (a *apiClient) RoundTrip(request *http.Request) (*http.Response, error) {
	x := a.exchangeOf(request)
	reply, err := a.transport.RoundTrip(request.WithContext(x.ctx))
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.ContentLength > maxReplySize {
		return nil, errTooLarge
	}
	x.body, err = io.ReadAll(io.LimitReader(reply.Body, maxReplySize+1))
	if err != nil {
		return nil, err
	}
	if len(x.body) > maxReplySize {
		return nil, errTooLarge
	}
	x.reply = reply
	buffered := *reply
	buffered.Body = io.NopCloser(bytes.NewReader(x.body))
	return &buffered, nil
}
