// Command proven-engine-hmem is Proven's memory plugin. It stores each repository's dismissals, refutations
// and notes in an H-MEM store, and implements `proven memory`.
package main

import (
	"context"
	"errors"
	"time"

	"github.com/proven/proven/hmem"
	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
)

func main() {
	e := &engine{}
	sdk.Serve(sdk.Engine{Name: "hmem", Version: "1.0.0", Config: &e.config, Start: e.openStore, Memory: e, Commander: e.newCommands()})
	e.db.Close()
}

// engine implements the plugin's services, using one H-MEM space per repository.
type engine struct {
	config store.Config
	db     *store.DB
	store  *hmem.Store
}

func (e *engine) openStore(ctx context.Context, stateDir string) (err error) {
	if e.db, err = e.config.Open(ctx, stateDir, "hmem", hmem.Migrations); err == nil {
		e.store = hmem.New(e.db.DB, time.Now)
	}
	return err
}

// wrapError converts an H-MEM or database error to a user-facing error with a remedy.
func (e *engine) wrapError(err error) error {
	switch {
	case errors.Is(err, hmem.ErrCorrupt):
		return e.db.WrapCorruptionError(err)
	case errors.Is(err, hmem.ErrInvalid):
		return sdk.Refuse("%v", err)
	}
	return e.db.WrapError(err)
}
