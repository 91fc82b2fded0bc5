package tomldoc

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"pvefleet/model"
)

const curlyQuotes = "“”„‟‘’‚‛«»″′"

func (s *scanner) value(within nesting) (*node, bool) {
	n := &node{line: s.line, value: span{start: s.pos}}
	var ok bool
	first := s.text[s.pos]
	switch {
	case first == '[':
		n.kind = model.KindList
		ok = s.elements("]", func() bool {
			inner := nesting{within.depth + 1, within.path}
			if !s.withinLimits(inner) {
				return false
			}
			item, ok := s.value(inner)
			n.children = append(n.children, item)
			return ok
		})
	case first == '{':
		n.kind = model.KindTable
		ok = s.elements("}", func() bool {
			_, ok := s.pair(n, within)
			return ok
		})
	case isQuote(first):
		n.text, ok = s.quoted()
	default:
		ok = s.bare(n)
	}
	n.value.end = s.pos
	return n, ok
}

// elements reads what lies between a pair of brackets.
func (s *scanner) elements(closing string, element func() bool) bool {
	line := s.line
	s.pos++
	s.open++
	for s.skipBlank(); !s.take(closing); s.skipBlank() {
		if s.pos < len(s.text) && !element() {
			return false
		}
		s.skipBlank()
		if !s.take(",") && !strings.HasPrefix(s.text[s.pos:], closing) {
			cause := fmt.Sprintf("a comma is missing, or the %s that closes the bracket of line %d", closing, line)
			if s.pos == len(s.text) {
				s.pos, s.line = s.pos-1, s.line-1
			}
			return s.unexpected(cause, "add it")
		}
	}
	s.open--
	return true
}

// quoted reads a string in any of TOML's four kinds of quotes.
func (s *scanner) quoted() (string, bool) {
	rest := s.text[s.pos:]
	quote := s.text[s.pos : s.pos+1]
	if startsMultiline(rest) {
		quote = rest[:3]
	}
	end := len(quote)
	for ; !strings.HasPrefix(rest[min(end, len(rest)):], quote); end++ {
		if end >= len(rest) || len(quote) == 1 && rest[end] == '\n' {
			return "", s.unclosed(quote, rest[:min(end, len(rest))])
		}
		if rest[end] == '\\' && quote[0] == '"' && rest[end+1] != '\n' {
			end++
		}
	}
	for end += len(quote); len(quote) == 3 && rest[end] == quote[0]; {
		end++ // a quote or two may stand just before the closing three
	}
	token := rest[:end]
	text := token[1 : end-1]
	if len(quote) == 3 || strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		var ok bool
		if text, ok = decode(token).(string); !ok {
			s.failInString(token)
		}
	}
	s.advanceTo(s.pos + end)
	return text, true
}

func (s *scanner) unclosed(quote, token string) bool {
	if len(quote) == 1 && strings.ContainsAny(token, curlyQuotes) {
		return s.failCurly()
	}
	s.open++
	return s.fail("the text that starts here has no closing "+quote,
		`close it; text of several lines goes between """ and """`)
}

