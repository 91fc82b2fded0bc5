// Package bootlog reads what a guest prints on its serial port at its first boot, and tells how that boot ended.
//
// Give a Reader the bytes as they come, and ask it for the Result. The script in pvefleet's seeds prints lines that
// begin with a Tag, and those decide the Result. For a guest without that script, it goes by cloud-init's own lines.
// ParseReport and ParseResult read the same outcome from files, which a guest agent can fetch.
//
// All of this text is untrusted: every line is made printable, and no input makes a Reader grow without bound.
package bootlog

import (
	"bytes"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"pvefleet/model/textutil"
)

const (
	maxLineBytes   = 8192
	maxOutputLines = 20
	maxAddresses   = 64
	maxErrors      = 16
	// maxHostKeyLength admits Ed25519 and ECDSA keys, which are short enough for a VM's marker.
	maxHostKeyLength = 260
)

// Kind says what a line of the console means.
type Kind int

const (
	Noise       Kind = iota
	Phase            // Value names the stage that began
	Package          // Value is the package that is being installed
	Command          // Step is the number of the user's command that began
	Output           // Value is what a command printed, or an error or a warning
	Identity         // the Reader's addresses or host key have changed
	DeadGateway      // Value is the address of a gateway that does not answer
)

// Line is one line of the console.
type Line struct {
	Text  string // all of it
	Kind  Kind
	Value string
	Step  int
}

// Address is an address of one of the guest's NICs.
type Address struct {
	MAC string // in upper case
	IP  netip.Addr
}

// Reader follows one guest's console.
type Reader struct {
	Addresses []Address
	HostKey   string // as in known_hosts: its type, a space and the key

	tag     string
	partial []byte
	phase   string
	step    string // of the command that runs; empty before the first

	complete  bool // nothing has been missed since cloud-init's network stage began
	scripted  bool // the seed's script has spoken
	finished  bool // cloud-init has printed its last line
	inKeys    bool
	output    []string // the latest lines of the phase or the command
	overheard Result   // from cloud-init's own lines
	reported  []string // the output that the script has passed on
	result    *Result

	wantsBanner bool // see AskForBanner
}

// NewReader reads the console of the guest with that cloud-init instance id.
func NewReader(instanceID string) *Reader { return &Reader{tag: Tag(instanceID) + " "} }

// Feed takes the next bytes, and gives the lines that they complete. Blank lines are left out.
func (r *Reader) Feed(data []byte) []Line {
	var lines []Line
	for len(data) > 0 {
		end := bytes.IndexAny(data, "\r\n")
		if end < 0 {
			r.keep(data)
			break
		}
		r.keep(data[:end])
		data = data[end+1:]
		text := strings.TrimRight(textutil.Printable(string(r.partial)), " ")
		r.partial = r.partial[:0]
		if text != "" {
			line := r.interpret(text)
			line.Text = text
			lines = append(lines, line)
		}
	}
	return lines
}

func (r *Reader) keep(data []byte) {
	r.partial = append(r.partial, data[:min(len(data), maxLineBytes-len(r.partial))]...)
}

// Skipped tells the Reader that some of the console's text was missed.
func (r *Reader) Skipped() {
	r.partial = r.partial[:0]
	r.complete = false
}

// Result is how the first boot ended, once that is certain. cloud-init's last line also follows a failure, so without
// the seed's script a success is certain only if no line was missed.
func (r *Reader) Result() (result Result, certain bool) {
	if r.result != nil {
		return *r.result, true
	}
	return r.overheard, r.finished && !r.scripted && (r.complete || r.overheard.Failed())
}

// Finished reports whether cloud-init seems to have ended, although the Result may not be certain.
func (r *Reader) Finished() bool { return r.finished }

// AddressesOf returns the addresses of the NICs with these MACs, in their order. That leaves out a bridge inside the
// guest, which is no way to reach it.
func (r *Reader) AddressesOf(macs []string) (addresses []netip.Addr) {
	for _, mac := range macs {
		for _, address := range r.Addresses {
			if strings.EqualFold(address.MAC, mac) {
				addresses = append(addresses, address.IP)
			}
		}
	}
	return addresses
}

// Scripted reports whether the guest is known to run the seed's script.
func (r *Reader) Scripted() bool { return r.scripted }

