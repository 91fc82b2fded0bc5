// Package config reads and edits pvefleet's two files: config.toml and a fleet file.
package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Path finds config.toml: the --config flag, then PVEFLEET_CONFIG, then the XDG folder.
func Path(flag string) string {
	if path := cmp.Or(flag, os.Getenv("PVEFLEET_CONFIG")); path != "" {
		return expandHome(path)
	}
	return filepath.Join(xdgDir("XDG_CONFIG_HOME", "~/.config"), "config.toml")
}

// StateDir is where run logs and guests' host keys are kept.
func StateDir() string { return xdgDir("XDG_STATE_HOME", "~/.local/state") }

func xdgDir(variable, usual string) string {
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) { // the XDG rules ignore a relative path
		dir = expandHome(usual)
	}
	return filepath.Join(dir, "pvefleet")
}

func expandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); found && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// absolute resolves a path as a file in dir means it.
func absolute(path, dir string) string {
	if path = expandHome(path); path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// folderOf is what the relative paths in a file start from. /dev/stdin and the shell's <(...) lie in no
// folder, so theirs start from the working directory.
func folderOf(path string) string {
	dir := filepath.Dir(path)
	if dir == "/dev" || dir == "/dev/fd" || dir == "/proc/self/fd" {
		dir = "."
	}
	if whole, err := filepath.Abs(dir); err == nil {
		return whole
	}
	return dir
}
