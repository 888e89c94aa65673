// Command belay makes a coding agent's work safe to interrupt and cheap to take back.
package main

import (
	"os"

	"github.com/belay/belay/internal/cli"
)

func main() { os.Exit(cli.Main()) }
