package run

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"pvefleet/proxmox/inventory"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/diff"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

// AddEvents lets the benchmark, which is outside the package, feed a screen.
func (s *Screen) AddEvents(events []apply.Event) { s.addEvents(events) }

func TestAPercentageReplacesOnlyTheSameVMsLastPercentage(t *testing.T) {
	twoVMs := &plan.Plan{Items: make([]plan.Item, 2)}
	pr := &progress{theme: kit.NewTheme(), jobs: make([]*job, 2)}
	panes := map[string]*pane{}
	for i, name := range []string{"a", "b"} {
		twoVMs.Items[i].Name = name
		pr.addJob(i, &twoVMs.Items[i], panes)
	}
	lines := []string{
		"a  transferred 0.0 B of 3.0 GiB (0.00%)", "b       0K ........ ........  9% 41.2M 7s",
		"a  transferred 3.0 GiB of 3.0 GiB (100.00%)", "b   32768K ........ ........ 19% 44.0M 6s",
		"a  the pool is 95% full", "a  transferred 1.0 MiB of 1.0 MiB (100.00%)",
	}
	for _, line := range lines {
		pr.addEvents([]apply.Event{{Kind: apply.Logged, Item: int(line[0] - 'a'), Text: line[3:]}})
	}
	var shown []string
	for _, line := range pr.focusedPane().log.View(80, pr.focusedPane().log.Len()) {
		shown = append(shown, strings.TrimSpace(ansi.Strip(line)))
	}
	if !slices.Equal(shown, lines[2:]) {
		t.Errorf("the pane shows %q", shown)
	}
	if saved := string(formatLog(twoVMs, pr.events)); strings.Count(saved, "\n") != len(lines) {
		t.Errorf("the saved log is:\n%s", saved)
	}
}

func TestAStepsClockFollowsTheTicks(t *testing.T) {
	starting := &plan.Plan{Items: []plan.Item{{Op: &plan.PowerOp{}}}}
	s := New(&nav.Env{Theme: kit.NewTheme()}, starting, Options{})
	began := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	s.addEvents([]apply.Event{{Kind: apply.StepBegan, Step: apply.StepStart, Time: began}})
	for after, want := range map[time.Duration]string{-time.Minute: " 0s", 65 * time.Second: " 1m 5s"} {
		s.Update(nav.Tick{Time: began.Add(after)})
		if line := ansi.Strip(s.jobLine(s.jobs[0], 60)); !strings.HasSuffix(line, want) {
			t.Errorf("after %s: %q", after, line)
		}
	}
}

func TestARenamedVMsResultLeadsToItsJob(t *testing.T) {
	renaming := &plan.Plan{Items: []plan.Item{{
		VM: inventory.VM{Name: "web"}, Op: &plan.RenameOp{}, Changes: []diff.Change{{Key: "name", From: "web", To: "www"}},
	}}}
	s := New(&nav.Env{Theme: kit.NewTheme()}, renaming, Options{})
	if j := s.jobOf(inventory.VM{Name: "www"}); j == nil || j.name != "web → www" {
		t.Errorf("got %+v", j)
	}
}

func TestGrid(t *testing.T) {
	for _, test := range []struct{ panes, width, height, columns, rows int }{
		{3, 78, 20, 1, 3}, {4, 78, 20, 2, 2}, {7, 78, 20, 0, 0}, {3, 198, 46, 3, 1},
		{4, 198, 46, 2, 2}, {20, 198, 46, 3, 7}, {50, 198, 46, 0, 0},
	} {
		columns, rows := grid(test.panes, test.width, test.height)
		if columns != test.columns || rows != test.rows {
			t.Errorf("%+v: got %d columns and %d rows", test, columns, rows)
		}
	}
}
