package console

import (
	"strings"
	"testing"
)

func TestALongCommandBreaksAfterCommas(t *testing.T) {
	var text strings.Builder
	(&Stream{writer: &text, width: 24}).Command("  ", "add --privs VM.Audit,VM.Clone,VM.Console,VM.Migrate")
	if want := "  add --privs VM.Audit,\\\nVM.Clone,VM.Console,\\\nVM.Migrate\n"; text.String() != want {
		t.Errorf("got %q, want %q", &text, want)
	}
}
