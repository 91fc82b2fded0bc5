package tomldoc

import (
	"fmt"
	"strings"
	"testing"

	"pvefleet/model"
	"pvefleet/model/tree"
)

func mustParse(t testing.TB, text string) *Document {
	t.Helper()
	document, problems := Parse([]byte(text), model.Position{File: "f.toml"}, WholeFile)
	if problems != nil {
		t.Fatalf("%v in:\n%s", problems, text)
	}
	return document
}

// outline lists each scalar as "line key=text".
func outline(value model.Value) string {
	var lines []string
	tree.MapScalars(value, nil, func(path []string, scalar model.Value) model.Value {
		lines = append(lines, fmt.Sprintf("%d %s=%q", scalar.At.Line, strings.Join(path, "."), scalar.Text))
		return scalar
	})
	return strings.Join(lines, "\n")
}

const everyForm = `z = 1 # [not] = "a key"
"a.b" . 'c' = """
[[vm]]
x = \"""y\
   z"""""
[[vm]]
each = [ # "
  'a', # ]

  "b#",
]
[[vm]]
each.dev = { a.b = 1_000, c = [{ d = 1.30 },
  { d = 0x10 }] }
each.prod.when = 2027-01-02 03:04:05
[vm.on.x]
	mode = 0o644
`

func TestEveryValueHasItsLineInWrittenOrder(t *testing.T) {
	want := `1 z="1"
2 a.b.c="[[vm]]\nx = \"\"\"yz\"\""
8 vm.each="a"
10 vm.each="b#"
13 vm.each.dev.a.b="1000"
13 vm.each.dev.c.d="1.30"
14 vm.each.dev.c.d="16"
15 vm.each.prod.when="2027-01-02 03:04:05"
17 vm.on.x.mode="0o644"`
	for name, text := range map[string]string{
		"plain": everyForm, "BOM and CRLF": "\uFEFF" + strings.ReplaceAll(everyForm, "\n", "\r\n"),
		"no last newline": strings.TrimSpace(everyForm),
	} {
		if got := outline(mustParse(t, text).Value()); got != want {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestSyntaxErrorsNameTheCauseAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nkey = hunter2\n":              "f.toml:2: key: text must be in quotes",
		"[h]\nkey = 1234-hunter2\n":           "f.toml:2: key: text must be in quotes",
		"key = \"hunter2\nb = 1\n":            `:1: key: the text that starts here has no closing "`,
		"key = '''hunter2\nb = 1\n":           ":1: key: the text that starts here has no closing '''",
		`key = "a\hunter2"`:                   "backslash",
		`key = "a"hunter2"`:                   "more on the line",
		"key = \"hunter2\x01\"":               "control character",
		"key = “hunter2”":                     "curly (smart) quotes",
		"key = \"hunter2”":                    "curly (smart) quotes",
		"key = [\n‘hunter2’]":                 ":2: key: these are curly",
		"key\u00a0= 'hunter2'":                "non-breaking space",
		"key = 2\u00a0":                       "non-breaking space",
		"hunter2\n":                           `not followed by "="`,
		"hunter2==\n":                         "a value is missing",
		"key: hunter2\n":                      "this file is TOML",
		"a = [\n1, # hunter2\x7f\n]\n":        "f.toml:2: TOML files cannot contain control characters",
		`"""hunter2""" = 1`:                   "triple quotes",
		"key = True\n":                        "lower case",
		"key = 0644\n":                        `"0644"`,
		"key = ['hunter2'\nb = 1\n":           "the ] that closes the bracket of line 1",
		"key = [1,\n":                         "the ] that closes the bracket of line 1",
		"key = { a = 'hunter2' b = 1 }":       "a comma is missing",
		"[a\n":                                "not closed by ]",
		"```toml\na = 1\n```\n":               "f.toml:1: this is a Markdown code fence",
		"# a\rb = 2\r":                        "carriage return",
		"\xff\xfea\x00":                       "not UTF-8",
		"a = 1\n# caf\xe9\n":                  "f.toml:2: the file is not UTF-8",
		"a = 1 # hunter2\x01\n":               "f.toml:1: TOML files cannot contain control characters",
		"cpu.cores = 4\ncpu = 2\n":            "f.toml:2: cpu: cpu is already set on line 1",
		"cpu = 2\ncpu.cores = 4\n":            "f.toml:2: cpu.cores: cpu is already set on line 1",
		"[a]\n[b]\n[a]\n":                     "f.toml:3: a: a is already set on line 1",
		"[vm]\n[vm]\n":                        "double brackets",
		"a = hunter2\nb = 1\nc = [“hunter2”]": "f.toml:3: c: these are curly",
	} {
		_, problems := Parse([]byte(text), model.Position{File: "f.toml"}, WholeFile)
		if got := problems.Error(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gives %q; want %q", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("#", MaxBytes+1):            "8 MiB",
		"a = " + strings.Repeat("[", 1<<20):        "32 levels",
		"a = " + strings.Repeat("{a=", 1<<20):      "32 levels",
		strings.Repeat("a.", 1<<20) + "a = 1":      "32 levels",
		"[" + strings.Repeat("a.", 1<<20) + "a]":   "32 levels",
		"[" + strings.Repeat("a", 1<<20) + "]":     "256 bytes",
		"a = [" + strings.Repeat("'',", maxValues): "1,000,000",
	} {
		if _, problems := Parse([]byte(text), model.Position{}, WholeFile); len(problems) != 1 ||
			!strings.Contains(problems[0].Cause, want) {
			t.Errorf("%.20q gives %.200v; want %q", text, problems, want)
		}
	}
	mustParse(t, strings.Repeat("a.", maxDepth-1)+"a = 1")
}

func TestBeginningEndsWithinAStatement(t *testing.T) {
	text := []byte("a = 1\nb = { c = [\n2,\n3,\n4] }\nd = 5\n")
	document, problems := Parse(text, model.Position{}, 5)
	if problems != nil {
		t.Fatal(problems)
	}
	if got := outline(document.Value()); got != "1 a=\"1\"\n3 b.c=\"2\"\n4 b.c=\"3\"" || document.CutAt() != 5 {
		t.Errorf("cut at line %d, with:\n%s", document.CutAt(), got)
	}
	if whole, _ := Parse(text, model.Position{}, 7); whole.CutAt() != 0 {
		t.Errorf("a file with just enough values is cut at line %d", whole.CutAt())
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyForm)
	f.Add("[a.b]\nc = 1\n[a]\nd.e = [\n  1,\n  2\n]\n")
	f.Fuzz(func(t *testing.T, text string) {
		document, problems := Parse([]byte(text), model.Position{}, WholeFile)
		if problems != nil {
			return
		}
		checkAgainstLibrary(t, document.text)
		value := document.Value()
		encoded := Encode(value, topTwoLevels)
		if again := mustParse(t, string(encoded)).Value(); !tree.Equal(again, value) {
			t.Errorf("%q is saved as %q", text, encoded)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		text := []byte(strings.Repeat("[[vm]]\nname = \"web\"\ncpu.cores = 4\nextra_disks = [{ size = \"50G\" }]\ntags = [\"a\", \"b\"]\n", count))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				mustParse(b, string(text)).Value()
			}
		})
	}
}
