package tomldoc

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"pvefleet/model"
)

// checkAgainstLibrary fails if the scanner and the library differ on whether a short text is TOML.
func checkAgainstLibrary(t *testing.T, text string) (valid bool) {
	t.Helper()
	_, problems := Parse([]byte(text), model.Position{}, WholeFile)
	var decoded map[string]any
	if err := toml.Unmarshal([]byte(text), &decoded); (err == nil) != (problems == nil) {
		t.Errorf("%q gives %q, and in the library %v", text, problems.Error(), err)
	}
	return problems == nil
}

func TestScannerTakesWhatTheLibraryTakes(t *testing.T) {
	tokens := []string{
		"a", "a.b", "=", "\n", "\r\n", "[", "]", "{", "}", ",", "#", " ", "\t", "\x01", "\x7f", "\u0085", "é",
		`"`, "'", `"""`, "'''", `\`, `\n`, `\e`, `\uD800`, "1", "0", "_", ".", "e", "-", "0x", "inf", "true",
		"2027-01-02", "2027-02-30", "T03:04", "9223372036854775808",
	}
	statements := []string{
		"[a]\n", "[a.b]\n", "[a.b.c]\n", "[[a]]\n", "[[a.b]]\n", "a = 1\n", "b.c = 1\n", "a.b.c = 1\n", "b = {}\n", "b = []\n",
	}
	random := rand.New(rand.NewPCG(1, 2))
	some := func(parts []string) (text string) {
		for range random.IntN(6) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	valid := 0
	for range 2000 {
		texts := []string{some(statements)}
		for _, frame := range []string{"%", "%=1", "[%]", "a=%", `a="%"`, `a="""%"""`, "a='''%'''", "a=[%]", "a={a%=1}"} {
			texts = append(texts, strings.Replace(frame, "%", some(tokens), 1))
		}
		for _, text := range texts {
			if checkAgainstLibrary(t, text) {
				valid++
			}
		}
	}
	if valid < 2000 || valid > 18_000 {
		t.Errorf("%d of 20,000 texts were valid, which tries one side too little", valid)
	}
}
