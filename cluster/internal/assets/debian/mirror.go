package debian

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// Variables that override what is found on the host.
const (
	MirrorEnv  = "SPACE_DEBIAN_MIRROR"
	KeyringEnv = "SPACE_DEBIAN_KEYRING"
)

// archive is where packages come from.
type archive struct {
	main     string
	security string // "" if the mirror has no known security archive
}

// network is how this host reaches Debian.
type network struct {
	archive          // used to build; may hold credentials
	shipped archive  // written into finished roots
	proxy   []string // as environment variables
}

func discoverNetwork(ctx context.Context, debootstrap string) (network, error) {
	script, err := os.ReadFile(debootstrap)
	if err != nil {
		return network{}, err
	}
	fallback := defaultArchive(string(script))
	targets := askApt(ctx, "apt-get", TargetsQuery()...)
	chosen, err := chooseArchive(os.Getenv(MirrorEnv), hostArchive(targets), fallback)
	if err != nil {
		return network{}, err
	}
	aptProxies := askApt(ctx, "apt-config", "dump", "--format", "%f=%v%n", "Acquire::http::Proxy", "Acquire::https::Proxy")
	return network{
		archive: chosen,
		shipped: shippedArchive(chosen, fallback),
		proxy:   proxyEnv(os.Getenv, aptProxies, chosen.main),
	}, nil
}

// TargetsQuery is the arguments for which apt-get prints a "label|uri" line for each of its repositories.
func TargetsQuery() []string {
	return []string{"indextargets", "--format", "$(LABEL)|$(REPO_URI)", "Created-By: Packages"}
}

// Mirrors returns the Debian archives that this host is set to use, given apt's answer to TargetsQuery.
// They may be empty, or hold credentials.
func Mirrors(targets string) (main, security string) {
	script, _ := os.ReadFile(findProgram("debootstrap")) // without it there is no default
	chosen, _ := chooseArchive(os.Getenv(MirrorEnv), hostArchive(targets), defaultArchive(string(script)))
	return chosen.main, chosen.security
}

// ShippedMirrors returns the archives that the root names once it is sealed.
func (r *Root) ShippedMirrors() (main, security string) {
	return r.network.shipped.main, r.network.shipped.security
}

// askApt returns "" on a host that has no apt.
func askApt(ctx context.Context, program string, args ...string) string {
	out, _ := exec.CommandContext(ctx, program, args...).Output()
	return string(out)
}

var defaultMirrorLine = regexp.MustCompile(`(?m)^DEF_MIRROR="?(https?://[^"\s]+)`)

// defaultArchive reads debootstrap's own default, which serves the security archive beside the main one.
func defaultArchive(script string) archive {
	match := defaultMirrorLine.FindStringSubmatch(script)
	if match == nil {
		return archive{}
	}
	mirror := strings.TrimRight(match[1], "/")
	return archive{main: mirror, security: mirror + "-security"}
}

// hostArchive picks Debian's own repositories from apt's "label|uri" lines, passing over Ubuntu's and third parties'.
func hostArchive(targets string) archive {
	var found archive
	for line := range strings.Lines(targets) {
		label, uri, _ := strings.Cut(strings.TrimSpace(line), "|")
		if uri = strings.TrimRight(uri, "/"); !isWebURL(uri) {
			continue
		}
		switch label {
		case "Debian":
			found.main = cmp.Or(found.main, uri)
		case "Debian-Security":
			found.security = cmp.Or(found.security, uri)
		}
	}
	return found
}

func chooseArchive(override string, host, fallback archive) (archive, error) {
	chosen := host
	if override != "" {
		if !isWebURL(override) {
			return archive{}, fmt.Errorf("%s is %q, which is not an http or https URL: correct or unset it", MirrorEnv, redact(override))
		}
		chosen = archive{main: strings.TrimRight(override, "/")}
	}
	chosen.main = cmp.Or(chosen.main, fallback.main)
	if chosen.main == "" {
		return archive{}, fmt.Errorf("neither apt nor debootstrap names a Debian mirror: set %s to the URL of one", MirrorEnv)
	}
	if chosen.main == fallback.main {
		chosen.security = cmp.Or(chosen.security, fallback.security)
	}
	return chosen, nil
}

// shippedArchive keeps the host's mirror unless it takes credentials or is on loopback, where no guest could use it.
func shippedArchive(chosen, fallback archive) archive {
	if !usableByGuest(chosen.main) {
		return fallback
	}
	if !usableByGuest(chosen.security) {
		chosen.security = ""
	}
	return chosen
}

func usableByGuest(mirror string) bool {
	u, err := url.Parse(mirror)
	if err != nil || u.User != nil || u.Hostname() == "" || u.Hostname() == "localhost" {
		return false
	}
	addr, err := netip.ParseAddr(u.Hostname())
	return err != nil || !addr.IsLoopback()
}

func isWebURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && !strings.ContainsAny(text, " \t")
}

// sources renders the archive for apt.
func (a archive) sources() string {
	stanza := func(uri, suite string) string {
		if uri == "" {
			return ""
		}
		return "Types: deb\nURIs: " + uri + "\nSuites: " + suite +
			"\nComponents: main\nSigned-By: /usr/share/keyrings/debian-archive-keyring.gpg\n\n"
	}
	return stanza(a.main, Suite) + stanza(a.security, Suite+"-security")
}

// proxyEnv ranks proxies as apt does: its setting for the mirror's host, its general one, then the environment.
// The names are in lower case, the only form that wget and apt both read.
func proxyEnv(getenv func(string) string, aptConfig, mirror string) []string {
	settings := map[string]string{}
	for line := range strings.Lines(aptConfig) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[strings.ToLower(name)] = value
	}
	var host string
	if u, err := url.Parse(mirror); err == nil {
		host = strings.ToLower(u.Hostname())
	}
	var env []string
	for _, scheme := range []string{"http", "https", "no"} {
		name, setting := scheme+"_proxy", "acquire::"+scheme+"::proxy"
		value := cmp.Or(settings[setting+"::"+host], settings[setting], getenv(name), getenv(strings.ToUpper(name)))
		if value != "" && value != "DIRECT" && value != "false" {
			env = append(env, name+"="+value)
		}
	}
	return env
}
