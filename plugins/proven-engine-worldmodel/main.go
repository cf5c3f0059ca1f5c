// Command proven-engine-worldmodel is the World Model plugin. It folds each review into a per-repository graph
// of reviews, changes, files, defects and verdicts, and serves history to later reviews and to `proven world`.
package main

import (
	"context"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

func main() {
	e := &engine{}
	sdk.Serve(sdk.Engine{Name: "worldmodel", Version: "1.0.0", Config: &e.config, Start: e.openStore, World: e, Commander: e})
	e.db.Close()
}

type engine struct {
	config store.Config
	db     *store.DB
}

func (e *engine) openStore(ctx context.Context, stateDir string) (err error) {
	e.db, err = e.config.Open(ctx, stateDir, "world", worldmodel.Migrations)
	return err
}

func (e *engine) getWorld(repository string) worldmodel.World {
	return worldmodel.New(e.db.DB, repository)
}
