package terraform

import (
	"fmt"
	"slices"
	"strings"

	"pvefleet/model"
	"pvefleet/model/terraform/block"
)

const setByHand = "set it in the fleet file"

var (
	// loginFields are public, or saved only as a hash.
	loginFields = []string{"password", "user_password", "cipassword", "username", "user_name", "ciuser"}
	keyFields   = []string{"ssh_keys", "keys", "sshkeys"}
	// fileFields are those whose key can name a file in place of its content.
	fileFields = append([]string{"data", "content"}, documents...)
)

// mayBeSensitive is true of a guest's user, password and public keys.
func mayBeSensitive(key string, value block.Value) bool {
	if slices.Contains(keyFields, lastName(key)) {
		_, err := model.ParseKeys(value.Text)
		return err == nil
	}
	return slices.Contains(loginFields, lastName(key))
}

// fileMark stands between a file's path and its content in the text of a value that was read from a file, so that a
// key that can name the file does. No text that anyone would write holds it.
const fileMark = "\x00"

// literal returns a value without the parts that are unknown or secret, and names those. It is false for what is
// left out or empty text.
func (im *importer) literal(key string, value block.Value) (model.Value, bool) {
	out := model.Value{Kind: value.Kind, Text: value.Text, At: value.At}
	switch {
	case !value.Known():
		im.skip(out.At, key, "left out, because "+dependsOn(value.Unknown), setByHand)
		return out, false
	case value.Secrecy == block.Withheld:
		im.skip(out.At, key, "left out, because nothing that may be secret is copied from a state", setByHand)
		return out, false
	case value.Secrecy == block.Sensitive && value.File != "" && slices.Contains(fileFields, lastName(key)):
		out.Text = fileMark + value.File + fileMark // the file is named, not copied
	case value.Secrecy == block.Sensitive && !mayBeSensitive(key, value):
		im.skip(out.At, key, "left out, because it is sensitive or holds a secret, and a fleet file holds no secrets",
			"pass it to the guest through `secrets`, or "+setByHand)
		return model.Value{}, false
	case value.File != "":
		out.Text = fileMark + value.File + fileMark + value.Text
	}
	for _, m := range value.Members {
		if field, ok := im.literal(key+"."+m.Key, m.Value); ok {
			out.Members = append(out.Members, model.Member{Key: m.Key, Value: field})
		}
	}
	for i, item := range value.Items {
		if item, ok := im.literal(fmt.Sprintf("%s[%d]", key, i), item); ok {
			out.Items = append(out.Items, item)
		}
	}
	return out, out.Kind != model.KindText || out.Text != "" || lastName(key) == "content"
}

// fileAndContent takes apart the text of a value that was read from a file.
func fileAndContent(text string) (path, content string, isFile bool) {
	if rest, ok := strings.CutPrefix(text, fileMark); ok {
		return strings.Cut(rest, fileMark)
	}
	return "", text, false
}

// revealed is for a host's settings, of which the caller takes only those that are no secret.
func revealed(value block.Value) block.Value {
	return value.Map("", func(_ string, leaf block.Value) block.Value {
		if leaf.Secrecy == block.Sensitive {
			leaf.Secrecy = block.Public
		}
		leaf.File = ""
		return leaf
	})
}

// lastName is the last field in a key: ssh_keys in a.ssh_keys[0].
func lastName(key string) string {
	name, _, _ := strings.Cut(key[strings.LastIndex(key, ".")+1:], "[")
	return name
}
