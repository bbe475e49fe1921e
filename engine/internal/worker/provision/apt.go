package provision

import (
	"context"
	"maps"
	"regexp"
	"strings"

	"example.com/space/engine"
)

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
