package proxmox

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"pvefleet/model/textutil"
	"pvefleet/model/units"
)

// Proxmox is written in Perl, so any scalar in a reply may be a string, a number or a boolean.

// scalar is any JSON value as text, unchanged. Booleans are "1" and "0", and null is "".
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	raw := string(data)
	switch {
	case raw[0] == '"' && !strings.Contains(raw, `\`) && utf8.ValidString(raw): // most are, and this is far quicker
		*s = scalar(raw[1 : len(raw)-1])
	case raw[0] == '"':
		return json.Unmarshal(data, (*string)(s))
	case raw == "true":
		*s = "1"
	case raw == "false":
		*s = "0"
	case raw != "null":
		*s = scalar(raw)
	}
	return nil
}

// String is safe to show.
func (s scalar) String() string { return textutil.Printable(string(s)) }

// list splits tags, content types and privileges, and sorts them.
func (s scalar) list() []string {
	items := SplitList(s.String())
	slices.Sort(items)
	return items
}

// number is any JSON value as a number. It is 0 if the value is none, so that the rest of the reply is still read.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	var text scalar
	err := text.UnmarshalJSON(data)
	value, parseErr := strconv.ParseFloat(string(text), 64)
	if parseErr == nil && !math.IsNaN(value) && !math.IsInf(value, 0) {
		*n = number(value)
	}
	return err
}

func (n number) size() units.Size { return units.Size(n) }

func (n number) seconds() time.Duration { return time.Duration(n) * time.Second }

func (n number) time() time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(int64(n), 0)
}

// texts makes each item safe to show.
func texts(items []scalar) []string {
	var shown []string
	for _, item := range items {
		shown = append(shown, item.String())
	}
	return shown
}
