package sim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"time"
)

// issueCertificate signs template with parent, or with itself if there is none.
// P-256 keeps a hundred hosts quick to start.
func issueCertificate(template *x509.Certificate, parent *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore = time.Now().AddDate(0, 0, -1)
	template.NotAfter = time.Now().AddDate(2, 0, 0)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, &key.PublicKey, parent.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (h *Host) makeCertificates() (err error) {
	h.server.authority, err = issueCertificate(&x509.Certificate{
		Subject: pkix.Name{
			CommonName:         "Proxmox Virtual Environment",
			OrganizationalUnit: []string{newUUID()},
			Organization:       []string{"PVE Cluster Manager CA"},
		},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	h.CA = encodePEM(h.server.authority)
	h.Fingerprint, err = h.renewCertificate()
	return err
}

func (h *Host) renewCertificate() (string, error) {
	name := h.nodes[0].name
	certificate, err := issueCertificate(&x509.Certificate{
		Subject: pkix.Name{
			CommonName:         name + "." + searchDomain,
			OrganizationalUnit: []string{"PVE Cluster Node"},
			Organization:       []string{"Proxmox Virtual Environment"},
		},
		DNSNames:    []string{"localhost", name, name + "." + searchDomain},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, h.server.authority)
	if err != nil {
		return "", err
	}
	h.server.certificate.Store(certificate)
	return fingerprint(certificate), nil
}

// ChangeCertificate drops every connection and serves a new certificate from the same CA.
// It returns the new fingerprint.
func (h *Host) ChangeCertificate() string {
	changed, err := h.renewCertificate()
	must(err)
	h.server.closeConnections()
	return changed
}

// ChangeAuthority is ChangeCertificate with another CA, as after a new install. Fingerprint keeps the first one.
func (h *Host) ChangeAuthority() string {
	h.lock()
	first := h.Fingerprint
	must(h.makeCertificates())
	changed := h.Fingerprint
	h.Fingerprint = first
	h.unlock()
	h.server.closeConnections()
	return changed
}

func fingerprint(certificate *tls.Certificate) string {
	sum := sha256.Sum256(certificate.Leaf.Raw)
	return strings.ReplaceAll(fmt.Sprintf("% X", sum[:]), " ", ":")
}

func encodePEM(certificate *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw})
}

func (c *call) listCertificates() (any, error) {
	describe := func(filename string, certificate *tls.Certificate) object {
		leaf := certificate.Leaf
		return object{
			"filename":        filename,
			"fingerprint":     fingerprint(certificate),
			"pem":             string(encodePEM(certificate)),
			"subject":         leaf.Subject.String(),
			"issuer":          leaf.Issuer.String(),
			"san":             append([]string{}, leaf.DNSNames...),
			"notbefore":       leaf.NotBefore.Unix(),
			"notafter":        leaf.NotAfter.Unix(),
			"public-key-type": "id-ecPublicKey",
			"public-key-bits": 256,
		}
	}
	return []object{
		describe("pve-root-ca.pem", c.host.server.authority),
		describe("pve-ssl.pem", c.host.server.certificate.Load()),
	}, nil
}
