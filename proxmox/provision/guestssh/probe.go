package guestssh

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"

	"pvefleet/model/textutil"
)

const (
	dialTimeout = 5 * time.Second
	// proxyTimeout also covers the login to a jump host.
	proxyTimeout = 20 * time.Second
)

// Probe tells whether an SSH server answers at an address, by the way that the user's ssh config leads there.
// It does not log in.
func Probe(ctx context.Context, address netip.Addr) error {
	destination := address.WithZone("").String()
	route := findRoute(ctx, destination)
	if route.proxied {
		return probeWithSSH(ctx, destination)
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(route.host, route.port))
	if err != nil {
		return err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	_, err = conn.Read(make([]byte, 1))
	return err
}

// route is how ssh would reach a destination.
type route struct {
	host, port string
	proxied    bool // by ProxyJump or ProxyCommand
}

// findRoute asks ssh for its settings. Without an answer, the route is the direct one.
func findRoute(ctx context.Context, destination string) route {
	found := route{host: destination, port: "22"}
	settings, _ := exec.CommandContext(ctx, "ssh", "-G", destination).Output()
	for line := range strings.Lines(string(settings)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
		case "hostname":
			found.host = value
		case "port":
			found.port = value
		case "proxyjump", "proxycommand":
			found.proxied = found.proxied || value != "none"
		}
	}
	return found
}

// probeWithSSH lets ssh get as far as the guest's host key, which it is set to refuse. These options apply to the
// guest alone, so a jump host is checked and logged in to as usual.
func probeWithSSH(ctx context.Context, destination string) error {
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	var arguments []string
	for _, option := range []string{
		"BatchMode=yes", "ControlPath=none", "LogLevel=DEBUG1", "PreferredAuthentications=none",
		"StrictHostKeyChecking=yes", "UserKnownHostsFile=" + os.DevNull,
	} {
		arguments = append(arguments, "-o", option)
	}
	command := exec.CommandContext(ctx, "ssh", append(arguments, destination, "true")...)
	// A jump host's question for a password must not appear over the run.
	command.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS=false")
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	if strings.Contains(string(output), "Remote protocol version") {
		return nil
	}
	var complaints []string
	for line := range strings.Lines(string(output)) {
		if !strings.HasPrefix(line, "debug1:") && !strings.HasPrefix(line, "OpenSSH") {
			complaints = append(complaints, strings.TrimSpace(line))
		}
	}
	if len(complaints) == 0 {
		return err
	}
	return errors.New(textutil.Printable(complaints[0]))
}
