package hostconfig

import (
	"strings"
	"testing"
)

func TestParseEndpoint(t *testing.T) {
	for text, want := range map[string]string{
		"pve.example":                         "https://pve.example:8006",
		"PVE.example/":                        "https://pve.example:8006",
		"pve.example:8006":                    "https://pve.example:8006",
		"pve.example:443":                     "https://pve.example:443",
		"192.0.2.1":                           "https://192.0.2.1:8006",
		"https://pve.example":                 "https://pve.example",
		"HTTPS://pve.example:8006/api2/json/": "https://pve.example:8006",
		"https://pve.example:8006/#v1:0:18":   "https://pve.example:8006",
		"https://pve.example:8006/?console=1": "https://pve.example:8006",
		"2001:db8::10":                        "https://[2001:db8::10]:8006",
		"[2001:db8::10]":                      "https://[2001:db8::10]:8006",
		"[2001:db8::10]:8006":                 "https://[2001:db8::10]:8006",
		"fe80::1%eth0":                        "https://[fe80::1%25eth0]:8006",
		"https://gw.example/pve/":             "https://gw.example/pve",
		"gw.example/PVE/api2/json":            "https://gw.example/PVE",
	} {
		if got, err := ParseEndpoint(" " + text + "\n"); got != want {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"":                                 "empty",
		"http://pve.example:8006":          "unencrypted",
		"ssh://pve.example":                "https URL",
		"fe80::1%\xea":                     "https URL",
		"pve example":                      "https URL",
		"https://":                         "https URL",
		"pve.example:99999":                "port",
		"https://root:hunter2@pve.example": "login",
		"https://root:hunter2%@x.example":  "https URL",
	} {
		_, err := ParseEndpoint(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v; want an error with %q", text, err, want)
		}
	}
}

func TestParseToken(t *testing.T) {
	for text, want := range map[string][2]string{
		"ops@pve!fleet":                                   {"ops@pve!fleet", ""},
		"ops@pve!fleet=SECRET\n":                          {"ops@pve!fleet", "SECRET"},
		"ops@pve!fleet SECRET":                            {"ops@pve!fleet", "SECRET"},
		"PVEAPIToken=ops@pve!fleet=SECRET":                {"ops@pve!fleet", "SECRET"},
		"Authorization: PVEAPIToken=ops@pve!fleet=SECRET": {"ops@pve!fleet", "SECRET"},
		"ann@corp.example@ad!ci-1=SECRET":                 {"ann@corp.example@ad!ci-1", "SECRET"},
	} {
		if id, secret, err := ParseToken(text); [2]string{id, secret} != want {
			t.Errorf("%q gives %q, %q, %v; want %q", text, id, secret, err, want)
		}
	}
	for text, want := range map[string]string{
		"":                 "empty",
		"SECRET":           "lacks its user@realm!",
		"ops!fleet=SECRET": "lacks its @realm",
		"ops@pve=SECRET":   "lacks its !name",
		"ops@pve!=SECRET":  "lacks its !name",
		"@pve!x=SECRET":    "lacks its user;",
	} {
		_, _, err := ParseToken(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gives %v; want an error with %q", text, err, want)
		}
	}
}

func TestParseFingerprint(t *testing.T) {
	want := strings.Repeat("AB:", 31) + "0C"
	for _, text := range []string{want, strings.ToLower(want) + "\n", "sha256 Fingerprint=" + want, "SHA256:" + want,
		strings.ReplaceAll(want, ":", ""), strings.ReplaceAll(want, ":", " ")} {
		if got, err := ParseFingerprint(text); got != want {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{strings.Repeat("ab", 20): "SHA-1", "AB:CD:...": "32 pairs", "": "32 pairs"} {
		if _, err := ParseFingerprint(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v; want an error with %q", text, err, want)
		}
	}
}

// What is accepted is saved to config.toml, so it must read back as itself.
func FuzzHostSpellings(f *testing.F) {
	for _, seed := range []string{
		"pve.example", "2001:db8::10", "https://gw.example/pve/", "a@b!c=d", strings.Repeat("ab", 32),
	} {
		f.Add(seed)
	}
	tokenID := func(text string) (string, error) {
		id, _, err := ParseToken(text)
		return id, err
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (string, error){ParseEndpoint, ParseFingerprint, tokenID} {
			if first, err := parse(text); err == nil {
				if second, err := parse(first); second != first {
					t.Errorf("%q gives %q, which gives %q, %v", text, first, second, err)
				}
			}
		}
	})
}
