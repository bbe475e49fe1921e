package builds

import (
	"encoding/json"
	"regexp"
	"strings"
)

// No word of a Dockerfile can hold a line break, so those come from build arguments.
const (
	lineFeedArg = "SPACE_LF"
	returnArg   = "SPACE_CR"
)

var (
	literal = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "\n", "${"+lineFeedArg+"}", "\r", "${"+returnArg+"}")
	// variable matches $NAME, ${NAME} and ${NAME:-plain default}, which E2B expands too.
	variable = regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(:-[\w./:,@%+= -]*)?\})`)
)

// word quotes text for a Dockerfile. All but its variables stays text. Commands have a HOME that a Dockerfile lacks, so home stands in.
func word(text, home string) string {
	var out strings.Builder
	done := 0
	for _, span := range variable.FindAllStringIndex(text, -1) {
		parts := variable.FindStringSubmatch(text[span[0]:span[1]])
		name, fallback := parts[1]+parts[2], parts[3]
		if name == "HOME" {
			fallback = ":-" + home
		}
		out.WriteString(literal.Replace(text[done:span[0]]) + "${" + name + fallback + "}")
		done = span[1]
	}
	return `"` + out.String() + literal.Replace(text[done:]) + `"`
}

// execForm is a list that a Dockerfile takes as it is.
func execForm(words ...string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(words) // Strings cannot fail.
	return strings.TrimSpace(out.String())
}
