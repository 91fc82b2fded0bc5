package units

import (
	"testing"
	"time"
)

func TestFormatDuration(t *testing.T) {
	for duration, want := range map[time.Duration]string{
		0:                       "0s",
		1540 * time.Millisecond: "1.5s",
		59 * time.Second:        "59s",
		200 * time.Second:       "3m 20s",
		61 * time.Minute:        "1h 1m",
		49 * time.Hour:          "2d 1h",
	} {
		if got := FormatDuration(duration); got != want {
			t.Errorf("%v: got %q, want %q", duration, got, want)
		}
	}
}
