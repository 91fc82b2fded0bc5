package units

import (
	"fmt"
	"strconv"
	"time"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// FormatAge is a long time in its largest unit, rounded down: "0m", "5h", "12d".
func FormatAge(d time.Duration) string {
	switch {
	case d < time.Hour:
		return fmt.Sprintf("%dm", max(d, 0)/time.Minute)
	case d < Day || d < 2*Day && d%Day >= time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/Day)
	}
}

// FormatDuration is a length of time in its two largest units: "1.5s", "45s", "3m 20s", "12d 4h".
func FormatDuration(d time.Duration) string {
	seconds := int(d.Round(time.Second).Seconds())
	switch {
	case d < 10*time.Second:
		milliseconds := d.Round(100 * time.Millisecond).Milliseconds()
		return strconv.FormatFloat(float64(milliseconds)/1000, 'f', -1, 64) + "s"
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm %ds", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%dh %dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd %dh", seconds/86400, seconds/3600%24)
	}
}
