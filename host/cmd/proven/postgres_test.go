package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/proven/proven/sdk/pgtest"
)

// TestPostgreSQL runs testdata/postgres/*.txtar with a real server at $URL, whose
// password is $PASSWORD. Each script needs a distinct origin URL, because they share the database.
func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	testscript.Run(t, newScriptParams("testdata/postgres", "URL="+server.URL, "PASSWORD="+server.Password))
}
