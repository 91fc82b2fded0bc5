package proxmox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
)

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		reply       http.HandlerFunc
		read, write ErrorKind
		reads       int32
		words       string
	}{
		"reset":         {raw(""), Unreachable, Lost, 3, "connection broke"},
		"cut off":       {raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"da"), Unreachable, Lost, 3, "connection broke"},
		"cut, unsized":  {status("200 OK", `{"data":"UP`), Unreachable, Lost, 3, "not the Proxmox API's"},
		"other JSON":    {status("200 OK", `{}`), Unreachable, Lost, 3, "not the Proxmox API's"},
		"login page":    {status("200 OK", "<html>Sign in"), Unreachable, Lost, 3, "web page"},
		"proxy page":    {status("502 Bad Gateway", "<html>"), Unreachable, Lost, 3, "502 Bad Gateway"},
		"proxy 500":     {status("500 Internal Server Error", "<html>"), Unreachable, Lost, 3, "proxy"},
		"wrong path":    {status("404 Not Found", "<html>"), Unreachable, Unreachable, 1, "404"},
		"too large":     {raw("HTTP/1.1 200 OK\r\nContent-Length: 67108865\r\n\r\n"), Unreachable, Lost, 1, "64 MiB"},
		"595":           {status("595 No route to host", ""), NodeDown, NodeDown, 1, "No route to host"},
		"596":           {status("596 Connection timed out", ""), NodeDown, Lost, 3, "timed out"},
		"403":           {status("403 Permission check failed (/vms/100, VM.Audit)", ""), Forbidden, Forbidden, 1, "VM.Audit"},
		"500":           {status("500 first", `{"message":"first\nsecond \u001b[2J\n"}`), Refused, Refused, 1, "first second"},
		"phrase lost":   {status("501 Not Implemented", "no such uri"), Refused, Refused, 1, "no such uri"},
		"400":           {status("400 Parameter verification failed.", `{"errors":{"b":"two\n","a":"one"}}`), Refused, Refused, 1, "failed: a: one; b: two"},
		"secret echoed": {status("400 Bad Request", "bad header "+testSecret), Refused, Refused, 1, "bad header ***"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, c.reply)
			err := s.client().SetConfig(t.Context(), vm100, Params{"cores": "2"})
			wantKind(t, err, c.write)
			if sent := s.requests.Swap(0); sent != 1 {
				t.Errorf("the write was sent %d times", sent)
			}
			_, err = s.client().Config(t.Context(), vm100)
			wantKind(t, err, c.read)
			text := err.Error()
			if !strings.Contains(text, c.words) || !strings.Contains(text, s.URL+"/api2/json/nodes/pve1/qemu/100/config") ||
				text != textutil.Printable(text) {
				t.Errorf("got %q, want %q and the URL", text, c.words)
			}
			if s.requests.Load() != c.reads {
				t.Errorf("the read was sent %d times, want %d", s.requests.Load(), c.reads)
			}
		})
	}
}

func TestAWriteOnAKeptConnectionIsNotRepeated(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			data("100")(w, r)
		} else {
			raw("")(w, r)
		}
	})
	c := s.client()
	if _, err := c.NextID(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantKind(t, errOf(c.Destroy(t.Context(), vm100, true, false)), Lost)
	if s.requests.Load() != 2 || s.connections.Load() != 1 {
		t.Errorf("%d requests on %d connections", s.requests.Load(), s.connections.Load())
	}
}

func TestAWriteWhoseUserWasForgottenIsSentAgain(t *testing.T) {
	s := serve(t, inTurn(status("500 user name not set", `{"message":"user name not set\n","data":null}`), data("null")))
	if err := s.client().SetConfig(t.Context(), vm100, nil); err != nil || s.requests.Load() != 2 {
		t.Errorf("%v after %d requests", err, s.requests.Load())
	}
}

func TestUnsentWritesAreNotLost(t *testing.T) {
	s := serve(t, data("null"))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	err := s.client().SetConfig(ended, vm100, nil)
	if wantKind(t, err, Unreachable); !errors.Is(err, context.Canceled) {
		t.Errorf("%v is not context.Canceled", err)
	}
	s.host.ReadOnly = true
	wantKind(t, errOf(s.client().Upload(t.Context(), Upload{Content: strings.NewReader("")})), ReadOnly)
	wantKind(t, errOf(s.client().Destroy(t.Context(), vm100, true, true)), ReadOnly)
	if s.requests.Load() != 0 {
		t.Error("a write was sent")
	}
	s.host.ReadOnly = false
	s.Close()
	wantKind(t, s.client().SetConfig(t.Context(), vm100, nil), Unreachable)
}

func TestSilenceAndCancelAfterSending(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
	c := s.client()
	err := c.SetConfig(ctx, vm100, nil)
	if wantKind(t, err, Lost); !errors.Is(err, context.Canceled) {
		t.Errorf("%v is not context.Canceled", err)
	}
	c.readTimeout = 50 * time.Millisecond
	_, err = c.Config(t.Context(), vm100)
	if wantKind(t, err, Unreachable); !strings.Contains(err.Error(), "no answer in time") {
		t.Error(err)
	}
}