var (
	// The journal puts a time stamp and a name before cloud-init's lines. A login prompt may come before those.
	journalPrefix = textutil.LazyRegexp(`\[ *\d+\.\d+\] cloud-init\[\d+\]: ?`)
	kernelPanic   = textutil.LazyRegexp(`^\[ *\d+\.\d+\] (Kernel panic - not syncing.*)`)
	kernelStart   = textutil.LazyRegexp(`^\[ *\d+\.\d+\] Linux version `)
	stageLine     = textutil.LazyRegexp(`^Cloud-init v\. \S+ running '([\w:-]+)' at `)
	finishedLine  = textutil.LazyRegexp(`^Cloud-init v\. \S+ finished at .*Up [\d.]+ seconds`)
	warningLine   = textutil.LazyRegexp(`^\d{4}-\S+ \S+ - \S+\[(?:WARNING|ERROR|CRITICAL)\]: (.*)`)
	failedModule  = textutil.LazyRegexp(`^Running module ([\w-]+) .*failed$`)
	stepLine      = textutil.LazyRegexp(`pvefleet: step (\d{1,6}|` + SetupStep + `)$`)
	// packageLine matches apt, dnf, zypper, pacman and apk.
	packageLine = textutil.LazyRegexp(
		`^\s*(?:Setting up (\S+) \(|Installing\s+: (\S+)|\( *\d+/\d+\) [Ii]nstalling:? (\S+)|installing (\S+)\.\.\.$)`)
	packageError = textutil.LazyRegexp(
		`^\s*(?:E: |Err:|(?i:error): )|No match for argument|No provider of|no such package|install the following`)
)

// phases names cloud-init's stages.
var phases = map[string]string{
	"init-local": "cloud-init", "init": "network and users", "modules:config": "settings",
	"modules:final": finalPhase,
}

const (
	finalPhase   = "packages and commands"
	cleanUpPhase = "clean-up" // only a bake has it
)

func (r *Reader) interpret(text string) Line {
	prefix := journalPrefix().FindStringIndex(text)
	tag := strings.Index(text, r.tag)
	switch {
	case tag >= 0 && (prefix == nil || tag < prefix[0]): // what a command prints comes through the journal
		return r.interpretTagged(text[tag+len(r.tag):])
	case prefix != nil:
		return r.interpretMessage(text[prefix[1]:], true)
	case kernelStart().MatchString(text):
		return r.begin("kernel")
	}
	if panicked := kernelPanic().FindStringSubmatch(text); panicked != nil {
		r.result = &Result{Errors: []string{kernelModule}, Output: []string{panicked[1]}}
		return Line{Kind: Output, Value: panicked[1]}
	}
	return r.interpretMessage(text, false)
}

func (r *Reader) begin(phase string) Line {
	if phase == "" || phase == r.phase {
		return Line{}
	}
	r.phase, r.step, r.output = phase, "", nil
	return Line{Kind: Phase, Value: phase}
}

// interpretMessage reads a line that may be cloud-init's. It is known to be if it came through the journal.
func (r *Reader) interpretMessage(message string, fromJournal bool) Line {
	if stage := stageLine().FindStringSubmatch(message); stage != nil && r.step == "" {
		r.complete = r.complete || stage[1] == "init"
		return r.begin(phases[stage[1]])
	}
	if step := stepLine().FindStringSubmatch(message); step != nil && !strings.HasPrefix(message, "+") {
		return r.beginStep(step[1])
	}
	if warning := warningLine().FindStringSubmatch(message); warning != nil {
		return r.interpretWarning(warning[1])
	}
	switch {
	case message == "pvefleet: "+cleanUpPhase:
		return r.begin(cleanUpPhase)
	case finishedLine().MatchString(message):
		r.finished = true
		return Line{}
	case strings.HasPrefix(message, "ci-info: "):
		return r.interpretTableRow(message)
	case strings.HasSuffix(message, " SSH HOST KEY KEYS-----"):
		r.inKeys = strings.Contains(message, "BEGIN")
		return Line{}
	case r.inKeys && !r.scripted:
		return r.setHostKey(message)
	case !fromJournal || r.finished:
		return Line{}
	}

	r.output = appendLatest(r.output, message)
	installing := packageLine().FindStringSubmatch(message)
	switch {
	case r.step != "" && r.step != SetupStep:
		return Line{Kind: Output, Value: message}
	case installing != nil:
		name, _, _ := strings.Cut(strings.Join(installing[1:], ""), ":")
		return Line{Kind: Package, Value: name}
	case r.phase == finalPhase && packageError().MatchString(message):
		return Line{Kind: Output, Value: message}
	}
	return Line{}
}

