package sim

import (
	"slices"
	"strings"

	"pvefleet/proxmox/sim/param"
)

func taskRoutes() []*route {
	const atTask = atNode + "/tasks/{upid}"
	paging := param.Rules{"start": param.Integer.AtLeast(0), "limit": param.Integer.AtLeast(0)}
	return []*route{
		newRoute("GET "+atTask+"/status", withTask("Sys.Audit", (*call).readTaskStatus)).inRootDaemon(),
		newRoute("GET "+atTask+"/log", withTask("Sys.Audit", (*call).readTaskLog)).inRootDaemon().withParams(paging),
		newRoute("DELETE "+atTask, withTask("Sys.Modify", func(_ *call, t *task) any {
			t.stop()
			return nil
		})),
		newRoute("GET "+atNode+"/tasks", (*call).listTasks).withParams(paging.Plus(param.Rules{
			"source":     param.OneOf("archive active all"),
			"vmid":       vmidRule,
			"typefilter": param.Text,
			"userfilter": param.Text,
			"errors":     param.Boolean,
			"since":      param.Integer,
			"until":      param.Integer,
		})),
	}
}

var isUPID = param.Matching(
	`UPID:[\w-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s/]+:[^:\s/]*:[^:\s/]+:`).Pattern

// withTask finds the task in the path. Someone else's takes a privilege on the node.
func withTask(privilege string, handle func(*call, *task) any) handler {
	return func(c *call) (any, error) {
		t := c.host.tasks[c.path["upid"]]
		switch {
		case t == nil && !isUPID(c.path["upid"]):
			return nil, badParameter("upid", "unable to parse worker upid")
		case t == nil || t.node != c.node:
			return nil, badParameter("upid", "no such task")
		case !c.owns(t):
			if err := c.need("/nodes/"+c.node.name, privilege); err != nil {
				return nil, err
			}
		}
		return handle(c, t), nil
	}
}

func (c *call) owns(t *task) bool {
	return t.caller == c.caller || strings.HasPrefix(t.caller, c.caller+"!")
}

func (t *task) describe() object {
	user, token, _ := strings.Cut(t.caller, "!")
	return object{
		"upid":      t.upid,
		"node":      t.node.name,
		"type":      t.kind,
		"id":        t.id,
		"user":      user,
		"pid":       t.pid,
		"pstart":    t.pstart,
		"starttime": t.start.Unix(),
	}.with("tokenid", token)
}

func (*call) readTaskStatus(t *task) any {
	if t.status == "" {
		return t.describe().with("status", "running")
	}
	return t.describe().with("status", "stopped").with("exitstatus", t.status)
}

type logLine struct {
	N int    `json:"n"`
	T string `json:"t"`
}

// page returns the bounds that start and limit ask for.
func (c *call) page(total int) (from, to int) {
	from = min(c.number("start", 0), total)
	if limit := c.number("limit", 50); limit > 0 {
		return from, from + min(limit, total-from)
	}
	return from, total
}

func (c *call) readTaskLog(t *task) any {
	if len(t.log) == 0 {
		return envelope{"total": 1, "data": []logLine{{1, "no content"}}}
	}
	from, to := c.page(len(t.log))
	lines := make([]logLine, 0, to-from)
	for index := from; index < to; index++ {
		lines = append(lines, logLine{index + 1, t.log[index]})
	}
	return envelope{"total": len(t.log), "data": lines}
}

func (c *call) listTasks() (any, error) {
	var found []*task
	seesAll := c.can("/nodes/"+c.node.name, "Sys.Audit")
	for _, t := range slices.Backward(c.node.history) {
		if c.matchesTaskFilter(t) && (seesAll || c.owns(t)) {
			found = append(found, t)
		}
	}
	if len(found) == 0 {
		return []object{}, nil
	}
	rows := []object{}
	from, to := c.page(len(found))
	for _, t := range found[from:to] {
		row := t.describe()
		if t.listedAsRunning() {
			// Only a finished task has its token apart from its user.
			row["status"] = "RUNNING"
			row["saved"] = "0"
			row["user"] = t.caller
			delete(row, "tokenid")
		} else {
			row["status"] = t.status
			row["endtime"] = t.end.Unix()
		}
		rows = append(rows, row)
	}
	return envelope{"total": len(found), "data": rows}, nil
}

func (t *task) listedAsRunning() bool {
	h := t.host
	return t.status == "" || t.startedByTask && h.lag > 0 && t.end.After(h.reportDue.Add(-h.lag))
}

func (c *call) matchesTaskFilter(t *task) bool {
	if source := c.params["source"]; source != "all" && (source == "active") != t.listedAsRunning() {
		return false
	}
	allows := func(filter, value string) bool { return c.params[filter] == "" || c.params[filter] == value }
	started := int(t.start.Unix())
	return allows("vmid", t.id) &&
		allows("typefilter", t.kind) &&
		strings.Contains(t.caller, c.params["userfilter"]) &&
		(!c.flag("errors") || t.status != "OK") &&
		c.number("since", started) <= started &&
		started <= c.number("until", started)
}
