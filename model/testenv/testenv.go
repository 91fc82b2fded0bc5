// Package testenv gives tests what lies outside the repository: the reference data in ../shared, and other programs.
//
// A test asks for a file with [SharedFile] and for a program with [RequireProgram]. If the thing is missing, the test
// is skipped on a developer's machine, and fails when the variable CI is set. Both functions also see to it that
// `go test` does not print a cached result after the thing has changed.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// moduleRoot is found before any test can change the working directory.
var moduleRoot = findModuleRoot()

func findModuleRoot() string {
	dir, _ := os.Getwd() // If this fails, nothing is found, and the test that needs a file reports it.
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// SharedFile returns the path of a file or folder in ../shared. If it is missing, the test ends as in [Missing].
func SharedFile(t testing.TB, name string) string {
	t.Helper()
	path, found := OptionalSharedFile(t, name)
	if !found {
		t.SkipNow()
	}
	return path
}

// OptionalSharedFile is [SharedFile] for a test that is still worth running without the file. In CI it must exist.
func OptionalSharedFile(t testing.TB, name string) (path string, found bool) {
	t.Helper()
	path = filepath.Join(moduleRoot, "..", "shared", name)
	err := filepath.WalkDir(path, func(file string, _ os.DirEntry, err error) error {
		addCacheInput(file)
		return err
	})
	if err != nil {
		reportMissing(t, fmt.Sprintf("the reference data cannot be read: %v", err))
	}
	return path, err == nil
}

// RequireProgram checks that a program is in PATH. If it is not, the test ends as in [Missing].
func RequireProgram(t testing.TB, name string) {
	t.Helper()
	DisableCache(t)
	if _, err := exec.LookPath(name); err != nil {
		Missing(t, name+" is not installed")
	}
}

// Missing ends a test that lacks something. It fails the test in CI, and skips it elsewhere.
func Missing(t testing.TB, reason string) {
	t.Helper()
	reportMissing(t, reason)
	t.SkipNow()
}

func reportMissing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s; in CI no test may be left out for that", reason)
	}
	t.Log(reason)
}

// DisableCache makes `go test` run the package's tests again the next time. Call it from a test whose result depends
// on something that the cache cannot see, such as a program that it builds or a real host.
func DisableCache(t testing.TB) {
	t.Helper()
	testBinary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// The go command deletes the test binary after each run, so this input never looks the same twice.
	addCacheInput(testBinary)
}

// addCacheInput makes a cached result depend on a file's size and time. The go command records the files that a test
// looks at, but only those whose path begins with the module's root, so the path is written as ROOT/../../FILE.
func addCacheInput(path string) {
	if relative, err := filepath.Rel(moduleRoot, path); err == nil {
		_, _ = os.Stat(moduleRoot + string(filepath.Separator) + relative)
	}
}
