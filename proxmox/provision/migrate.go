package provision

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"pvefleet/proxmox"
)

func (o Operation) planMigration(g *guest, item *Item) {
	others := only(collect(g.site.readableNodes(), func(n *node) string { return n.Name }), func(name string) bool { return name != g.Node })
	if o.Target == "" && len(others) == 1 {
		o.Target = others[0]
	}
	switch {
	case o.Target == g.Node:
		item.Action, item.Reason = Keep, "it is on "+g.Node+" already"
	case len(others) == 0:
		item.Skipped = g.site.name() + " has no other node online, and a VM moves only within its cluster"
	case !slices.Contains(others, o.Target):
		item.Skipped = "name the node to move it to; " + oneOf(others)
	}
	if o.Target != "" && o.Target != g.Node {
		item.Changes = []Change{{Key: "node", From: g.Node, To: o.Target}}
	}
	item.work = func(ctx context.Context, j *job) error {
		return j.lane().copies.pass(ctx, func() error { return o.migrate(ctx, j, g) })
	}
}

func (o Operation) migrate(ctx context.Context, j *job, g *guest) error {
	j.begin(StepMigrate, "to "+o.Target)
	s := g.site
	params := proxmox.Params{"target": o.Target}
	if g.running() {
		params["online"], params["with-local-disks"] = "1", "1"
	}
	arrived := func(ctx context.Context) bool {
		config, err := s.client.Config(ctx, proxmox.Ref{Node: o.Target, VMID: g.VMID})
		return err == nil && config["lock"] == ""
	}
	timeout := defaultTimeout
	if g.ours() && g.mark.MigrateSeconds > 0 {
		timeout = time.Duration(g.mark.MigrateSeconds) * time.Second
	}
	err := j.write(ctx, write{site: s, ref: g.Ref, timeout: timeout, landed: arrived, send: func(ctx context.Context) (proxmox.UPID, error) {
		if err := g.stillThere(ctx); err != nil {
			return "", err
		}
		return s.client.Migrate(ctx, g.Ref, params)
	}})
	if err == nil { // under high availability, the task only files a request
		err = poll(ctx, timeout, arrived, "it has not arrived")
	}
	if err == nil {
		j.outcome.Node = o.Target
	}
	return withMigrationCause(err)
}

var migrationCause = regexp.MustCompile(`(?:can't migrate local disk|migration aborted \(duration [^)]*\):) .*`)

// withMigrationCause brings the cause out of the log: the task ends with no more than "migration aborted".
func withMigrationCause(err error) error {
	var failed *proxmox.Error
	if !errors.As(err, &failed) {
		return err
	}
	cause, _, _ := strings.Cut(migrationCause.FindString(strings.Join(failed.Log, "\n")), " at /usr/share/")
	if cause != "" {
		failed.Message = cause
	}
	return err
}
