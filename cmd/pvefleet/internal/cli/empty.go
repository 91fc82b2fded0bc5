package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// An empty name usually comes from a shell variable that is not set. Taking it as "not given" would widen a command to
// every VM or host, so every flag and argument refuses it unless its command is annotated otherwise.
const (
	// emptyFlagsUnset annotates a command whose flags set values, which an empty one unsets.
	emptyFlagsUnset = "empty flags unset"
	// passesArguments annotates a command that hands all but its first argument to another program.
	passesArguments = "passes arguments"
)

func annotate(command *cobra.Command, annotation string) *cobra.Command {
	if command.Annotations == nil {
		command.Annotations = map[string]string{}
	}
	command.Annotations[annotation] = ""
	return command
}

func isAnnotated(command *cobra.Command, annotation string) bool {
	_, found := command.Annotations[annotation]
	return found
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// refuseEmptyFlags makes the text flags of a command and of all its subcommands refuse an empty value.
func refuseEmptyFlags(command *cobra.Command) {
	wrap := func(flag *pflag.Flag) {
		switch flag.Value.Type() {
		case "string":
			flag.Value = nonEmptyValue{Value: flag.Value}
		case "stringSlice":
			flag.Value = nonEmptyValue{Value: flag.Value, isList: true}
			flag.DefValue = strings.Trim(flag.DefValue, "[]") // The help would show "[]" for a type that is not pflag's.
		}
	}
	if !isAnnotated(command, emptyFlagsUnset) {
		command.Flags().VisitAll(wrap)
		command.PersistentFlags().VisitAll(wrap)
	}
	for _, subcommand := range command.Commands() {
		refuseEmptyFlags(subcommand)
	}
}

// nonEmptyValue checks each value while it is parsed, because pflag drops an empty one from a list without a trace.
type nonEmptyValue struct {
	pflag.Value
	isList bool
}

func (v nonEmptyValue) Set(text string) error {
	if isBlank(text) {
		return errors.New("it is empty; give a value, or leave the flag out")
	}
	if v.isList && slices.ContainsFunc(strings.Split(text, ","), isBlank) {
		return errors.New("an item of the list is empty; remove the extra comma")
	}
	return v.Value.Set(text)
}

func refuseEmptyArguments(command *cobra.Command, args []string) error {
	if command.Name() == cobra.ShellCompRequestCmd {
		return nil // The word that is being completed may be empty.
	}
	if isAnnotated(command, passesArguments) {
		args = args[:min(len(args), 1)]
	}
	if i := slices.IndexFunc(args, isBlank); i >= 0 {
		return usageErrorf("argument %d is empty; give a value, or leave it out", i+1)
	}
	return nil
}

// checkVMNames refuses a HOST/NAME of which either part is empty. A longer path is left to match no VM.
func checkVMNames(names ...string) error {
	for _, name := range names {
		if parts := strings.Split(name, "/"); len(parts) <= 2 && slices.ContainsFunc(parts, isBlank) {
			return usageErrorf("%q lacks a host or a name; write NAME, HOST/NAME or HOST/VMID", name)
		}
	}
	return nil
}
