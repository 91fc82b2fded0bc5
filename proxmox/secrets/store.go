// Package secrets finds a host's token secret or password: in the config, the environment, a
// command's output or the system keyring.
//
// Make one Store for the program and pass it to proxmox.New. When a call fails with proxmox.NeedSecret, ask the user
// and Give the answer to the store. SaveToKeyring and Forget manage the keyring's entries.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"pvefleet/model/hostconfig"
	"pvefleet/model/textutil"
	"pvefleet/proxmox"
)

// retryAfter is how long a failed lookup is cached. After it, a vault that was unlocked meanwhile is noticed.
const retryAfter = 30 * time.Second

// Store is a proxmox.SecretSource that looks each secret up once. It is safe for many goroutines.
type Store struct {
	mu      sync.Mutex
	given   map[string]string
	lookups map[source]*lookup
}

// source is where a secret is kept. Hosts that share a command share its one run.
type source struct{ command, account string }

// lookup is one search for a secret. Its result may be read once done is closed.
type lookup struct {
	done   chan struct{}
	secret string
	err    error
}

// NewStore does no I/O.
func NewStore() *Store {
	return &Store{given: map[string]string{}, lookups: map[source]*lookup{}}
}

// Give keeps, in memory only, a secret that the user was asked for. It wins over every other source.
func (s *Store) Give(host, secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.given[host] = secret
}

// Secret uses the one source that the host names, and the keyring if it names none. When that
// gives nothing, the error is of kind proxmox.NeedSecret.
func (s *Store) Secret(ctx context.Context, host hostconfig.Host) (string, error) {
	s.mu.Lock()
	secret, given := s.given[host.Name]
	s.mu.Unlock()
	if given {
		return secret, nil
	}
	secret, fix, err := s.find(ctx, host)
	if err == nil || errors.Is(err, context.Canceled) {
		return secret, err
	}
	what := "password"
	if host.TokenID != "" {
		what = "token secret"
	}
	return "", &proxmox.Error{
		Kind:    proxmox.NeedSecret,
		Message: textutil.Printable(fmt.Sprintf("no %s for %s: %v", what, proxmox.CallerOf(host), err)),
		Fix:     textutil.Printable(fix),
	}
}

// find reads the secret from the host's source. fix says what to do if that fails.
func (s *Store) find(ctx context.Context, host hostconfig.Host) (secret, fix string, err error) {
	key := configKey(host)
	from := host.Secret
	switch {
	case from.Value != "":
		secret = from.Value
	case from.Env != "":
		fix = fmt.Sprintf("export %s, or change %s_env", from.Env, key)
		secret, err = readEnv(from.Env)
	case from.Command != "":
		fix = fmt.Sprintf("run %s_cmd in a shell to see why: it must print the secret as its first line", key)
		secret, err = s.once(ctx, source{command: from.Command}, func() (string, error) { return runCommand(from.Command) })
	default:
		fix = fmt.Sprintf("set %[1]s_env, %[1]s_cmd or %[1]s for this host, "+
			"or run `pvefleet hosts add` to log in and issue a new token", key)
		secret, err = s.once(ctx, source{account: account(host)}, func() (string, error) { return readKeyring(host) })
	}
	return secret, fix, err
}

func readEnv(name string) (string, error) {
	secret := strings.TrimRight(os.Getenv(name), "\r\n")
	if secret == "" {
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return secret, nil
}

func configKey(host hostconfig.Host) string {
	if host.TokenID != "" {
		return "token_secret"
	}
	return "password"
}

// once runs find for the first caller. find keeps running if that caller gives up, since others may be waiting.
func (s *Store) once(ctx context.Context, from source, find func() (string, error)) (string, error) {
	s.mu.Lock()
	l := s.lookups[from]
	if l == nil {
		l = &lookup{done: make(chan struct{})}
		s.lookups[from] = l
		go func() {
			defer close(l.done)
			l.secret, l.err = find()
			if l.err != nil {
				time.AfterFunc(retryAfter, func() { s.forget(from) })
			}
		}()
	}
	s.mu.Unlock()
	select {
	case <-l.done:
		return l.secret, l.err
	case <-ctx.Done():
		return "", fmt.Errorf("the lookup has not ended: %w", ctx.Err())
	}
}

func (s *Store) forget(from source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.lookups, from)
}

// Fixed is a proxmox.SecretSource that gives one secret for any host.
type Fixed string

// Secret never fails.
func (f Fixed) Secret(context.Context, hostconfig.Host) (string, error) { return string(f), nil }
