package project

import (
	"maps"
	"os"
	"regexp"
	"strings"
)

// imagesIn finds the names that a Dockerfile may pull. It errs on the side of more, and lists as unknown those that only
// the engine's parser could work out. That parser would slow down the start of every command.
func imagesIn(dockerfile string, args map[string]string) (images, unknown []string) {
	dockerfile = regexp.MustCompile(`(?m)^\s*#.*$`).ReplaceAllString(dockerfile, "")
	dockerfile = regexp.MustCompile("[\\\\`][ \t\r]*\n(?:\\s*\n)*").ReplaceAllString(dockerfile, "")
	const computed = "$"
	values := map[string]string{}
	for _, line := range regexp.MustCompile(`(?im)^\s*ARG\s.*`).FindAllString(dockerfile, -1) {
		for _, pair := range regexp.MustCompile(`\s(\w+)=(?:"([^"]*)"|(\S*))(\S*)`).FindAllStringSubmatch(line, -1) {
			if earlier, has := values[pair[1]]; has && earlier != pair[2]+pair[3] || pair[4] != "" {
				pair[3] = computed
			}
			values[pair[1]] = pair[2] + pair[3]
		}
	}
	maps.Copy(values, args)
	for _, found := range regexp.MustCompile(`(?im)^\s*FROM\s+(?:--\S+\s+)*(\S+)|[-=,]from=([^\s,]+)`).FindAllStringSubmatch(dockerfile, -1) {
		written := strings.Trim(found[1]+found[2], `"`)
		image := os.Expand(written, func(name string) string {
			if value, has := values[name]; has {
				return value
			} else if strings.HasPrefix(name, "TARGET") || strings.HasPrefix(name, "BUILD") {
				return "platform"
			}
			return computed
		})
		if registry, _, _ := strings.Cut(image, "/"); strings.ContainsAny(registry, "$\"'\\`") {
			unknown = append(unknown, written)
		} else if registry != image {
			images = append(images, registry+"/image")
		}
	}
	return images, unknown
}
