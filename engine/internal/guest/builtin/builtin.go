// Package builtin is the programs that the agent supplies to an image. Each runs as an ordinary process of the user.
package builtin

import (
	"os"

	"example.com/space/engine"
)

// Path is the agent's program as a child of the agent sees it. /proc/1/exe would be closed to all but root.
const Path = "/proc/self/exe"

// Program is a program's main function. args excludes its name.
type Program func(args []string) error

// Find returns the program of that name, if there is one.
func Find(name string) (Program, bool) {
	switch name {
	case engine.ProgramSFTP:
		return serveSFTP, true
	case engine.ProgramLogin:
		return login, true
	default:
		return nil, false
	}
}

// goHome changes to the user's home, if that exists. In many images it does not.
func goHome() { _ = os.Chdir(os.Getenv("HOME")) }
