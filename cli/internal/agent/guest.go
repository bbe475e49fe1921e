package agent

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/klauspost/compress/gzip"

	"example.com/space/cli/internal/commands"
	"example.com/space/cli/internal/workspace"
	"example.com/space/engine"
	"example.com/space/engine/client"
)

// stateDir is where the hook reports turns. It is on the sandbox's disk, so it goes back with a rewind.
const stateDir = "/var/tmp/space-agent"

// hookScript takes "prompt" or "end", and the agent's JSON as a second argument or on stdin.
const hookScript = `#!/bin/sh
cd ` + stateDir + ` || exit 0
if [ $# -gt 1 ]; then printf %%s "$2"; else cat; fi >"new.$$"
[ "$1" != end ] || mv -f prompt asked 2>/dev/null
: >used-%s
mv -f "new.$$" "$1"
`

func (d *Definition) hook() string { return fmt.Sprintf(hookScript, d.Name) }

// Deliver copies the agent's files into a sandbox, unless it has them. It reports whether it did.
func (d *Definition) Deliver(ctx context.Context, files *client.Files, cache Cache, starting func(Package)) (bool, error) {
	hook := path.Join(d.dir(), "hook")
	files = files.As("0:0")
	if _, err := files.Stat(ctx, hook, false); engine.CodeOf(err) != engine.CodeNotFound {
		return false, err
	}
	if err := cache.Download(ctx, d, starting); err != nil {
		return false, err
	}
	for _, p := range d.Packages {
		if err := upload(ctx, files, path.Join(d.dir(), p.Dir), func(to *tar.Writer) error { return repack(to, cache.path(p)) }); err != nil {
			return false, fmt.Errorf("cannot copy %s in: %w", p.Name, err)
		}
	}
	_, err := files.Write(ctx, hook, strings.NewReader(d.hook()), 0o755) // last, since it marks the folder as whole
	return true, err
}

func upload(ctx context.Context, files *client.Files, dir string, fill func(*tar.Writer) error) error {
	return workspace.StreamTar(func(archive io.Reader) error { return files.WriteArchive(ctx, dir, archive) }, fill)
}

// repack takes the files of a package out of its top folder.
func repack(to *tar.Writer, tarball string) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for from := tar.NewReader(plain); ; {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, name, _ := strings.Cut(header.Name, "/"); header.Typeflag == tar.TypeReg { // npm installs nothing else
			if err := to.WriteHeader(&tar.Header{Name: name, Size: header.Size, Mode: header.Mode&0o111 | 0o644, ModTime: header.ModTime}); err != nil {
				return err
			} else if _, err := io.Copy(to, from); err != nil {
				return err
			}
		}
	}
}

// Command starts the agent in the workspace. With no arguments, it continues the last conversation, if there was one.
func (d *Definition) Command(workspaceDir string, args []string) []string {
	quoted, _ := json.Marshal(workspaceDir) // a string always encodes
	script := commands.AgentScriptStart + fmt.Sprintf("%s AGENT_HOOK=%[1]s/hook AGENT_WORKSPACE=%s\nmkdir -p %s\n[ $# -gt 0 ] || [ ! -e %[3]s/used-%s ] || set -- %s\n",
		d.dir(), shellescape.Quote(string(quoted)), stateDir, d.Name, shellescape.QuoteCommand(d.Resume))
	return append([]string{"/bin/sh", "-c", script + d.Run, string(d.Name)}, args...)
}

// Tag marks the agent's process, if that has a terminal.
func (d *Definition) Tag() string { return "agent:" + string(d.Name) }

// TakeEndedTurn reports whether the hook has ended a turn, with its prompt. Only one caller gets each turn.
func TakeEndedTurn(ctx context.Context, files *client.Files) (prompt string, ended bool) {
	prompt, ended = readPrompt(ctx, files, "end")
	if !ended || files.Remove(ctx, stateDir+"/end", false) != nil {
		return "", false
	}
	if asked, found := readPrompt(ctx, files, "asked"); found && files.Remove(ctx, stateDir+"/asked", false) == nil {
		prompt = cmp.Or(asked, prompt)
	}
	return prompt, true
}

// HasEndedTurn is whether TakeEndedTurn would find one.
func HasEndedTurn(ctx context.Context, files *client.Files) bool {
	_, err := files.Stat(ctx, stateDir+"/end", false)
	return err == nil
}

// OpenTurn returns the prompt of a turn that has begun, and has no checkpoint yet.
func OpenTurn(ctx context.Context, files *client.Files) (prompt string, open bool) {
	for _, name := range []string{"prompt", "asked", "end"} {
		if prompt, open = readPrompt(ctx, files, name); open {
			break
		}
	}
	return prompt, open
}

func readPrompt(ctx context.Context, files *client.Files, name string) (prompt string, found bool) {
	const maxBytes = 1 << 20
	file, err := files.Open(ctx, path.Join(stateDir, name))
	if err != nil {
		return "", false
	}
	defer file.Close()
	var report struct {
		Prompt   string   `json:"prompt"`
		Messages []string `json:"input-messages"`
	}
	if _ = json.NewDecoder(io.LimitReader(file, maxBytes)).Decode(&report); len(report.Messages) > 0 { // a turn counts without its prompt too
		return report.Messages[len(report.Messages)-1], true
	}
	return report.Prompt, true
}
