package bootlog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pvefleet/model/textutil"
)

const instance = "instance-1"

var anyTag = regexp.MustCompile(`pvefleet [0-9a-f]{8}:`)

// transcript is a real console, trimmed, as if the guest were our instance.
func transcript(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	return anyTag.ReplaceAllString(string(text), Tag(instance))
}

func withoutScript(text string) string {
	return regexp.MustCompile(`(?m)^.*pvefleet.*\n`).ReplaceAllString(text, "")
}

func journal(lines ...string) string {
	return "[  1.0] cloud-init[1]: " + strings.Join(lines, "\r\n[  1.0] cloud-init[1]: ") + "\r\n"
}

// read feeds text in pieces of every size, and gives the lines that are worth showing.
func read(text string) (*Reader, []string) {
	reader := NewReader(instance)
	random := rand.New(rand.NewPCG(1, 2))
	var shown []string
	for text != "" {
		size := min(1+random.IntN(90), len(text))
		for _, line := range reader.Feed([]byte(text[:size])) {
			switch line.Kind {
			case Noise, Identity:
			case Command:
				shown = append(shown, fmt.Sprint("command ", line.Step))
			default:
				shown = append(shown, line.Value)
			}
		}
		text = text[size:]
	}
	return reader, shown
}

func TestRealBoots(t *testing.T) {
	for _, c := range []struct{ name, reason, output, address, gateway string }{
		{"debian-13-misspelt-package", "package ngnix-light could not be installed", "Failure when", "198.51.100.193", ""},
		{"networkmanager-failing-command", "command 2 exited with status 2", "'/nope'", "198.51.100.61", "198.51.100.62"},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader, _ := read(transcript(t, c.name))
			result, certain := reader.Result()
			if !certain || result.Reason() != c.reason || result.DeadGateway != c.gateway ||
				!strings.Contains(strings.Join(result.Output, "\n"), c.output) {
				t.Errorf("certain %t: %q, %+v", certain, result.Reason(), result)
			}
			if len(reader.Addresses) != 1 || reader.Addresses[0].IP.String() != c.address {
				t.Errorf("addresses %v", reader.Addresses)
			}

			plain, _ := read(withoutScript(transcript(t, c.name)))
			if result, certain := plain.Result(); !certain || !result.Failed() {
				t.Errorf("without the script, certain %t: %+v", certain, result)
			}
			if !slices.Equal(plain.Addresses, reader.Addresses) || plain.HostKey != reader.HostKey ||
				!strings.HasPrefix(plain.HostKey, "ssh-ed25519 AAAA") {
				t.Errorf("without the script: %v and %q, and with it %q", plain.Addresses, plain.HostKey, reader.HostKey)
			}
		})
	}
}

func TestOnlyStepsAndTheirOutputAreShown(t *testing.T) {
	_, shown := read(transcript(t, "networkmanager-failing-command"))
	want := []string{
		"kernel", "cloud-init", "network and users", "198.51.100.62", "settings", "packages and commands",
		"command 1", "one", "command 2", "two", "ls: cannot access '/nope': No such file or directory",
	}
	if !slices.Equal(shown, want) {
		t.Errorf("got %q", shown)
	}
}

const (
	networkStage = "Cloud-init v. 25.1.4 running 'init' at Sat, 02 Jan 2027 13:16:59 +0000. Up 70.94 seconds."
	finished     = "Cloud-init v. 25.1.4 finished at Sat, 02 Jan 2027 13:17:15 +0000. Datasource X.  Up 87.01 seconds"
)

func TestWhatIsNoProofOfAnEnd(t *testing.T) {
	tag := Tag(instance)
	begun := journal(networkStage) + tag + " begin\r\n" + journal("pvefleet: step 1")
	for name, text := range map[string]string{
		"a command prints cloud-init's last line": begun + journal(finished),
		"a command prints the script's last line": begun + journal(tag+" end ."),
		"a command prints a panic":                begun + journal("[ 2.0] Kernel panic - not syncing: test"),
		"another instance's banner":               Tag("other") + " end .\r\n",
		"the kernel cuts the last line short":     tag + " end[  9.1] eth0: link up\r\n errors=scripts_user, .\r\n",
		"the kernel cuts into the last line":      tag + " end [  9.1] wait .\r\n",
		"the start was missed":                    journal(finished),
	} {
		reader, _ := read(text)
		if result, certain := reader.Result(); certain {
			t.Errorf("%s: %+v", name, result)
		}
	}
}

func TestASuccessWithoutTheScriptNeedsEveryLine(t *testing.T) {
	for _, missed := range []bool{false, true} {
		reader, _ := read(journal(networkStage))
		if missed {
			reader.Skipped()
		}
		reader.Feed([]byte(journal(finished)))
		if result, certain := reader.Result(); certain == missed || result.Failed() {
			t.Errorf("missed %t: certain %t, %+v", missed, certain, result)
		}
	}
}

func TestAPanicFailsTheBoot(t *testing.T) {
	reader, _ := read("[    0.9] Kernel panic - not syncing: Attempted to kill init!\r\n")
	if result, certain := reader.Result(); !certain || result.Reason() != "the kernel panicked" {
		t.Errorf("certain %t: %+v", certain, result)
	}
}

func TestThePackageThatTheErrorNamesIsBlamed(t *testing.T) {
	for _, complaint := range []string{
		"E: Unable to locate package ngnix", "No match for argument: ngnix", "No provider of 'ngnix' found.",
		"error: target not found: ngnix", "  ngnix (no such package):",
	} {
		tag := Tag(instance)
		report := tag + " output " + complaint + "\n" + tag + " output Failed to install packages: ['jq', 'ngnix']\n" +
			tag + " end errors=package_update_upgrade_install, missing=jq,ngnix, ."
		if result, _ := ParseReport(instance, report).Result(); !slices.Equal(result.Missing, []string{"ngnix"}) {
			t.Errorf("%s: %q", complaint, result.Missing)
		}
	}
}

func TestAFloodNeitherGrowsTheReaderNorReachesATerminal(t *testing.T) {
	reader := NewReader(instance)
	tag := Tag(instance)
	for i := range 2000 {
		text := fmt.Sprintf("%s address aa 10.0.%d.%d .\n%[1]s output text\x1b]0;title\a\x1b[2J\u202e\n", tag, i/250, i%250+1) +
			journal("2027-01-02 13:17:15,299 - util.py[WARNING]: Running module m (x) failed", "\x9b\x00 text")
		for _, line := range reader.Feed([]byte(text)) {
			if all := line.Text + line.Value; all != textutil.Printable(all) {
				t.Fatalf("%q", all)
			}
		}
	}
	reader.Feed([]byte(strings.Repeat("x", 1<<20)))
	sizes := []int{len(reader.partial), len(reader.Addresses), len(reader.reported), len(reader.overheard.Errors)}
	if !slices.Equal(sizes, []int{maxLineBytes, maxAddresses, maxOutputLines, maxErrors}) {
		t.Error(sizes)
	}
}

func TestParseResult(t *testing.T) {
	result, valid := ParseResult(`{"v1": {"errors": ["('scripts-user', RuntimeError('Runparts: 1 failures'))"]}}`)
	if !valid || result.Reason() != "a command of its user-data failed" || result.Output != nil {
		t.Errorf("valid %t: %+v", valid, result)
	}
	if _, valid := ParseResult(`{}`); valid {
		t.Error("a file without a result is valid")
	}
}
