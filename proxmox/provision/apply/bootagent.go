package apply

import (
	"context"
	"net/netip"
	"time"

	"pvefleet/proxmox/internal/parallel"
	"pvefleet/proxmox/inventory"
)

// agentEvent is one answer of a guest agent.
type agentEvent struct {
	addresses []netip.Addr
	report    *inventory.AgentReport
	gaveUp    bool
}

func (w *bootWatch) holdAgent(pause time.Duration) {
	w.agentDue.Store(time.Now().Add(pause).UnixNano())
}

// askAgent asks while the console is quiet, one call at a time on a node, until there is a report or a refusal.
func (w *bootWatch) askAgent(ctx context.Context, vm inventory.VM, events chan<- agentEvent) {
	client := w.job.host.client
	isDue := func() bool { return time.Now().UnixNano() >= w.agentDue.Load() }
	// The script's report follows cloud-init's result within moments, and only it can judge a failure or a bake.
	briefReports := 0
	for pause := 200 * time.Millisecond; ctx.Err() == nil; {
		if !isDue() {
			_ = parallel.Sleep(ctx, consoleHeadStart/2)
			continue
		}
		var event agentEvent
		err := w.job.limits().agent.Do(ctx, func() (err error) {
			if isDue() && w.lacksAddress.Load() {
				event.addresses, err = inventory.AgentAddresses(ctx, client, vm)
			}
			if isDue() && (err == nil || refusesAgent(err)) {
				event.report, err = inventory.AgentBoot(ctx, client, vm)
			}
			return err
		})
		report := event.report
		if report != nil && report.Brief && (report.Failed() || w.isBake) && w.seeded && briefReports < 4 {
			briefReports++
			event.report = nil
		}
		event.gaveUp = refusesAgent(err)
		send(ctx, events, event)
		if event.gaveUp {
			return
		}
		_ = parallel.Sleep(ctx, pause)
		pause = min(pause*3/2, 700*time.Millisecond)
	}
}
