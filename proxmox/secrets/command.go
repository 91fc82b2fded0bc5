package secrets

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"pvefleet/model/units"
)

// commandTimeout leaves time to touch a hardware key or unlock a vault.
const commandTimeout = 2 * time.Minute

// runCommand returns the first line that a shell command prints. Nothing else that it prints reaches
// the screen or an error, and neither does the command: any of them may hold the secret.
func runCommand(command string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	shell.WaitDelay = time.Second // An agent that it started may keep the pipe open for ever.
	output, err := shell.Output()
	if ctx.Err() != nil {
		return "", fmt.Errorf("its command did not end within %s", units.FormatDuration(commandTimeout))
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("its command failed (%w)", err)
	}
	line, _, _ := strings.Cut(string(output), "\n")
	line = strings.TrimSuffix(line, "\r")
	if line == "" {
		return "", errors.New("its command printed nothing")
	}
	return line, nil
}
