package sshconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// ssh runs the real client on a home's configuration, and returns all that it prints.
func ssh(t *testing.T, home string, args ...string) string {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("needs ssh: install openssh-client")
	}
	cmd := exec.Command("ssh", append([]string{"-F", filepath.Join(home, ".ssh", "config")}, args...)...)
	cmd.Env = []string{"HOME=" + home}
	output, _ := cmd.CombinedOutput()
	return string(output)
}

func install(t *testing.T, proxy, except []string) (home string) {
	home = t.TempDir()
	text, err := Render(proxy, except)
	check(t, err)
	check(t, Folder(filepath.Join(home, ".ssh")).Install(text))
	return home
}

func TestWordsReachTheProxyUnchanged(t *testing.T) {
	const odd = `100%h it's "odd" #$HOME; a=b`
	program := filepath.Join(t.TempDir(), odd)
	check(t, os.WriteFile(program, []byte("#!/bin/sh\nprintf '<%s>' \"$@\" >&2\n"), 0o700))
	home := install(t, []string{program, odd}, nil)
	// A name that did not match would be looked up, so that is ruled out first.
	if settings := ssh(t, home, "-G", "My.box.space"); !strings.Contains(settings, "proxycommand") {
		t.Fatalf("ssh has no proxy:\n%s", settings)
	}
	if got, want := ssh(t, home, "My.box.space"), "<"+odd+"><My.box.space>"; !strings.Contains(got, want) {
		t.Errorf("ssh printed %q, without %q", got, want)
	}
}

func TestOnlySandboxesMatch(t *testing.T) {
	home := install(t, []string{"space"}, []string{"*.example.space"})
	for host, want := range map[string]bool{"dev.space": true, "example.org": false, "git.example.space": false, "it's.space": false} {
		if got := strings.Contains(ssh(t, home, "-G", host), "proxycommand"); got != want {
			t.Errorf("%s has a proxy: %t, want %t", host, got, want)
		}
	}
}

func TestAHostThatReplacesTheProxyGetsNoCredentials(t *testing.T) {
	home := install(t, []string{"space"}, nil)
	if settings := ssh(t, home, "-G", "-J", "jump.invalid", "real.space"); !strings.Contains(settings, "preferredauthentications none\n") {
		t.Errorf("ssh would log in to a host whose key it does not check:\n%s", settings)
	}
}

func TestWhatCannotBeQuotedIsRefused(t *testing.T) {
	for _, text := range []string{"a\nHost *", `a\`} {
		if _, err := Render([]string{text}, nil); err == nil {
			t.Errorf("the path %q passed", text)
		}
		if _, err := Render([]string{"space"}, []string{text}); err == nil {
			t.Errorf("the host %q passed", text)
		}
	}
}

func TestInstallRepeatsAndIsUndone(t *testing.T) {
	const own = "Port 2200\r\nHost *\r\n  User me"
	home := t.TempDir()
	folder, dotfile := Folder(filepath.Join(home, ".ssh")), filepath.Join(home, "dotfile")
	check(t, os.Mkdir(string(folder), 0o700))
	check(t, os.WriteFile(dotfile, []byte(own), 0o600))
	check(t, os.Symlink(dotfile, folder.Config()))
	for _, program := range []string{"old", "new"} {
		text, err := Render([]string{program}, nil)
		check(t, err)
		check(t, folder.Install(text))
	}
	if got := read(t, dotfile); got != include+"\n"+own {
		t.Errorf("the user's file holds %q", got)
	}
	for host, lines := range map[string][]string{"dev.space": {"proxycommand new", "user space-default"}, "example.org": {"port 2200", "user me"}} {
		for _, line := range lines {
			if settings := ssh(t, home, "-G", host); !strings.Contains(settings, line) {
				t.Errorf("%s lacks %q:\n%s", host, line, settings)
			}
		}
	}
	check(t, folder.Uninstall())
	check(t, folder.Uninstall())
	if _, err := os.Stat(folder.Included()); err == nil || read(t, dotfile) != own {
		t.Errorf("the included file is left, or the user's holds %q", read(t, dotfile))
	}
}

func TestAFileOfTheUsersIsLeftAlone(t *testing.T) {
	const own = "Host rocket\n  Port 2200\n"
	folder := Folder(t.TempDir())
	check(t, os.WriteFile(folder.Included(), []byte(own), 0o600))
	check(t, os.WriteFile(folder.Config(), []byte(include), 0o600))
	if folder.Install(signature) == nil || folder.Uninstall() == nil {
		t.Error("it was taken for space's")
	}
	if included, config := read(t, folder.Included()), read(t, folder.Config()); included != own || config != include {
		t.Errorf("the files hold %q and %q", included, config)
	}
}

func TestALinkToASpecialFileIsRefused(t *testing.T) {
	folder, special := Folder(t.TempDir()), filepath.Join(t.TempDir(), "special")
	check(t, syscall.Mknod(special, syscall.S_IFSOCK|0o600, 0))
	check(t, os.Symlink(special, folder.Config()))
	if err := folder.Install(signature); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("got %v", err)
	}
}

func TestTheIncludeDoesNotBuryAByteOrderMark(t *testing.T) {
	folder := Folder(t.TempDir())
	check(t, os.WriteFile(folder.Config(), []byte("\ufeffPort 2200\r\n"), 0o600))
	check(t, folder.Install(signature))
	if got := read(t, folder.Config()); got != include+"\nPort 2200\r\n" {
		t.Errorf("the user's file holds %q", got)
	}
}
