// Package sshconfig writes the OpenSSH configuration that leads NAME.space to a sandbox.
package sshconfig

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"example.com/space/cli/internal/sshd"
)

// Suffix follows a sandbox's name to form its SSH host name.
const Suffix = ".space"

// signature starts the configuration, and so tells it from a file of the user's.
const signature = `# Written by "space ssh-config"`

// ssh hands the ProxyCommand to a shell, with the host's name as typed for %n. Only a single quote could end the quotes
// around it, so a name with one does not match. %h would have lost its capitals.
const layout = signature + `: NAME.space is the sandbox NAME.
Match originalhost "*.space,!*'*%s"
  ProxyCommand %s '%%n'
  User %s
  # The server is the ProxyCommand itself, so its key is new each time and proves nothing.
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  GlobalKnownHostsFile /dev/null
  # It asks for no proof either. If -J leads to a real host instead, that unchecked host gets no key or password.
  PreferredAuthentications none
  CheckHostIP no
  UpdateHostKeys no
  LogLevel ERROR
  CanonicalizeHostname no
  ForwardAgent no
  ForwardX11 no
`

var hostPattern = regexp.MustCompile(`^[A-Za-z0-9_.*?-]+$`)

// Render returns a configuration that runs proxy with the host's name as a further argument, for all but the hosts in except.
func Render(proxy, except []string) (string, error) {
	var words []string
	for _, word := range proxy {
		// ssh reads the line by rules of its own before the shell does, and the two differ on a backslash.
		if strings.ContainsFunc(word, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
			return "", fmt.Errorf("ssh's configuration cannot hold the path %q: use one with no backslash or control character", word)
		}
		words = append(words, strings.ReplaceAll(shellescape.Quote(word), "%", "%%"))
	}
	var excluded strings.Builder
	for _, host := range except {
		if !hostPattern.MatchString(host) {
			return "", fmt.Errorf("%.80q is not a host's name: give one like example.space, or '*.example.space'", host)
		}
		excluded.WriteString(",!" + host)
	}
	return fmt.Sprintf(layout, excluded.String(), strings.Join(words, " "), sshd.DefaultUser), nil
}
