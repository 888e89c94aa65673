// Command belay-fleet runs belay's sessions on many machines, with PostgreSQL and Temporal.
package main

import (
	"os"

	"github.com/belay/belay/internal/fleet"
)

func main() { os.Exit(fleet.Main()) }
