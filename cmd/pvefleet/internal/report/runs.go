package report

import (
	"pvefleet/model/sliceutil"
	"pvefleet/proxmox/provision/runlog"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/ui/kit"
)

// Runs lists run logs.
func (r *Report) Runs(logs []runlog.Log) {
	r.document.Runs = sliceutil.Map(logs, newRunJSON)
	if len(logs) == 0 {
		return
	}
	const minPlanWidth = 12
	const gaps = 6 // two cells between each pair of the four columns
	planWidth := r.Out.Width()
	for _, run := range r.document.Runs {
		planWidth = min(planWidth, r.Out.Width()-kit.Width(run.ID+wording.Time(run.Started)+run.End)-gaps)
	}
	r.Out.Table("", "RUN STARTED PLAN END", sliceutil.Map(r.document.Runs, func(run runJSON) []string {
		return []string{run.ID, wording.Time(run.Started), kit.Cut(run.Plan, max(planWidth, minPlanWidth)), run.End}
	}))
}

// ShownLog records the run whose log was printed.
func (r *Report) ShownLog(log runlog.Log) {
	r.document.Runs, r.document.Log = []runJSON{newRunJSON(log)}, log.Path
}

func newRunJSON(log runlog.Log) runJSON {
	run := log.Summarize()
	return runJSON{ID: log.ID, Started: log.Started, Plan: run.Plan, End: run.End, Path: log.Path}
}
