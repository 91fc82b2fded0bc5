package sim

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"pvefleet/proxmox/sim/param"
)

type (
	handler func(*call) (any, error)
	guard   func(*call) error
)

// route is one call of the API.
type route struct {
	method    string
	template  []string
	handle    handler
	guard     guard
	rules     param.Rules
	public    bool // needs no login
	protected bool // runs in the root daemon, as every change does
}

func newRoute(call string, handle handler) *route {
	method, path, _ := strings.Cut(call, " ")
	return &route{method: method, template: strings.Split(path, "/"), handle: handle, protected: method != http.MethodGet}
}

func (r *route) withParams(rules param.Rules) *route {
	r.rules = rules
	return r
}
func (r *route) withGuard(check guard) *route {
	r.guard = check
	return r
}
func (r *route) inRootDaemon() *route {
	r.protected = true
	return r
}
func (r *route) withoutLogin() *route {
	r.public = true
	return r
}

// requires asks for any of the privileges on a path, which may end in a parameter: /vms/{vmid}.
func (r *route) requires(path string, privileges ...string) *route {
	prefix, name, _ := strings.Cut(strings.TrimSuffix(path, "}"), "{")
	return r.withGuard(func(c *call) error {
		if name == "" {
			return c.need(prefix, privileges...)
		}
		return c.need(prefix+c.text(name), privileges...)
	})
}

// The start of many templates, and the paths that privileges are asked on.
const (
	atNode    = "/nodes/{node}"
	atVM      = atNode + "/qemu/{vmid}"
	atStorage = atNode + "/storage/{storage}"
	onVM      = "/vms/{vmid}"
	onStorage = "/storage/{storage}"
)

var allRoutes = sync.OnceValue(func() []*route {
	return slices.Concat(taskRoutes(), configRoutes(), powerRoutes(), agentRoutes(), createRoutes(), cloneRoutes(),
		snapshotRoutes(), migrateRoutes(), cloudInitRoutes(), statusRoutes(), clusterRoutes(), nodeRoutes(),
		storageRoutes(), contentRoutes(), transferRoutes(), loginRoutes(), userRoutes(), permissionRoutes(), poolRoutes(),
		referenceRoutes(), firewallRoutes(), haRoutes(), moveRoutes(), consoleRoutes())
})

func findRoute(request Request) (*route, map[string]string) {
	parts := strings.Split(request.Path, "/")
	for _, r := range allRoutes() {
		if r.method != request.Method {
			continue
		}
		if values, fits := param.MatchPath(r.template, parts); fits {
			return r, values
		}
	}
	return nil, nil
}
