package model

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

// Input is the value of a key that cannot be read back from the host, such as one that the guest reads at its first
// boot. A VM's marker keeps a digest of each Text, so the spelling of a Text must never change.
type Input struct {
	Key, Text string // Text is empty where the key is unset
	Effect    Effect
	Written   bool // a layer sets the key, or its _file twin
	FreeText  bool // a document, a file or a command: it may be long, and may hold a secret
	NIC       int  // for a key of an extra NIC, the N of its netN
}

// Inputs lists the VM's inputs in the order of the field table. They are the keys that the table marks as recorded,
// every NoteOnly key, and each variable.
func (vm *VM) Inputs() []Input {
	const usualCount = 56
	inputs := make([]Input, 0, usualCount)
	fields := specScope().fields
	for i := range fields {
		field := &fields[i]
		switch {
		case field.Key == "vars":
			inputs = append(inputs, vm.variableInputs()...)
		case field.Key == "extra_networks":
			inputs = append(inputs, vm.extraNICInputs(field)...)
		case field.nicInput != nil && vm.Network.Enabled:
			inputs = append(inputs, vm.newInput(field, field.Key, field.nicInput(&vm.Network)))
		case field.input != nil:
			inputs = append(inputs, vm.newInput(field, field.Key, field.input(vm)))
		case field.OnChange == NoteOnly:
			inputs = append(inputs, vm.newInput(field, field.Key, vm.writtenText(field.Key)))
		}
	}
	return inputs
}

func (vm *VM) newInput(field *Field, key, text string) Input {
	written := vm.Written(key) || field.isFreeText && vm.Written(key+"_file")
	return Input{Key: key, Text: text, Effect: field.OnChange, Written: written, FreeText: field.isFreeText}
}

func (vm *VM) extraNICInputs(list *Field) []Input {
	var inputs []Input
	for number, nic := range vm.NICs() {
		for i := range list.Fields {
			if cell := &list.Fields[i]; number > 0 && cell.nicInput != nil {
				input := vm.newInput(cell, join(vm.NICKey(number), cell.Key), cell.nicInput(nic))
				input.NIC = number
				inputs = append(inputs, input)
			}
		}
	}
	return inputs
}

// variableInputs asks for a rebuild only where a variable exists for the guest's sake. One that fills a placeholder
// acts through that key, and one from config.toml may differ between operators.
func (vm *VM) variableInputs() []Input {
	var inputs []Input
	for i := range vm.settings {
		ms := &vm.settings[i]
		if ms.field.Key != "vars" {
			continue
		}
		effect := NoteOnly
		if vm.guestReceivesVars() && !vm.usedVars[ms.name()] && !ms.inConfig {
			effect = ms.field.OnChange
		}
		inputs = append(inputs, Input{Key: ms.key, Text: vm.Vars[ms.name()], Effect: effect, Written: true})
	}
	slices.SortFunc(inputs, func(a, b Input) int { return strings.Compare(a.Key, b.Key) })
	return inputs
}

// guestReceivesVars is false where the user's own documents take the place of all that could carry the variables.
func (vm *VM) guestReceivesVars() bool {
	guest := &vm.CloudInit
	return vm.HasSeed() && (guest.UserData == "" || guest.VendorData == "" || guest.MetaData == "")
}

// IsSameForEveryone reports whether a key is written so that every operator gets the same value: not in a config, and
// with no file of a home folder.
func (vm *VM) IsSameForEveryone(key string) bool {
	ms := vm.strongestUnder(key)
	isInHome := func(item string) bool { return strings.HasPrefix(item, "~") }
	return ms != nil && !ms.inConfig && (ms.field.Type != TypeList || !slices.ContainsFunc(ms.itemTexts(), isInHome))
}

// writtenText is a key's value in its usual spelling. Paths and placeholders stay as written, so that the text is the
// same on every machine and wherever the VM runs.
func (vm *VM) writtenText(key string) string {
	ms := vm.strongestUnder(key)
	if ms == nil || ms.blank() {
		return ""
	}
	if ms.field.Type != TypeList {
		return ms.text()
	}
	return quotedList(ms.itemTexts()...)
}

func quotedList(items ...string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return strings.Join(quoted, ",")
}

func onOrEmpty(on bool) string {
	if on {
		return "on"
	}
	return ""
}

// checksumInput leaves out a checksum that only came with a named image.
func checksumInput(vm *VM) string {
	sum := vm.Image.Checksum
	if sum.Hex == "" || vm.writtenText("image_checksum") == "" {
		return ""
	}
	return sum.Algorithm + ":" + sum.Hex
}

func fullCloneInput(vm *VM) string {
	if !vm.Clone.Wanted() {
		return ""
	}
	return strconv.FormatBool(vm.Clone.Full)
}

func addressingInput(addressing Addressing) string {
	if addressing.Prefix.IsValid() {
		return addressing.Prefix.String()
	}
	return string(addressing.Mode)
}

func gatewayInput(gateway netip.Addr) string {
	if !gateway.IsValid() {
		return ""
	}
	return gateway.String()
}

func guestFilesInput(vm *VM) string {
	var files []string
	for _, file := range vm.CloudInit.WriteFiles {
		files = append(files, quotedList(file.Path, textutil.PlainText(file.Content), file.Owner, file.Permissions))
	}
	return quotedList(files...)
}

func sshKeysInput(vm *VM) string {
	return strings.Join(slices.Sorted(slices.Values(vm.CloudInit.SSHKeys)), "\n")
}

// passwordInput says only whether there is one, so that a marker gives nothing to guess at.
func passwordInput(vm *VM) string {
	if vm.CloudInit.Password == "" {
		return ""
	}
	return "set"
}

// secretsInput has the names of the secrets, and nothing of their values.
func secretsInput(vm *VM) string { return strings.Join(slices.Sorted(maps.Keys(vm.Secrets)), "\n") }
