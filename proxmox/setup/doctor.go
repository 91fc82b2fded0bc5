package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// Level is how bad a finding is.
type Level int

const (
	// OK needs nothing done.
	OK Level = iota
	// Warning means that VMs can be made, but something else will not work or is unsafe.
	Warning
	// Failure means that VMs cannot be made.
	Failure
)

// String is "ok", "warning" or "failure".
func (l Level) String() string { return [...]string{"ok", "warning", "failure"}[l] }

// Finding is the outcome of one check. All its text is printable.
type Finding struct {
	Check  string // reach, certificate, login, version, nodes, privileges, storage or bridges
	Level  Level
	Detail string
	// Fix is one sentence, or lines to paste into a root shell on a node, in which remarks start with #.
	Fix string
}

// Worst is the highest level among findings.
func Worst(findings []Finding) Level {
	worst := OK
	for _, finding := range findings {
		worst = max(worst, finding.Level)
	}
	return worst
}

// Doctor checks a host without changing it. A check may give several findings. The list ends early
// at a failure that the later checks depend on.
func Doctor(ctx context.Context, client *proxmox.Client, defaults model.Layer) []Finding {
	host := model.Host{Host: client.Host(), Defaults: defaults}
	certificate, err := proxmox.Probe(ctx, host.Host)
	if err != nil {
		return []Finding{failed("reach", err)}
	}
	findings := []Finding{{Check: "reach", Detail: textutil.Printable(host.Endpoint)}}

	permissions, err := client.Permissions(ctx)
	if proxmox.KindOf(err) == proxmox.Untrusted {
		return append(findings, failed("certificate", err))
	}
	findings = append(findings, judgeCertificate(host, certificate, time.Now()))
	if err != nil {
		return append(findings, failed("login", err))
	}
	login := textutil.Printable(client.Caller())
	if host.ReadOnly {
		login += ", marked read-only"
	}
	findings = append(findings, Finding{Check: "login", Detail: login})

	version, err := client.Version(ctx)
	if err == nil {
		err = checkVersion(version)
	}
	if err != nil {
		return append(findings, failed("version", err))
	}
	findings = append(findings, Finding{Check: "version", Detail: "Proxmox VE " + version.Text})

	e := exam{host: host, version: version, permissions: permissions}
	if err := e.read(ctx, client); err != nil {
		return append(findings, failed("nodes", err))
	}
	return append(findings, e.findings()...)
}

func failed(check string, err error) Finding {
	return Finding{Check: check, Level: Failure, Detail: textutil.Printable(err.Error()), Fix: proxmox.FixOf(err)}
}

func judgeCertificate(host model.Host, certificate proxmox.Certificate, now time.Time) Finding {
	finding := Finding{Check: "certificate", Detail: "signed by " + certificate.Issuer}
	switch {
	case host.Fingerprint != "":
		finding.Detail = "matches the pinned fingerprint"
	case host.Insecure:
		finding.Level, finding.Detail = Warning, "not checked, so anyone on the way could read the secret"
		finding.Fix = fmt.Sprintf("replace insecure = true by fingerprint = %q, once `pvenode cert info` on the node shows the same", certificate.Fingerprint)
	case certificate.NotAfter.Sub(now) < 7*24*time.Hour:
		finding.Level, finding.Detail = Warning, "expires on "+certificate.NotAfter.Format(time.DateOnly)
		finding.Fix = "renew it on the node: `pvenode acme cert renew`, or `pvecm updatecerts --force` for Proxmox's own"
	}
	return finding
}

// exam is what the checks after the login look at.
type exam struct {
	host        model.Host
	version     proxmox.Version
	permissions proxmox.Permissions
	nodes       []proxmox.Node
	offers      []nodeOffer
	noQuorum    bool
	roles       roleList
	storages    storageList
}

