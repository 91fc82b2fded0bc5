package provision

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"pvefleet/model/catalogue"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// refusal is a failure that the engine itself found.
func refusal(fix, cause string, values ...any) error {
	return &proxmox.Error{Kind: proxmox.Refused, Message: fmt.Sprintf(cause, values...), Fix: fix}
}

// withFix is an error and its fix on one line.
func withFix(err error) string {
	if fix := proxmox.FixOf(err); fix != "" {
		return err.Error() + "; " + fix
	}
	return err.Error()
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func didYouMean(word string, known []string) string {
	if nearest := textutil.Nearest(word, known); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// oneOf offers choices in a fix.
func oneOf(choices []string) string {
	if len(choices) == 0 {
		return "there is none that this login may use"
	}
	return "choose from " + few(choices)
}

func few(words []string) string {
	const most = 8
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func collect[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func only[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func find[T any](items []T, wanted func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i], true
	}
	return item, false
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return textutil.Match(glob, name) })
}

// imageName is an image as written, less a URL's query, which may hold a signature.
func imageName(image catalogue.Image) string {
	address, err := url.Parse(image.Written)
	if err != nil || address.Host == "" {
		return image.Written
	}
	address.RawQuery = ""
	return address.String()
}
