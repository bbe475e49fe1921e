package provision

import (
	"context"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"example.com/space/engine"
	"example.com/space/engine/internal/guestapi"
	"example.com/space/engine/internal/passwd"
)

// locations returns the mirrors of those uses that can be written into a settings file as one word.
func (p Provision) locations(uses ...engine.MirrorUse) (found []string) {
	for _, mirror := range p.Mirrors {
		if slices.Contains(uses, mirror.Use) &&
			!strings.ContainsFunc(mirror.URL, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
			found = append(found, mirror.URL)
		}
	}
	return found
}

func setting(name string, values []string, separator string) string {
	if len(values) == 0 {
		return ""
	}
	return name + "=" + strings.Join(values, separator) + "\n"
}

// pipSettings also names the CA bundle, since sudo drops the environment variables that name it.
func (p Provision) pipSettings() string {
	var plain []string
	for _, location := range p.locations(engine.MirrorPip, engine.MirrorPipExtra) {
		if at, err := url.Parse(location); err == nil && at.Scheme == "http" {
			plain = append(plain, at.Host) // pip ignores an http index otherwise
		}
	}
	return "[global]\ncert=" + bundlePath + "\n" + setting("index-url", p.locations(engine.MirrorPip), " ") +
		setting("extra-index-url", p.locations(engine.MirrorPipExtra), " ") + setting("trusted-host", plain, " ")
}

// configureTools writes each tool's lowest-priority settings file, and returns the files' digests. Environment
// variables would override the user's own files.
func (p Provision) configureTools(ctx context.Context, g *guest, last map[string]string) map[string]string {
	written := map[string]string{}
	offer := func(target guestapi.FileTarget, content string) {
		if before, known := last[target.Path]; known {
			if written[target.Path] = before; before == digest([]byte(content)) {
				return
			}
		}
		if g.mayReplace(ctx, target.Path, last[target.Path]) && g.write(ctx, target, []byte(content)) == nil {
			written[target.Path] = digest([]byte(content))
		}
	}
	offer(asRoot("/etc/xdg/pip/pip.conf"), p.pipSettings())
	offer(asRoot(loginPathFile), loginPathScript)
	// Where npm looks depends on who packaged it.
	for _, file := range []string{"/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"} {
		offer(asRoot(file), "cafile="+bundlePath+"\n"+setting("registry", p.locations(engine.MirrorNPM), " "))
	}
	proxies := p.locations(engine.MirrorGo)
	if len(proxies) > 0 {
		proxies = append(proxies, "direct")
	}
	// Go has no file for the whole system that would outlast its installation.
	accounts, _ := g.read(ctx, "/etc/passwd")
	for _, target := range goSettingsFiles(accounts) {
		if len(proxies) > 0 || last[target.Path] != "" {
			offer(target, setting("GOPROXY", proxies, ","))
		}
	}
	return written
}

// mayReplace reports whether a file never existed, or is unchanged since provisioning wrote it.
func (g *guest) mayReplace(ctx context.Context, file, writtenDigest string) bool {
	info, err := g.stat(ctx, file)
	if writtenDigest == "" || err != nil || info.Type != engine.FileRegular {
		return writtenDigest == "" && missing(err)
	}
	content, err := g.read(ctx, file)
	return err == nil && digest(content) == writtenDigest
}

// goSettingsFiles returns the Go settings files of root and of the first few regular users in a passwd file.
func goSettingsFiles(accounts []byte) (files []guestapi.FileTarget) {
	const most = 4
	passwd.EachUser(accounts, func(user passwd.User) {
		if len(files) < most && path.IsAbs(user.Home) && (user.Uid == 0 || user.Uid >= 1000 && user.Uid < 60000) {
			files = append(files, guestapi.FileTarget{Path: path.Join(user.Home, ".config/go/env"), User: strconv.Itoa(user.Uid)})
		}
	})
	return files
}

var stockArchives = map[engine.MirrorUse]*regexp.Regexp{
	engine.MirrorDebian:         regexp.MustCompile(`^https?://[a-z0-9.-]+\.debian\.org/debian$`),
	engine.MirrorDebianSecurity: regexp.MustCompile(`^https?://[a-z0-9.-]+\.debian\.org/debian-security$`),
}

// configureApt points Debian's own archives at the mirrors, and returns the mirror that each now uses.
func (p Provision) configureApt(ctx context.Context, g *guest, sources []aptSource, last map[engine.MirrorUse]string) map[engine.MirrorUse]string {
	chosen := map[engine.MirrorUse]string{}
	for use := range stockArchives {
		chosen[use] = append(p.locations(use), last[use])[0]
	}
	g.repointApt(ctx, sources, last, chosen)
	return chosen
}

type aptSource struct{ file, content string }

// aptSources reads the files that name Debian's archives. An image may have none.
func (g *guest) aptSources(ctx context.Context) (sources []aptSource) {
	for _, file := range []string{"/etc/apt/sources.list.d/debian.sources", "/etc/apt/sources.list"} {
		if content, err := g.read(ctx, file); err == nil {
			sources = append(sources, aptSource{file, string(content)})
		}
	}
	return sources
}

// ownArchives returns the first of Debian's own servers that the image names for each archive, unless one is known.
func ownArchives(sources []aptSource, known map[engine.MirrorUse]string) map[engine.MirrorUse]string {
	own := map[engine.MirrorUse]string{}
	maps.Copy(own, known)
	for _, source := range sources {
		for _, word := range commentOrLocation.FindAllString(source.content, -1) {
			for use, stock := range stockArchives {
				if location := strings.TrimRight(word, "/"); own[use] == "" && stock.MatchString(location) {
					own[use] = location
				}
			}
		}
	}
	return own
}

func (g *guest) repointApt(ctx context.Context, sources []aptSource, last, chosen map[engine.MirrorUse]string) {
	for _, source := range sources {
		if changed := repoint(source.content, last, chosen); changed != source.content {
			_ = g.write(ctx, asRoot(source.file), []byte(changed))
		}
	}
}

var commentOrLocation = regexp.MustCompile(`#.*|\S+://\S+`)

// repoint replaces Debian's own servers and the mirrors last chosen. Any other is the image's or the user's choice.
func repoint(sources string, last, chosen map[engine.MirrorUse]string) string {
	const maxReplaced = 64
	replaced := 0
	return commentOrLocation.ReplaceAllStringFunc(sources, func(word string) string {
		location := strings.TrimRight(word, "/")
		for _, use := range []engine.MirrorUse{engine.MirrorDebian, engine.MirrorDebianSecurity} {
			if chosen[use] != last[use] && chosen[use] != "" && replaced < maxReplaced &&
				(location == last[use] || stockArchives[use].MatchString(location)) {
				replaced++
				return chosen[use]
			}
		}
		return word
	})
}
