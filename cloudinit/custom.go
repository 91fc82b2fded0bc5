package cloudinit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/textutil"
)

// knownHeaders are the first lines that cloud-init knows, each before any that it begins with.
var knownHeaders = []string{
	"#cloud-config-archive", "#cloud-config-jsonp", cloudConfigHeader,
	"#!", "#cloud-boothook", "#include", "#part-handler", templateHeader,
}

// headerOf is the header that a document begins with, or "".
func headerOf(document string) string {
	document = strings.TrimSpace(strings.TrimPrefix(document, textutil.ByteOrderMark))
	for _, header := range knownHeaders {
		if len(document) >= len(header) && strings.EqualFold(document[:len(header)], header) {
			return header
		}
	}
	return ""
}

func checkCustom(vm *model.VM) model.Problems {
	settings := &vm.CloudInit
	config, userErrors := readUserData(settings.UserData)
	_, vendorErrors := readUserData(settings.VendorData)
	problems := slices.Concat(
		documentProblems(vm, "cloud_init.user_data", 0, userErrors),
		documentProblems(vm, "cloud_init.vendor_data", 0, vendorErrors),
		checkMounts(vm, switchesOffVendorData(config)))

	switch {
	case len(vm.Secrets) == 0:
	case settings.UserData != "" && settings.VendorData != "":
		problems = append(problems, problem(vm, "secrets", "they travel in vendor-data, and this VM brings its own",
			"move what cloud_init.vendor_data does into the user-data"))
	case switchesOffVendorData(config):
		problems = append(problems, problem(vm, "secrets", "they travel in vendor-data, which the user-data switches off",
			"remove vendor_data from the user-data"))
	}
	return problems
}

// readUserData reads a #cloud-config. Every other form is the guest's to judge, and gives nil.
func readUserData(document string) (*yaml.Node, []yamlError) {
	header := headerOf(document)
	switch {
	case header == cloudConfigHeader:
		return readAsWritten(document, readCloudConfig)
	case strings.HasPrefix(document, "\xff\xfe"), strings.HasPrefix(document, "\xfe\xff"):
		return nil, []yamlError{{0, "it is UTF-16, which cloud-init ignores", "save it as UTF-8"}}
	case strings.HasPrefix(strings.TrimLeft(document, textutil.ByteOrderMark+" \t\r\n"), "```"):
		return nil, []yamlError{{
			1, "it is inside a Markdown code fence, and cloud-init would ignore it", "remove the ``` lines",
		}}
	case header == "" && !looksLikeMIME(document) &&
		(misplacedHeader().MatchString(document) || lacksOnlyHeader(document)):
		return nil, []yamlError{{
			1, "cloud-init ignores a document without its header",
			"make " + cloudConfigHeader + " the first line, or a script's #!",
		}}
	}
	return nil, nil
}

// misplacedHeader finds a header that is misspelt, or has something above it.
var misplacedHeader = textutil.LazyRegexp(`(?im)^\x{FEFF}?(?:#+[ \t]*cloud[-_ ]?config\s*$|#!/)`)

// lacksOnlyHeader tells cloud-config from the YAML of other systems that read a NoCloud seed, such
// as Talos and Ignition, which need no header.
func lacksOnlyHeader(document string) bool {
	config, _ := readMapping(document)
	return slices.ContainsFunc([]string{
		"users", "packages", "runcmd", "bootcmd", "write_files", "ssh_authorized_keys", "chpasswd", "password", "hostname",
		"timezone",
	}, func(key string) bool { return child(config, key) != nil })
}

func switchesOffVendorData(config *yaml.Node) bool {
	enabled := child(child(config, "vendor_data"), "enabled")
	return enabled != nil && !slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(enabled.Value))
}

// readAsWritten is for a document that reaches the guest unchanged. Unlike our reader, the guest's
// refuses a tab anywhere but in quotes, blocks and comments: read with a letter for each tab,
// such a document breaks, or has that letter in a plain scalar.
func readAsWritten(document string, read func(string) (*yaml.Node, []yamlError)) (*yaml.Node, []yamlError) {
	config, yamlErrors := read(document)
	if len(yamlErrors) > 0 || !strings.Contains(document, "\t") {
		return config, yamlErrors
	}
	line := 0
	if marked, broken := readMapping(strings.ReplaceAll(document, "\t", tabMark)); len(broken) > 0 {
		line = broken[0].line
	} else if line = lineOfPlainTab(marked); line == 0 {
		return config, nil
	}
	return nil, []yamlError{{line, "cloud-init cannot read a tab outside quotes", "use spaces"}}
}

const tabMark = "\U0010FFFD"

func lineOfPlainTab(node *yaml.Node) int {
	if node.Style == 0 && strings.Contains(node.Value, tabMark) {
		return node.Line
	}
	for _, item := range node.Content {
		if line := lineOfPlainTab(item); line > 0 {
			return line
		}
	}
	return 0
}
