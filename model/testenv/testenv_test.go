package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const sampleTests = `package testenv

import "testing"

func TestFile(t *testing.T)           { SharedFile(t, "data/file.txt") }
func TestFolder(t *testing.T)         { SharedFile(t, "data") }
func TestUncached(t *testing.T)       { DisableCache(t) }
func TestMissingFile(t *testing.T)    { SharedFile(t, "absent.txt") }
func TestOptionalFile(t *testing.T)   { OptionalSharedFile(t, "absent.txt") }
func TestMissingProgram(t *testing.T) { RequireProgram(t, "pvefleet-no-such-program") }
`

// The behaviour under test is that of the go command, so this runs it on a module that holds a copy of the package.
func TestWithTheGoCommand(t *testing.T) {
	RequireProgram(t, "go")
	source, err := os.ReadFile("testenv.go")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write := func(name, content string) {
		t.Helper()
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("module/go.mod", "module sample\n\ngo 1.24\n")
	write("module/testenv.go", string(source))
	write("module/sample_test.go", sampleTests)
	write("shared/data/file.txt", "first")

	run := func(ci, tests string) string {
		command := exec.Command("go", "test", "-v", "-vet=off", "-run", tests, ".")
		command.Dir = filepath.Join(dir, "module")
		command.Env = append(command.Environ(), "CI="+ci, "GOFLAGS=")
		output, _ := command.CombinedOutput() // Some runs are meant to fail, and the output tells.
		return string(output)
	}
	wantCached := func(test string, want bool) {
		t.Helper()
		output := run("", test)
		if !strings.Contains(output, "--- PASS") || strings.Contains(output, "(cached)") != want {
			t.Errorf("%s: want a pass with cached=%v, got:\n%s", test, want, output)
		}
	}
	for _, test := range []string{"TestFile", "TestFolder"} {
		wantCached(test, false)
		wantCached(test, true)
		write("shared/data/file.txt", "changed for "+test)
		wantCached(test, false)
	}
	wantCached("TestUncached", false)
	wantCached("TestUncached", false)

	for ci, lines := range map[string][]string{
		"":     {"SKIP: TestMissingFile", "PASS: TestOptionalFile", "SKIP: TestMissingProgram"},
		"true": {"FAIL: TestMissingFile", "FAIL: TestOptionalFile", "FAIL: TestMissingProgram"},
	} {
		output := run(ci, "Missing|Optional")
		for _, line := range lines {
			if !strings.Contains(output, line) {
				t.Errorf("with CI=%s, %q is not in:\n%s", ci, line, output)
			}
		}
	}
}
