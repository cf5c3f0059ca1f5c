-- +goose Up

-- Every write starts by incrementing its space's version, which serializes the writers.
CREATE TABLE spaces (
    id           BIGINT PRIMARY KEY,
    name         TEXT   NOT NULL,
    version      BIGINT NOT NULL,
    last_record  BIGINT NOT NULL,
    last_entry   BIGINT NOT NULL
);

CREATE TABLE records (
    space   BIGINT NOT NULL,
    seq     BIGINT NOT NULL,
    id      TEXT   NOT NULL,
    kind    TEXT   NOT NULL,
    subject TEXT   NOT NULL,
    body    TEXT   NOT NULL,
    PRIMARY KEY (space, seq)
);
CREATE UNIQUE INDEX records_by_id ON records (space, id);
CREATE INDEX records_by_subject ON records (space, subject, seq);

-- The recall index; packed_record.go defines the encoding of the cards column.
CREATE TABLE pages (
    space   BIGINT NOT NULL,
    kind    TEXT   NOT NULL,
    number  BIGINT NOT NULL,
    version BIGINT NOT NULL,
    cards   BLOB   NOT NULL,
    PRIMARY KEY (space, kind, number)
);
CREATE INDEX pages_by_version ON pages (space, version, kind);

CREATE TABLE ledger (
    space     BIGINT NOT NULL,
    seq       BIGINT NOT NULL,
    id        TEXT   NOT NULL,
    action    TEXT   NOT NULL,
    actor     TEXT   NOT NULL,
    at        BIGINT NOT NULL,
    detail    TEXT   NOT NULL,
    old_state TEXT   NOT NULL,
    new_state TEXT   NOT NULL,
    PRIMARY KEY (space, seq)
);
CREATE INDEX ledger_by_id ON ledger (space, id, seq);

-- +goose StatementBegin
CREATE TRIGGER ledger_keeps_entries BEFORE DELETE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER ledger_keeps_text BEFORE UPDATE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
-- +goose StatementEnd
