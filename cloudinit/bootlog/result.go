package bootlog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/sliceutil"
	"pvefleet/model/textutil"
)

// The names in Result.Errors that have words of their own. The first two are cloud-init's modules.
const (
	packagesModule = "package_update_upgrade_install"
	commandsModule = "scripts_user"
	kernelModule   = "kernel"
	cleanUpModule  = "clean_up"
	otherModule    = "other"
	// agentModule stands for packagesModule where nothing is missing but the guest agent that pvefleet added.
	agentModule = "agent_install"
)

// Result is how a first boot ended.
type Result struct {
	Errors      []string // the modules of cloud-init that failed
	NoMirror    bool     // the packages could not be fetched, but none that the user asked for is missing
	Missing     []string // the packages to blame
	Step        string   // the number of the command that failed, or SetupStep
	Status      int      // its exit status, if that is known
	Output      []string // the end of the output of what failed
	DeadGateway string
}

// Failed reports whether cloud-init ended with an error.
func (r Result) Failed() bool { return len(r.Errors) > 0 }

// FailedCommand is the number of the user's command that Reason speaks of, or 0.
func (r Result) FailedCommand() int {
	if slices.Contains(r.Errors, packagesModule) {
		return 0
	}
	number, _ := strconv.Atoi(r.Step)
	return max(number, 0)
}

// Reason says shortly what failed. It quotes no command and no output, since those may hold a secret.
// A package comes first, because a command often fails for the lack of it.
func (r Result) Reason() string {
	const longest = 160
	return fmt.Sprintf("%.*s", longest, r.reason())
}

func (r Result) reason() string {
	ending := " failed"
	if r.Status != 0 {
		ending = " exited with status " + strconv.Itoa(r.Status)
	}
	switch {
	case !r.Failed():
		return ""
	case r.Errors[0] == kernelModule:
		return "the kernel panicked"
	case len(r.Missing) == 1:
		return "package " + r.Missing[0] + " could not be installed"
	case len(r.Missing) > 1:
		return "packages " + textutil.List(r.Missing) + " could not be installed"
	case slices.Contains(r.Errors, packagesModule):
		return "its packages could not be installed or upgraded"
	case r.FailedCommand() > 0:
		return "command " + strconv.Itoa(r.FailedCommand()) + ending
	case r.Step == SetupStep:
		return "pvefleet's own set-up of the guest" + ending
	case slices.Contains(r.Errors, commandsModule):
		return "a command of its user-data failed"
	case r.Errors[0] == cleanUpModule:
		return "the image's cloud-init did not run the script that cleans a base"
	case r.Errors[0] == otherModule:
		return "cloud-init ended with an error"
	default:
		return "cloud-init failed in " + textutil.List(r.Errors)
	}
}

// moduleName evens out the spellings of cloud-init's releases.
func moduleName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// parseSummary reads the KEY=VALUE words of the script's last line.
func parseSummary(words, output []string) (result Result, valid bool) {
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		items := strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
		switch key {
		case "errors":
			result.NoMirror = slices.Contains(items, agentModule)
			result.Errors = slices.DeleteFunc(items, func(module string) bool { return module == agentModule })
		case "missing":
			result.Missing = blamed(items, output)
		case "step":
			result.Step = value
		case "status":
			result.Status, _ = strconv.Atoi(value)
		case "gateway":
			result.DeadGateway = value
		default:
			return Result{}, false // something has cut into the line
		}
	}
	if result.Failed() {
		result.Output = ownOutput(output)
	}
	return result, true
}

// blamed picks the packages that the package manager names in its errors. One bad name keeps all from being installed.
func blamed(missing, output []string) []string {
	var named []string
	for _, line := range sliceutil.Filter(output, packageError().MatchString) {
		named = append(named, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(` '"{},:`, r) })...)
	}
	culprits := sliceutil.Filter(missing, func(name string) bool { return slices.Contains(named, name) })
	if len(culprits) == 0 {
		return missing
	}
	return culprits
}

// ownOutput drops the dates from cloud-init's warnings, and those warnings that only say that a module failed.
func ownOutput(lines []string) []string {
	var kept []string
	for _, line := range lines {
		if warning := warningLine().FindStringSubmatch(line); warning != nil {
			line = warning[1]
		}
		if !failedModule().MatchString(line) {
			kept = append(kept, line)
		}
	}
	return kept
}

// ParseReport reads the file at ReportPath. The Reader has the Result, unless the file is another instance's.
func ParseReport(instanceID, content string) *Reader {
	reader := NewReader(instanceID)
	reader.Feed([]byte(content + "\n"))
	return reader
}

// errorModule finds the module in the Python tuple that cloud-init writes for an error.
var errorModule = textutil.LazyRegexp(`^\('([\w-]+)', `)

// ParseResult reads the file at ResultPath, which says less than the report.
func ParseResult(content string) (result Result, valid bool) {
	var file struct {
		V1 *struct{ Errors []string }
	}
	if json.Unmarshal([]byte(content), &file) != nil || file.V1 == nil {
		return Result{}, false
	}
	for _, text := range file.V1.Errors[:min(len(file.V1.Errors), maxErrors)] {
		module := otherModule
		if match := errorModule().FindStringSubmatch(text); match != nil {
			module = moduleName(match[1])
		}
		result.Errors = append(result.Errors, module)
		if module != commandsModule { // its text only counts the scripts
			result.Output = append(result.Output, textutil.Printable(text[:min(len(text), maxLineBytes)]))
		}
	}
	return result, true
}
