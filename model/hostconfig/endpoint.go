package hostconfig

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"pvefleet/model/textutil"
)

const apiPort = "8006"

var (
	zoneName    = textutil.LazyRegexp(`^[\w.-]*$`)
	tokenPrefix = textutil.LazyRegexp(`(?i)^(authorization:\s*)?PVEAPIToken[= ]\s*`)
	tokenParts  = textutil.LazyRegexp(`^([^\s:/]+@[A-Za-z][\w.-]*![A-Za-z][\w.-]*)(?:(?:\s*=\s*|\s+)(\S*))?$`)
)

// ParseEndpoint turns an address as people paste it into the URL that Host.Endpoint holds.
// Its errors never repeat the text, which may hold a password.
func ParseEndpoint(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", textutil.WithFix("the address is empty",
			"write one such as pve.example or https://pve.example:8006")
	}
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + strings.Replace(text, "%", "%25", 1) + "]"
	}
	bare := !strings.Contains(text, "://")
	if bare {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	switch {
	case err == nil && parsed.Scheme == "http":
		return "", textutil.WithFix("http:// would send the credentials unencrypted",
			"use https://")
	case err == nil && parsed.User != nil:
		return "", textutil.WithFix("the address holds a login",
			"give the address alone, and the user or token separately")
	case err != nil || parsed.Scheme != "https" || !isEndpointHost(parsed):
		return "", textutil.WithFix("not a host name, IP address or https URL",
			"write one such as pve.example or https://pve.example:8006")
	}
	path, _, _ := strings.Cut(parsed.EscapedPath()+"/", "/api2/")
	path = strings.TrimRight(path, "/")
	host := strings.TrimSuffix(parsed.Host, ":")
	if !strings.Contains(host, "%") { // an IPv6 zone names an interface, in its own case
		host = strings.ToLower(host)
	}
	if port := parsed.Port(); port != "" {
		if number, err := strconv.Atoi(port); err != nil || number < 1 || number > 65535 {
			return "", textutil.WithFix("the port is not between 1 and 65535",
				"Proxmox listens on "+apiPort)
		}
	} else if bare && path == "" {
		host = net.JoinHostPort(strings.Trim(host, "[]"), apiPort)
	}
	return (&url.URL{Scheme: "https", Host: host}).String() + path, nil
}

func isEndpointHost(parsed *url.URL) bool {
	if strings.HasPrefix(parsed.Host, "[") {
		address, err := netip.ParseAddr(parsed.Hostname())
		return err == nil && address.Is6() && zoneName().MatchString(address.Zone())
	}
	return IsPlainName(parsed.Hostname())
}

// IsPlainName reports whether a name has only letters and digits of any script, "_", and after its start "-" and ".".
func IsPlainName(name string) bool {
	return name != "" && name[0] != '-' && name[0] != '.' && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune("_-.", r)
	})
}

// ParseToken splits an API token as people paste it: user@realm!name, with or without =SECRET
// and the PVEAPIToken= of the HTTP header. Its errors never repeat the text.
func ParseToken(text string) (id, secret string, err error) {
	text = tokenPrefix().ReplaceAllString(strings.TrimSpace(text), "")
	if parts := tokenParts().FindStringSubmatch(text); parts != nil {
		return parts[1], parts[2], nil
	}
	user, name, _ := strings.Cut(text, "!")
	name, _, _ = strings.Cut(name, "=")
	cause := "the token id has characters that Proxmox does not allow"
	switch {
	case text == "":
		cause = "the token id is empty"
	case !strings.ContainsAny(text, "@!"):
		cause = "the token id lacks its user@realm! part (is this the secret, or the token's name alone?)"
	case user == "" || strings.HasPrefix(user, "@"):
		cause = "the token id lacks its user"
	case !strings.Contains(user, "@") || strings.HasSuffix(user, "@"):
		cause = "the token id lacks its @realm"
	case name == "":
		cause = "the token id lacks its !name"
	}
	return "", "", textutil.WithFix(cause, "write user@realm!name, such as ops@pve!pvefleet")
}

// ParseFingerprint reads a SHA-256 fingerprint as Proxmox, openssl or a browser shows it.
func ParseFingerprint(text string) (string, error) {
	text = text[strings.LastIndex(text, "=")+1:] // openssl: "sha256 Fingerprint=AB:CD"
	digits := strings.ToUpper(strings.Join(strings.Fields(text), ""))
	digits = strings.ReplaceAll(strings.TrimPrefix(digits, "SHA256:"), ":", "")
	sum, err := hex.DecodeString(digits)
	const fix = "copy the SHA-256 fingerprint that `pvenode cert info` prints on the node"
	switch {
	case err == nil && len(sum) == 20:
		return "", textutil.WithFix("this is a SHA-1 fingerprint", fix)
	case err != nil || len(sum) != 32:
		return "", textutil.WithFix("a fingerprint is 32 pairs of hex digits", fix)
	}
	return FormatFingerprint(sum), nil
}

// FormatFingerprint spells a hash as Host.Fingerprint holds it.
func FormatFingerprint(sum []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}

// ParseClusterCA reads the value of Host.ClusterCA.
func ParseClusterCA(text string) (*x509.Certificate, error) {
	der, err := base64.StdEncoding.DecodeString(text)
	if err == nil {
		if authority, err := x509.ParseCertificate(der); err == nil {
			return authority, nil
		}
	}
	return nil, textutil.WithFix("this is not a certificate in base64", "remove it, and run `pvefleet hosts add` again")
}
