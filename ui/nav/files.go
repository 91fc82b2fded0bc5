package nav

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// FleetFiles lists the TOML files in dir and one folder down, relative to dir, without the config. It reads the disk.
func FleetFiles(dir, configPath string) []string {
	here, _ := fs.Glob(os.DirFS(dir), "*.toml")
	below, _ := fs.Glob(os.DirFS(dir), "*/*.toml")
	configFile, _ := filepath.Abs(configPath)
	return slices.DeleteFunc(append(here, below...), func(name string) bool {
		path, _ := filepath.Abs(filepath.Join(dir, name))
		return path == configFile
	})
}
