package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// walkCommands visits a command and all its subcommands.
func walkCommands(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, subcommand := range command.Commands() {
		walkCommands(subcommand, visit)
	}
}

func TestEveryTextFlagRefusesAnEmptyValue(t *testing.T) {
	var checked []string
	walkCommands(new(app).root(), func(command *cobra.Command) {
		if slices.Contains([]string{"pvefleet hosts add", "pvefleet hosts edit"}, command.CommandPath()) {
			return
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			values := map[string][]string{
				"string":      {"", " "},
				"stringSlice": {"", " ", ",", "a,", "a, ,b"},
			}
			for _, value := range values[flag.Value.Type()] {
				checked = append(checked, command.Name()+" --"+flag.Name)
				if flag.Value.Set(value) == nil {
					t.Errorf("%s accepts --%s %q", command.CommandPath(), flag.Name, value)
				}
			}
		})
		if usage := command.UsageString(); strings.Contains(usage, "(default [])") {
			t.Errorf("the help shows an empty default:\n%s", usage)
		}
	})
	for _, flag := range []string{"apply --only", "destroy --fleet", "inventory --on", "pvefleet --config"} {
		if !slices.Contains(checked, flag) {
			t.Errorf("%s was not checked", flag)
		}
	}
}