func (e *exam) read(ctx context.Context, client *proxmox.Client) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return read(ctx, client, "/access/roles", &e.roles) })
	group.Go(func() error { return read(ctx, client, "/storage", &e.storages) })
	group.Go(func() error {
		resources, err := client.Resources(ctx)
		e.nodes, e.offers = resources.Nodes, readOffers(ctx, client, resources.Nodes)
		return err
	})
	if e.permissions.Has("/", "Sys.Audit") {
		group.Go(func() error {
			cluster, err := client.Cluster(ctx)
			e.noQuorum = !cluster.Quorate
			return err
		})
	}
	return group.Wait()
}

func (e *exam) findings() []Finding {
	findings := e.checkNodes()
	if e.permissions.Empty() {
		// Every list looks empty to such a login, so nothing more can be said.
		return append(findings, e.noPrivileges())
	}
	return slices.Concat(findings, e.checkPrivileges(),
		e.onEachNode(e.checkDiskStorage), e.onEachNode(e.checkImportStorage), e.onEachNode(e.checkBridges))
}

func (e *exam) checkNodes() []Finding {
	var findings []Finding
	var online []string
	for _, node := range e.nodes {
		finding := Finding{Check: "nodes", Level: Warning, Detail: node.Name + " is offline", Fix: "pvecm status"}
		if i := slices.IndexFunc(e.offers, func(o nodeOffer) bool { return o.name == node.Name }); i >= 0 {
			err := e.offers[i].err
			if err == nil {
				online = append(online, node.Name)
				continue
			}
			finding.Detail, finding.Fix = node.Name+": "+err.Error(), proxmox.FixOf(err)
		}
		findings = append(findings, finding)
	}
	summary := Finding{Check: "nodes", Detail: strings.Join(online, ", ")}
	switch {
	case e.noQuorum:
		summary = Finding{Check: "nodes", Level: Failure, Detail: "the cluster has no quorum, so it refuses every change", Fix: "# bring more nodes online; this shows the votes\npvecm status"}
	case len(online) == 0:
		summary = Finding{Check: "nodes", Level: Failure, Detail: "no node can be read", Fix: "systemctl status pvedaemon pve-cluster"}
	}
	return append([]Finding{summary}, findings...)
}

// onEachNode says a finding once, and names its nodes unless it holds for all. While one node can
// make VMs, another's failure is only a warning.
func (e *exam) onEachNode(check func(nodeOffer) Finding) []Finding {
	var findings []Finding
	nodes := map[Finding][]string{}
	for _, offer := range e.offers {
		if offer.err != nil {
			continue
		}
		finding := check(offer)
		if nodes[finding] == nil {
			findings = append(findings, finding)
		}
		nodes[finding] = append(nodes[finding], offer.name)
	}
	oneWorks := slices.ContainsFunc(findings, func(finding Finding) bool { return finding.Level < Failure })
	for i, finding := range findings {
		if oneWorks {
			findings[i].Level = min(finding.Level, Warning)
		}
		if len(findings) > 1 {
			findings[i].Detail = strings.Join(nodes[finding], ", ") + ": " + finding.Detail
		}
	}
	return findings
}

// script is a Fix that makes changes and then grants to the host's login, with any role that they need.
func (e *exam) script(changes []Change, grants ...grant) string {
	caller := textutil.Printable(proxmox.CallerOf(e.host.Host))
	user, _, isToken := strings.Cut(caller, "!")
	holder := caller
	if user == fleetUser {
		holder = user
	}
	if caller == "root@pam" {
		grants = nil
	}
	changes = append(changes, e.roles.changesFor(grants)...)
	for _, g := range grants {
		changes = append(changes, addGrant(g, holder))
	}
	var lines []string
	for _, change := range changes {
		if !slices.Contains(lines, change.Command) {
			lines = append(lines, change.Command)
		}
	}
	// The user is not granted anything outright: a grant replaces what someone inherits at that path.
	if len(grants) > 0 && isToken && user != "root@pam" && user != fleetUser {
		lines = append(lines, "# a token can do no more than its user: if that lacks these rights too, repeat the acl lines with --users "+shellLine(user))
	}
	return strings.Join(lines, "\n")
}
