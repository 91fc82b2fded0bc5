package setup

import (
	"context"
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

// Check names one of the doctor's checks. The names appear in JSON output.
type Check string

// The checks, in the order in which they run.
const (
	CheckReach       Check = "reach"
	CheckCertificate Check = "certificate"
	CheckLogin       Check = "login"
	CheckVersion     Check = "version"
	CheckProxy       Check = "proxy"
	CheckNodes       Check = "nodes"
	CheckPrivileges  Check = "privileges"
	CheckStorage     Check = "storage"
	CheckBridges     Check = "bridges"
)

// Remedy is a step of set-up that would fix a finding.
type Remedy int

const (
	// NoRemedy is for a finding that only its Fix can help.
	NoRemedy Remedy = iota
	// RunSetUp adds missing grants, and replaces a default that cannot be used.
	RunSetUp
	// IssueToken logs in as an administrator to get a token that works.
	IssueToken
	// PinCertificate shows the host's certificate, to be pinned.
	PinCertificate
	// EditAddress changes the host's endpoint.
	EditAddress
)

// Finding is the outcome of one check. All its text is printable.
type Finding struct {
	Check  Check
	Level  Level
	Detail string
	// Fix is one sentence, or lines to paste into a root shell on a node, in which comments start with #.
	Fix    string
	Remedy Remedy
	Err    error // the failed call, if there was one
}

// BestRemedy returns the remedy to try first: a host must be reached before it can be trusted, and so on.
func BestRemedy(findings []Finding) Remedy {
	best := NoRemedy
	for _, finding := range findings {
		best = max(best, finding.Remedy)
	}
	return best
}

// LoginError returns why the login failed, or nil. Its kind tells whether a secret or a code would help.
func LoginError(findings []Finding) error {
	for _, finding := range findings {
		if finding.Check == CheckLogin {
			return finding.Err
		}
	}
	return nil
}

// Worst returns the highest level among findings.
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
		return []Finding{failed(CheckReach, err)}
	}
	findings := []Finding{{Check: CheckReach, Detail: textutil.Printable(host.Endpoint)}}

	permissions, err := client.Permissions(ctx)
	if proxmox.KindOf(err) == proxmox.Untrusted {
		return append(findings, failed(CheckCertificate, err))
	}
	findings = append(findings, checkCertificate(host, certificate, time.Now()))
	if err != nil {
		return append(findings, failed(CheckLogin, err))
	}
	login := textutil.Printable(client.Caller())
	if host.ReadOnly {
		login += ", marked read-only"
	}
	findings = append(findings, Finding{Check: CheckLogin, Detail: login})

	version, err := client.Version(ctx)
	if err == nil {
		err = checkVersion(version)
	}
	if err != nil {
		return append(findings, failed(CheckVersion, err))
	}
	findings = append(findings, Finding{Check: CheckVersion, Detail: "Proxmox VE " + version.Text})
	findings = append(findings, checkProxy(ctx, client)...)

	c := checker{host: host, version: version, permissions: permissions}
	if err := c.read(ctx, client); err != nil {
		return append(findings, failed(CheckNodes, err))
	}
	return append(findings, c.findings()...)
}

func failed(check Check, err error) Finding {
	finding := Finding{
		Check:  check,
		Level:  Failure,
		Detail: textutil.Printable(err.Error()),
		Fix:    proxmox.FixOf(err),
		Err:    err,
	}
	switch kind := proxmox.KindOf(err); {
	case check == CheckReach:
		finding.Remedy = EditAddress
	case kind == proxmox.Untrusted:
		finding.Remedy = PinCertificate
	case kind == proxmox.NeedSecret, kind == proxmox.NeedCode, kind == proxmox.Unauthorized:
		finding.Remedy = IssueToken
	}
	return finding
}

// checker runs the checks that come after the login, on what it has read from the host.
type checker struct {
	host        model.Host
	version     proxmox.Version
	permissions proxmox.Permissions
	nodes       []proxmox.Node
	online      []nodeInfo
	noQuorum    bool
	roles       roleList
	storages    storageList
}

