package source

import (
	"os"
	"path/filepath"
	"testing"

	"pvefleet/model/terraform/block"
)

// These are the functions that no library has. Each result is what `tofu console` prints; "?" is unknown or an error.
var functionCases = map[string]string{
	`sum([1, 2.5])`:                                "3.5",
	`replace("a.b.c", ".", "-")`:                   "a-b-c",
	`replace("vm12", "/[a-z]+(\\d+)/", "$1")`:      "12",
	`replace("10.0.0.0/24", "/", "_")`:             "10.0.0.0_24",
	`startswith("abc", "ab")`:                      "true",
	`coalesce(null, "", "x")`:                      "x",
	`coalesce(null, "")`:                           "?",
	`lookup({ a = 1 }, "a")`:                       "1",
	`lookup({ a = 1 }, "b")`:                       "?",
	`lookup({ a = 1 }, "b", null) == null`:         "true",
	`length("añb")`:                                "3",
	`length({ a = 1, b = 2 })`:                     "2",
	`length([uuid(), 1])`:                          "2",
	`one([]) == null`:                              "true",
	`one([1, 2])`:                                  "?",
	`index(["a", "b"], "b")`:                       "1",
	`alltrue([true, "true"])`:                      "true",
	`anytrue([])`:                                  "false",
	`base64decode(base64encode("a"))`:              "a",
	`substr(sha256("a"), 0, 8)`:                    "ca978112",
	`cidrhost("192.0.2.9/24", -2)`:                 "192.0.2.254",
	`cidrhost("192.0.2.0/30", 4)`:                  "?",
	`cidrhost("2001:db8::/64", 17)`:                "2001:db8::11",
	`cidrnetmask("192.0.2.0/25")`:                  "255.255.255.128",
	`cidrsubnet("10.0.0.0/16", 8, 3)`:              "10.0.3.0/24",
	`nonsensitive(sensitive("a"))`:                 "a",
	`fileexists("missing") ? file("missing") : ""`: "",
}

func TestFunctions(t *testing.T) {
	dir := t.TempDir()
	for expression, want := range functionCases {
		text := `resource "proxmox_test" "a" { value = ` + expression + " }"
		if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		folders, problems := ReadPaths([]string{dir})
		if problems != nil {
			t.Fatal(problems)
		}
		configuration, _ := Evaluate(folders[0], Options{Secrets: block.Secrets{}})
		value := configuration.Instances[0].Body.Get("value")
		if !value.Usable() {
			value.Text = "?"
		}
		if value.Text != want {
			t.Errorf("%s is %q; want %q", expression, value.Text, want)
		}
	}
}
