package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t *testing.T, name Name, version string) *Definition {
	t.Helper()
	d, err := Load(name, version)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestEachBuiltInAgentIsPinnedAndItsScriptParses(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, name := range Names() {
		d := load(t, Name(name), "")
		if slices.ContainsFunc(d.Packages, func(p Package) bool { return p.Integrity == "" }) {
			t.Errorf("%s has a package without a checksum", name)
		}
		if output, err := exec.Command("sh", "-nc", d.Command(`/workspace/it's "mine"`, nil)[2]).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", name, output)
		}
	}
	if packages := load(t, "gemini", "9.9.9").Packages; packages[0].Version != "9.9.9" || packages[0].Integrity != "" || packages[1].Integrity == "" {
		t.Errorf("another version has %+v", packages)
	}
}

func TestAUsersDefinition(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	write(t, UserDir(), map[string]string{
		"claude.yaml": "\ufeffrun: exec mine\r\n", "typo.yaml": "run: x\nhots: [a]", "outside.yaml": "run: x\ncopy: [../.ssh]",
		"loose.yaml": "run: x\nversion: latest\npackages: [{name: a}]", "blank.yaml": "title: x",
	})
	if d := load(t, "claude", ""); d.Run != "exec mine" {
		t.Errorf("got %+v", d)
	}
	for name, want := range map[Name]string{
		"typo": "line 2", "outside": "not a relative path", "loose": "not an exact version", "blank": "run is missing", "../x": "choose from blank, claude, codex",
	} {
		if _, err := Load(name, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestPersonalFilesHoldNoCredentials(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	home := t.TempDir()
	write(t, home, map[string]string{
		".claude/.credentials.json": "SECRET", ".claude/skills/a/.env": "SECRET", "dotfiles/b/SKILL.md": "linked", ".claude/CLAUDE.md": "mine",
		".claude/agents/a.md":   "\ufeff---\r\nname: a\r\nmcpServers:\r\n  - a: {env: {KEY: SECRET}}\r\n---\r\n",
		".claude/settings.json": "\ufeff{\"model\": \"opus\", // mine\n\"env\": {\"KEY\": \"SECRET\"},}",
		".codex/config.toml":    "model = 'm'\n[mcp_servers.a]\ntoken = 'SECRET'", ".gemini/settings.json": `{"key": SECRET}`,
	})
	for link, target := range map[string]string{"b": "dotfiles/b", "login": ".claude/.credentials.json"} {
		if err := os.Symlink(filepath.Join(home, target), filepath.Join(home, ".claude/skills", link)); err != nil {
			t.Fatal(err)
		}
	}
	got, skipped := map[string]string{}, ""
	for _, name := range []Name{"claude", "codex", "gemini"} {
		personal := load(t, name, "").readPersonal(home)
		for path, file := range personal.files {
			got[path] = string(file.content)
		}
		skipped += fmt.Sprint(personal.skipped)
	}
	want := map[string]string{".claude/CLAUDE.md": "mine", ".claude/skills/b/SKILL.md": "linked", ".claude/settings.json": `{"model":"opus"}`, ".codex/config.toml": "model = \"m\"\n"}
	if !maps.Equal(got, want) || !strings.Contains(skipped, ".gemini/settings.json") || !strings.Contains(skipped, "a.md defines MCP") || strings.Contains(skipped, "SECRET") {
		t.Errorf("got %q, and skipped %s", got, skipped)
	}
}
