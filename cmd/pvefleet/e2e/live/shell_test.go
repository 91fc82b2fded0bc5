package live_test

import (
	"strings"
)

func globs(s *scenarioEnv) {
	file := s.fleet(s.spec("web-1", "started = false"), s.spec("web-2", "started = false"), s.spec("db", "started = false"))
	s.expectNoWrites(3, "plan", file, "--exit-code")
	s.applyAndCheck(file)
	s.expectNoWrites(0, "plan", file, "--exit-code")
	s.expectNoWrites(2, "destroy", s.name("wbe-*"), "--yes")
	s.wantEqual("the VMs that the glob destroyed", len(s.runWithYes("destroy", s.name("web-*")).VMs), 2)
	s.wantStatus("db", "stopped")
	s.expectNoWrites(3, "plan", file, "--exit-code")
}

// temporaryVM never starts its VM, so that nothing is dialled. The login then fails, which ends the session too.
func temporaryVM(s *scenarioEnv) {
	command := s.Command("create", s.name("tmp"), "--ssh", "--rm", "--yes", "--host", s.host.name, "--set", "started=false")
	printed, _ := command.CombinedOutput() // The exit code says how it ended.
	s.wantEqual("the exit code", command.ProcessState.ExitCode(), 1)
	for _, part := range []string{"created", "destroyed", "is not running"} {
		if !strings.Contains(string(printed), part) {
			s.Errorf("%q is missing from:\n%s", part, printed)
		}
	}
	s.expectNoWrites(2, "show", s.name("tmp"))
}
