package cloudinit

import (
	"testing"
)

// Each group holds texts that are the same to a guest, and differs from every other group of its key.
func TestCanonicalSeesWhatTheGuestSees(t *testing.T) {
	const head = "#cloud-config\n"
	for key, groups := range map[string][][]string{
		"cloud_init.user_data": {
			{""},
			{head, "#cloud-config", head + "{}\n"},
			{
				head + "packages: [git, a b]\nx: 1",
				head + "# why\n\npackages:\n    - 'git' # this\n    - \"a b\"\nx: 1\n\n",
				"\uFEFF#cloud-config\r\nx: 1\r\n'packages': [git, a b]\r\n",
			},
			{head + "packages: [a b, git]\nx: 1"},
			{"packages: [git, a b]\nx: 1"},
			{"# above\n" + head + "packages: [git, a b]\nx: 1"},
			{"## template: jinja\n" + head + "a: b", "## template: jinja\n" + head + "a: b\n"},
			{"## template: jinja\n" + head + "a: b # {{ c }}"},
			{head + "a: b", head + "a: |\n  b", head + "a: |-\n  b\n", head + "a: !!str b"},
			{head + "a: |\n  b\n", head + "a: |\n    b\n\n", head + `a: "b\n"`},
			{head + "a: |\n  b\n  # c\n"},
			{head + "a: yes", head + "a: true"},
			{head + "a: 'yes'"},
			{head + "a: 0644", head + "a: 420"},
			{head + "a: '0644'", head + "a: !!str 0644"},
			{head + "a: 644"},
			{head + "a: 0o644", head + "a: '0o644'"},
			{head + "a: 22:22"},
			{head + "a: '22:22'"},
			{head + "a: 1.10"},
			{head + "a: '1.10'"},
			{head + "a: 2030-01-01"},
			{head + "a: '2030-01-01'"},
			{head + "a: 192.0.2.1", head + "a: '192.0.2.1'"},
			{head + "a:", head + "a: ~"},
			{head + "a: ''"},
			{head + "a: !!binary Yg=="},
			{head + "a: Yg=="},
			{head + "a: &x [1]\nb: *x", head + "a: [1]\nb: [1]"},
			{"#!/bin/sh\ntrue", "#!/bin/sh\ntrue\n\n"},
			{"#!/bin/sh\n# why\ntrue"},
			{"\x1f\x8b\xff"},
			{"\x1f\x8b\xff\n"},
		},
		"cloud_init.network_data": {{""}, {"# nothing"}, {"version: 2", head + "version:   2\n"}, {"version: '2'"}},
		"cloud_init.extra": {
			{"", `"# nothing\n"`},
			{`"a: [1]"`, `"#cloud-config\na:\n- 1\n",""`, `"{\"a\": [1]}"`, "a: [1]", `"a": [1]`},
			{`"a: [1]","a: [2]"`},
			{`"a: [2]","a: [1]"`},
		},
	} {
		groupOf := map[string]int{}
		for i, group := range groups {
			want := Canonical(key, group[0])
			if other, taken := groupOf[want]; taken {
				t.Errorf("%s: %q counts as %q", key, group[0], groups[other][0])
			}
			groupOf[want] = i
			for _, text := range group[1:] {
				if got := Canonical(key, text); got != want {
					t.Errorf("%s: %q gives %q, but %q gives %q", key, text, got, group[0], want)
				}
			}
		}
	}
}

// The markers of existing VMs hold digests of these results.
func TestCanonicalFormNeverChanges(t *testing.T) {
	for _, c := range []struct{ key, text, want string }{
		{
			"cloud_init.user_data", "#cloud-config\nb: [yes, 0x10, 1.5, ~, é]\na: {k: !!binary Yg==}\n",
			"yaml:{1'a:{1'k:!!binary4'Yg==},1'b:[true,16,(1.5),null,2'é]}",
		},
		{"cloud_init.vendor_data", "#!/bin/sh\ntrue\n", "text:#!/bin/sh\ntrue"},
		{"cloud_init.meta_data", "a: [\n", "text:a: ["},
		{"cloud_init.extra", `"a: 1","b: off"`, "yaml:{1'a:1}\nyaml:{1'b:false}"},
		{"cloud_init.runcmd", `"true\n"`, `"true\n"`},
	} {
		if got := Canonical(c.key, c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", c.key, got, c.want)
		}
	}
}
