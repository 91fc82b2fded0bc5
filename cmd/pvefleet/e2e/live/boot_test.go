package live_test

import (
	"bufio"
	"strings"
)

// firstBoot needs a guest that tells of its first boot, through its console or its agent.
func firstBoot(s *scenarioEnv) {
	s.awaitsBoots = true
	watched := s.runWithYes("apply", s.fleet(s.spec("watched")))
	s.wantEqual("a boot that was followed", watched.VMs[0].Boot, "ready")
	s.wantStored("watched", map[string]string{"description": `"state":"ready"`})

	file := s.fleet(s.spec("watched"), s.spec("later"))
	s.runWithYes("apply", file, "--no-wait")
	s.wantStored("later", map[string]string{"description": `"state":"unknown"`})
	s.wantAllKept(2, "plan", file)
	s.wantEqual("a boot that was waited for", s.runWithYes("wait", s.name("later")).VMs[0].Boot, "ready")
	s.wantStored("later", map[string]string{"description": `"state":"ready"`})
	s.expectNoWrites(0, "wait", s.name("later"), "--yes")

	h, ref := s.locate("later")
	console := must(h.OpenConsole(ctx, ref))(s)
	defer console.Close()
	greeting := must(bufio.NewReader(console).ReadString('\n'))(s)
	s.wantEqual("the console's first line", strings.TrimSpace(greeting), "starting serial terminal on interface serial0")
}
