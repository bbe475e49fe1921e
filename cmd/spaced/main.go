// Command spaced is the engine of space.
package main

import (
	"os"

	"example.com/space/engine/daemon"
)

func main() { os.Exit(daemon.Main(os.Args[1:])) }
