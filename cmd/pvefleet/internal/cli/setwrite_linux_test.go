package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSetAsksWhereToWriteAndKeepsAnotherEdit(t *testing.T) {
	user, _ := newUserMachine(t)
	path := filepath.Join(user.home, "shop.toml")
	write := func(text string) { must(0, os.WriteFile(path, []byte(text), 0o600)) }
	want := func(text string) {
		t.Helper()
		if got := string(must(os.ReadFile(path))); got != text {
			t.Fatalf("the file holds:\n%s\nand not:\n%s", got, text)
		}
	}
	const fleet = "fleet = \"shop\"\n[[vm]]\nname = \"web-{each}\"\neach.a.cpu = 1\neach.b.cpu = 1\n"
	write(fleet)
	user.start(false, "apply", path, "--yes", "--no-wait").exits(0)
	set := func(setting string) *process {
		return user.start(true, "set", "web-a", setting, "--file", path).expect("Go ahead?").press("y\n").
			expect("1  for web-a only").expect("2  for the whole spec: web-a, web-b").expect("[1/2/N]")
	}

	set("cpu=3").press("\n").expect("was not changed").exits(0)
	want(fleet)

	asking := set("cpu=4")
	write(fleet + "memory = \"4G\" # meanwhile\n")
	asking.press("1\n").expect("Wrote the change").exits(0)
	want("fleet = \"shop\"\n[[vm]]\nname = \"web-{each}\"\neach.a.cpu = 4\neach.b.cpu = 1\nmemory = \"4G\" # meanwhile\n")

	// A VM that has joined the spec since the question was not agreed to.
	asking = set("cpu=5")
	write(fleet + "each.c.cpu = 1\n")
	asking.press("2\n").expect("has changed since").exits(1)
	want(fleet + "each.c.cpu = 1\n")
}
