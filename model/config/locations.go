package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"pvefleet/model/userdir"
)

// Path finds config.toml: the --config flag, then PVEFLEET_CONFIG, then the XDG folder.
func Path(flag string) (string, error) {
	path := cmp.Or(flag, os.Getenv("PVEFLEET_CONFIG"))
	if path == "" {
		path = filepath.Join(xdgDir("XDG_CONFIG_HOME", "~/.config"), "config.toml")
	}
	expanded, err := userdir.Expand(path)
	if err != nil {
		return "", fmt.Errorf("cannot find %s: %w, or give --config a full path", path, err)
	}
	return expanded, nil
}

// StateDir returns the folder for run logs and guests' host keys.
func StateDir() (string, error) {
	dir := xdgDir("XDG_STATE_HOME", "~/.local/state")
	expanded, err := userdir.Expand(dir)
	if err != nil {
		return "", fmt.Errorf("cannot find %s: %w, or set XDG_STATE_HOME", dir, err)
	}
	return expanded, nil
}

func xdgDir(variable, fallback string) string {
	dir := os.Getenv(variable)
	if !filepath.IsAbs(dir) { // The XDG rules ignore a relative path.
		dir = fallback
	}
	return filepath.Join(dir, "pvefleet")
}

// resolvePath makes a path absolute that was written in a file in dir. An empty path stays empty.
func resolvePath(path, dir string) (string, error) {
	path, err := userdir.Expand(path)
	if err != nil || path == "" || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Abs(filepath.Join(dir, path))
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
