package provision

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/sim"
)

func TestANodeStartsOneVMForEachCPUAtOnce(t *testing.T) {
	const count, cpus = 5, 2
	for name, c := range map[string]struct {
		slowStart time.Duration
		atOnce    int
	}{
		"starts that work": {time.Hour, cpus},
		"starts that wait": {time.Millisecond, count},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFixture(t)
			b.pve1.SetNodeSize("pve1", cpus, 64<<30)
			sent, hold := make(chan struct{}, count), make(chan struct{})
			b.pve1.Intercept(func(request sim.Request) sim.Fault {
				if !strings.HasSuffix(request.Path, "/status/start") {
					return sim.Fault{}
				}
				sent <- struct{}{}
				return sim.Fault{HoldTask: hold}
			})
			engine := b.engine()
			engine.Timeouts.SlowStart = c.slowStart
			run := engine.Start(b.plan(fmt.Sprintf("name = \"w-{n}\"\ncount = %d", count)), apply.Options{NoWait: true})
			awaitStep(t, run, apply.StepStart, count)
			for range c.atOnce {
				<-sent
			}
			select {
			case <-sent:
				t.Errorf("more than %d starts at once", c.atOnce)
			case <-time.After(100 * time.Millisecond):
			}
			close(hold)
			for _, outcome := range run.Wait().Outcomes {
				if outcome.Err != nil || !outcome.Running() {
					t.Errorf("%s is %s: %v", outcome.Name, outcome.Status, outcome.Err)
				}
			}
		})
	}
}
