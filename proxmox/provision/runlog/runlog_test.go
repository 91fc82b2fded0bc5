package runlog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pvefleet/model"
	"pvefleet/proxmox/provision"
	"pvefleet/proxmox/provision/apply"
	"pvefleet/proxmox/provision/plan"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/secrets"
	"pvefleet/proxmox/simtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func createWeb(t *testing.T) *apply.Run {
	_, config := simtest.Start(t)
	engine := provision.New(config, secrets.NewStore())
	t.Cleanup(engine.Close)
	layer, _ := model.ParseSettings([]string{"name=web"}, model.Position{})
	return engine.Start(must(engine.Plan(t.Context(), plan.Request{Fleet: model.Single(config, layer)})),
		apply.Options{})
}

func TestARunIsKeptForItsOwner(t *testing.T) {
	dir := t.TempDir()
	path := must(Record(dir, createWeb(t))())
	logs := must(List(dir))
	if len(logs) != 1 || logs[0].Path != path || must(os.Stat(path)).Mode().Perm() != 0o600 {
		t.Fatalf("got %+v for %s", logs, path)
	}
	if run := logs[0].Summarize(); run.Plan != "1 create" || run.End != "1 done" || fmt.Sprint(run.VMs) != "[pve1/web]" {
		t.Errorf("got %+v", run)
	}
	var text strings.Builder
	must(0, logs[0].Copy(t.Context(), &text, true))
	for _, want := range []string{
		"  create pve1/web\n", " pve1/web  start\n", " pve1/web    TASK OK\n", " pve1/web  address: 198.51.100.101",
		"\nstatus: ok\nend: 1 done\n",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in:\n%s", want, &text)
		}
	}
}

func TestTheMarkComesFromTheStatusLineAlone(t *testing.T) {
	for end, want := range map[string]wording.Mark{
		"status: ok\nend: 0 failed":       wording.MarkSucceeded,
		"status: incomplete\nend: 1 done": wording.MarkWarning,
		"status: failed\nend: 1 done":     wording.MarkFailed,
		"end: 1 failed":                   wording.MarkUnchanged,
	} {
		log := Log{Path: filepath.Join(t.TempDir(), "run.log")}
		must(0, os.WriteFile(log.Path, []byte("plan: 1 create\n"+end+"\n"), 0o600))
		if got := log.Summarize().Mark; got != want {
			t.Errorf("%q has the mark %v, want %v", end, got, want)
		}
	}
}

func TestOnlyOldEndedLogsArePruned(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, folder, name+extension) }
	old := func(n int) string { return path(fmt.Sprintf("20000101-000000-%03d", n)) }
	must(0, os.Mkdir(filepath.Join(dir, folder), 0o700))
	must(0, os.WriteFile(path("0-my-notes"), nil, 0o600))
	for n := range maxLogs + 1 {
		must(0, os.WriteFile(old(n), nil, 0o600))
	}
	running := must(os.Open(old(0)))
	defer running.Close()
	must(0, syscall.Flock(int(running.Fd()), syscall.LOCK_EX))

	must(Record(dir, createWeb(t))())
	for path, want := range map[string]bool{path("0-my-notes"): true, old(0): true, old(1): false, old(2): true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestALogThatCannotBeKeptStopsNoRun(t *testing.T) {
	run := createWeb(t)
	if _, err := Record(os.DevNull, run)(); err == nil || run.Wait().Failed() {
		t.Errorf("got %v and %+v", err, run.Wait())
	}
}
