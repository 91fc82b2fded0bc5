package setup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pvefleet/proxmox"
)

func (e *exam) noPrivileges() Finding {
	detail := proxmox.CallerOf(e.host.Host) + " logs in but has no privileges, so every list looks empty"
	if e.host.TokenID != "" {
		detail += "; a token with privilege separation needs ACLs of its own"
	}
	return Finding{Check: "privileges", Level: Failure, Detail: detail, Fix: e.script(nil, hostGrants(e.version)...)}
}

func (e *exam) lacking(path string, privileges ...string) []string {
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool { return e.permissions.Has(path, privilege) })
}

// grantFor adds a role for path. A grant replaces all that is inherited, so where the path's rights
// come from /, it goes there.
func (e *exam) grantFor(r role, path string) grant {
	if top := e.permissions["/"]; len(top) > 0 && maps.Equal(top, e.permissions[path]) {
		path = "/"
	}
	return grant{role: r, path: path}
}

// vmPaths are the places where the login can make VMs: /vms, or else some pools. If it can make
// them nowhere, the one place is that which comes closest.
func (e *exam) vmPaths() []string {
	places := []string{"/vms"}
	for _, path := range slices.Sorted(maps.Keys(e.permissions)) {
		if strings.HasPrefix(path, "/pool/") {
			places = append(places, path)
		}
	}
	gaps := func(path string) int { return len(e.lacking(path, makingVMs...)) }
	best := slices.MinFunc(places, func(a, b string) int { return gaps(a) - gaps(b) })
	if best == "/vms" || gaps(best) > 0 {
		return []string{best}
	}
	return slices.DeleteFunc(places, func(path string) bool { return gaps(path) > 0 })
}

func (e *exam) checkPrivileges() []Finding {
	places, vms := e.vmPaths(), vmRole(e.version)
	summary := Finding{Check: "privileges", Detail: "may make and manage VMs"}
	if missing := e.lacking(places[0], makingVMs...); len(missing) > 0 {
		summary.Level = Failure
		summary.Detail = fmt.Sprintf("cannot make VMs: %s lacks %s", places[0], strings.Join(missing, ", "))
		summary.Fix = e.script(nil, e.grantFor(vms, places[0]))
	} else if places[0] != "/vms" {
		pools := strings.ReplaceAll(strings.Join(places, ", "), "/pool/", "")
		summary.Detail = fmt.Sprintf("may make VMs in a pool only (%s), so each spec needs `pool`", pools)
	}
	findings := []Finding{summary}

	var gaps []string
	var grants []grant
	need := func(purpose string, g grant, path string, privileges ...string) {
		if missing := e.lacking(path, privileges...); len(missing) > 0 {
			gaps, grants = append(gaps, fmt.Sprintf("%s (%s)", purpose, strings.Join(missing, ", "))), append(grants, g)
		}
	}
	if place, g := places[0], e.grantFor(vms, places[0]); summary.Level == OK {
		if !e.permissions.Has(place, "VM.GuestAgent.Unrestricted") {
			need("ask guest agents", g, place, agentPrivileges(e.version)...)
		}
		need("clone", g, place, "VM.Clone")
		need("migrate", g, place, "VM.Migrate")
		need("take snapshots", g, place, "VM.Snapshot")
	}
	if places[0] == "/vms" {
		need("list pools or move VMs into them", e.grantFor(vms, "/pool"), "/pool", "Pool.Audit", "Pool.Allocate")
	}
	need("read the cluster's state", clusterGrant, "/", "Sys.Audit")
	for _, node := range e.nodes {
		path := "/nodes/" + node.Name
		g := e.grantFor(nodeRole, "/nodes")
		if _, hasOwnACL := e.permissions[path]; hasOwnACL {
			g = e.grantFor(nodeRole, path)
		}
		need("read node figures", g, path, "Sys.Audit")
		if len(e.lacking("/", "Sys.Audit", "Sys.Modify")) > 0 {
			need("have nodes download images", g, path, "Sys.AccessNetwork")
		}
	}
	if len(gaps) > 0 {
		slices.Sort(gaps)
		findings = append(findings, Finding{
			Check: "privileges", Level: Warning,
			Detail: "cannot " + strings.Join(slices.Compact(gaps), ", "), Fix: e.script(nil, grants...),
		})
	}
	return findings
}
