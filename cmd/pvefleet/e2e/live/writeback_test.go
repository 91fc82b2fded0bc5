package live_test

import (
	"os"
	"strings"
)

// writeBack holds a fleet file that set and rename have edited to the VM that they changed.
func writeBack(s *scenarioEnv) {
	file := s.fleet(s.spec("db", "started = false # for now", `extra_disks = [{ name = "data", size = "1G" }]`))
	s.applyAndCheck(file)
	s.runWithYes("set", s.name("db"), "memory=3G", "extra_disks[0].size=2G", "--write", "vm", "--file", file)
	s.wantStored("db", map[string]string{"memory": "^3072$", "scsi1": "size=2G"})
	s.wantAllKept(1, "plan", file)

	s.runWithYes("rename", s.name("db"), s.name("store"), "--write", "vm", "--file", file)
	s.wantAllKept(1, "plan", file)
	text := string(must(os.ReadFile(file))(s))
	for _, part := range []string{s.name("store"), `"3G"`, `name = "data", size = "2G"`, "# for now"} {
		if !strings.Contains(text, part) {
			s.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
