package form

import (
	"context"
	"errors"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"pvefleet/model"
	"pvefleet/model/textutil"
	"pvefleet/model/userdir"
	"pvefleet/proxmox/provision/wording"
	"pvefleet/proxmox/setup/sshkeys"
	"pvefleet/ui/kit"
	"pvefleet/ui/nav"
)

const ownKeysNote = "found on this machine"

func findKeys(ctx context.Context) []sshkeys.Key {
	home, err := userdir.Home()
	if err != nil {
		return nil
	}
	return sshkeys.Find(ctx, home, os.Getenv("SSH_AUTH_SOCK"))
}

// fillOwnKeys selects the user's own keys if the VM has no other login. Keys from authorized_keys may be other
// people's, so they are left out.
func (s *Screen) fillOwnKeys() {
	_, noLogin := problemAt(s.draft.problems, cell{key: model.SSHKeysKey})
	var own []string
	for _, key := range s.ownKeys {
		if key.IsOwn() {
			own = append(own, key.Line)
		}
	}
	if noLogin && !s.editsVMs() && len(own) > 0 && !s.draft.vm.Written(model.SSHKeysKey) {
		s.doc.fill(model.SSHKeysKey, strings.Join(own, "\n"), ownKeysNote)
	}
}

// keyItems are the keys and key files that the entry lists.
func (s *Screen) keyItems() []string {
	text := strings.Join(itemsOf(s.doc.layer(), model.SSHKeysKey), "\n")
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func keyTitles(items []string) string {
	titles := make([]string, len(items))
	for i, item := range items {
		titles[i] = model.KeyTitle(item)
	}
	return strings.Join(titles, ", ")
}

// keyMenu offers the ways to set the keys. Anything else that is typed is a key or a path to add.
func (s *Screen) keyMenu(typed string) tea.Cmd {
	var m menu
	if options := s.keyOptions(); len(options) > 0 {
		label := "Choose keys…"
		if s.editsVMs() && !s.replacesKeys() {
			label = "Choose keys to add…"
		}
		m.add(label, "among "+wording.Count(len(options), "key"), func() tea.Cmd {
			return s.env.Ask(kit.Pick{
				Title:   "SSH keys",
				Options: options,
				Chosen:  s.keyItems(),
				Many:    true,
				Done:    func(keys []string) tea.Cmd { return s.set(model.SSHKeysKey, strings.Join(keys, "\n")) },
			})
		})
	}
	m.add("Add a key…", "paste it, or name its .pub file", func() tea.Cmd {
		return s.askForKey("Add a key", s.keysEffect(), s.addKeys)
	})
	if !s.env.Demo {
		m.add("Make a new key…", "ed25519", func() tea.Cmd {
			return s.env.Ask(kit.Confirm{
				Title: "Make a new key?",
				Verb:  "make",
				Yes:   s.makeKey,
				Lines: []string{"An ed25519 pair without a passphrase goes into ~/.ssh. No file there is overwritten."},
			})
		})
	}
	removeAll := func() tea.Cmd { return s.set(model.SSHKeysKey, emptyList) }
	if s.editsVMs() {
		s.offerToReplaceKeys(&m)
		m.add("Remove its keys", "all that pvefleet gave it", removeAll)
	} else {
		m.add("No key", "not even an inherited one", removeAll)
	}
	return s.env.Ask(prefilledPick{m.pick("SSH keys", s.addKeys), typed})
}

// askForKey says what follows from the answer, unless effect is empty.
func (s *Screen) askForKey(title, effect string, done func(text string) tea.Cmd) tea.Cmd {
	lines := []string{"Paste a public key, or type the path of a file of them."}
	if effect != "" {
		lines = append(lines, effect)
	}
	return s.env.Ask(kit.Prompt{
		Title: title, Lines: lines, Placeholder: "~/.ssh/id_ed25519.pub", Check: checkKeys, Done: done,
	})
}

var keySourceNames = map[sshkeys.Source]string{
	sshkeys.Agent:      "SSH agent",
	sshkeys.File:       "~/.ssh",
	sshkeys.Authorized: "authorized_keys",
}

// keyOptions are the keys found on this machine, and the others that the entry lists.
func (s *Screen) keyOptions() []kit.Option {
	var options []kit.Option
	for _, key := range s.ownKeys {
		where := keySourceNames[key.Source]
		options = append(options, kit.Option{Value: key.Line, Detail: where + ", " + key.Type})
	}
	options = withCurrentValues(options, s.keyItems())
	for i := range options {
		options[i].Label = model.KeyTitle(options[i].Value)
	}
	return options
}

func checkKeys(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("there is no key or path here")
	}
	_, problems := model.Layer{}.With(model.SSHKeysKey, text, model.Position{})
	return problems.Err()
}

// addKeys takes nothing but keys and paths, so that a private key pasted by mistake is never shown.
func (s *Screen) addKeys(text string) tea.Cmd {
	if err := checkKeys(text); err != nil {
		return s.env.Explain("No key was added", err)
	}
	return s.set(model.SSHKeysKey, s.doc.extended(cellOf(valueCell, model.SSHKeysKey), text))
}

func (s *Screen) makeKey() tea.Cmd {
	generate := func(context.Context) (sshkeys.Key, error) {
		home, err := userdir.Home()
		if err != nil {
			return sshkeys.Key{}, err
		}
		return sshkeys.Generate(home, sshkeys.DefaultComment())
	}
	return nav.Async(s.env, generate, func(key sshkeys.Key, err error) tea.Cmd {
		return s.whileOpen("No key was made", err, func() tea.Cmd {
			s.ownKeys = append(s.ownKeys, key)
			if hint := sshkeys.Hint(key); hint != "" {
				s.env.Ask(kit.Message{Title: "The key is made", Lines: []string{textutil.Printable(hint)}})
			}
			return tea.Batch(s.addKeys(key.Line), s.env.Flash("Made "+key.Path))
		})
	})
}
