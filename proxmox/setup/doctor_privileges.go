package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

func (c *checker) noPrivileges() Finding {
	detail := proxmox.CallerOf(c.host.Host) + " logs in but has no privileges, so every list looks empty"
	if c.host.TokenID != "" {
		detail += "; a token with privilege separation needs ACLs of its own"
	}
	var changes []Change
	if user, token, _ := strings.Cut(c.host.TokenID, "!"); user == fleetUser { // the grants go to the user
		changes = []Change{{Command: shellLine("pveum", "user", "token", "modify", user, token, "--privsep", "0")}}
	}
	return c.fixedBy(Finding{Check: CheckPrivileges, Level: Failure, Detail: detail}, changes, hostGrants(c.version)...)
}

// missing returns those of the privileges that the login lacks on a path.
func (c *checker) missing(path string, privileges ...string) []string {
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		return c.permissions.Has(path, privilege)
	})
}

// grantFor returns the grant that adds a role on path. A grant replaces all that is inherited,
// so if the path's rights come from /, the grant goes there.
func (c *checker) grantFor(r role, path string) grant {
	if top := c.permissions["/"]; len(top) > 0 && maps.Equal(top, c.permissions[path]) {
		path = "/"
	}
	return grant{role: r, path: path}
}

const allVMs = "/vms"

// vmPaths returns the ACL paths on which the login can make VMs: /vms, or else some pools.
// If there is none, it returns the one that lacks the fewest privileges.
func (c *checker) vmPaths() []string {
	paths := []string{allVMs}
	for _, path := range slices.Sorted(maps.Keys(c.permissions)) {
		if strings.HasPrefix(path, "/pool/") {
			paths = append(paths, path)
		}
	}
	countMissing := func(path string) int { return len(c.missing(path, vmBasePrivileges...)) }
	best := slices.MinFunc(paths, func(a, b string) int { return countMissing(a) - countMissing(b) })
	if best == allVMs || countMissing(best) > 0 {
		return []string{best}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return countMissing(path) > 0 })
}

func (c *checker) checkPrivileges() []Finding {
	paths := c.vmPaths()
	summary := c.checkBasePrivileges(paths)
	findings := []Finding{summary}
	if warning, found := c.checkOptionalPrivileges(paths[0], summary.Level == OK); found {
		findings = append(findings, warning)
	}
	return findings
}

func (c *checker) checkBasePrivileges(paths []string) Finding {
	finding := Finding{Check: CheckPrivileges, Detail: "may make and manage VMs"}
	if missing := c.missing(paths[0], vmBasePrivileges...); len(missing) > 0 {
		finding.Level = Failure
		finding.Detail = fmt.Sprintf("cannot make VMs: %s lacks %s", paths[0], strings.Join(missing, ", "))
		return c.fixedBy(finding, nil, c.grantFor(vmRole(c.version), paths[0]))
	}
	if paths[0] != allVMs {
		pools := strings.ReplaceAll(strings.Join(paths, ", "), "/pool/", "")
		finding.Detail = fmt.Sprintf("may make VMs in a pool only (%s), so each spec needs `pool`", pools)
	}
	return finding
}

// checkOptionalPrivileges lists, in one warning, the features for which the login lacks a privilege.
func (c *checker) checkOptionalPrivileges(vmPath string, canMakeVMs bool) (warning Finding, found bool) {
	var features []string
	var grants []grant
	need := func(feature string, g grant, path string, privileges ...string) {
		if missing := c.missing(path, privileges...); len(missing) > 0 {
			features = append(features, fmt.Sprintf("%s (%s)", feature, strings.Join(missing, ", ")))
			grants = append(grants, g)
		}
	}
	vms := vmRole(c.version)
	if canMakeVMs {
		g := c.grantFor(vms, vmPath)
		if !c.permissions.Has(vmPath, "VM.GuestAgent.Unrestricted") {
			need("ask guest agents", g, vmPath, agentPrivileges(c.version)...)
		}
		need("follow boots or open consoles", g, vmPath, "VM.Console")
		need("clone", g, vmPath, "VM.Clone")
		need("migrate", g, vmPath, "VM.Migrate")
		need("take snapshots", g, vmPath, "VM.Snapshot")
	}
	if vmPath == allVMs {
		need("list pools or move VMs into them", c.grantFor(vms, "/pool"), "/pool", "Pool.Audit", "Pool.Allocate")
	}
	need("read the cluster's state", clusterGrant, "/", "Sys.Audit")
	for _, node := range c.nodes {
		path := "/nodes/" + node.Name
		g := c.grantFor(nodeRole, "/nodes")
		if _, hasOwnACL := c.permissions[path]; hasOwnACL {
			g = c.grantFor(nodeRole, path)
		}
		need("read node figures", g, path, "Sys.Audit")
		if len(c.missing("/", "Sys.Audit", "Sys.Modify")) > 0 {
			need("have nodes download images", g, path, "Sys.AccessNetwork")
		}
	}
	if len(features) == 0 {
		return Finding{}, false
	}
	slices.Sort(features)
	detail := "cannot " + strings.Join(slices.Compact(features), ", ")
	return c.fixedBy(Finding{Check: CheckPrivileges, Level: Warning, Detail: detail}, nil, grants...), true
}
