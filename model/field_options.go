package model

// The methods in this file are chained onto a row of the field table. Each returns a changed copy.

// asList turns a key into a list. split reads one string as several items.
func (f Field) asList(at func(*target) *[]string, split func(string) []string) Field {
	f.Type = TypeList
	f.split = func(text string) []string {
		if isPrivateKey(text) {
			return []string{text} // refused whole, so that no piece of it is repeated
		}
		return split(text)
	}
	f.prepare = func(t *target) { *at(t) = []string{} }
	return f
}

// byDefault sets the built-in default.
func (f Field) byDefault(text string) Field {
	f.Default, f.defaultText = text, text
	return f
}

// describeDefault describes a default that is worked out later, by the resolver, the engine or Proxmox.
func (f Field) describeDefault(text string) Field {
	f.Default = text
	return f
}

// from says where the form finds live choices.
func (f Field) from(source ChoiceSource) Field {
	f.Source = source
	return f
}

// appending makes layers add to the value instead of replacing it.
func (f Field) appending() Field {
	f.Appends = true
	return f
}

func (f Field) secret() Field {
	f.Secret = true
	return f
}

func (f Field) multiline() Field {
	f.Multiline = true
	return f
}

// shorthand lets `table = value` stand for this key.
func (f Field) shorthand() Field {
	f.isShorthand = true
	return f
}

func (f Field) asMap() Field {
	f.Type = TypeMap
	return f
}

func (f Field) atMost(items int) Field {
	f.maxItems = items
	return f
}

// onlyIn limits the key to some cloud-init modes.
func (f Field) onlyIn(modes ...CloudInitMode) Field {
	f.modes = modes
	return f
}

// insteadOf names the keys that this one is an alternative to.
func (f Field) insteadOf(keys ...string) Field {
	f.alternatives = keys
	return f
}

func (f Field) onChange(effect Effect) Field {
	f.OnChange = effect
	return f
}

func (f Field) reseeded() Field {
	f.Reseeded = true
	return f
}

func (f Field) hotplug(feature string) Field {
	f.Hotplug = feature
	return f
}

// recorded makes the key one of a VM's Inputs. Markers hold digests of the text, so its spelling must never change.
func (f Field) recorded(text func(*VM) string) Field {
	f.input = text
	return f
}

// recordedPerNIC is recorded for a key that each NIC has.
func (f Field) recordedPerNIC(text func(*Network) string) Field {
	f.nicInput = text
	return f
}

func (f Field) freeText() Field {
	f.isFreeText = true
	return f
}

func (f Field) mayBeEmpty() Field {
	f.allowEmpty = true
	return f
}