func TestProxyPathAndHeaders(t *testing.T) {
	var got *http.Request
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { got = r; data(`{"size":"5"}`)(w, r) })
	s.host.Endpoint += "/pve"
	s.host.Headers = map[string]string{"x-gate": "open", "Host": "pve.example"}
	pasted := secretOf("PVEAPIToken=ops@pve!fleet=" + testSecret + "\n")
	if _, err := New(s.host, pasted).Volume(t.Context(), "pve1", "local:import/a b?.raw"); err != nil {
		t.Fatal(err)
	}
	if got.RequestURI != "/pve/api2/json/nodes/pve1/storage/local/content/local:import/a%20b%3F.raw" || got.Host != "pve.example" ||
		got.Header.Get("X-Gate") != "open" ||
		got.Header.Get("Authorization") != "PVEAPIToken=ops@pve!fleet="+testSecret {
		t.Errorf("got %s %s %v", got.Host, got.RequestURI, got.Header)
	}
}

func TestCallsFillTheBoundAndReuseConnections(t *testing.T) {
	var arrived atomic.Int32
	full := make(chan struct{})
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == maxCalls {
			close(full)
		}
		<-full
		data("{}")(w, r)
	})
	c := s.client()
	var all sync.WaitGroup
	for range 200 {
		all.Go(func() {
			if _, err := c.Config(t.Context(), vm100); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if s.connections.Load() != maxCalls {
		t.Errorf("%d connections, want %d", s.connections.Load(), maxCalls)
	}
}

func TestOnlyACallToANearAndBusyHostWaitsForAnotherCallsConnection(t *testing.T) {
	const never = time.Hour
	for name, test := range map[string]struct {
		isAlone             bool
		roundTrip, freeFrom time.Duration
		waited              time.Duration
		dials               bool
	}{
		"near":                  {false, time.Millisecond, 5 * time.Millisecond, nearRoundTrip, false},
		"near, with slow calls": {false, time.Millisecond, never, nearWaits * nearRoundTrip, true},
		"the only call":         {true, time.Millisecond, never, 0, true},
		"distant":               {false, 2 * nearRoundTrip, never, 0, true},
		"no answer yet":         {false, 0, never, nearRoundTrip, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				x := &exchange{client: &Client{}, ctx: t.Context(), isAlone: test.isAlone}
				x.client.polling.recordRoundTrip(test.roundTrip)
				defer time.AfterFunc(test.freeFrom, func() { x.hasConnection.Store(true) }).Stop()
				began := time.Now()
				if dials := !x.awaitBusyConnection(); dials != test.dials || time.Since(began) != test.waited {
					t.Errorf("dials: %t, after %s", dials, time.Since(began))
				}
			})
		})
	}
}

func TestPrivilegedCallsKeepTheirConnection(t *testing.T) {
	for want, says := range map[int32][]string{1: {"close", "Keep-Alive"}, 3: {"close"}} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, stream, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			reply := "HTTP/1.1 200 OK\r\nConnection: " + strings.Join(
				says,
				"\r\nConnection: ",
			) + "\r\nContent-Length: 12\r\n\r\n" + `{"data":100}`
			for err := error(nil); err == nil; _, err = http.ReadRequest(stream.Reader) {
				_, _ = io.WriteString(conn, reply)
			}
		})
		c := s.client()
		for range 3 {
			same(t, 100)(c.NextID(t.Context()))
		}
		if c.Close(); s.connections.Load() != want {
			t.Errorf("Connection: %v took %d connections, want %d", says, s.connections.Load(), want)
		}
	}
}

const testUPID = "UPID:pve2:00000315:000212F9:6B377641:qmcreate:100:ops@pve!fleet:"

func TestUpload(t *testing.T) {
	var parts []string
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		form, _ := r.MultipartReader()
		for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
			value, _ := io.ReadAll(part)
			parts = append(parts, part.FormName()+part.FileName()+"="+string(value))
		}
		data(`"`+testUPID+`"`)(w, r)
	})
	var sent atomic.Int64
	upid, err := s.client().Upload(t.Context(), Upload{
		Node: "pve1", Storage: "local", Name: "a.raw", Content: bytes.NewBufferString("seed"), Size: 4,
		Checksum: catalogue.Checksum{Algorithm: "sha256", Hex: "ab"}, Progress: sent.Store,
	})
	want := []string{"content=import", "checksum-algorithm=sha256", "checksum=ab", "filenamea.raw=seed"}
	if err != nil || upid.Node() != "pve2" || sent.Load() != 4 || !slices.Equal(parts, want) {
		t.Errorf("got %q, %v, %d bytes, parts %q", upid, err, sent.Load(), parts)
	}
}

func TestUploadOfAFileThatShrank(t *testing.T) {
	_, err := serve(
		t,
		stall,
	).client().
		Upload(t.Context(), Upload{Name: "a.raw", Content: strings.NewReader("ab"), Size: 4})
	if wantKind(t, err, Declined); !strings.Contains(err.Error(), "past byte 2 of 4") {
		t.Error(err)
	}
}
