package agent

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"

	"example.com/space/engine"
	"example.com/space/engine/client"
	"example.com/space/engine/lib/textfile"
)

const (
	maxPersonalBytes = 32 << 20
	maxPersonalDepth = 12
)

// personalFiles are the user's instructions, skills and settings for an agent, by their paths in the home folder.
type personalFiles struct {
	home    string
	logins  []fs.FileInfo
	files   map[string]personalFile
	size    int64
	skipped []error
}

type personalFile struct {
	content []byte
	mode    fs.FileMode
}

// Personalize copies the user's files from the host's home folder to the sandbox's. Settings that the sandbox has already
// stay. It returns what it had to leave out.
func (d *Definition) Personalize(ctx context.Context, files *client.Files, hostHome, guestHome string) (skipped []error, err error) {
	personal := d.readPersonal(hostHome)
	for name := range d.Settings {
		if _, wanted := personal.files[name]; wanted {
			if _, err := files.Stat(ctx, path.Join(guestHome, name), false); engine.CodeOf(err) != engine.CodeNotFound {
				delete(personal.files, name)
			}
		}
	}
	if len(personal.files) == 0 {
		return personal.skipped, nil
	}
	return personal.skipped, upload(ctx, files, guestHome, func(archive *tar.Writer) error {
		for name, file := range personal.files {
			if err := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(file.content)), Mode: int64(file.mode), ModTime: time.Now()}); err != nil {
				return err
			} else if _, err := archive.Write(file.content); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Definition) readPersonal(home string) *personalFiles {
	p := &personalFiles{home: home, files: map[string]personalFile{}}
	for _, name := range d.Logins {
		if info, err := os.Stat(filepath.Join(home, name)); err == nil {
			p.logins = append(p.logins, info)
		}
	}
	for _, name := range d.Copy {
		p.add(name, 0)
	}
	for name, keys := range d.Settings {
		if p.add(name, maxPersonalDepth); p.files[name].content == nil {
			continue
		}
		content, err := keepKeys(name, p.files[name].content, keys)
		if p.files[name] = (personalFile{content, 0o600}); err != nil {
			delete(p.files, name)
			p.skipped = append(p.skipped, fmt.Errorf("~/%s cannot be read: %w", name, err))
		}
	}
	return p
}

// add follows links, as dotfile managers make them, but never to a login. It skips hidden files, such as a skill's .env.
func (p *personalFiles) add(name string, depth int) {
	whole := filepath.Join(p.home, name)
	info, err := os.Stat(whole)
	switch {
	case errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(p.logins, func(login fs.FileInfo) bool { return os.SameFile(login, info) }):
		return
	case err != nil:
	case info.IsDir() && depth < maxPersonalDepth:
		var entries []fs.DirEntry
		entries, err = os.ReadDir(whole)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "node_modules" {
				p.add(path.Join(name, entry.Name()), depth+1)
			}
		}
	case !info.Mode().IsRegular():
	case p.size+info.Size() > maxPersonalBytes:
		err = fmt.Errorf("~/%s is past the limit of %d MiB", name, maxPersonalBytes>>20)
	default:
		var content []byte
		if content, err = os.ReadFile(whole); err == nil && definesServers(content) {
			err = fmt.Errorf("~/%s defines MCP servers, which may hold credentials", name)
		} else if err == nil {
			p.files[name], p.size = personalFile{content, info.Mode().Perm()}, p.size+info.Size()
		}
	}
	if err != nil {
		p.skipped = append(p.skipped, err)
	}
}

// definesServers looks in the front matter of a Markdown file, as those in .claude/agents have.
func definesServers(content []byte) bool {
	text, _ := textfile.Decode(content) // another kind of file has no front matter
	rest, has := strings.CutPrefix(strings.TrimSpace(text), "---")
	frontMatter, _, _ := strings.Cut(rest, "\n---")
	return has && regexp.MustCompile(`(?im)^["']?mcp_?servers["']?\s*:`).MatchString(frontMatter)
}

// keepKeys returns a TOML or JSON file with only some of its top-level keys.
func keepKeys(name string, data []byte, keys []string) ([]byte, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	settings, encode := map[string]any{}, json.Marshal
	if path.Ext(name) == ".toml" {
		encode, err = toml.Marshal, toml.Unmarshal([]byte(text), &settings)
	} else if data, err = hujson.Standardize([]byte(text + "\n")); err == nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		return nil, errors.New("its syntax is wrong") // the cause may quote a credential
	}
	maps.DeleteFunc(settings, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	return encode(settings)
}
