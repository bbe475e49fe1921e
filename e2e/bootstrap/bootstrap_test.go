// Package bootstrap tests filling an empty cache on hosts without Debian's tools, given only the packages that doctor
// asks for.
package bootstrap

import (
	"os"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

// distribution is the Linux distribution that a stand-in imitates.
type distribution struct {
	id      string
	install string // how doctor's advice starts
	// equivalents maps the distribution's packages to Debian's. The test fails if doctor advises any other package.
	equivalents map[string]string
	after       string // a script that makes the installed programs more like the distribution's
}

var (
	fedora = distribution{
		id: "fedora", install: "sudo dnf install -y ",
		equivalents: map[string]string{
			"debootstrap": "debootstrap", "gnupg2": "gpgv", "wget": "wget2", "tar": "tar",
			"perl-interpreter": "perl-base", "binutils": "binutils", "xz": "xz-utils", "btrfs-progs": "btrfs-progs", "e2fsprogs": "e2fsprogs",
		},
		after: `ln -sf wget2 /usr/bin/wget`, // Fedora's wget is Wget2
	}
	arch = distribution{
		id: "arch", install: "sudo pacman -S --needed --noconfirm ",
		equivalents: map[string]string{
			"debootstrap": "debootstrap", "gnupg": "gpgv", "wget": "wget", "tar": "tar",
			"perl": "perl-base", "binutils": "binutils", "xz": "xz-utils", "btrfs-progs": "btrfs-progs", "e2fsprogs": "e2fsprogs",
		},
	}
)

type report struct {
	OK     bool
	Checks []struct {
		Name, Fix    string
		OK, Required bool
	}
}

func (s *standIn) doctor() report {
	s.t.Helper()
	return h.Decode[report](s.t, s.run("space", "doctor", "--json").Stdout)
}

// advised returns the Debian equivalents of the packages that doctor requires.
func (s *standIn) advised() (packages []string) {
	s.t.Helper()
	for _, check := range s.doctor().Checks {
		if check.OK || !check.Required {
			continue
		}
		s.t.Logf("%s: %s", check.Name, check.Fix)
		names, installs := strings.CutPrefix(check.Fix, s.install)
		if !installs {
			s.t.Fatalf("the fix for %s does not start with %q", check.Name, s.install)
		}
		for name := range strings.FieldsSeq(names) {
			if s.equivalents[name] == "" {
				s.t.Fatalf("%s is not known to be a package of %s", name, s.id)
			}
			packages = append(packages, s.equivalents[name])
		}
	}
	return packages
}

// prepared returns a stand-in whose user has followed doctor's advice, once.
func prepared(t *testing.T, d distribution) *standIn {
	t.Helper()
	if os.Getenv("SPACE_TEST_BOOTSTRAP") == "" {
		t.Skip("takes many minutes: run `make test-bootstrap`")
	}
	const debianThings = `! command -v apt apt-get dpkg dpkg-deb mmdebstrap && ! test -e /etc/apt && ! test -e "$SPACE_CACHE"`
	s := newStandIn(t, d)
	s.run("sh", "-c", debianThings+" && ! ls /usr/share/keyrings/*").OK()

	s.add(s.advised())
	s.run("sh", "-ec", s.after).OK()
	s.run("sh", "-c", debianThings).OK()
	if after := s.doctor(); !after.OK {
		t.Fatalf("doctor wants more: %+v", after)
	}
	return s
}

// refusesOtherKeys shows that signatures are checked, with a real keyring whose keys no longer sign the archive.
func (s *standIn) refusesOtherKeys() {
	s.t.Helper()
	const retired = "SPACE_DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-removed-keys.gpg"
	s.add([]string{"debian-archive-keyring"})
	s.run("env", retired, "space", "up", "--mode", "direct", "--yes").Fails(1, "No key in the keyring")
	s.run("rm", "-r", "/usr/share/keyrings").OK()
}

func TestFedoraStandInGoesFromAnEmptyCacheToASandbox(t *testing.T) {
	s := prepared(t, fedora)
	s.refusesOtherKeys()
	// This command takes longer than the harness's timeout.
	if output, err := s.command("space", "up", "--mode", "direct", "--yes").CombinedOutput(); err != nil {
		t.Fatalf("space up: %v\n%s", err, output)
	}
	release := s.run("space", "run", "--", "cat", "/etc/os-release", "/etc/apt/sources.list.d/debian.sources").OK()
	h.Contains(t, release, "VERSION_CODENAME=trixie", "Suites: trixie-security")
}

func TestArchStandInReachesTheSignatureCheck(t *testing.T) {
	prepared(t, arch).refusesOtherKeys()
}
