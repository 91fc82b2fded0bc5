package report

import (
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/ui/kit"
)

// Runs lists run logs.
func (r *Report) Runs(logs []runlog.Log) {
	r.document.Runs = collect(logs, ofRun)
	if len(logs) == 0 {
		return
	}
	const narrowest, gaps = 12, 6
	room := r.Out.Width()
	for _, run := range r.document.Runs {
		room = min(room, r.Out.Width()-kit.Width(run.ID+minute(run.Started)+run.End)-gaps)
	}
	r.Out.Table("", "RUN STARTED PLAN END", collect(r.document.Runs, func(run runJSON) []string {
		return []string{run.ID, minute(run.Started), kit.Cut(run.Plan, max(room, narrowest)), run.End}
	}))
}

// Shown keeps the run whose log was printed.
func (r *Report) Shown(log runlog.Log) {
	r.document.Runs, r.document.Log = []runJSON{ofRun(log)}, log.Path
}

func ofRun(log runlog.Log) runJSON {
	plan, end, err := log.Describe()
	if err != nil {
		end = err.Error()
	}
	return runJSON{ID: log.ID, Started: log.Started, Plan: plan, End: end, Path: log.Path}
}
