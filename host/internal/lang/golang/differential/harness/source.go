package harness

import "embed"

// Source holds this package's source files except this one, which old toolchains cannot build.
//
//go:embed build.go coverage.go describe.go protocol.go registry.go run.go serve.go
var Source embed.FS
