package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "man",
		Short:       "Print the manual page",
		Hidden:      true,
		Args:        argumentCount(0, 0),
		Annotations: refusesJSON(),
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := io.WriteString(a.stdout, manPage(command.Root()))
			return err
		},
	}
}

const manPageEnd = `.SH EXIT STATUS
.TP
0
Done; also a plan with work to do.
.TP
1
A host or a VM failed, or a VM was left other than asked.
.TP
2
An error in a file or a flag. Nothing was changed.
.TP
3
Only with plan \-\-exit\-code: the hosts differ from the file.
.TP
130
Interrupted, or the question was answered with no.
.SH ENVIRONMENT
.TP
PVEFLEET_CONFIG
The config file, unless \-\-config names one.
.TP
NO_COLOR
Turns colour off.
.SH FILES
.TP
$XDG_CONFIG_HOME/pvefleet/config.toml
The hosts, and your own defaults. XDG_CONFIG_HOME is ~/.config unless set.
.TP
$XDG_STATE_HOME/pvefleet/
The logs of runs, and the guests' SSH host keys. XDG_STATE_HOME is ~/.local/state unless set.
`

// manPage is one page for all commands; cobra's generator makes a page of each.
func manPage(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH PVEFLEET 1 \"\" \"pvefleet %s\"\n.nh\n.ad l\n.SH NAME\npvefleet \\- %s\n",
		escapeRoff(root.Version), escapeRoff(root.Short))
	page.WriteString(".SH SYNOPSIS\n.B pvefleet\n[FILE]\n.br\n.B pvefleet\nCOMMAND [ARGUMENT...]\n.SH DESCRIPTION\n")
	writeManSection(&page, root)
	page.WriteString(".SH COMMANDS\n")
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			if command.IsAvailableCommand() {
				fmt.Fprintf(&page, ".SS %s\n", escapeRoff(strings.TrimSuffix(command.UseLine(), " [flags]")))
				writeManSection(&page, command)
				walk(command)
			}
		}
	}
	walk(root)
	return page.String() + manPageEnd
}

func writeManSection(page io.Writer, command *cobra.Command) {
	fmt.Fprintln(page, escapeRoff(cmp.Or(command.Long, command.Short+".")))
	command.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", escapeRoff(name), escapeRoff(value), escapeRoff(usage))
	})
	if command.Example != "" {
		fmt.Fprintf(page, ".PP\n.EX\n%s\n.EE\n", escapeRoff(command.Example))
	}
}

func escapeRoff(text string) string {
	return strings.NewReplacer(
		`\`, `\e`,
		"-", `\-`,
		"'", `\(aq`,
		"`", `\(ga`,
		"\n\n", "\n.PP\n",
		"\n.", "\n\\&.",
	).Replace(text)
}
