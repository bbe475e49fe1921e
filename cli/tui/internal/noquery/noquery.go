// Package noquery keeps Bubble Tea from asking the terminal for its background colour as the program starts, which
// would stall every command for 5 s on a terminal that does not answer.
//
// It must be initialized first. Go takes the packages whose imports are done in the order of their paths, so this works
// while the module's path sorts before github.com/charmbracelet. TestNoCommandQueriesTheTerminal holds it to that.
package noquery

import "github.com/charmbracelet/lipgloss"

// The answer is never used: the theme suits either background.
func init() { lipgloss.SetHasDarkBackground(true) }
