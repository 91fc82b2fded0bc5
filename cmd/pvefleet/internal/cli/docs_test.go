package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestTheReferenceMatchesTheCommands(t *testing.T) {
	content, err := os.ReadFile("../../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(content)
	flags := map[string]bool{"--help": true, "--version": true}
	walkCommands(new(app).root(), func(command *cobra.Command) {
		name := strings.TrimPrefix(command.CommandPath(), "pvefleet ")
		if !command.Hidden && !strings.Contains(page, "`"+name) {
			t.Errorf("the page lacks the command %s", name)
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { flags["--"+flag.Name] = true })
	})

	named := map[string]bool{}
	for _, flag := range regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(page, -1) {
		named[flag] = true
		if !flags[flag] {
			t.Errorf("the page names %s, which no command has", flag)
		}
	}
	for flag := range flags {
		if !named[flag] {
			t.Errorf("the page lacks %s", flag)
		}
	}
}
