// Proven-engine-secrets is the bundled analyzer that reports the secrets that a
// change adds and tells the host which strings to mask. It uses the gitleaks rules.
package main

import (
	"context"

	"github.com/proven/proven/sdk"
)

func main() { sdk.Serve(newEngine()) }

func newEngine() sdk.Engine {
	s := &scanner{}
	return sdk.Engine{
		Name: "secrets", Version: "1.0.0", Analyzer: s, Masker: s,
		Start: func(context.Context, string) error { return s.loadRules() },
	}
}
