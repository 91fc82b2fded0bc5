package cloudinit

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"pvefleet/model"
	"pvefleet/model/catalogue"
)

// settleLogins makes what cloud_init.extra says about logins take effect. config has the extras merged in.
func settleLogins(vm *model.VM, config *yaml.Node) model.Problems {
	users := child(config, "users")
	account := users.Content[0]
	defaultUser := child(config, "user")
	namesOurs := defaultUser != nil && nameOf(defaultUser) == userOf(vm)
	if namesOurs && defaultUser.Kind == yaml.MappingNode {
		if yamlErrors := merge(account, defaultUser, ".user"); len(yamlErrors) > 0 {
			return documentProblems(vm, "cloud_init.extra", 0, yamlErrors)
		}
	}
	unlockExtraPassword(vm, account)

	// cloud-init has one default user. Before 26, the image's settings for it win over an entry with the same name,
	// and lock its password. Some top-level keys reach that user alone. Both are put right by making it ours.
	listsDefault := slices.ContainsFunc(users.Content, isDefaultEntry)
	needsDefault := slices.ContainsFunc([]string{"password", "ssh_authorized_keys", "ssh_import_id"},
		func(key string) bool { return child(config, key) != nil })
	switch {
	case namesOurs:
		*defaultUser = *account
	case defaultUser != nil:
	case listsDefault && isImageUser(vm), !listsDefault && needsDefault:
		mapping{config}.add("user", account)
	}
	return nil
}

// unlockExtraPassword is for a password that an extra gives to our user. Our own keys would lock it or replace it.
func unlockExtraPassword(vm *model.VM, account *yaml.Node) {
	isPassword := func(key string) bool { return isFromUser(child(account, key)) }
	if !slices.ContainsFunc([]string{"passwd", "hashed_passwd", "plain_text_passwd"}, isPassword) {
		return
	}
	if lock := child(account, "lock_passwd"); !isFromUser(lock) && !vm.Written("cloud_init.lock_password") {
		*lock = *boolean(false)
	}
	if ours := child(account, "hashed_passwd"); ours != nil && !isFromUser(ours) {
		remove(account, "hashed_passwd")
	}
}

// isFromUser tells a node that was read from a document from one that this package made.
func isFromUser(node *yaml.Node) bool { return node != nil && node.Line > 0 }

// nameOf is the name in an entry of users, which cloud-init takes to be "default" where there is none.
func nameOf(user *yaml.Node) string {
	if user.Kind == yaml.ScalarNode {
		return user.Value
	}
	if name := child(user, "name"); name != nil {
		return name.Value
	}
	return "default"
}

func isDefaultEntry(user *yaml.Node) bool {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	return slices.Contains(strings.FieldsFunc(nameOf(user), isSeparator), "default")
}

// isImageUser reports whether our user has the name of the image's own. For an unknown image, any usual name counts.
func isImageUser(vm *model.VM) bool {
	name := userOf(vm)
	if profile := profileOf(vm); profile.Name != catalogue.GenericProfile {
		return name == profile.User || name == vm.Image.User
	}
	return slices.ContainsFunc(catalogue.Profiles(), func(profile catalogue.Profile) bool { return profile.User == name })
}
