package proxmox

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// UPID names a task: UPID:node:pid:pstart:starttime:type:id:user:
type UPID string

// Node is where the task runs, which need not be the node that was asked.
func (u UPID) Node() string { return u.field(1) }

// IsHARequest reports whether the task only asks the high-availability manager to do the work.
// The VM is then not yet started, stopped or moved when the task ends.
func (u UPID) IsHARequest() bool {
	kind := u.taskType()
	return kind == "hastart" || kind == "hastop" || kind == "hamigrate"
}

func (u UPID) taskType() string { return u.field(5) }

func (u UPID) field(index int) string {
	if fields := strings.Split(string(u), ":"); len(fields) >= 9 && fields[0] == "UPID" {
		return fields[index]
	}
	return ""
}

func (u UPID) path(parts ...string) string {
	return Path("nodes", u.Node(), "tasks", string(u)) + Path(parts...)
}

func (c *Client) post(ctx context.Context, path string, params Params) (UPID, error) {
	return c.startTask(ctx, request{method: http.MethodPost, path: path, params: params})
}

func (c *Client) startTask(ctx context.Context, r request) (UPID, error) {
	var reply scalar
	r.into = &reply
	if err := c.do(ctx, r); err != nil {
		return "", err
	}
	upid := UPID(reply.String())
	if upid != "" && upid.Node() == "" {
		return "", &Error{
			Kind:    Lost,
			Message: "the reply names no task; the change may still have been made",
			URL:     c.host.Endpoint + apiRoot + r.path,
		}
	}
	return upid, nil
}

// StopTask asks a task to end. A create that is stopped removes what it made.
func (c *Client) StopTask(ctx context.Context, upid UPID) error {
	return c.Call(ctx, http.MethodDelete, upid.path(), nil, nil)
}

// Task is a row of a node's task list, which can lag behind the task's end.
type Task struct {
	UPID       UPID
	Type, ID   string
	User       string    // as Client.Caller spells it
	Status     string    // RUNNING, OK, WARNINGS: n, or the error
	Start, End time.Time // End is zero while it runs
}

// Succeeded reports whether the task has ended well, with warnings or without.
func (t Task) Succeeded() bool { return succeeded(t.Status) }

// TaskFilter narrows a task list. The zero value gives the latest 50, running or not.
type TaskFilter struct {
	Active      bool // only those that are running
	VMID, Limit int
}

type taskRow struct {
	UPID, Type, ID, User, TokenID, Status scalar
	StartTime, EndTime                    number
}

func (r taskRow) task() Task {
	task := Task{
		UPID:   UPID(r.UPID.String()),
		Type:   r.Type.String(),
		ID:     r.ID.String(),
		User:   r.User.String(),
		Status: r.Status.String(),
		Start:  r.StartTime.time(),
		End:    r.EndTime.time(),
	}
	if r.TokenID != "" && !strings.Contains(task.User, "!") {
		task.User += "!" + r.TokenID.String()
	}
	if task.Status == "" && task.End.IsZero() {
		task.Status = "RUNNING"
	}
	return task
}

// maxActiveTasks is a limit high enough to mean none. The task list always needs one.
const maxActiveTasks = 10000

// Tasks lists a node's tasks, newest first: the caller's own, and with Sys.Audit everyone's.
func (c *Client) Tasks(ctx context.Context, node string, filter TaskFilter) ([]Task, error) {
	params := Params{"source": "all"}
	if filter.Active {
		params["source"] = "active"
		params["limit"] = strconv.Itoa(maxActiveTasks)
	}
	if filter.VMID != 0 {
		params["vmid"] = strconv.Itoa(filter.VMID)
	}
	if filter.Limit != 0 {
		params["limit"] = strconv.Itoa(filter.Limit)
	}
	tasks, err := getList(ctx, c, Path("nodes", node, "tasks"), params, taskRow.task)
	tasks = slices.DeleteFunc(tasks, func(task Task) bool { return filter.Active && !task.End.IsZero() })
	slices.SortStableFunc(tasks, func(a, b Task) int { return b.Start.Compare(a.Start) })
	return tasks, err
}
