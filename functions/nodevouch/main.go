// Nodevouch approves the node certificate requests that a cloud vouches for, and finds certificates that will expire.
package main

import (
	"os"

	"github.com/nodevouch/nodevouch/internal/cli"
)

func main() { os.Exit(cli.Main()) }
