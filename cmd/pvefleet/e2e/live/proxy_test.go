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

// recordingProxy listens on loopback, between the program and a host. It records each write, and refuses any
// to a VM that it did not see made. Replies go back byte for byte, because Proxmox puts errors in the status line.
type recordingProxy struct {
	t        *testing.T
	upstream *url.URL
	trust    *tls.Config

	mutex   sync.Mutex
	writes  []string // METHOD PATH
	vmids   []int
	uploads []string
	dropAt  int    // the number of the write whose reply is dropped
	onDrop  func() // runs when that reply arrives
}

// dropReply lets the host act on the nth write from now, calls then, and hangs up in place of the reply.
func (r *recordingProxy) dropReply(nth int, then func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.dropAt = len(r.writes) + nth
	r.onDrop = then
}

// replyWriter is the way back to the program on one connection.
type replyWriter struct {
	client net.Conn
	onDrop atomic.Pointer[func()]
}

func (w *replyWriter) Write(reply []byte) (int, error) {
	if onDrop := w.onDrop.Load(); onDrop != nil {
		(*onDrop)()
		return 0, net.ErrClosed
	}
	return w.client.Write(reply)
}

// startProxy gives the host as it is reached through a new proxy.
func startProxy(t *testing.T, host model.Host) (*recordingProxy, model.Host) {
	pin := must(proxmox.Probe(t.Context(), host.Host))(t)
	if !pin.Trusted {
		t.Fatalf("the certificate of %s is not trusted; see pvefleet doctor", host.Name)
	}
	upstream := must(url.Parse(host.Endpoint))(t)
	r := &recordingProxy{t: t, upstream: upstream,
		trust: &tls.Config{InsecureSkipVerify: true, VerifyConnection: pinned(pin.Fingerprint)}}

	certificateSource := httptest.NewTLSServer(nil) // for its certificate
	certificateSource.Close()
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certificateSource.TLS.Certificates}))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	host.Endpoint = "https://" + listener.Addr().String() + upstream.Path
	host.CAFile = ""
	host.Insecure = false
	host.Fingerprint = fingerprint(certificateSource.Certificate().Raw)
	return r, host
}

func (r *recordingProxy) serve(client net.Conn) {
	defer client.Close()
	host, err := tls.Dial("tcp", net.JoinHostPort(r.upstream.Hostname(), cmp.Or(r.upstream.Port(), "443")), r.trust)
	if err != nil {
		return
	}
	defer host.Close()
	replies := &replyWriter{client: client}
	go func() {
		_, _ = io.Copy(replies, host)
		client.Close()
	}()
	requests := bufio.NewReader(client)
	for {
		request, err := http.ReadRequest(requests)
		if err != nil || !r.allow(request, replies) {
			return
		}
		if request.Host == client.LocalAddr().String() {
			request.Host = r.upstream.Host
		}
		if request.Write(host) != nil {
			return
		}
		if request.Header.Get("Upgrade") != "" {
			_, _ = io.Copy(host, requests)
			return
		}
	}
}

var (
	newVMID    = regexp.MustCompile(`"(?:vmid|newid)":"(\d+)"`)
	uploadName = regexp.MustCompile(`filename="([^"]+)"`)
	onVM       = regexp.MustCompile(`/qemu/(\d+)`)
)

func (r *recordingProxy) allow(request *http.Request, replies *replyWriter) bool {
	target := request.URL.Path
	if request.Method == http.MethodGet || strings.HasSuffix(target, "/access/ticket") ||
		strings.HasSuffix(target, "/termproxy") {
		return true
	}
	head, _ := io.ReadAll(io.LimitReader(request.Body, 64<<10))
	if len(head) > 0 {
		request.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), request.Body))
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.writes = append(r.writes, request.Method+" "+target)
	if vmid := matchedNumber(onVM, target); vmid != 0 && !slices.Contains(r.vmids, vmid) {
		r.t.Errorf("%s %s was held back: this test did not make that VM", request.Method, target)
		return false
	}
	if onDrop := r.onDrop; len(r.writes) == r.dropAt {
		replies.onDrop.Store(&onDrop)
	}
	if vmid := matchedNumber(newVMID, string(head)); vmid != 0 {
		r.vmids = append(r.vmids, vmid)
	}
	if name := uploadName.FindSubmatch(head); name != nil {
		r.uploads = append(r.uploads, string(name[1]))
	}
	return true
}

func matchedNumber(pattern *regexp.Regexp, text string) (found int) {
	if match := pattern.FindStringSubmatch(text); match != nil {
		found, _ = strconv.Atoi(match[1])
	}
	return found
}

// countWrites is the number of writes so far that match a pattern.
func (r *recordingProxy) countWrites(pattern string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	matches := regexp.MustCompile(pattern).MatchString
	return len(slices.DeleteFunc(slices.Clone(r.writes), func(write string) bool { return !matches(write) }))
}

// wasMadeHere reports whether a volume came from a write that passed through.
func (r *recordingProxy) wasMadeHere(volume proxmox.Volume) bool {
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