func (c *checker) read(ctx context.Context, client *proxmox.Client) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return get(ctx, client, "/access/roles", &c.roles) })
	group.Go(func() error { return get(ctx, client, "/storage", &c.storages) })
	group.Go(func() error {
		resources, err := client.Resources(ctx)
		c.nodes = resources.Nodes
		c.online = readNodes(ctx, client, resources.Nodes)
		return err
	})
	if c.permissions.Has("/", "Sys.Audit") {
		group.Go(func() error {
			cluster, err := client.Cluster(ctx)
			c.noQuorum = !cluster.Quorate
			return err
		})
	}
	return group.Wait()
}

func (c *checker) findings() []Finding {
	findings := c.checkNodes()
	if c.permissions.Empty() {
		// Every list looks empty to such a login, so nothing more can be said.
		return append(findings, c.noPrivileges())
	}
	return slices.Concat(
		findings,
		c.checkPrivileges(),
		c.onEachNode(c.checkDiskStorage),
		c.onEachNode(c.checkImportStorage),
		c.onEachNode(c.checkBridges),
	)
}

func (c *checker) checkNodes() []Finding {
	var warnings []Finding
	var readable []string
	for _, node := range c.nodes {
		warning := Finding{Check: CheckNodes, Level: Warning}
		i := slices.IndexFunc(c.online, func(info nodeInfo) bool { return info.name == node.Name })
		switch {
		case i < 0:
			warning.Detail = node.Name + " is offline"
			warning.Fix = "pvecm status"
		case c.online[i].err != nil:
			warning.Detail = node.Name + ": " + c.online[i].err.Error()
			warning.Fix = proxmox.FixOf(c.online[i].err)
		default:
			readable = append(readable, node.Name)
			continue
		}
		warnings = append(warnings, warning)
	}
	summary := Finding{Check: CheckNodes, Detail: strings.Join(readable, ", ")}
	switch {
	case c.noQuorum:
		summary.Level = Failure
		summary.Detail = "the cluster has no quorum, so it refuses every change"
		summary.Fix = "# bring more nodes online; this shows the votes\npvecm status"
	case len(readable) == 0:
		summary.Level = Failure
		summary.Detail = "no node can be read"
		summary.Fix = "systemctl status pvedaemon pve-cluster"
	}
	return append([]Finding{summary}, warnings...)
}

// onEachNode reports each finding once, and names its nodes unless it holds for all of them.
// While one node can make VMs, another's failure is only a warning.
func (c *checker) onEachNode(check func(nodeInfo) Finding) []Finding {
	var findings []Finding
	nodes := map[Finding][]string{}
	for _, node := range c.online {
		if node.err != nil {
			continue
		}
		finding := check(node)
		if nodes[finding] == nil {
			findings = append(findings, finding)
		}
		nodes[finding] = append(nodes[finding], node.name)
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

// fixedBy gives a finding a script as its Fix. The script makes the changes, adds any role that the grants need,
// and then makes the grants to the host's login.
func (c *checker) fixedBy(finding Finding, changes []Change, grants ...grant) Finding {
	caller := textutil.Printable(proxmox.CallerOf(c.host.Host))
	user, _, isToken := strings.Cut(caller, "!")
	holder := caller
	if user == fleetUser {
		holder = user
	}
	if caller == DefaultAdmin {
		grants = nil
	}
	changes = append(changes, c.roles.changesFor(grants)...)
	for _, g := range grants {
		changes = append(changes, addGrant(g, holder))
	}
	var lines []string
	for _, change := range changes {
		if !slices.Contains(lines, change.Command) {
			lines = append(lines, change.Command)
		}
	}
	if len(grants) > 0 {
		finding.Remedy = RunSetUp
	}
	// The script grants nothing to the token's user, since a grant replaces what that user inherits at the path.
	if len(grants) > 0 && isToken && user != DefaultAdmin && user != fleetUser {
		lines = append(lines, "# a token can do no more than its user: if that lacks these rights too, "+
			"repeat the acl lines with --users "+shellLine(user))
	}
	finding.Fix = strings.Join(lines, "\n")
	return finding
}
