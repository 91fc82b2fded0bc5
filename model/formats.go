package model

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

// Names that go into Proxmox's property strings. None can hold a comma or an equals sign.
var (
	storageID  = matching(`[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]`, "a storage id such as local-lvm")
	mappingID  = matching(`[A-Za-z][A-Za-z0-9_-]+`, "the name of a resource mapping")
	nodeGlob   = matching(`[A-Za-z0-9*?\[\]^._-]+`, "a name or a glob")
	diskFormat = oneOf("raw", "qcow2", "vmdk")
)

const volumeID = `[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9]:[^,=;\x00-\x1f]+`

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// dnsName is what Proxmox takes as a VM's name, within the lengths that a guest takes as its own.
var dnsName = checkedText(func(name string) (string, error) {
	var labels []string
	for label := range strings.SplitSeq(name, ".") {
		if len(label) > 63 || len(name) > 253 {
			return "", fmt.Errorf("%s is too long: a name has 253 characters at most, and 63 between dots", textutil.Quote(name))
		}
		label = strings.Trim(hyphenate(label, "-"), "-")
		if label != "" {
			labels = append(labels, label)
		}
	}
	valid := strings.Join(labels, ".")
	if valid == name {
		return name, nil
	}
	cause := fmt.Errorf("%s is not a DNS name: letters, digits and inner hyphens, with dots between parts",
		textutil.Quote(name))
	return "", suggestSpelling(cause, valid)
})

var tag = checkedText(func(tag string) (string, error) {
	valid := strings.TrimLeft(hyphenate(tag, "_-+."), "-+.")
	if valid == tag {
		return tag, nil
	}
	cause := fmt.Errorf("%s is not a tag: letters, digits and _, then also - + and dots",
		textutil.Quote(tag))
	return "", suggestSpelling(cause, valid)
})

// hyphenate replaces what is neither a letter, a digit nor one of also.
func hyphenate(text, also string) string {
	return strings.Map(func(r rune) rune {
		if isAlphanumeric(r) || strings.ContainsRune(also, r) {
			return r
		}
		return '-'
	}, text)
}

func suggestSpelling(cause error, valid string) error {
	if valid == "" {
		return cause
	}
	return withFix(cause, "try %s", textutil.Quote(valid))
}

const firstVMID, lastVMID = 100, 999_999_999

// String is the ids as they are written in a fleet file.
func (ids VMIDs) String() string {
	switch {
	case ids.First == ids.Last:
		return strconv.Itoa(ids.First)
	case ids.Last == lastVMID:
		return strconv.Itoa(ids.First) + "+"
	}
	return fmt.Sprintf("%d-%d", ids.First, ids.Last)
}

// parseVMIDs reads 200, "200+" or "200-299"; 0 is the next free id.
func parseVMIDs(text string) (VMIDs, error) {
	firstText, lastText, isRange := strings.Cut(text, "-")
	if start, open := strings.CutSuffix(text, "+"); open {
		firstText = start
		lastText = strconv.Itoa(lastVMID)
	} else if !isRange {
		lastText = firstText
	}
	first, firstErr := strconv.Atoi(strings.TrimSpace(firstText))
	last, lastErr := strconv.Atoi(strings.TrimSpace(lastText))
	switch {
	case firstErr != nil || lastErr != nil:
		return VMIDs{},
			fmt.Errorf(`%s is not an id such as 200, a start such as "200+" or a range such as "200-299"`, textutil.Quote(text))
	case first == 0 && last == 0:
		return VMIDs{}, nil
	case first < firstVMID || max(first, last) > lastVMID:
		return VMIDs{}, fmt.Errorf("%s is out of range: ids go from %d to %d", text, firstVMID, lastVMID)
	case last < first:
		return VMIDs{}, fmt.Errorf("the range ends at %d, before it starts", last)
	}
	return VMIDs{first, last}, nil
}

// numberSpans reads "0-3,8" or "0-3;8" and joins the spans by separator, as the API wants them.
func numberSpans(separator string, low, high int) kind[string] {
	return checkedText(func(text string) (string, error) {
		spans := splitWords(text)
		for _, span := range spans {
			if first, last, ok := parseSpan(span); !ok || first < low || last > high {
				return "", fmt.Errorf("%s is not a number or a range such as 2-5, from %d to %d", textutil.Quote(span), low, high)
			}
		}
		if len(spans) == 0 {
			return "", errors.New("no number is given")
		}
		return strings.Join(spans, separator), nil
	})
}

func parseSpan(text string) (first, last int, ok bool) {
	firstText, lastText, isRange := strings.Cut(text, "-")
	if !isRange {
		lastText = firstText
	}
	low, lowErr := strconv.ParseUint(firstText, 10, 16)
	high, highErr := strconv.ParseUint(lastText, 10, 16)
	return int(low), int(high), lowErr == nil && highErr == nil && low <= high
}

var macAddress = checkedText(func(text string) (string, error) {
	mac, err := net.ParseMAC(text)
	switch {
	case err != nil || len(mac) != 6:
		return "", fmt.Errorf("%s is not a MAC address such as BC:24:11:00:53:01", textutil.Quote(text))
	case mac[0]&1 != 0 || slices.Max(mac) == 0:
		return "", withFix(fmt.Errorf("%s is not a unicast address", text), "start it with an even number, such as 02")
	}
	return strings.ToUpper(mac.String()), nil
})

// diskInterface is a bus, with or without an index; what names the drive in messages.
func diskInterface(what string, buses ...Bus) kind[string] {
	names := make([]string, len(buses))
	for i, bus := range buses {
		names[i] = string(bus)
	}
	return caseInsensitive(checkedText(func(text string) (string, error) {
		slot, err := ParseSlot(text)
		switch {
		case err != nil:
			return "", err
		case !slices.Contains(buses, slot.Bus):
			return "", withFix(fmt.Errorf("%s cannot be on %s", what, slot.Bus), "use one of %s", strings.Join(names, ", "))
		case text == string(slot.Bus):
			return text, nil
		}
		return slot.String(), nil
	}))
}

// deviceName is a numbered parameter such as hostpci3; its number alone will do.
func deviceName(prefix string, count int) kind[string] {
	return caseInsensitive(checkedText(func(text string) (string, error) {
		index, err := strconv.Atoi(strings.TrimPrefix(text, prefix))
		if err != nil || index < 0 || index >= count {
			return "", fmt.Errorf("%s is not one of %s0 to %s%d", textutil.Quote(text), prefix, prefix, count-1)
		}
		return prefix + strconv.Itoa(index), nil
	}))
}
