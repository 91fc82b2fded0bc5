package sim

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"pvefleet/proxmox/sim/access"
	"pvefleet/proxmox/sim/param"
)

// call is one request on its way through login, privileges, parameter checks and its handler.
type call struct {
	host   *Host
	fault  Fault
	file   *image            // what an upload carried
	caller string            // user@realm or user@realm!token
	node   *node             // the one in the path, else the one that answers
	path   map[string]string // parameters from the path
	params map[string]string // all others

	terminalProxy *terminalProxy // to which the connection is handed over
}

func (c *call) answer(request Request, header http.Header) reply {
	c.host.lock()
	answer := replyWith(c.dispatch(request, header))
	c.host.unlock()
	if answer.status == http.StatusUnauthorized {
		c.host.world.sleep(c.host.world.scaleDuration(3*time.Second), nil)
	}
	return answer
}

func (c *call) dispatch(request Request, header http.Header) (any, error) {
	route, path := findRoute(request)
	if route == nil || !route.public {
		if err := c.authenticate(request.Method, header); err != nil {
			return nil, err
		}
	}
	if route == nil {
		return nil, &apiError{
			status: http.StatusNotImplemented,
			text:   fmt.Sprintf("Method '%s %s' not implemented", request.Method, request.Path),
		}
	}
	c.path = path
	c.params = map[string]string{}
	for key, values := range request.Params {
		// A parameter may repeat what the path says.
		if value := strings.Join(values, "\x00"); path[key] == "" || path[key] != value {
			c.params[key] = value
		}
	}
	if route.guard != nil {
		if err := route.guard(c); err != nil {
			return nil, c.asUploadError(err)
		}
	}
	if err := c.resolveNode(); err != nil {
		return nil, err
	}
	if route.protected {
		defer c.takeWorker()()
	}
	if err := c.checkParameters(route.rules); err != nil {
		return nil, err
	}
	if request.Method != http.MethodGet && !route.public && !c.host.quorate() {
		return nil, refuse("cluster not ready - no quorum?")
	}
	return route.handle(c)
}

// asUploadError drops the body of an upload's 403, which is raised before any handler.
func (c *call) asUploadError(err error) error {
	var r *apiError
	if c.file != nil && errors.As(err, &r) {
		return statusOnlyError(r.status, r.text)
	}
	return err
}

func (c *call) resolveNode() error {
	name := c.path["node"]
	c.node = c.host.node(name)
	if c.node == nil {
		return refuse("hostname lookup '%s' failed - failed to get address info for: %[1]s: "+
			"Temporary failure in name resolution", name)
	}
	if c.node.offline {
		return statusOnlyError(statusNodeDown, "No route to host")
	}
	return nil
}

// takeWorker waits for one of the three workers of the node's root daemon, and returns what frees it.
func (c *call) takeWorker() (release func()) {
	workers := c.node.workers
	c.host.unlock()
	workers <- struct{}{}
	c.host.world.sleep(c.host.world.scaleDuration(5*time.Millisecond), nil)
	c.host.lock()
	return func() { <-workers }
}

var pathRules = param.Rules{
	"node":     param.Format("pve-node"),
	"vmid":     vmidRule,
	"storage":  param.Format("pve-storage-id"),
	"userid":   param.Format("pve-userid"),
	"tokenid":  param.Matching(`[A-Za-z][A-Za-z0-9._-]+`),
	"roleid":   param.Format("pve-roleid"),
	"poolid":   param.Format("pve-poolid"),
	"snapname": param.Format("pve-configid"),
	"upid":     param.Text,
	"sid":      param.Text,
	"rule":     param.Format("pve-configid"),
	"group":    param.Format("pve-configid"),
	"id":       param.Text,
	"pos":      param.Integer.AtLeast(0),
	"volume":   param.Text,
	"kind":     param.OneOf("pci usb dir"),
}

var vmidRule = param.Rule{Kind: param.KindInteger, Format: "pve-vmid"}

func (c *call) checkParameters(rules param.Rules) error {
	problems := rules.Check(c.params)
	maps.Copy(problems, pathRules.Check(c.path))
	if !c.host.version.atLeast(9, 1) {
		for _, newer := range []string{"allow-ksm", "ha-managed", "intel-tdx"} {
			if value, given := c.params[newer]; given {
				maps.Copy(problems, param.Rules{}.Check(map[string]string{newer: value}))
			}
		}
	}
	if len(problems) > 0 {
		return badParameters(problems)
	}
	if c.flag("skiplock") && !c.isRoot() {
		return badParameter("skiplock", "Only root may use this option.")
	}
	return nil
}

// text returns a parameter from the path or from the rest.
func (c *call) text(name string) string {
	if value, inPath := c.path[name]; inPath {
		return value
	}
	return c.params[name]
}

func (c *call) flag(name string) bool { return c.params[name] == "1" }

func (c *call) number(name string, otherwise int) int { return numberOr(c.text(name), otherwise) }

func (c *call) vmid() int { return c.number("vmid", 0) }

func numberOr(text string, otherwise int) int {
	if number, err := strconv.Atoi(text); err == nil {
		return number
	}
	return otherwise
}

func (c *call) isRoot() bool { return c.caller == access.Root }

// can reports whether the caller holds any of the privileges on a path.
func (c *call) can(path string, privileges ...string) bool {
	for _, privilege := range privileges {
		if c.host.directory.Has(c.caller, path, privilege) {
			return true
		}
	}
	return false
}

// need is can, with Proxmox's refusal.
func (c *call) need(path string, privileges ...string) error {
	if c.can(path, privileges...) {
		return nil
	}
	return forbidden(path + ", " + strings.Join(privileges, "|"))
}

func vmPath(vmid int) string { return "/vms/" + strconv.Itoa(vmid) }
