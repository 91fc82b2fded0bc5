package cli

import (
	"strings"
	"testing"
)

func TestAnEmptyListSuggestsAllOnlyWhereThatShowsMore(t *testing.T) {
	user, _ := newUserMachine(t)
	user.start(false, "list").expect("list --all").exits(0)
	seen := user.start(false, "list", "--all").expect("No VMs found").exits(0).seen
	if strings.Contains(seen, "--all") {
		t.Errorf("it suggests what was typed:\n%s", seen)
	}
}
