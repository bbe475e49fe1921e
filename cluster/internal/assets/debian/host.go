package debian

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const oldKeyringHint = "No key in the keyring has signed this archive. Unset " + KeyringEnv + ", or set it to a keyring file " +
	"that holds the key of your mirror or Debian's newest."

// archiveKeys has the public keys that sign Debian 13's archive, since a host's own keyring may be older or missing. It is
// debian-archive-{bookworm-automatic,trixie-automatic,trixie-stable}.gpg of Debian's package debian-archive-keyring.
//
//go:embed archive-keys.gpg
var archiveKeys []byte

// tools is what a bootstrap needs from the host.
type tools struct {
	debootstrap string
	keyring     []byte
}

// CheckHost reports what this host lacks for a bootstrap, naming the package to install. It needs no privileges.
func CheckHost() error {
	_, err := findTools()
	return err
}

func findTools() (tools, error) {
	if runtime.GOARCH != Architecture {
		return tools{}, fmt.Errorf("this host is %s, and only x86_64 is supported", runtime.GOARCH)
	}
	var problems []error
	debootstrap := findProgram("debootstrap")
	if debootstrap == "" {
		problems = append(problems, errors.New("debootstrap is not installed: install the package debootstrap"))
	}
	// Recent versions of debootstrap take any of these.
	if findProgram("gpgv", "sqv", "sopv") == "" {
		problems = append(problems, errors.New("gpgv, which checks Debian's signatures, is not installed: "+
			"install the package gpgv (gnupg2 on Fedora, gnupg on Arch)"))
	}
	keyring, err := readKeyring()
	return tools{debootstrap: debootstrap, keyring: keyring}, errors.Join(append(problems, err)...)
}

// findProgram also looks in the sbin folders, which an ordinary user's PATH often lacks.
func findProgram(names ...string) string {
	for _, dir := range filepath.SplitList(searchPath()) {
		for _, name := range names {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return ""
}

func searchPath() string {
	if path := os.Getenv("PATH"); path != "" {
		return path + ":" + systemPath
	}
	return systemPath
}

func readKeyring() ([]byte, error) {
	path := os.Getenv(KeyringEnv)
	if path == "" {
		return archiveKeys, nil
	}
	keyring, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: correct or unset it", KeyringEnv, err)
	}
	return keyring, nil
}

// CABundle returns the file of the CAs that the host trusts, or "".
func CABundle() string {
	return firstFile(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem")
}

func firstFile(paths ...string) string {
	i := slices.IndexFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular()
	})
	if i < 0 {
		return ""
	}
	return paths[i]
}
