// Package install tests the output of `make dist` and `make install`, outside the checkout.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "example.com/space/e2e/internal/harness"
)

const checkout = "../.."

// artifact returns the one file that `make dist` made of that pattern.
func artifact(t *testing.T, pattern string) string {
	t.Helper()
	dist := os.Getenv("SPACE_TEST_DIST")
	if dist == "" {
		t.Skip("needs the packages: run `make test-install`")
	}
	found, err := filepath.Glob(filepath.Join(dist, pattern))
	h.Check(t, err)
	if len(found) != 1 {
		t.Fatalf("%s has %d of %s", dist, len(found), pattern)
	}
	return found[0]
}

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(args[0], args[1:]...) // Cleanups run after the context of the test has ended.
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// use starts the engine from an installation under prefix, and runs a command in a sandbox.
func use(t *testing.T, prefix, zshFolder string) {
	t.Helper()
	for _, file := range []string{
		"man/man1/space.1.gz", "man/man1/space-up.1.gz", "bash-completion/completions/space",
		"zsh/" + zshFolder + "/_space", "fish/vendor_completions.d/space.fish", "doc/space/README.md",
	} {
		if info, err := os.Stat(filepath.Join(prefix, "share", file)); err != nil || info.Size() == 0 || info.Mode() != 0o644 {
			t.Errorf("%s: %v, %v", file, info, err)
		}
	}
	t.Setenv("SPACE_HOME", filepath.Join(t.TempDir(), "home"))
	space := filepath.Join(prefix, "bin", "space")
	defer run(t, "/", space, "down", "--purge", "--yes")
	run(t, "/", space, "up", "--mode", "direct", "--yes")
	h.Equal(t, "the sandbox's answer", run(t, "/", space, "run", "--", "sh", "-c", "echo $((6*7))"), "42")
}

func TestChecksums(t *testing.T) {
	checked := run(t, filepath.Dir(artifact(t, "SHA256SUMS")), "sha256sum", "--check", "--strict", "SHA256SUMS")
	h.Contains(t, checked, ".deb", ".tar.gz")
}

func TestFromTheDeb(t *testing.T) {
	deb, root := artifact(t, "*.deb"), t.TempDir()
	for line := range strings.Lines(run(t, root, "dpkg-deb", "--contents", deb)) {
		h.Contains(t, line, " root/root ")
	}
	run(t, root, "dpkg-deb", "--extract", deb, root)
	h.Contains(t, run(t, root, "cat", "usr/share/doc/space/copyright"), "Apache License")
	use(t, filepath.Join(root, "usr"), "vendor-completions")
}

func TestFromTheTarball(t *testing.T) {
	tarball, prefix := artifact(t, "*.tar.gz"), t.TempDir()
	run(t, prefix, "tar", "--strip-components=1", "-xf", tarball)
	use(t, prefix, "site-functions")

	t.Setenv("SPACE_CACHE", t.TempDir())
	advice := run(t, "/", "sh", "-c", `"$0" uninstall --yes 2>&1 | tail -n 1`, filepath.Join(prefix, "bin", "space"))
	h.Contains(t, advice, "rm -r "+prefix)
	run(t, prefix, "sh", "-c", advice)
	h.Equal(t, "the files left after uninstall's advice", run(t, prefix, "find", ".", "-type", "f"), "")
}

// This installs the last commit, and not the working tree.
func TestFromAClone(t *testing.T) {
	artifact(t, "SHA256SUMS")
	if testing.Short() {
		t.Skip("builds the programs again: run `make test-install` without SHORT")
	}
	source, err := filepath.Abs(checkout)
	h.Check(t, err)
	clone, root := t.TempDir(), filepath.Join(t.TempDir(), "a root")
	config := filepath.Join(t.TempDir(), "gitconfig") // under sudo, the checkout is another user's
	h.Check(t, os.WriteFile(config, []byte("[safe]\ndirectory = *\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	run(t, clone, "git", "clone", "--quiet", "file://"+source, ".")
	run(t, clone, "make", "install", "DESTDIR="+root, "PREFIX=/opt/space")
	h.Check(t, os.RemoveAll(clone))
	use(t, filepath.Join(root, "opt", "space"), "site-functions")
}

func TestDebianVersionsAreValidAndInOrder(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Skip("needs dpkg")
	}
	earlier := "0~"
	for _, build := range [][2]string{
		{"fe6aa23", "100"}, {"1234567", "200"}, {"1234567-dirty", "200"}, {"dev", "300"}, {"nightly/a_b:c-2-g7e6aa23", "400"},
		{"v0.9.0", "0"}, {"v1.0.0-rc.1", "0"}, {"v1.0.0-rc.1-2-gfe6aa23", "0"}, {"v1.0.0-rc.2", "0"}, {"v1.0.0", "0"},
		{"v1.0.0-9-gfe6aa23", "0"}, {"v1.0.0-9-gfe6aa23-dirty", "0"}, {"v1.0.0-10-g1e6aa23", "0"}, {"1.0.1", "0"}, {"1.0.1-dirty", "0"},
	} {
		version := run(t, checkout, "cmd/packaging/debian-version", build[0], build[1])
		run(t, checkout, "dpkg", "--validate-version", version)
		run(t, checkout, "dpkg", "--compare-versions", earlier, "lt", version)
		earlier = version
	}
}
