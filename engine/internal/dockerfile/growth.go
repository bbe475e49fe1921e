package dockerfile

import "regexp"

// maxModifiers bounds how deep one word can nest, since the lexer recurses and copies at each level.
const maxModifiers = 512

var (
	modifier = regexp.MustCompile(`\$\{[^{}:+?#%/-]*[:+?#%/-]`)
	// replaceAll matches the start of ${NAME//pattern/replacement}, and the rest too if that has no variable or quote.
	replaceAll = regexp.MustCompile(`\$\{([^/{}]*)//(` + plainUpTo("/") + plainUpTo("}") + `)?`)
)

func plainUpTo(end string) string {
	const special = "$'\"`"
	return `(?:\\[^` + special + `]|[^\\` + special + end + `])*` + end
}

// growth bounds what one word expands to before the lexer allocates it. A replacement at every match multiplies a
// value's length, and the lexer reads the value just before it does that.
type growth struct {
	// plain has the longest plain replacement in each variable, and computed the variables that have any other.
	plain    map[string]int
	computed map[string]bool
	// most is at least the bytes of all that the lexer has made of the word so far.
	most int
}

func growthOf(word string) growth {
	g := growth{plain: map[string]int{}, computed: map[string]bool{}, most: len(word)}
	for _, match := range replaceAll.FindAllStringSubmatch(word, -1) {
		if name, rest := match[1], match[2]; rest == "" {
			g.computed[name] = true
		} else {
			g.plain[name] = max(g.plain[name], len(rest))
		}
	}
	return g
}

// read returns the most bytes that a value of that size can turn into.
func (g *growth) read(name string, size int) int {
	replacement := g.plain[name]
	if g.computed[name] {
		replacement = g.most
	}
	yield := min(size*(1+replacement), maxVariableBytes+1)
	g.most += yield
	return yield
}
