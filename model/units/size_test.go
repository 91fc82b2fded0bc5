package units

import "testing"

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"40G": "40G 40G", "512m": "512M 512M", "1.5T": "1.5T 1.5T", "8 GiB": "8G 8G", "8gb": "8G 8G", "8Gi": "8G 8G", "99": "99G 99G",
		"1000": "1000G 1000G", ".5": "512M 512M", "1100M": "1100M 1.1G", "1048575K": "1048575K 1G", "0": "0 0", "100B": "100B 100B",
	} {
		if size, err := ParseSize(text, GiB); err != nil || size.String()+" "+size.Rounded() != want {
			t.Errorf("%q: got %s %s, %v; want %s", text, size, size.Rounded(), err, want)
		}
	}
	for _, text := range []string{"", "G", "-1G", "1,5G", "1e3", "8 G B", "5000T", "9999999999999999999", "NaN"} {
		if size, err := ParseSize(text, GiB); err == nil {
			t.Errorf("%q gave %s", text, size)
		}
	}
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"40G", "1.5 TiB", ".001k", "4096T", "7b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseSize(text, GiB)
		if err != nil {
			return
		}
		if again, err := ParseSize(size.String(), GiB); err != nil || again != size || size < 0 || size > maxSize {
			t.Errorf("%q gave %d, spelled %s, which gives %d, %v", text, size, size, again, err)
		}
	})
}
