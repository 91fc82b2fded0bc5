package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheUIWritesItsDebugLogToAFile(t *testing.T) {
	user, _ := newUserMachine(t)
	s := user.start(true, "--debug").expect("pve1").expect("9.2").press(ctrlC).exits(0)
	paths := must(filepath.Glob(filepath.Join(user.home, ".local/state/pvefleet/debug-*.log")))
	if len(paths) != 1 || !strings.Contains(s.seen, paths[0]) || strings.Contains(s.seen, "> GET") {
		t.Fatalf("the logs are %v, and the screen showed:\n%s", paths, s.seen)
	}
	if mode := must(os.Stat(paths[0])).Mode(); mode != 0o600 {
		t.Errorf("the log has mode %v", mode)
	}
	if log := string(must(os.ReadFile(paths[0]))); !strings.Contains(log, "> GET /cluster/resources") {
		t.Errorf("the log is:\n%s", log)
	}
}
