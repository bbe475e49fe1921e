// Package envfile reads files of NAME=VALUE lines, as docker, dotenv libraries and shells write them.
//
// Nothing is expanded. Errors name the line and never quote it, since such files hold secrets. That rules out
// godotenv, which always expands $NAME outside single quotes, and quotes the file's text in its errors.
package envfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/space/engine/lib/textfile"
)

// Parse returns a file's variables. A name alone on its line takes the value that lookup gives, if there is one.
func Parse(data []byte, lookup func(name string) (string, bool)) (map[string]string, error) {
	lines, err := splitLines(data)
	if err != nil {
		return nil, err
	}
	validName := regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
	env := map[string]string{}
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeftFunc(lines[i], unicode.IsSpace)
		if line == "" || line[0] == '#' {
			continue
		}
		name, _, _ := strings.Cut(withoutComment(line), "=")
		rest, hasValue := strings.CutPrefix(line[len(name):], "=")
		if name = withoutExport(name); !validName.MatchString(name) {
			return nil, fmt.Errorf("line %d is not NAME=VALUE: a name has only letters, digits, '_', '.' and '-'", i+1)
		}
		if !hasValue {
			if value, set := lookup(name); set {
				env[name] = value
			}
			continue
		}
		value, extraLines, err := parseValue(rest, lines[i+1:])
		if err != nil {
			return nil, fmt.Errorf("line %d: the value of %s %w", i+1, name, err)
		}
		env[name] = value
		i += extraLines
	}
	return env, nil
}

func splitLines(data []byte) ([]string, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		invalid := slices.IndexFunc(bytes.Split(data, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, fmt.Errorf("line %d: %w", invalid+1, err)
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "\x00") }); i >= 0 {
		return nil, fmt.Errorf("line %d has a NUL: save the file as UTF-8", i+1)
	}
	return lines, nil
}

func withoutExport(name string) string {
	if words := strings.Fields(name); len(words) == 2 && words[0] == "export" {
		return words[1]
	}
	return strings.TrimSpace(name)
}

// withoutComment cuts at a # that follows a blank, so that URLs and colours keep theirs.
func withoutComment(text string) string {
	for _, mark := range []string{" #", "\t#"} {
		text, _, _ = strings.Cut(text, mark)
	}
	return text
}

// parseValue reads what follows the "=". A quoted value may go on into the following lines.
func parseValue(text string, following []string) (value string, extraLines int, err error) {
	quoted := strings.TrimLeftFunc(text, unicode.IsSpace)
	if quoted == "" || quoted[0] != '"' && quoted[0] != '\'' {
		return strings.TrimSpace(withoutComment(text)), 0, nil
	}
	quote, line := quoted[0], quoted[1:]
	var unquoted strings.Builder
	for {
		if rest, closed := unquote(&unquoted, line, quote); closed {
			if rest = strings.TrimSpace(rest); rest != "" && rest[0] != '#' {
				return "", 0, errors.New("has text after its closing quote: put the whole value in one pair of quotes")
			}
			return unquoted.String(), extraLines, nil
		}
		if extraLines == len(following) {
			return "", 0, fmt.Errorf("has no closing %c", quote)
		}
		unquoted.WriteByte('\n')
		line = following[extraLines]
		extraLines++
	}
}

// unquote copies line up to the closing quote. Only double quotes have escapes, and an unknown one stays as it is.
func unquote(value *strings.Builder, line string, quote byte) (rest string, closed bool) {
	const escapes, meanings = "nrt\"\\$`", "\n\r\t\"\\$`"
	for i := 0; i < len(line); i++ {
		char := line[i]
		if char == quote {
			return line[i+1:], true
		}
		if char == '\\' && quote == '"' && i+1 < len(line) {
			if known := strings.IndexByte(escapes, line[i+1]); known >= 0 {
				char = meanings[known]
				i++
			}
		}
		value.WriteByte(char)
	}
	return "", false
}
