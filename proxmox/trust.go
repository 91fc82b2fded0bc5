package proxmox

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
)

// Certificate is what a host presents.
type Certificate struct {
	Fingerprint     string // SHA-256, upper case with colons
	Subject, Issuer string
	NotAfter        time.Time
	Trusted         bool // by the host's pin, its cluster's CA, its CA file, `insecure` or the system's CAs
	FromCluster     bool // signed by the host's ClusterCA
	Public          bool // trusted by the system's CAs alone
}

// Probe gets a host's certificate from a TLS handshake, and sends no request.
func Probe(ctx context.Context, host hostconfig.Host) (Certificate, error) {
	endpoint, err := parseEndpoint(host)
	if err != nil {
		return Certificate{}, err
	}
	port := endpoint.Port()
	if port == "" {
		port = "443"
	}
	// The certificate is checked below, so that it can be shown either way.
	conn, err := dialTLS(ctx, net.JoinHostPort(endpoint.Hostname(), port), &tls.Config{InsecureSkipVerify: true})
	if err != nil {
		failure := networkError(err)
		failure.URL = host.Endpoint
		failure.cause = ctx.Err()
		return Certificate{}, failure
	}
	defer conn.Close()
	state := conn.(*tls.Conn).ConnectionState()
	leaf := state.PeerCertificates[0]
	trust := newTrust(host)
	return Certificate{
		Fingerprint: fingerprint(leaf),
		Subject:     textutil.Printable(leaf.Subject.String()),
		Issuer:      textutil.Printable(leaf.Issuer.String()),
		NotAfter:    leaf.NotAfter,
		Trusted:     trust.verify(state) == nil,
		FromCluster: trust.isFromCluster(leaf),
		Public:      trust.verifyChain(state.PeerCertificates, nil) == nil,
	}, nil
}

func parseEndpoint(host hostconfig.Host) (*url.URL, error) {
	endpoint, err := url.Parse(host.Endpoint)
	if err != nil || endpoint.Scheme != "https" || endpoint.Hostname() == "" || endpoint.User != nil {
		return nil, &Error{
			Kind:    Unreachable,
			Message: "the endpoint is not a plain https URL, and credentials go nowhere else",
			Fix:     `write it as endpoint = "https://pve.example:8006"`,
		}
	}
	return endpoint, nil
}

// trust checks a host's certificate during the handshake, before any request is written.
type trust struct {
	host  hostconfig.Host
	roots func() (*x509.CertPool, error)
}

func newTrust(host hostconfig.Host) trust {
	return trust{host, sync.OnceValues(func() (*x509.CertPool, error) { return readRoots(host.CAFile) })}
}

func (t trust) tlsConfig() *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection does it, on resumed sessions too
		VerifyConnection:   t.verify,
		ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}
}

func (t trust) verify(state tls.ConnectionState) error {
	seen := fingerprint(state.PeerCertificates[0])
	accept := "compare it with `pvenode cert info` on the node; " +
		fmt.Sprintf("if they agree, set fingerprint = %q for this host", seen)
	if t.host.ClusterCA != "" {
		accept += ", and remove its cluster_ca"
	}
	pin := t.host.Fingerprint
	switch {
	case strings.EqualFold(pin, seen), t.isFromCluster(state.PeerCertificates[0]): // the pin is far cheaper to check
		return nil
	case pin == "" && t.host.ClusterCA != "":
		return &Error{
			Kind:    Untrusted,
			Message: "the certificate is not a valid one from the cluster's CA: its fingerprint is " + seen,
			Fix:     accept,
		}
	case pin != "":
		return &Error{
			Kind:    Untrusted,
			Message: fmt.Sprintf("the certificate has changed: its fingerprint is now %s, not the pinned %s", seen, pin),
			Fix:     "it was renewed, or another machine is answering: " + accept,
		}
	case t.host.Insecure:
		return nil
	}
	roots, err := t.roots()
	if err != nil {
		return &Error{
			Kind:    Untrusted,
			Message: "ca_file: " + textutil.Printable(err.Error()),
			Fix:     "point ca_file at a copy of the node's /etc/pve/pve-root-ca.pem",
		}
	}
	if err := t.verifyChain(state.PeerCertificates, roots); err != nil {
		cause := textutil.Printable(strings.TrimPrefix(err.Error(), "x509: "))
		return &Error{
			Kind:    Untrusted,
			Message: fmt.Sprintf("the certificate is not trusted (%s): its fingerprint is %s", cause, seen),
			Fix:     accept,
		}
	}
	return nil
}

// isFromCluster asks for no name. The CA signs only its own nodes, whose certificates do not know the names and
// forwarded addresses under which people reach them.
func (t trust) isFromCluster(leaf *x509.Certificate) bool {
	authority, err := hostconfig.ParseClusterCA(t.host.ClusterCA)
	if err != nil {
		return false
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: roots})
	return err == nil
}

func (t trust) verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	endpoint, err := parseEndpoint(t.host)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{DNSName: endpoint.Hostname(), Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err = chain[0].Verify(options)
	return err
}

// readRoots gives nil, which means the system's CAs, when there is no file.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, nil
}

func fingerprint(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.Raw)
	return hostconfig.FormatFingerprint(sum[:])
}
