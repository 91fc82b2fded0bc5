// Package userdir finds the user's home folder. Every path that starts with "~" goes through Expand, and every path
// under the home folder starts from Home, so that a missing HOME never turns into a folder named "~".
package userdir

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
)

// ErrNoHome means that neither HOME nor the system's user database names a home folder.
var ErrNoHome = errors.New("your home folder is unknown; set HOME to its full path")

// Home returns $HOME if that is an absolute path, and otherwise the folder in the system's user database, as ssh does.
func Home() (string, error) { return homeOf(os.Getuid()) }

func homeOf(uid int) (string, error) {
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		return home, nil
	}
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil || !filepath.IsAbs(account.HomeDir) {
		return "", ErrNoHome
	}
	return account.HomeDir, nil
}

// StartsAtHome reports whether a path is "~" or starts with "~/".
func StartsAtHome(path string) bool { return path == "~" || strings.HasPrefix(path, "~/") }

// Expand replaces a leading "~" with the home folder. It returns any other path as it is.
func Expand(path string) (string, error) {
	if !StartsAtHome(path) {
		return path, nil
	}
	home, err := Home()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, path[1:]), nil
}
