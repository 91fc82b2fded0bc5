package model

import (
	"strings"
	"testing"

	"github.com/go-crypt/crypt/algorithm/shacrypt"
)

func TestHashPasswordHashesOnce(t *testing.T) {
	for _, password := range []string{"hunter2", " spaced ", "$6$ecret", "$6$salt$short", "pässwörd: #1"} {
		hash, err := HashPassword(password)
		if err != nil || !IsPasswordHash(hash) {
			t.Fatalf("%q: got %q, %v", password, hash, err)
		}
		if digest, err := shacrypt.Decode(hash); err != nil || !digest.Match(password) {
			t.Errorf("%q is not the hash of %q: %v", hash, password, err)
		}
		if again, _ := HashPassword(password); again != hash {
			t.Errorf("%q got a second hash", password)
		}
	}
}

func TestHashPasswordKeepsAHash(t *testing.T) {
	for _, hash := range []string{
		"$6$abcdefgh$M/eYsB4rVXAm3ZNc88J.UD9rCKAT6FB1rahiwJCHtEndQNORCub5qhjxn50qbqVVthkM.9HpEwtf0t.iV9uH0/",
		"$y$j9T$" + strings.Repeat("a", 22) + "$" + strings.Repeat("b", 43),
		"$2b$12$" + strings.Repeat("c", 53),
	} {
		if got, err := HashPassword(hash + "\n"); err != nil || got != hash {
			t.Errorf("%q became %q, %v", hash, got, err)
		}
	}
}

func TestHashPasswordRefusesWhatCannotLogIn(t *testing.T) {
	for _, password := range []string{"a\x00b", strings.Repeat("a", 512)} {
		if _, err := HashPassword(password); err == nil {
			t.Errorf("a password of %d bytes was taken", len(password))
		}
	}
}
