package debian

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const oldKeyringHint = "This host's Debian keyring may be older than Debian 13. Upgrade the package debian-archive-keyring " +
	"(debian-keyring on Fedora), or set " + KeyringEnv + " to a keyring file that holds Debian 13's archive key."

// tools is what a bootstrap needs from the host.
type tools struct{ debootstrap, keyring string }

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
	keyring, err := findKeyring()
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

func findKeyring() (string, error) {
	if path := os.Getenv(KeyringEnv); path != "" {
		if firstFile(path) == "" {
			return "", fmt.Errorf("%s names %s, which is not a file: correct or unset it", KeyringEnv, path)
		}
		return filepath.Abs(path)
	}
	path := firstFile("/usr/share/keyrings/debian-archive-keyring.gpg", "/usr/share/keyrings/debian-archive-keyring.pgp")
	if path == "" {
		return "", errors.New("the keyring that verifies Debian's packages is not installed: " +
			"install the package debian-archive-keyring (debian-keyring on Fedora), or set " + KeyringEnv + " to a copy")
	}
	return path, nil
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
