// Command space runs code in microVMs.
package main

import (
	"os"

	"example.com/space/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
