// Command space-guest is the init and agent inside a sandbox's VM.
package main

import (
	"os"

	"example.com/space/engine/agent"
)

func main() { os.Exit(agent.Main(os.Args)) }
