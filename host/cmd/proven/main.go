// Command proven is a review gate that reports only what it can prove.
package main

import (
	"os"

	"github.com/proven/proven/host/internal/cli"
	"github.com/proven/proven/host/internal/sandbox"
)

func main() {
	sandbox.Init()
	os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
