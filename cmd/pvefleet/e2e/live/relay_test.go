package live_test

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox"
)

// relay stands on loopback between the program and a host. It records each write, and passes on none
// to a VM that it did not see made. Replies go back byte for byte: Proxmox puts errors in the status line.
type relay struct {
	t        *testing.T
	upstream *url.URL
	trust    *tls.Config

	mutex   sync.Mutex
	writes  []string // METHOD PATH
	vmids   []int
	uploads []string
	trapAt  int    // the number of the write whose reply is dropped
	trap    func() // runs when that reply arrives
}

// dropReply lets the host act on the nth write from now, calls then, and hangs up in place of the reply.
func (r *relay) dropReply(nth int, then func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.trapAt, r.trap = len(r.writes)+nth, then
}

// replies is the way back to the program on one connection.
type replies struct {
	client net.Conn
	trap   atomic.Pointer[func()]
}

func (w *replies) Write(reply []byte) (int, error) {
	if trap := w.trap.Load(); trap != nil {
		(*trap)()
		return 0, net.ErrClosed
	}
	return w.client.Write(reply)
}

// startRelay gives the host as it is reached through a new relay.
func startRelay(t *testing.T, host model.Host) (*relay, model.Host) {
	pin := must(proxmox.Probe(t.Context(), host.Host))(t)
	if !pin.Trusted {
		t.Fatalf("the certificate of %s is not trusted; see pvefleet doctor", host.Name)
	}
	upstream := must(url.Parse(host.Endpoint))(t)
	r := &relay{t: t, upstream: upstream, trust: &tls.Config{InsecureSkipVerify: true, VerifyConnection: pinned(pin.Fingerprint)}}

	donor := httptest.NewTLSServer(nil) // for its certificate
	donor.Close()
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: donor.TLS.Certificates}))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	host.Endpoint = "https://" + listener.Addr().String() + upstream.Path
	host.CAFile, host.Insecure, host.Fingerprint = "", false, fingerprint(donor.Certificate().Raw)
	return r, host
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	host, err := tls.Dial("tcp", net.JoinHostPort(r.upstream.Hostname(), cmp.Or(r.upstream.Port(), "443")), r.trust)
	if err != nil {
		return
	}
	defer host.Close()
	back := &replies{client: client}
	go func() {
		_, _ = io.Copy(back, host)
		client.Close()
	}()
	requests := bufio.NewReader(client)
	for request, err := http.ReadRequest(requests); err == nil && r.admit(request, back); request, err = http.ReadRequest(requests) {
		if request.Host == client.LocalAddr().String() {
			request.Host = r.upstream.Host
		}
		if request.Write(host) != nil {
			return
		}
	}
}

var (
	newVMID    = regexp.MustCompile(`"(?:vmid|newid)":"(\d+)"`)
	uploadName = regexp.MustCompile(`filename="([^"]+)"`)
	onVM       = regexp.MustCompile(`/qemu/(\d+)`)
)

func (r *relay) admit(request *http.Request, back *replies) bool {
	target := request.URL.Path
	if request.Method == http.MethodGet || strings.HasSuffix(target, "/access/ticket") {
		return true
	}
	head, _ := io.ReadAll(io.LimitReader(request.Body, 64<<10))
	if len(head) > 0 {
		request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), request.Body))
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.writes = append(r.writes, request.Method+" "+target)
	if vmid := number(onVM, target); vmid != 0 && !slices.Contains(r.vmids, vmid) {
		r.t.Errorf("%s %s was held back: this test did not make that VM", request.Method, target)
		return false
	}
	if trap := r.trap; len(r.writes) == r.trapAt {
		back.trap.Store(&trap)
	}
	if vmid := number(newVMID, string(head)); vmid != 0 {
		r.vmids = append(r.vmids, vmid)
	}
	if name := uploadName.FindSubmatch(head); name != nil {
		r.uploads = append(r.uploads, string(name[1]))
	}
	return true
}

func number(pattern *regexp.Regexp, text string) (found int) {
	if match := pattern.FindStringSubmatch(text); match != nil {
		found, _ = strconv.Atoi(match[1])
	}
	return found
}

// count is the number of writes so far that match a pattern.
func (r *relay) count(pattern string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	matches := regexp.MustCompile(pattern).MatchString
	return len(slices.DeleteFunc(slices.Clone(r.writes), func(write string) bool { return !matches(write) }))
}

// made reports whether a volume came from a write that passed through.
func (r *relay) made(volume proxmox.Volume) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Contains(r.vmids, volume.VMID) || slices.Contains(r.uploads, path.Base(volume.ID))
}

func fingerprint(certificate []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate)), " ", ":")
}

func pinned(pin string) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		if fingerprint(state.PeerCertificates[0].Raw) != pin {
			return errors.New("the certificate has changed")
		}
		return nil
	}
}
