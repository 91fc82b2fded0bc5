package model_test

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/model"
)

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAFileThatIsWrongThroughoutGivesItsFirstProblems(t *testing.T) {
	for what, s := range map[string]setup{
		"top keys": {fleet: numbered("k%d = 1\n", 1500)},
		"keys":     web(numbered("k%d = 1\n", 1500)),
		"items":    web("tags = [" + numbered(`"!%d",`, 1500) + "]"),
		"rows":     web("extra_disks = [" + numbered("{ k%d = 1 },", 1500) + "]"),
		"presets":  {fleet: numbered("[presets.p%d]\nk = 1\n", 1500)},
	} {
		_, fleet, problems := s.load(t)
		same(t, what+": a half-read fleet is withheld", fleet == nil, true)
		same(t, what+": problems", len(problems), 1001)
		same(t, what+": the last", strings.Contains(problems[1000].Cause, "limit of 1,000"), true)
		same(t, what+": sorted again", problems.Sorted(), problems)
	}
}

func TestSmallFilesCannotAskForEndlessWork(t *testing.T) {
	web(`vars.a = "`+strings.Repeat("x", 1000)+"\"\npool = \""+strings.Repeat("{vars.a}", 100)+`"`).
		refused(t, "pool", "limit of 64 KiB")
	web("count = 0\neach = ["+numbered(`"e%d",`, 10_001)+"]").refused(t, "each", "limit of 10,000")
}

func TestAFleetWithFaultyKeysStillComes(t *testing.T) {
	_, fleet, problems := web("memroy = 4\ndisk = { interface = \"virtio\", ssd = true }").load(t)
	same(t, "problems", keysOf(problems), []string{"memroy"})
	_, later := model.Expand(oneHost(), fleet, model.Options{})
	same(t, "later problems", keysOf(later), []string{"cloud_init.ssh_keys", "disk.ssd"})
}
