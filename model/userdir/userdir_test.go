package userdir

import (
	"errors"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"testing"
)

func TestExpand(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for path, want := range map[string]string{
		"~": "/home/u", "~/a/b": "/home/u/a/b", "a/~/b": "a/~/b", "~a": "~a", "/a": "/a", "": "",
	} {
		if got, err := Expand(path); got != want || err != nil {
			t.Errorf("Expand(%q) = %q, %v; want %q", path, got, err, want)
		}
	}
}

func TestWithoutHOMETheUserDatabaseDecides(t *testing.T) {
	account, lookupErr := user.LookupId(strconv.Itoa(os.Getuid()))
	for _, home := range []string{"", "~", "relative"} {
		t.Setenv("HOME", home)
		if lookupErr == nil {
			if got, err := Expand("~/a"); got != filepath.Join(account.HomeDir, "a") || err != nil {
				t.Errorf("HOME=%q: got %q, %v", home, got, err)
			}
		}
		const unknownUID = 1<<31 - 7
		if got, err := homeOf(unknownUID); !errors.Is(err, ErrNoHome) {
			t.Errorf("HOME=%q, for a user without an account: got %q, %v", home, got, err)
		}
	}
}
