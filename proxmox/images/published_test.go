package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pvefleet/model/catalogue"
)

func publisher(t *testing.T, sumsName string, handler http.HandlerFunc) catalogue.Image {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	image := at(server.URL + "/disk.img")
	image.ChecksumURL = server.URL + "/" + sumsName
	return image
}

func TestPublishedSum(t *testing.T) {
	right, wrong, long := someSum.Hex, strings.Repeat("f", 64), strings.Repeat("e", 128)
	for _, c := range []struct{ name, file, sums, want string }{
		{"GNU", "SUMS", wrong + "  my-disk.img\n" + wrong + "  disk.img.xz\n" + right + "  disk.img\n", "sha256:" + right},
		{"binary, CRLF", "SUMS", "\uFEFF" + strings.ToUpper(right) + " *./disk.img\r\n", "sha256:" + right},
		{"BSD, repeated", "SUMS", "# disk.img: 1 bytes\n" + strings.Repeat("SHA256 (disk.img) = "+right+"\n", 2),
			"sha256:" + right},
		{"signed", "SUMS", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nSHA256 (b.img) = " + wrong +
			"\nSHA256 (disk.img) = " + right +
			"\n-----BEGIN PGP SIGNATURE-----\n\niQIzBAEBCAAdFiEE\n-----END PGP SIGNATURE-----\n", "sha256:" + right},
		{"strongest", "SUMS", "SHA256 (disk.img) = " + right + "\nSHA512 (disk.img) = " + long, "sha512:" + long},
		{"bare", "sum", long + "\n", "sha512:" + long},
		{"its own file, dated name", "disk.img.sha256", right + "  disk-20270101.img\n", "sha256:" + right},
		{"another file's", "SUMS", wrong + "  other.img\n", "no sum for disk.img"},
		{"two sums", "SUMS", right + "  disk.img\n" + wrong + "  disk.img\n", "two different sums"},
		{"two bare sums", "sum", right + "\n" + wrong + "\n", "no sum"},
		{"a web page", "SUMS", "<html>log in</html>", "no sum"},
		{"too long", "SUMS", strings.Repeat("x", 4<<20+1), "over 4 MiB"},
	} {
		sum, err := PublishedSum(t.Context(), publisher(t, c.file, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, c.sums)
		}))
		if got := fmt.Sprint(sum.Algorithm, ":", sum.Hex, " ", err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestPublisherFails(t *testing.T) {
	missing := publisher(t, "SUMS", http.NotFound)
	if _, err := PublishedSum(t.Context(), missing); !strings.Contains(fmt.Sprint(err), "404") {
		t.Errorf("got %v", err)
	}
	missing.Checksum = someSum
	if sum, err := PublishedSum(t.Context(), missing); err != nil || sum != someSum {
		t.Errorf("with a fixed sum: got %v, %v", sum, err)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stalled := publisher(t, "SUMS", func(_ http.ResponseWriter, request *http.Request) {
		cancel()
		<-request.Context().Done()
		panic(http.ErrAbortHandler) // a return would answer, with an empty list
	})
	if _, err := PublishedSum(ctx, stalled); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSumsAreNotFollowedToPlainHTTP(t *testing.T) {
	first := []*http.Request{httptest.NewRequest(http.MethodGet, "https://a.example/SUMS", nil)}
	for scheme, allowed := range map[string]bool{"https": true, "http": false} {
		err := refuseInsecureRedirect(httptest.NewRequest(http.MethodGet, scheme+"://b.example/SUMS", nil), first)
		if (err == nil) != allowed {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func FuzzFindSum(f *testing.F) {
	f.Add(someSum.Hex+" *disk.img\nSHA256 (b) = "+someSum.Hex, true)
	f.Fuzz(func(t *testing.T, sums string, ownList bool) {
		sum, err := findSum(sums, "disk.img", ownList)
		if err == nil && (sum.Hex == "" || !strings.Contains(strings.ToLower(sums), sum.Hex)) {
			t.Errorf("%v is not in the list", sum)
		}
	})
}

func TestAnErrorLeavesOutTheQueryOfTheSumsAddress(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for _, handler := range []http.HandlerFunc{http.NotFound, hangUp} {
		image := publisher(t, "SUMS", handler)
		image.ChecksumURL += "?signature=swordfish"
		_, err := PublishedSum(t.Context(), image)
		if text := fmt.Sprint(err); !strings.Contains(text, "/SUMS") || strings.Contains(text, "swordfish") {
			t.Errorf("got %v", err)
		}
	}
}