// beginStep takes only the numbers that rise, since a command may print cloud-init's log.
func (r *Reader) beginStep(step string) Line {
	number, _ := strconv.Atoi(step)
	current, _ := strconv.Atoi(r.step)
	if current > 0 && number <= current {
		return Line{}
	}
	r.step, r.output, r.finished = step, nil, false
	if number == 0 {
		return Line{}
	}
	return Line{Kind: Command, Step: number}
}

func (r *Reader) interpretWarning(warning string) Line {
	module := failedModule().FindStringSubmatch(warning)
	if strings.HasPrefix(warning, "Failed to run module ") { // the next line says it again
		return Line{}
	}
	if module == nil {
		return Line{Kind: Output, Value: warning}
	}
	if len(r.overheard.Errors) == 0 {
		r.overheard.Output = slices.Clone(r.output)
	}
	if len(r.overheard.Errors) < maxErrors {
		r.overheard.Errors = append(r.overheard.Errors, moduleName(module[1]))
	}
	return Line{}
}

// interpretTableRow reads: ci-info: | eth0 | True | 192.0.2.10 | 255.255.255.0 | global | bc:24:11:00:00:01 |
func (r *Reader) interpretTableRow(row string) Line {
	cells := strings.Split(strings.ReplaceAll(row, " ", ""), "|")
	if len(cells) != 8 || r.phase == finalPhase || r.step != "" {
		return Line{}
	}
	address, _, _ := strings.Cut(cells[3], "/")
	return r.addAddress(cells[6], address)
}

func (r *Reader) addAddress(mac, text string) Line {
	ip, err := netip.ParseAddr(text)
	address := Address{MAC: strings.ToUpper(mac), IP: ip}
	usable := err == nil && ip.IsGlobalUnicast() && ip.Zone() == ""
	if !usable || slices.Contains(r.Addresses, address) || len(r.Addresses) == maxAddresses {
		return Line{}
	}
	r.Addresses = append(r.Addresses, address)
	return Line{Kind: Identity}
}

// setHostKey prefers Ed25519, as ssh does.
func (r *Reader) setHostKey(text string) Line {
	key := CleanHostKey(text)
	isWorse := strings.HasPrefix(r.HostKey, ssh.KeyAlgoED25519) && !strings.HasPrefix(key, ssh.KeyAlgoED25519)
	if key == "" || key == r.HostKey || isWorse {
		return Line{}
	}
	r.HostKey = key
	return Line{Kind: Identity}
}

// CleanHostKey gives a public key's type and data alone, or "" if text holds no short key.
func CleanHostKey(text string) string {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || len(options) > 0 {
		return ""
	}
	clean := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	if len(clean) > maxHostKeyLength {
		return ""
	}
	return clean
}

// interpretTagged reads a line of the seed's script. Those that matter end in a full stop, because a message of the
// kernel can cut a line short.
func (r *Reader) interpretTagged(text string) Line {
	r.scripted = true
	if output, isOutput := strings.CutPrefix(text, "output "); isOutput {
		r.reported = appendLatest(r.reported, output)
		return Line{}
	}
	text, whole := strings.CutSuffix(text, " .")
	words := strings.Fields(text)
	switch {
	case !whole || len(words) == 0:
	case words[0] == "address" && len(words) == 3:
		return r.addAddress(words[1], words[2])
	case words[0] == "key":
		return r.setHostKey(strings.Join(words[1:], " "))
	case words[0] == "gateway" && len(words) == 2:
		return Line{Kind: DeadGateway, Value: words[1]}
	case words[0] == "end":
		if result, valid := parseSummary(words[1:], r.reported); valid {
			r.result = &result
		}
	}
	return Line{}
}

func appendLatest(lines []string, line string) []string {
	if len(lines) == maxOutputLines {
		lines = slices.Delete(lines, 0, 1)
	}
	return append(lines, line)
}
