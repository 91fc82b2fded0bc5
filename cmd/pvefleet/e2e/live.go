package e2e

import (
	"os"
	"testing"

	"pvefleet/model/testenv"
)

// Live is the program on the real hosts that PVEFLEET_LIVE_CONFIG names. Without them, it skips the test.
func Live(t testing.TB) Program {
	t.Helper()
	path := os.Getenv("PVEFLEET_LIVE_CONFIG")
	if path == "" {
		t.Skip("needs real hosts: set PVEFLEET_LIVE_CONFIG")
	}
	testenv.DisableCache(t)
	return Program{TB: t, Config: path}
}
