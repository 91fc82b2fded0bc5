// Package units reads and writes sizes in bytes, such as "40G". ParseSize reads what users write, String gives a
// spelling that reads back exactly, and Rounded gives one for display.
package units

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"pvefleet/model/textutil"
)

// Size is a number of bytes.
type Size int64

const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// maxSize is far past any storage, and keeps sums of sizes from overflowing.
const maxSize = 4096 * TiB

var sizeUnits = []struct {
	letter string
	size   Size
}{{"T", TiB}, {"G", GiB}, {"M", MiB}, {"K", KiB}}

var sizePattern = textutil.LazyRegexp(`^(\d{1,19}(?:\.\d{1,19})?|\.\d{1,19})\s*(?:([KMGT])(?:IB?|B)?|(B))?$`)

// ParseSize reads "40G", "1.5T", "8 GiB" or "8gb", all in powers of 1024. A number alone counts in bare.
// A fraction of a byte is rounded up.
func ParseSize(text string, bare Size) (Size, error) {
	parts := sizePattern().FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf(`%s is not a size such as "40G" or "512M"`, textutil.Quote(text))
	}
	unit := bare
	if parts[3] != "" {
		unit = 1
	}
	for _, known := range sizeUnits {
		if known.letter == parts[2] {
			unit = known.size
		}
	}
	whole, fraction, _ := strings.Cut(parts[1], ".")
	bytes, _ := new(big.Int).SetString(whole+fraction, 10)
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	bytes.Mul(bytes, big.NewInt(int64(unit))).Add(bytes, scale).Sub(bytes, big.NewInt(1)).Quo(bytes, scale)
	if !bytes.IsInt64() || Size(bytes.Int64()) > maxSize {
		return 0, errors.New("a size can be " + maxSize.String() + " at most")
	}
	return Size(bytes.Int64()), nil
}

// String is the short form that reads back exactly: "40G", "1.5T", "1100M".
func (s Size) String() string {
	if s == 0 {
		return "0"
	}
	for _, unit := range sizeUnits {
		if s >= unit.size && s%(unit.size/4) == 0 {
			return strconv.FormatFloat(float64(s)/float64(unit.size), 'f', -1, 64) + unit.letter
		}
	}
	return strconv.FormatInt(int64(s), 10) + "B"
}

// Rounded is for display: "3.7G", "120G".
func (s Size) Rounded() string {
	for _, unit := range sizeUnits {
		// What would round to 1024 of the next unit down is shown as 1 of this one.
		if s >= unit.size-unit.size/2048 {
			amount := float64(s) / float64(unit.size)
			decimals := 1
			if amount >= 100 {
				decimals = 0
			}
			return strings.TrimSuffix(strconv.FormatFloat(amount, 'f', decimals, 64), ".0") + unit.letter
		}
	}
	return s.String()
}
