package termtext

import (
	"regexp"
	"strings"
	"sync"
)

// sequences matches colours, cursor movements, titles and choices of character set.
var sequences = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[()][0-~]|[78=>])`)
})

// Output is Line for a line that a program wrote for a terminal. It drops the usual escape sequences,
// and keeps only the last version of a line that was redrawn.
func Output(line string) string {
	if strings.Contains(line, "\x1b") {
		line = sequences().ReplaceAllString(line, "")
	}
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	return Line(strings.ReplaceAll(line, "\t", "    "))
}
