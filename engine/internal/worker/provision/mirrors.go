package provision

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"example.com/space/engine"
)

// oneWord needs no escapes in any of the settings files.
var oneWord = regexp.MustCompile(`^[][\w:/.~%@+=,-]+$`)

// locations returns the mirrors of those uses that can be written into a settings file.
func (p Provision) locations(uses ...engine.MirrorUse) (found []string) {
	for _, mirror := range p.Mirrors {
		if slices.Contains(uses, mirror.Use) && oneWord.MatchString(mirror.URL) {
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

// plainHosts returns the mirrors that have no TLS, which some tools use only if they are told to.
func (p Provision) plainHosts(uses ...engine.MirrorUse) (plain []*url.URL) {
	for _, location := range p.locations(uses...) {
		if at, err := url.Parse(location); err == nil && at.Scheme == "http" {
			plain = append(plain, at)
		}
	}
	return plain
}

// pipSettings also names the CA bundle, since sudo in a build's step drops the variables that name it.
func (p Provision) pipSettings() string {
	var plain []string
	for _, at := range p.plainHosts(engine.MirrorPip, engine.MirrorPipExtra) {
		plain = append(plain, at.Host)
	}
	return "[global]\ncert=" + bundlePath + "\n" + setting("index-url", p.locations(engine.MirrorPip), " ") +
		setting("extra-index-url", p.locations(engine.MirrorPipExtra), " ") + setting("trusted-host", plain, " ")
}

// each fills a format with each of the mirrors of a use. In it, %q is a valid string of TOML and of YAML.
func (p Provision) each(use engine.MirrorUse, format string) (text string) {
	for _, location := range p.locations(use) {
		text += fmt.Sprintf(format, location)
	}
	return text
}

// configureTools writes each tool's lowest-priority settings file. Environment variables would override the user's
// own files. final is false while the image is being built.
func (p Provision) configureTools(ctx context.Context, files *settingsFiles, homes []home, final bool) {
	files.offer(ctx, asRoot("/etc/xdg/pip/pip.conf"), p.pipSettings())
	files.offer(ctx, asRoot("/etc/uv/uv.toml"),
		p.each(engine.MirrorPipExtra, "[[index]]\nurl = %q\n")+p.each(engine.MirrorPip, "[[index]]\nurl = %q\ndefault = true\n"))
	files.offer(ctx, asRoot("/etc/xdg/pdm/config.toml"), p.each(engine.MirrorPip, "[pypi]\nurl = %q\n"))
	// Cargo reads the settings of each folder above the project.
	files.offer(ctx, asRoot("/.cargo/config.toml"),
		p.each(engine.MirrorCargo, "[source.crates-io]\nreplace-with = \"host\"\n[source.host]\nregistry = \"sparse+%s/\"\n"))
	files.offer(ctx, asRoot("/etc/conda/condarc.d/space.yml"), p.each(engine.MirrorConda, "channel_alias: %q\nssl_verify: "+bundlePath+"\n"))
	// Where npm looks depends on who packaged it.
	registry := setting("registry", p.locations(engine.MirrorNPM), " ")
	for _, file := range []string{"/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"} {
		files.offer(ctx, asRoot(file), "cafile="+bundlePath+"\n"+registry)
		// A file in a home would override the choice of the image, or of a later step.
		final = final && files.mayReplace(ctx, file, files.written[file])
	}
	if !final {
		registry = ""
	}
	proxies := p.locations(engine.MirrorGo)
	if len(proxies) > 0 {
		proxies = append(proxies, "direct")
	}
	for _, home := range homes {
		files.offer(ctx, home.file(".config/go/env"), setting("GOPROXY", proxies, ","))
		files.offer(ctx, home.file(".npmrc"), registry) // for pnpm, Bun, Deno, and an npm in a folder of its own
		files.offer(ctx, home.file(".yarnrc"), p.each(engine.MirrorNPM, "registry %q\n"))
		files.offer(ctx, home.file(".yarnrc.yml"), p.yarnSettings())
		files.offer(ctx, home.file(".m2/settings.xml"), p.each(engine.MirrorMaven, mavenSettings))
		files.offer(ctx, home.file(".gradle/init.d/space.gradle"), p.each(engine.MirrorMaven, gradleSettings))
	}
}

func (p Provision) yarnSettings() string {
	settings := p.each(engine.MirrorNPM, "npmRegistryServer: %q\n")
	for _, at := range p.plainHosts(engine.MirrorNPM) {
		settings += fmt.Sprintf("unsafeHttpWhitelist: [%q]\n", at.Hostname())
	}
	return settings
}

const (
	mavenSettings = "<settings><mirrors><mirror><id>host</id><mirrorOf>central</mirrorOf><url>%s</url></mirror></mirrors></settings>\n"
	// MavenRepo is the name that mavenCentral() gives its repository.
	gradleSettings = `def mirror = { repositories ->
    repositories.all { repository ->
        if (repository.name == 'MavenRepo') {
            repository.url = '%s'
            if (repository.hasProperty('allowInsecureProtocol')) repository.allowInsecureProtocol = true
        }
    }
}
allprojects { mirror(buildscript.repositories); mirror(repositories) }
settingsEvaluated { if (it.hasProperty('dependencyResolutionManagement')) mirror(it.dependencyResolutionManagement.repositories) }
`
)
