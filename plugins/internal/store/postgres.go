package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/proven/proven/sdk"
)

const (
	// connectTimeout is shorter than the host's plugin timeout, so that the connection error is reported.
	connectTimeout = 3 * time.Second
	// maxConnections is the size of a plugin's connection pool, regardless of the number of concurrent calls.
	maxConnections = 2
)

func openPostgres(ctx context.Context, url, schema string, migrations fs.FS) (*DB, error) {
	config, err := pgx.ParseConfig(url)
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "store" // pgx redacts a password only if it can parse the URL
	}
	if err != nil {
		return nil, sdk.Refuse("%v", err)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	params := config.RuntimeParams
	params["search_path"], params["client_encoding"] = schema, "UTF8"
	params["application_name"] = cmp.Or(params["application_name"], schema)
	params["lock_timeout"] = cmp.Or(params["lock_timeout"], fmt.Sprint(lockTimeout.Milliseconds()))
	// A client that is suspended during a write must not block other clients indefinitely.
	params["idle_in_transaction_session_timeout"] = cmp.Or(params["idle_in_transaction_session_timeout"], params["lock_timeout"])
	name := fmt.Sprintf("%s in the PostgreSQL database %q at %s:%d", schema, cmp.Or(config.Database, config.User), config.Host, config.Port)
	db := &DB{stdlib.OpenDB(*config), name, describePostgresError}
	db.SetMaxOpenConns(maxConnections)
	if upToDate, err := isSchemaCurrent(ctx, db.DB, migrations); upToDate || err != nil && getSQLState(err) != undefinedTableState {
		return db, err
	}
	return db, migratePostgres(ctx, db.DB, schema, migrations)
}

// migratePostgres creates or upgrades schema under an advisory lock, because goose's own lock does not cover
// CREATE SCHEMA.
func migratePostgres(ctx context.Context, db *sql.DB, schema string, migrations fs.FS) error {
	lockTx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer lockTx.Rollback() //nolint:errcheck // the transaction only holds the lock
	if _, err := lockTx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtext($1))", schema); err != nil {
		return err
	}
	// CREATE SCHEMA IF NOT EXISTS requires the CREATE privilege even if the schema exists.
	var missing bool
	if err := db.QueryRowContext(ctx, "SELECT to_regnamespace($1) IS NULL", schema).Scan(&missing); err != nil {
		return err
	}
	if missing {
		if _, err := db.ExecContext(ctx, "CREATE SCHEMA "+schema); err != nil {
			return err
		}
	}
	return applyMigrations(ctx, db, goose.DialectPostgres, migrations)
}

const undefinedTableState = "42P01"

// getSQLState returns the SQLSTATE code of err, or "" if err is not a PostgreSQL server error.
func getSQLState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func describePostgresError(err error) string {
	switch state := getSQLState(err); {
	case strings.HasPrefix(state, "28"):
		return "rejected authentication; check the user and the password of the setting `store`"
	case state == "3D000":
		return "does not exist; create the database with `createdb`"
	case state == "42501", state == "3F000":
		return "denied permission to this user; make the user the owner of the database, or of that schema"
	case state == "53300":
		return "has reached its connection limit; try again, or raise the server's max_connections"
	case state == "53100":
		return "could not be written; its existing data is intact; free some space on the server's disk"
	case state == "25006":
		return "is read-only; set `store` to the primary server"
	case strings.HasPrefix(state, "57P"):
		return "is on a server that is starting or stopping; try again"
	case state == "55P03":
		return lockedMessage
	case state == "XX001", state == "XX002":
		return corruptMessage
	case state != "":
		return failedMessage
	case errors.As(err, new(*pgconn.ConnectError)), errors.As(err, new(net.Error)), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, driver.ErrBadConn):
		return "cannot be reached; check the server and the setting `store`"
	}
	return ""
}
