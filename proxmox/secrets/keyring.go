package secrets

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zalando/go-keyring"

	"pvefleet/model/hostconfig"
	"pvefleet/proxmox"
)

const (
	service = "pvefleet"
	// An unlock prompt that nobody sees, as over SSH, would wait for ever.
	probeTimeout  = 2 * time.Second
	promptTimeout = 30 * time.Second
)

// account ties a secret to its login and endpoint, so that it survives a renamed host and is never
// sent to another address.
func account(host hostconfig.Host) string { return proxmox.CallerOf(host) + " " + host.Endpoint }

// KeyringAvailable reports whether a system keyring answers promptly.
func KeyringAvailable(ctx context.Context) bool {
	_, err := withTimeout(ctx, probeTimeout, func() (string, error) { return keyring.Get(service, "probe") })
	return err == nil || errors.Is(err, keyring.ErrNotFound)
}

// SaveToKeyring stores the secret of the host's token or user.
func SaveToKeyring(ctx context.Context, host hostconfig.Host, secret string) error {
	_, err := withTimeout(ctx, promptTimeout, func() (string, error) {
		return "", keyring.Set(service, account(host), secret)
	})
	if err != nil {
		return fmt.Errorf("cannot save to the system keyring: %w", err)
	}
	return nil
}

// Forget removes the host's secret from the keyring. Having no such secret, or no keyring, is no error.
func Forget(ctx context.Context, host hostconfig.Host) error {
	if !KeyringAvailable(ctx) {
		return nil
	}
	_, err := withTimeout(ctx, promptTimeout, func() (string, error) {
		return "", keyring.Delete(service, account(host))
	})
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return fmt.Errorf("cannot remove the secret from the system keyring: %w", err)
	}
	return nil
}

func readKeyring(host hostconfig.Host) (string, error) {
	secret, err := withTimeout(context.Background(), promptTimeout, func() (string, error) {
		return keyring.Get(service, account(host))
	})
	switch {
	case errors.Is(err, keyring.ErrNotFound):
		return "", errors.New("it is in neither the config nor the keyring")
	case err != nil:
		return "", errors.New("it is not in the config, and no keyring can be read here")
	}
	return secret, nil
}

// withTimeout gives up on a keyring call, which takes no context.
func withTimeout(ctx context.Context, limit time.Duration, call func() (string, error)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	l := lookup{done: make(chan struct{})}
	go func() {
		defer close(l.done)
		l.secret, l.err = call()
	}()
	select {
	case <-l.done:
		return l.secret, l.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
