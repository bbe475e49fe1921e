package machine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/space/engine/internal/guestapi"
)

// The files of names in /etc are ordinary files that the user may edit. The agent keeps one line of the hosts file.
const (
	hostsFile    = "/etc/hosts"
	hostnameFile = "/etc/hostname"
	resolverFile = "/etc/resolv.conf"
	// preparedMark exists once those files are no longer the image's, which describe the machine that built it.
	preparedMark = "/var/lib/space/etc-prepared"

	localHosts = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	ownAddress = "127.0.1.1\t"
	ownComment = "# this sandbox\n"
)

// ownLine takes any comment, since a user's search and replace may have changed it.
var ownLine = regexp.MustCompile(`(?m)^127\.0\.1\.1\t(\S+).*\t#.*\n`)

func prepareNameFiles() error {
	const resolver = "nameserver " + guestapi.GatewayIP + "\n"
	if _, err := os.Stat(preparedMark); err == nil {
		if _, err := os.Stat(resolverFile); err == nil {
			return nil
		}
		return errors.Join(makeRegular(resolverFile), os.WriteFile(resolverFile, []byte(resolver), 0o644))
	}
	err := errors.Join(makeRegular(hostsFile), makeRegular(hostnameFile), makeRegular(resolverFile),
		edit(hostsFile, func(image string) string { return localHosts + addedHosts(image) }),
		edit(resolverFile, func(string) string { return resolver }), os.MkdirAll(path.Dir(preparedMark), 0o755))
	if err != nil {
		return err
	}
	return os.WriteFile(preparedMark, nil, 0o644)
}

// makeRegular puts an empty file in place of anything else, such as a link to systemd's resolv.conf.
func makeRegular(file string) error {
	if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() {
		return nil
	}
	_ = os.Remove(file)
	return os.WriteFile(file, nil, 0o644)
}

// addedHosts returns the entries that an image adds to the usual ones.
func addedHosts(hosts string) string {
	var kept strings.Builder
	for line := range strings.Lines(hosts) {
		if fields := strings.Fields(line); len(fields) > 1 && !strings.HasPrefix(fields[0], "#") && fields[1] != "localhost" {
			kept.WriteString(strings.Join(fields, " ") + "\n")
		}
	}
	return kept.String()
}

// recordHostname writes the sandbox's name into /etc, and returns the name for the kernel. That is another if the user
// has edited /etc/hostname.
func recordHostname(name string) (hostname string, err error) {
	hostname = name
	var hostnameErr error
	err = edit(hostsFile, func(hosts string) string {
		former, others := cutOwnLine(hosts)
		hostnameErr = edit(hostnameFile, func(content string) string {
			if words := strings.Fields(content); former != "" && len(words) == 1 && words[0] != former {
				hostname = words[0]
			}
			return hostname + "\n"
		})
		names := name
		if hostname != name {
			names += " " + hostname
		}
		return ownAddress + names + "\t" + ownComment + others
	})
	return hostname, errors.Join(err, hostnameErr)
}

// cutOwnLine returns the name on the agent's line of a hosts file, and the other lines.
func cutOwnLine(hosts string) (name, others string) {
	at := ownLine.FindStringSubmatchIndex(hosts)
	if at == nil {
		return "", hosts
	}
	return hosts[at[2]:at[3]], hosts[:at[0]] + hosts[at[1]:]
}

// edit changes a file in place, which needs no new block. A pipe or a huge file there must not stall the agent.
func edit(path string, change func(content string) string) error {
	const largestFile = 8 << 20
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NONBLOCK|unix.O_NOCTTY, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestFile {
		return errors.Join(err, fmt.Errorf("%s is not a file of at most %d bytes", path, largestFile))
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return err
	}
	if changed := change(string(content)); changed != string(content) {
		return rewrite(file, changed)
	}
	return nil
}
