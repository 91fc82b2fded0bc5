package setup

import (
	"context"
	"fmt"
	"time"

	"pvefleet/model"
	"pvefleet/model/units"
	"pvefleet/proxmox"
)

const (
	expiryWarning = 7 * 24 * time.Hour
	// pinWarning is earlier, since a pin breaks when the certificate is renewed: up to 30 days before it expires.
	pinWarning = 45 * 24 * time.Hour
)

func checkCertificate(host model.Host, certificate proxmox.Certificate, now time.Time) Finding {
	finding := Finding{Check: CheckCertificate, Detail: "signed by " + certificate.Issuer}
	left := certificate.NotAfter.Sub(now)
	expiry := certificate.NotAfter.Format(time.DateOnly)
	onlyPinned := host.Fingerprint != "" && !certificate.FromCluster
	switch {
	case onlyPinned && certificate.Public:
		finding.Level = Warning
		finding.Detail = "is pinned although this machine trusts its CA, so every call fails once it is renewed, by " + expiry
		finding.Fix = "remove fingerprint from the host's entry in the config"
	case onlyPinned && left < pinWarning:
		finding.Level = Warning
		finding.Detail = "the pinned certificate expires on " + expiry + ", and every call fails once it is renewed"
		finding.Fix = "run `pvefleet hosts add` again, which trusts the cluster's CA; for another CA, set ca_file"
		finding.Remedy = RunSetUp
	case onlyPinned:
		finding.Detail = "matches the pinned fingerprint"
	case host.Insecure:
		finding.Level = Warning
		finding.Detail = "not checked, so anyone on the way could read the secret"
		finding.Fix = fmt.Sprintf(
			"replace insecure = true by fingerprint = %q, once `pvenode cert info` on the node shows the same",
			certificate.Fingerprint)
		finding.Remedy = PinCertificate
	case left < expiryWarning:
		finding.Level = Warning
		finding.Detail = "expires on " + expiry
		finding.Fix = "renew it on the node: `pvenode acme cert renew`, or `pvecm updatecerts --force` for Proxmox's own"
	case certificate.FromCluster:
		finding.Detail = "signed by the cluster's own CA"
	}
	return finding
}

// checkProxy finds nothing where no reverse proxy is in the way.
func checkProxy(ctx context.Context, client *proxmox.Client) []Finding {
	proxy, err := client.ProbeProxy(ctx)
	if err != nil {
		return []Finding{{Check: CheckProxy, Level: Warning, Detail: "cannot be checked: " + err.Error(), Err: err}}
	}
	var findings []Finding
	if proxy.RefusedSize > 0 {
		finding := Finding{
			Check:  CheckProxy,
			Level:  Warning,
			Detail: fmt.Sprintf("refuses an upload of %s, so no such image can come from this machine", proxy.RefusedSize),
			Fix:    "lift the proxy's limit on the size of a request; for nginx: client_max_body_size 0;",
		}
		if proxy.RefusedSize < 512*units.KiB {
			finding.Level = Failure
			finding.Detail = fmt.Sprintf("refuses an upload of %s, and each new VM's seed may be that large", proxy.RefusedSize)
		}
		findings = append(findings, finding)
	}
	if proxy.DropsWebSockets {
		findings = append(findings, Finding{
			Check:  CheckProxy,
			Level:  Warning,
			Detail: "does not pass WebSockets on, so there is no console and no first boot to watch",
			Fix: "# for nginx, beside proxy_pass:\n" +
				"proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;\n" +
				"# for Apache, add upgrade=websocket to ProxyPass",
		})
	}
	return findings
}

// findClusterCA returns the cluster's CA if that has signed the pinned certificate, and otherwise "". It is read
// over the pinned connection, so it is as sure as the pin. Without it the pin still works, so errors are passed over.
func findClusterCA(ctx context.Context, client *proxmox.Client) string {
	host := client.Host()
	if host.Fingerprint == "" {
		return ""
	}
	host.ClusterCA, _ = client.ClusterCA(ctx)
	if certificate, err := proxmox.Probe(ctx, host); err != nil || !certificate.FromCluster {
		return ""
	}
	return host.ClusterCA
}
