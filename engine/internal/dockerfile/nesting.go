package dockerfile

import (
	"fmt"
	"strings"
)

// maxHeredocModifiers is for the line that opens a heredoc, and not for the heredoc's text.
const maxHeredocModifiers = 64

// checkHeredocLines runs before BuildKit's parser, which lexes each instruction that holds << with no bound on its nesting.
// It joins lines at either escape character, so it sees at least what the parser would.
func checkHeredocLines(text string) error {
	var joined strings.Builder
	number := 0
	for line := range strings.Lines(text + "\n.") { // The last line ends an instruction that was left open.
		number++
		if bare := strings.TrimSpace(line); bare == "" || bare[0] == '#' {
			continue
		}
		line = strings.TrimRight(line, " \t\r\n")
		if strings.HasSuffix(line, `\`) || strings.HasSuffix(line, "`") {
			joined.WriteString(line[:len(line)-1])
			continue
		}
		joined.WriteString(line)
		if whole := joined.String(); strings.Contains(whole, "<<") &&
			len(modifier.FindAllStringIndex(whole, maxHeredocModifiers+1)) > maxHeredocModifiers {
			return errorAt(number, fmt.Errorf("an instruction with << has more than %d forms like ${A:-b}: split it", maxHeredocModifiers))
		}
		joined.Reset()
	}
	return nil
}
