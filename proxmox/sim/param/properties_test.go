package param

import (
	"maps"
	"testing"
)

// FuzzProperties checks that a drive that passes its check reads back the same once it is printed.
func FuzzProperties(f *testing.F) {
	for _, seed := range []string{"local:8", "ssd=on,file=local:8", "volume=a1:b,,discard=on", "=", "local:8,local:9"} {
		f.Add(seed)
	}
	rules := driveRules("scsi")
	f.Fuzz(func(t *testing.T, text string) {
		if rules.checkProperties("scsi0", text) != "" {
			return
		}
		first := rules.Parse(text)
		printed := first.Print("file="+first["file"], "file")
		if second := rules.Parse(printed); first["file"] == "" || !maps.Equal(first, second) {
			t.Errorf("%q reads as %v, and as %v once printed", text, first, second)
		}
	})
}