func (s *scanner) failInString(token string) {
	if token[0] == '"' && strings.Contains(token, `\`) {
		s.fail(`a backslash in double quotes starts an escape, and this text has one that TOML does not know`,
			`write \\ for a backslash, or use single quotes`)
		return
	}
	s.fail("the text holds a control character or too many quotes",
		`remove it, or write an escape such as \u001B in double quotes`)
}

// bare reads a number, true, false or a date.
func (s *scanner) bare(n *node) bool {
	rest := s.text[s.pos:]
	token := strings.TrimRight(rest[:strings.IndexAny(rest, ",]}#\r\n")], " \t")
	n.kind = model.KindNumber
	n.text = strings.TrimPrefix(strings.ReplaceAll(token, "_", ""), "+")
	var decoded any
	if !strings.ContainsAny(token, "[{") { // no nesting that the depth limit has not seen
		decoded = decode(token)
	}
	switch value := decoded.(type) {
	case nil:
		return s.failBare(token)
	case bool:
		n.kind = model.KindBool
	case int64:
		if !strings.HasPrefix(token, "0o") { // a file mode must not turn into its decimal value
			n.text = strconv.FormatInt(value, 10)
		}
	case float64: // keeps its digits: version 1.30 is not 1.3
		if math.IsInf(value, 0) || math.IsNaN(value) {
			n.kind = model.KindText
		}
	default:
		n.kind, n.text = model.KindText, token
	}
	s.pos += len(token)
	return true
}

func (s *scanner) failBare(token string) bool {
	word := strings.ToLower(token)
	switch {
	case token == "":
		return s.unexpected("a value is missing", "write one, or remove the extra comma")
	case strings.ContainsRune(token, '\u00A0') && !strings.HasPrefix(token, "\u00A0"):
		s.pos += strings.IndexRune(token, '\u00A0')
	case word == "true" || word == "false" || word == "yes" || word == "no" || word == "on" || word == "off":
		return s.fail("TOML knows only true and false, in lower case", "write one of them, or put the word in quotes")
	case token[0] == '0' && strings.Trim(token, "0123456789") == "":
		return s.fail("a number cannot start with 0", `put it in quotes, as in "0644", or drop the 0`)
	}
	return s.unexpected("text must be in quotes", `write key = "text"; only plain numbers, true and false go without`)
}

// decode gives the value of one scalar, or nil if it is not valid.
func decode(token string) any {
	// Setting the library up costs far more than reading the commonest values.
	if number, err := strconv.ParseInt(token, 10, 64); err == nil && strconv.FormatInt(number, 10) == token {
		return number
	}
	var document struct{ V any }
	if err := toml.Unmarshal([]byte("V="+strings.ReplaceAll(token, "\r\n", "\n")), &document); err != nil {
		return nil
	}
	return document.V
}

// unexpected fails at the current character, naming it if it only looks like what TOML wants.
func (s *scanner) unexpected(cause, fix string) bool {
	r, _ := utf8.DecodeRuneInString(s.text[s.pos:])
	switch {
	case strings.ContainsRune(curlyQuotes, r):
		return s.failCurly()
	case strings.HasPrefix(s.text[s.pos:], "```"):
		return s.fail("this is a Markdown code fence, copied along with the text", "remove the line")
	case r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r)):
		return s.fail(fmt.Sprintf("there is a non-breaking space or another invisible character (%U)", r),
			"retype the line with plain spaces")
	}
	return s.fail(cause, fix)
}

func (s *scanner) failCurly() bool {
	return s.fail("these are curly (smart) quotes, as word processors and web pages write them",
		`retype them as straight quotes: "text"`)
}

func (s *scanner) endOfLine() bool {
	s.skipSpace()
	if rest := s.text[s.pos:]; rest[0] != '#' && rest[0] != '\n' && !strings.HasPrefix(rest, "\r\n") {
		return s.unexpected("there is more on the line after its value or table name",
			"write one key a line with no comma after it, and start a comment with #")
	}
	s.skipComment()
	s.advanceTo(lineEnd(s.text, s.pos))
	return true
}

func (s *scanner) skipSpace() {
	for s.pos < len(s.text) && (s.text[s.pos] == ' ' || s.text[s.pos] == '\t') {
		s.pos++
	}
}

// skipBlank passes over spaces, comments and line ends.
func (s *scanner) skipBlank() {
	for {
		s.skipSpace()
		s.skipComment()
		if !s.take("\n") && !s.take("\r\n") {
			return
		}
		s.line++
	}
}

// skipComment passes over a comment, if one starts here, up to its line end.
func (s *scanner) skipComment() {
	if !s.take("#") {
		return
	}
	rest := s.text[s.pos:]
	comment := rest[:strings.IndexAny(rest, "\r\n")]
	isControl := func(r rune) bool { return r <= unicode.MaxASCII && r != '\t' && unicode.IsControl(r) }
	if strings.ContainsFunc(comment, isControl) {
		s.key = ""
		s.fail("TOML files cannot contain control characters, and this comment has one", "remove it, or retype the line")
	}
	s.pos += len(comment)
}

func (s *scanner) take(token string) bool {
	found := strings.HasPrefix(s.text[s.pos:], token)
	if found {
		s.pos += len(token)
	}
	return found
}

func (s *scanner) advanceTo(pos int) {
	s.line += strings.Count(s.text[s.pos:pos], "\n")
	s.pos = pos
}

func isBare(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-'
}

func startsMultiline(text string) bool {
	return strings.HasPrefix(text, `"""`) || strings.HasPrefix(text, "'''")
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

func lineStart(text string, pos int) int { return strings.LastIndexByte(text[:pos], '\n') + 1 }

// lineEnd is the start of the next line.
func lineEnd(text string, pos int) int { return pos + strings.IndexByte(text[pos:], '\n') + 1 }
