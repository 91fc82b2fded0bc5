package proxmox

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"pvefleet/model/sliceutil"
)

// request is one API call, which may take several exchanges.
type request struct {
	method, path string
	params       Params
	upload       *Upload
	into         any  // receives the reply's data
	login        bool // carries its own credentials and changes nothing
	noRetry      bool // is not sent again, even where that would be safe
}

func (r request) writes() bool { return r.method != http.MethodGet && !r.login }

func (r request) mayRetryAfter(failure *Error) bool {
	return failure.transient && failure.Kind != Lost && !r.noRetry && r.upload.repeatable()
}

// retryPauses are the waits before the second and third try.
var retryPauses = []time.Duration{50 * time.Millisecond, 300 * time.Millisecond}

// Call is for the parts of the API that have no method here. path is as Path makes it. into, which
// may be nil, receives the reply's data as from json.Unmarshal; its text has not been made printable.
func (c *Client) Call(ctx context.Context, method, path string, params Params, into any) error {
	return c.do(ctx, request{method: method, path: path, params: params, into: into})
}

// Path joins and escapes the parts of an API path.
func Path(parts ...string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteString("/" + url.PathEscape(part))
	}
	return path.String()
}

func (r Ref) path(parts ...string) string {
	return Path("nodes", r.Node, "qemu", strconv.Itoa(r.VMID)) + Path(parts...)
}

func get[T any](ctx context.Context, c *Client, path string, params Params) (T, error) {
	var data T
	err := c.Call(ctx, http.MethodGet, path, params, &data)
	return data, err
}

// getList reads a list and converts each of its rows.
func getList[Row, T any](
	ctx context.Context, c *Client, path string, params Params, convert func(Row) T,
) ([]T, error) {
	rows, err := get[[]Row](ctx, c, path, params)
	// A whole list fails with "does not exist" when one of its rows is deleted while it is being made.
	for _, pause := range retryPauses {
		if !Is(err, Missing) || sleep(ctx, pause) != nil {
			break
		}
		rows, err = get[[]Row](ctx, c, path, params)
	}
	if err != nil {
		return nil, err
	}
	return sliceutil.Map(rows, convert), nil
}

// do logs in and makes the call. A 401 means that nothing happened, so after one the call is made
// once more, unless the login knows that its credentials are wrong.
func (c *Client) do(ctx context.Context, r request) error {
	if r.writes() && c.host.ReadOnly {
		return &Error{
			Kind:    ReadOnly,
			Message: "host " + c.host.Name + " is marked read-only",
			Fix:     "remove read_only from its entry in the config to allow changes",
		}
	}
	for lastTry := false; ; lastTry = true {
		creds, err := c.login.credentials(ctx)
		if err != nil {
			return err
		}
		failure := c.send(ctx, r, creds)
		if failure == nil {
			c.login.accepted()
			return nil
		}
		if failure.Kind != Unauthorized || !c.login.refused(creds, failure, lastTry) || !r.upload.repeatable() {
			return failure
		}
	}
}

// send makes the exchange, and again after a passing fault that left the host as it was.
func (c *Client) send(ctx context.Context, r request, creds credentials) *Error {
	for try := 0; ; try++ {
		failure := c.exchange(ctx, r, creds)
		if failure == nil || try == len(retryPauses) || !r.mayRetryAfter(failure) {
			return failure
		}
		if err := sleep(ctx, retryPauses[try]); err != nil {
			failure.cause = err
			return failure
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err()
}
