package sim

import (
	"fmt"
	"strings"
)

// loginShell is a guest's login prompt, and the small shell behind it. Any user and password get in.
type loginShell struct {
	line     []byte
	user     string
	loggedIn bool
}

const (
	keyInterrupt = 0x03
	keyEndOfFile = 0x04
	keyKillLine  = 0x15
	keyBackspace = 0x7f
)

// answer gives what the guest prints when keys are typed.
func (s *loginShell) answer(b *boot, keys []byte) string {
	var out strings.Builder
	for _, key := range keys {
		echoes := s.user == "" || s.loggedIn
		switch {
		case key == '\r' || key == '\n':
			line := strings.TrimSpace(string(s.line))
			s.line = nil
			out.WriteString("\n" + s.enter(b, line))
		case key == keyEndOfFile && len(s.line) == 0:
			*s = loginShell{}
			out.WriteString("\n" + b.loginPrompt())
		case key == keyKillLine || key == keyInterrupt || key == keyBackspace:
			erased := len(s.line)
			if key == keyBackspace {
				erased = min(erased, 1)
			}
			s.line = s.line[:len(s.line)-erased]
			if echoes {
				out.WriteString(strings.Repeat("\b \b", erased))
			}
		case key >= ' ' && len(s.line) < 4096:
			s.line = append(s.line, key)
			if echoes {
				out.WriteByte(key)
			}
		}
	}
	return strings.ReplaceAll(out.String(), "\n", "\r\n")
}

func (s *loginShell) enter(b *boot, line string) string {
	output := ""
	switch {
	case s.user == "" && line == "": // getty prints its banner only when it starts
		return b.hostname + " login: "
	case s.user == "":
		s.user = line
		return "Password: "
	case !s.loggedIn:
		s.loggedIn = true
		output = "This guest is simulated. It knows: echo, hostname, whoami, uname, exit\n"
	case line == "exit" || line == "logout":
		*s = loginShell{}
		return b.loginPrompt()
	default:
		output = s.run(b, line)
	}
	return fmt.Sprintf("%s%s@%s:~$ ", output, s.user, b.hostname)
}

func (s *loginShell) run(b *boot, line string) string {
	command, arguments, _ := strings.Cut(line, " ")
	switch command {
	case "":
		return ""
	case "echo":
		return arguments + "\n"
	case "hostname":
		return b.hostname + "\n"
	case "whoami":
		return s.user + "\n"
	case "uname":
		return "Linux\n"
	}
	return "-bash: " + command + ": command not found\n"
}
