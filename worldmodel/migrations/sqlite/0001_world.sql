-- +goose Up
-- The events table is the append-only source of truth. Times are Unix
-- nanoseconds, and worlds, digests, entities and families are 64-bit hashes.
CREATE TABLE events (
  seq    INTEGER PRIMARY KEY,
  world  BIGINT NOT NULL,
  digest BIGINT NOT NULL UNIQUE,
  head   TEXT NOT NULL, -- JSON: the subject, its links and the provenance
  attrs  TEXT NOT NULL  -- JSON
);

-- The other tables are views that can be rebuilt from the log.
CREATE TABLE entities (
  id     INTEGER PRIMARY KEY,
  world  BIGINT NOT NULL,
  family BIGINT NOT NULL, -- the world, type and scope
  key    TEXT NOT NULL,
  name   TEXT NOT NULL,
  since  BIGINT NOT NULL,
  event  BIGINT NOT NULL  -- its newest observation; 0 if only linked to
);
CREATE INDEX entities_by_family ON entities (family, since, event);

CREATE TABLE edges (
  source   BIGINT NOT NULL,
  type     TEXT NOT NULL,
  since    BIGINT NOT NULL,
  event    BIGINT NOT NULL,
  target   BIGINT NOT NULL,
  world    BIGINT NOT NULL,
  context  TEXT NOT NULL,
  replaces BOOLEAN NOT NULL,
  PRIMARY KEY (source, type, since, event, target)
) WITHOUT ROWID;
CREATE INDEX edges_by_target ON edges (target, type, since, event, context, replaces);
