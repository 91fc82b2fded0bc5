package text

import (
	"fmt"
	"strings"
	"testing"
)

func TestAWindowsCopyPlansKeep(t *testing.T) {
	s := start(t)
	fleet := func(saved func(string) string) string {
		return s.File("f.toml", saved(fmt.Sprintf(`fleet = "text"
			[[vm]]
			name = "a"
			description = """two
			lines"""
			cloud_init.ssh_keys = [%q]
			cloud_init.runcmd = ["""a
			b"""]
			cloud_init.write_files = [{ path = "/a", source = %q }, { path = "/b", source = %q }]
			[[vm]]
			name = "b"
			cloud_init.user_data_file = %q
			`, s.File("key", saved(key+"me\n")), s.File("a", saved("#!/bin/sh\n")), s.File("b", saved("a=1\n")), s.File("c", saved("#cloud-config\n")))))
	}
	s.Succeed("apply", fleet(func(text string) string { return text }), "--yes")
	s.wantAllKept(fleet(func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }))
}
