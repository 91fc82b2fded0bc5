package sim_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"pvefleet/proxmox/sim"
)

// client talks to a host with net/http alone, so that these tests owe nothing to pvefleet's own client.
type client struct {
	t      testing.TB
	host   *sim.Host
	http   *http.Client
	header http.Header
}

func startWorld(t testing.TB, options sim.Options) *sim.World {
	t.Helper()
	world, err := sim.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(world.Close)
	return world
}

func start(t testing.TB, options sim.HostOptions) client {
	t.Helper()
	return connect(t, startWorld(t, sim.Options{Hosts: []sim.HostOptions{options}, Fast: true}).Hosts()[0])
}

func connect(t testing.TB, host *sim.Host) client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(host.CA)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 16}
	t.Cleanup(transport.CloseIdleConnections)
	return client{t: t, host: host, http: &http.Client{Transport: transport}}.withToken(host.TokenID, host.TokenSecret)
}

func (c client) withToken(id, secret string) client {
	c.header = http.Header{"Authorization": {"PVEAPIToken=" + id + "=" + secret}}
	return c
}

func (c client) withTicket(login answer) client {
	c.header = http.Header{"Cookie": {"PVEAuthCookie=" + url.QueryEscape(login.field("ticket"))}}
	c.header.Set("CSRFPreventionToken", login.field("CSRFPreventionToken"))
	return c
}

func (c client) login(user, password string) client {
	return c.withTicket(c.ok("POST /access/ticket", "username", user, "password", password))
}

type answer struct {
	Status int
	Reason string
	Body   any // decoded JSON, or else the text
	err    error
}

func (a answer) data() any {
	body, _ := a.Body.(map[string]any)
	return body["data"]
}

func (a answer) field(name string) string {
	fields, _ := a.data().(map[string]any)
	text, _ := fields[name].(string)
	return text
}

func (a answer) String() string {
	text, _ := json.Marshal(a.Body)
	return string(text)
}

func (c client) send(method, path, mediaType string, body io.Reader) answer {
	request, err := http.NewRequest(method, c.host.URL+"/api2/json"+path, body)
	if err != nil {
		return answer{err: err}
	}
	request.Header = c.header.Clone()
	request.Header.Set("Content-Type", mediaType)
	response, err := c.http.Do(request)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	a := answer{Status: response.StatusCode, Reason: response.Status[len("200 "):], err: err}
	if json.Unmarshal(text, &a.Body) != nil {
		a.Body = string(text)
	}
	return a
}

const formType = "application/x-www-form-urlencoded"

// call takes "METHOD /path" and pairs of name and value.
func (c client) call(call string, pairs ...string) answer {
	method, path, _ := strings.Cut(call, " ")
	params := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		params.Set(pairs[i], pairs[i+1])
	}
	if method == http.MethodGet || method == http.MethodDelete {
		return c.send(method, path+"?"+params.Encode(), formType, nil)
	}
	return c.send(method, path, formType, strings.NewReader(params.Encode()))
}

func (c client) ok(call string, pairs ...string) answer {
	c.t.Helper()
	a := c.call(call, pairs...)
	if a.Status != http.StatusOK {
		c.t.Fatalf("%s: %d %s %v %v", call, a.Status, a.Reason, a, a.err)
	}
	return a
}

func (c client) taskStatus(upid string) answer {
	c.t.Helper()
	return c.ok("GET /nodes/" + strings.Split(upid, ":")[1] + "/tasks/" + url.PathEscape(upid) + "/status")
}

// outcome is the exit status of the task that a call starts, or else its status line.
func (c client) outcome(call string, pairs ...string) string {
	c.t.Helper()
	return c.outcomeOf(c.call(call, pairs...))
}

func (c client) outcomeOf(a answer) string {
	c.t.Helper()
	upid, _ := a.data().(string)
	if !strings.HasPrefix(upid, "UPID:") {
		return a.Reason
	}
	c.host.Idle()
	return c.taskStatus(upid).field("exitstatus")
}

func (c client) expect(want, call string, pairs ...string) {
	c.t.Helper()
	if got := c.outcome(call, pairs...); !strings.Contains(got, want) {
		c.t.Fatalf("%s %v: got %q, want %q", call, pairs, got, want)
	}
}

const (
	boundary      = "0123456789abcdef0123456789abcdef"
	multipartType = "multipart/form-data; boundary=" + boundary
)

func textPart(name, value string) string {
	return "--" + boundary + "\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
}

func filePart(name, filename string, content []byte) string {
	return "--" + boundary + "\r\nContent-Disposition: form-data; name=\"" + name + "\"; filename=\"" + filename + "\"\r\n" +
		"Content-Type: application/octet-stream\r\n\r\n" + string(
		content,
	) + "\r\n"
}

const lastPart = "--" + boundary + "--\r\n"

func (c client) upload(node, filename string, content []byte) answer {
	body := textPart("content", "import") + filePart("filename", filename, content) + lastPart
	return c.send(http.MethodPost, "/nodes/"+node+"/storage/local/upload", multipartType, bytes.NewReader([]byte(body)))
}

func (c client) vm(vmid int) sim.VM {
	c.t.Helper()
	for _, vm := range c.host.VMs() {
		if vm.VMID == vmid {
			return vm
		}
	}
	c.t.Fatalf("there is no VM %d", vmid)
	return sim.VM{}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
