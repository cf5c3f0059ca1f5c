package service

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/proven/proven/host/internal/settings"
)

const queueSchema = "proven_queue"

//go:embed sql
var sqlFiles embed.FS

func readSQL(name string) string {
	text, _ := sqlFiles.ReadFile("sql/" + name + ".sql") // A missing file makes its query fail.
	return string(text)
}

// openDatabase connects to url, and creates or upgrades the queue's tables. Its sessions use processName as their
// application_name.
func openDatabase(ctx context.Context, url, processName string, workerCount int) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "store" // pgx redacts the password only if it can parse it.
	}
	if err != nil {
		return nil, settings.NewInvalidSettingError("%v", err)
	}
	// Each job may hold one connection, and webhooks and River need some more.
	config.MaxConns = max(config.MaxConns, int32(workerCount+deliveryWorkerCount+8))
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 10*time.Second)
	config.ConnConfig.RuntimeParams["search_path"] = queueSchema
	config.ConnConfig.RuntimeParams["application_name"] = processName
	// Release the locks of a host that disappears without closing its connections.
	config.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "10min"
	db, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := runWithLock(ctx, db, queueSchema, func(pgx.Tx) error { return migrateSchema(ctx, db) }); err != nil {
		db.Close()
		return nil, fmt.Errorf("preparing the queue: %w; check the server and the setting `store`, whose user must own the database or the schema %s", err, queueSchema)
	}
	return db, nil
}

func migrateSchema(ctx context.Context, db *pgxpool.Pool) error {
	var hasSchema, hasTables bool
	err := db.QueryRow(ctx, "SELECT to_regnamespace($1) IS NOT NULL, to_regclass('spend') IS NOT NULL", queueSchema).Scan(&hasSchema, &hasTables)
	if err == nil && !hasSchema {
		_, err = db.Exec(ctx, "CREATE SCHEMA "+queueSchema)
	}
	if err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(db), &rivermigrate.Config{Schema: queueSchema, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err == nil && !hasTables {
		_, err = db.Exec(ctx, readSQL("create_tables"))
	}
	return err
}

// runWithLock runs fn in a transaction that holds the advisory lock for key.
func runWithLock(ctx context.Context, db *pgxpool.Pool, key string, fn func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", key); err != nil {
			return err
		}
		return fn(tx)
	})
}
