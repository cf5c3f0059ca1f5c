package main

import (
	"testing"

	"github.com/proven/proven/sdk/sdktest"
)

func TestAnalyzeChecksMigrations(t *testing.T) { sdktest.Run(t, newEngine, "testdata/*.txtar") }
