package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"pvefleet/model"
)

// completeSetting completes the key of --set, and after the equals sign its value.
func (a *app) completeSetting(command *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
	t := partialCommand{command, args, word}
	if strings.Contains(word, "=") {
		return a.completions(a.settingValues, t), cobra.ShellCompDirectiveNoFileComp
	}
	return a.completions(settingKeys, t), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func settingKeys(_ context.Context, t partialCommand) (keys []string) {
	row := 0
	if _, index, typed := strings.Cut(t.word, "["); typed {
		_, _ = fmt.Sscan(strings.Split(index, "]")[0], &row) // It stays 0 until a number is typed.
	}
	for _, field := range model.Fields() {
		switch field.Type {
		case model.TypeTables:
			for _, inner := range field.Fields {
				keys = append(keys, fmt.Sprintf("%s[%d].%s=\t%s", field.Key, row, inner.Key, inner.Label))
			}
		case model.TypeMap:
			keys = append(keys, field.Key+".\t"+field.Label)
		default:
			keys = append(keys, field.Key+"=\t"+field.Label)
		}
	}
	return keys
}

func (a *app) settingValues(ctx context.Context, t partialCommand) (settings []string) {
	key, _, _ := strings.Cut(t.word, "=")
	field, _ := model.Lookup(key)
	for _, value := range a.choices(ctx, t, field) {
		settings = append(settings, key+"="+value)
	}
	return settings
}

func (a *app) choices(ctx context.Context, t partialCommand, field model.Field) (values []string) {
	switch {
	case field.Type == model.TypeBool:
		return []string{"true", "false"}
	case field.Source == model.SourceNone || field.Source == model.SourceSSHKeys:
		return field.Choices
	case field.Source == model.SourceHosts:
		return a.hostNames(ctx, t)
	case field.Source == model.SourcePresets:
		return a.presetNames(ctx, t)
	case field.Source == model.SourceImages:
		values = a.imageNames(ctx, t)
	}
	patterns, _ := t.command.Flags().GetStringSlice("host") // Not every command has the flag.
	if len(patterns) == 0 {
		patterns = []string{cmp.Or(a.engine.Config().DefaultHost, "*")}
	}
	if hosts, _ := a.selectHosts(patterns); len(hosts) > 0 {
		live, _ := a.engine.Choices(ctx, hosts[0])
		for _, choice := range live[field.Source] {
			values = append(values, choice.Value+"\t"+choice.Detail)
		}
	}
	return values
}
