package report

import "pvefleet/proxmox/provision/runlog"

// Runs lists run logs.
func (r *Report) Runs(logs []runlog.Log) {
	r.document.Runs = collect(logs, ofRun)
	if len(logs) > 0 {
		r.Out.Table("", "RUN STARTED PLAN END", collect(r.document.Runs, func(run runJSON) []string {
			return []string{run.ID, minute(run.Started), run.Plan, run.End}
		}))
	}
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
